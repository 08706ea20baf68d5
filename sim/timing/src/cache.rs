//! The tags of a set-associative cache, with least-recently-used replacement. Data stays in memory.

use std::ops::Range;

use wavesim_engine::lanes_of;
use wavesim_memory::prefetch;
use wide::i16x16;

use crate::hash::GOLDEN;
use crate::placement::Sets;

/// What a cache knows of a line.
#[derive(Clone, Copy, Default, bytemuck::Zeroable)]
pub(crate) struct Line {
    /// From the top: the line's number, a 4-bit mask of its dirty sectors, and a 4-bit mask of its present sectors.
    bits: u64,
    /// When the line's data arrives: a cycle, or in a compute unit's cache a count of responses.
    pub arrival: u64,
}

impl Line {
    /// The line's address divided by the size of a line.
    pub fn number(self) -> u64 {
        self.bits >> 8
    }

    pub fn present(self) -> u8 {
        self.bits as u8 & 0xf
    }

    pub fn dirty(self) -> u8 {
        self.bits as u8 >> 4
    }

    /// Marks every sector as absent.
    pub fn invalidate(&mut self) {
        self.bits &= !0xff;
    }

    /// Marks sectors as present, and perhaps as dirty.
    pub fn fill(&mut self, sectors: u8, dirty: bool) {
        self.bits |= u64::from(if dirty { sectors << 4 | sectors } else { sectors });
    }
}

/// How many ways are searched at once.
const GROUP_WAYS: usize = 16;

/// The ways of a set that one vector comparison on the host searches. Zeros stand for an empty way.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(align(64))]
struct WayGroup {
    /// A hash of each line's number, which is never zero.
    partial_tags: i16x16,
    /// The order of use. The most recently used way of a set has the highest rank, and the next victim has zero.
    ranks: i16x16,
}

impl WayGroup {
    /// The ways whose partial tag matches that of line `number`.
    #[inline(always)]
    fn may_hold(&self, number: u64) -> i16x16 {
        self.partial_tags.simd_eq(i16x16::splat(partial_tag_of(number)))
    }
}

fn partial_tag_of(number: u64) -> i16 {
    (number.wrapping_mul(GOLDEN) >> 48) as i16 | 1
}

/// Prefetching takes two stages where the data of the first holds the address for the second. For a cache, the first
/// stage fetches a set's partial tags, and the second the line that they point to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PrefetchStage {
    First,
    Second,
}

/// A line's number and its set, which is worked out once for all that is done with the line.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub number: u64,
    set: u32,
}

impl Place {
    #[inline(always)]
    pub fn new(sets: Sets, number: u64) -> Self {
        Self { number, set: sets.index(number) as u32 }
    }
}

#[derive(Clone)]
pub(crate) struct Cache {
    /// `lines` and `groups` hold one set after another. They start as zeros, so unused sets take no host memory.
    lines: Vec<Line>,
    groups: Vec<WayGroup>,
    sets: Sets,
    ways: usize,
}

/// The ways of one set.
struct Set<'a> {
    lines: &'a mut [Line],
    groups: &'a mut [WayGroup],
}

impl<'a> Set<'a> {
    /// Makes the way of line `number` the most recently used. Returns the way's line, and whether that is the one.
    #[inline(always)]
    fn touch(mut self, number: u64) -> (&'a mut Line, bool) {
        let found = self.find(number);
        let (way, rank) = found.map_or_else(|| (self.victim(), 0), |way| (way, self.rank(way)));
        // The ways that were used later each drop one rank, since a comparison that holds gives minus one.
        self.groups.iter_mut().for_each(|group| group.ranks += group.ranks.simd_gt(i16x16::splat(rank)));
        self.set_way(way, partial_tag_of(number), self.lines.len() as i16 - 1);
        (&mut self.lines[way], found.is_some())
    }

    /// The first way that `matching` picks from its group, and that `is_wanted`.
    #[inline(always)]
    fn first(
        &self,
        matching: impl Fn(&WayGroup) -> i16x16,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let (mut ways, mut first) = (0, 0);
        // Comparing four groups before branching costs less than a mispredicted branch after each.
        for (index, group) in self.groups.iter().enumerate() {
            ways |= u64::from(matching(group).to_bitmask()) << (GROUP_WAYS * (index % 4));
            if index % 4 == 3 || index + 1 == self.groups.len() {
                for way in lanes_of(std::mem::take(&mut ways)) {
                    if is_wanted(first + way) {
                        return Some(first + way);
                    }
                }
                first += 4 * GROUP_WAYS;
            }
        }
        None
    }

    #[inline(always)]
    fn find(&self, number: u64) -> Option<usize> {
        self.first(|group| group.may_hold(number), |way| self.lines[way].number() == number)
    }

    /// An empty way, or else the least recently used.
    #[inline(always)]
    fn victim(&self) -> usize {
        self.first(|group| group.ranks.simd_eq(i16x16::ZERO), |_| true).unwrap_or(0)
    }

    fn rank(&self, way: usize) -> i16 {
        self.groups[way / GROUP_WAYS].ranks.as_array()[way % GROUP_WAYS]
    }

    /// Sets the partial tag and the rank of a way.
    #[inline(always)]
    fn set_way(&mut self, way: usize, partial_tag: i16, rank: i16) {
        let (group, numbers) =
            (&mut self.groups[way / GROUP_WAYS], i16x16::new(std::array::from_fn(|way| way as i16)));
        let chosen = numbers.simd_eq(i16x16::splat((way % GROUP_WAYS) as i16));
        group.partial_tags = chosen.select(i16x16::splat(partial_tag), group.partial_tags);
        group.ranks = chosen.select(i16x16::splat(rank), group.ranks);
    }
}

impl Cache {
    pub fn new(sets: Sets, ways: u32) -> Self {
        let (count, ways) = (sets.count as usize, ways as usize);
        let groups = bytemuck::zeroed_vec(count * ways.div_ceil(GROUP_WAYS));
        Self { lines: bytemuck::zeroed_vec(count * ways), groups, sets, ways }
    }

    /// How many lines the cache holds.
    pub fn capacity(&self) -> usize {
        self.lines.len()
    }

    #[inline(always)]
    fn set(&mut self, index: usize) -> Set<'_> {
        let (ways, groups) = (self.ways, self.ways.div_ceil(GROUP_WAYS));
        Set {
            lines: &mut self.lines[index * ways..][..ways],
            groups: &mut self.groups[index * groups..][..groups],
        }
    }

    #[inline(always)]
    pub fn place(&self, number: u64) -> Place {
        Place::new(self.sets, number)
    }

    #[inline(always)]
    fn set_of(&mut self, number: u64) -> Set<'_> {
        self.set(self.sets.index(number))
    }

    /// Calls `visit` on a set. For the usual counts of ways, its loops over the groups are unrolled.
    #[inline(always)]
    fn with_set<'a, T>(&'a mut self, index: u32, visit: impl FnOnce(Set<'a>) -> T) -> T {
        let (index, ways) = (index as usize, self.ways);
        let lines = &mut self.lines[index * ways..][..ways];
        match ways.div_ceil(GROUP_WAYS) {
            1 => visit(Set { lines, groups: &mut self.groups.as_chunks_mut::<1>().0[index] }),
            2 => visit(Set { lines, groups: &mut self.groups.as_chunks_mut::<2>().0[index] }),
            4 => visit(Set { lines, groups: &mut self.groups.as_chunks_mut::<4>().0[index] }),
            groups => visit(Set { lines, groups: &mut self.groups[index * groups..][..groups] }),
        }
    }

    /// Makes line `number` the most recently used, and returns it. A line that was absent is allocated with no sector
    /// present, and then the line that it evicts is returned too.
    #[inline(always)]
    pub fn touch(&mut self, number: u64) -> (&mut Line, Option<Line>) {
        self.touch_at(self.place(number))
    }

    #[inline(always)]
    pub fn touch_at(&mut self, Place { number, set }: Place) -> (&mut Line, Option<Line>) {
        let (line, was_present) = self.with_set(
            set,
            #[inline(always)]
            |set| set.touch(number),
        );
        let evicted = (!was_present).then(|| std::mem::replace(line, Line { bits: number << 8, arrival: 0 }));
        (line, evicted)
    }

    /// Prefetches what [`touch`](Self::touch) will read for a line.
    #[inline(always)]
    pub fn prefetch(&mut self, Place { number, set }: Place, stage: PrefetchStage) {
        self.with_set(
            set,
            #[inline(always)]
            |set| match stage {
                PrefetchStage::First => prefetch(set.groups),
                PrefetchStage::Second => {
                    let way =
                        set.first(|group| group.may_hold(number), |_| true).unwrap_or_else(|| set.victim());
                    prefetch(&set.lines[way]);
                }
            },
        );
    }

    /// The numbers of the lines that have dirty sectors: set after set, the most recently used first.
    pub fn dirty_lines(&mut self) -> Vec<u64> {
        let (mut numbers, mut ways) = (Vec::new(), Vec::new());
        for index in 0..self.sets.count as usize {
            let set = self.set(index);
            ways.extend((0..set.lines.len()).filter(|&way| set.lines[way].dirty() != 0));
            ways.sort_by_key(|&way| -set.rank(way));
            numbers.extend(ways.drain(..).map(|way| set.lines[way].number()));
        }
        numbers
    }

    /// Marks line `number` as clean, if it is present. Returns the mask of the sectors that were dirty.
    pub fn clean(&mut self, number: u64) -> u8 {
        let set = self.set_of(number);
        let Some(line) = set.find(number).map(|way| &mut set.lines[way]) else { return 0 };
        let dirty = line.dirty();
        line.bits &= !0xf0;
        dirty
    }

    /// Frees the way that holds line `number`, if any. Returns the mask of the sectors that were dirty.
    pub fn remove(&mut self, number: u64) -> u8 {
        self.remove_if(number, |_| true).map_or(0, Line::dirty)
    }

    /// Frees the way that holds line `number`, unless the line is dirty.
    pub fn remove_clean(&mut self, number: u64) {
        self.remove_if(number, |line| line.dirty() == 0);
    }

    /// Frees the ways that hold any of these lines.
    pub fn remove_range(&mut self, numbers: Range<u64>) {
        if numbers.end - numbers.start <= self.capacity() as u64 {
            return numbers.for_each(|number| _ = self.remove(number));
        }
        for index in 0..self.capacity() {
            let number = self.lines[index].number();
            if numbers.contains(&number) {
                self.remove(number);
            }
        }
    }

    #[inline]
    fn remove_if(&mut self, number: u64, may_go: impl Fn(Line) -> bool) -> Option<Line> {
        let mut set = self.set_of(number);
        let way = set.find(number).filter(|&way| may_go(set.lines[way]))?;
        let rank = i16x16::splat(set.rank(way));
        for group in set.groups.iter_mut() {
            group.ranks -= rank.simd_gt(group.ranks) & !group.partial_tags.simd_eq(i16x16::ZERO);
        }
        set.set_way(way, 0, 0);
        Some(std::mem::take(&mut set.lines[way]))
    }
}

#[cfg(test)]
mod tests {
    use wavesim_gpu::Placement;

    use super::*;

    fn new_cache(lines: u64, ways: u32, placement: Placement) -> Cache {
        Cache::new(Sets::new(lines, ways, placement), ways)
    }

    #[test]
    fn folding_fills_the_cache_with_every_eighth_small_block_but_not_with_every_eighth_large_one() {
        // This is what one of an MI300X's eight chiplets sees when each team has a block of lines of its own.
        let lines_kept = |placement, block_lines: u64| {
            let mut cache = new_cache(32768, 16, placement);
            let lines = (0..8 * 32768).filter(|line| (line / block_lines).is_multiple_of(8));
            hits(&mut cache, lines.clone());
            hits(&mut cache, lines.rev())
        };
        assert_eq!([16, 256].map(|block_lines| lines_kept(Placement::Folded, block_lines)), [32768, 4096]);
        assert_eq!(lines_kept(Placement::Plain, 16), 4096);
    }

    fn hits(cache: &mut Cache, lines: impl Iterator<Item = u64>) -> usize {
        let was_present = |number: &u64| {
            let (line, _) = cache.touch(*number);
            let present = line.present() != 0;
            line.fill(1, false);
            present
        };
        lines.filter(was_present).count()
    }

    #[test]
    fn a_footprint_that_fits_hits_and_a_larger_one_thrashes() {
        for (footprint, expected) in [(96, 96), (192, 0)] {
            let mut cache = new_cache(96, 4, Placement::Even);
            assert_eq!(hits(&mut cache, 0..footprint), 0);
            assert_eq!(hits(&mut cache, 0..footprint), expected);
        }
    }

    #[test]
    fn plain_sets_waste_room_on_a_stride_and_random_ones_overflow_early() {
        let second_pass = |placement, lines: std::iter::StepBy<std::ops::Range<u64>>| {
            let mut cache = new_cache(4096, 16, placement);
            hits(&mut cache, lines.clone());
            hits(&mut cache, lines)
        };
        assert_eq!(
            [Placement::Even, Placement::Plain].map(|it| second_pass(it, (0..6000).step_by(2))),
            [3000, 0]
        );
        assert!((1500..2400).contains(&second_pass(Placement::Random, (0..4096).step_by(1))));
    }

    #[test]
    fn the_least_recently_used_line_leaves_with_its_dirty_sectors() {
        let mut cache = new_cache(2, 2, Placement::Even);
        cache.touch(1).0.fill(1, false);
        cache.touch(2).0.fill(2, true);
        cache.touch(1);
        let evicted = cache.touch(3).1.unwrap();
        assert_eq!((evicted.number(), evicted.dirty()), (2, 2));
    }

    #[test]
    fn a_set_of_any_size_behaves_like_a_list_in_order_of_use() {
        for ways in [1, 3, 16, 17, 64, 200] {
            let (mut cache, mut list) = (new_cache(ways.into(), ways, Placement::Even), Vec::new());
            for turn in 0..5000u64 {
                let number = 1 + (turn.wrapping_mul(GOLDEN) >> 40).pow(2) / 7 % (2 * u64::from(ways));
                let was_there = list.contains(&number);
                list.retain(|&other| other != number);
                if turn % 9 == 0 {
                    cache.remove(number);
                    continue;
                }
                list.insert(0, number);
                let expected =
                    if list.len() > ways as usize { list.pop() } else { (!was_there).then_some(0) };
                assert_eq!(cache.touch(number).1.map(Line::number), expected);
            }
        }
    }
}
