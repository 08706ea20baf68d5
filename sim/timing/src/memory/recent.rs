//! A cache that has few ways and knows only which numbers it holds: the pages of a TLB, or the open rows of a channel.

use crate::placement::Sets;

#[derive(Clone)]
pub(super) struct RecentlyUsed {
    /// Set after set, the most recently used first. Each is one more than its number, and zero is an empty way.
    ways: Vec<u64>,
    ways_per_set: usize,
    sets: Sets,
}

impl RecentlyUsed {
    pub fn new(sets: Sets, ways: u32) -> Self {
        Self { ways: vec![0; (sets.count * ways) as usize], ways_per_set: ways as usize, sets }
    }

    /// Makes `number` the most recently used of its set. Returns whether it was there.
    #[inline(always)]
    pub fn touch(&mut self, number: u64) -> bool {
        let mut displaced = number + 1;
        self.ways[self.sets.index(number) * self.ways_per_set..][..self.ways_per_set].iter_mut().any(|way| {
            std::mem::swap(way, &mut displaced);
            displaced == number + 1
        })
    }
}

#[cfg(test)]
mod tests {
    use wavesim_gpu::Placement;

    use super::*;

    #[test]
    fn the_least_recently_used_number_of_a_set_leaves() {
        let mut cache = RecentlyUsed::new(Sets::new(4, 2, Placement::Plain), 2);
        let hits = [0, 2, 1, 0, 4, 0, 2, 1].map(|number| u8::from(cache.touch(number)));
        assert_eq!(hits, [0, 0, 0, 1, 0, 1, 0, 1]);
    }
}
