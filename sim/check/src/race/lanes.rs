//! Barriers among the lanes of a wave that leave no instruction. The compiler's graph of blocks says where they were.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use wavesim_ir::BarrierBlock;

/// A wave's last access.
#[derive(Clone, Copy, Default)]
pub(super) struct LastAccess {
    pub step: usize,
    pub block: Option<u32>,
    pub mask: u64,
}

impl LastAccess {
    /// Whether the `next` access may be in another trip of a `simd` loop, or beyond the loop.
    pub fn may_end_trip(&self, next: &Self) -> bool {
        next.step <= self.step || next.mask != self.mask
    }

    /// Whether the `next` access is later in the same pass through a block, or is the same step's for other lanes.
    fn continues_with(&self, next: &Self) -> bool {
        self.block == next.block
            && (self.step < next.step || self.step == next.step && self.mask & next.mask == 0)
    }
}

/// The steps that a wave has taken since its last access.
#[derive(Clone, Default)]
pub(super) struct Trace(Vec<Range<usize>>);

impl Trace {
    /// A trace with more jumps counts as repeating.
    const MOST_JUMPS: usize = 32;

    #[inline]
    pub fn add(&mut self, step: usize) {
        let is_full = self.0.len() > Self::MOST_JUMPS;
        match self.0.last_mut() {
            Some(run) if run.end == step => run.end += 1,
            _ if is_full => {}
            _ => self.0.push(step..step + 1),
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    fn may_repeat_step(&self) -> bool {
        let overlaps_earlier = |(index, run): (usize, &Range<usize>)| {
            self.0[..index].iter().any(|it| it.start < run.end && run.start < it.end)
        };
        self.0.len() > Self::MOST_JUMPS || self.0.iter().enumerate().any(overlaps_earlier)
    }
}

/// Whether a barrier may lie between two blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Separation {
    Never,
    /// Only if the wave goes round a loop, on which it passes some block twice.
    RoundLoop,
    Maybe,
}

/// The separation of each pair of blocks that has been asked about.
#[derive(Default)]
pub(super) struct OmittedBarriers(FxHashMap<(u32, u32), Separation>);

impl OmittedBarriers {
    /// Whether a wave may have passed a barrier between two of its accesses, with no other between them that has a block.
    pub fn may_separate(
        &mut self,
        blocks: &[BarrierBlock],
        [last, next]: [&LastAccess; 2],
        trace: Option<&Trace>,
    ) -> bool {
        let Some((from, to)) = last.block.zip(next.block) else { return true };
        if last.continues_with(next) {
            return false;
        }
        match *self
            .0
            .entry((from, to))
            .or_insert_with(|| separation(blocks, from, to).unwrap_or(Separation::Maybe))
        {
            Separation::Never => false,
            Separation::RoundLoop => trace.is_none_or(Trace::may_repeat_step),
            Separation::Maybe => true,
        }
    }
}

/// The blocks that paths from `start` reach, if they go on from none of `stops`.
fn reachable(blocks: &[BarrierBlock], start: u32, stops: &[u32]) -> FxHashSet<u32> {
    let (mut pending, mut seen) = (vec![start], FxHashSet::default());
    while let Some(number) = pending.pop() {
        let successors = blocks.get(number as usize).into_iter().flat_map(|block| &block.successors);
        pending.extend(successors.filter(|&&next| seen.insert(next) && !stops.contains(&next)));
    }
    seen
}

/// Judges the paths from one block to another that pass neither again. Gives nothing for blocks that the graph lacks.
fn separation(blocks: &[BarrierBlock], from: u32, to: u32) -> Option<Separation> {
    let block = |number: u32| blocks.get(number as usize);
    let ahead = reachable(blocks, from, &[from, to]);
    if !ahead.contains(&to) {
        // A wave runs both sides of a branch, although no path leads from the one to the other. But it gets to another
        // function only through code that the graph lacks.
        return (block(from)?.entry == block(to)?.entry).then_some(Separation::Never);
    }
    if block(from)?.ends_in_barrier {
        return Some(Separation::Maybe);
    }
    let between = Vec::from_iter(ahead.into_iter().filter(|&it| it != from && it != to));
    let leads_on = |start: u32, avoided: u32| reachable(blocks, start, &[from, to, avoided]).contains(&to);
    let is_on_path = |&&it: &&u32| block(it).is_some_and(|it| it.ends_in_barrier) && leads_on(it, to);
    let barriers = Vec::from_iter(between.iter().filter(is_on_path).copied());
    if barriers.is_empty() {
        return Some(Separation::Never);
    }
    // A block that every path passes, both before the barrier and after it.
    let on_every_path = Vec::from_iter(between.iter().copied().filter(|&it| !leads_on(from, it)));
    let is_passed_twice = |barrier: u32, twice: u32| {
        twice != barrier
            && !reachable(blocks, from, &[from, to, twice]).contains(&barrier)
            && !leads_on(barrier, twice)
    };
    let are_round_loop =
        barriers.iter().all(|&barrier| on_every_path.iter().any(|&it| is_passed_twice(barrier, it)));
    Some(if are_round_loop { Separation::RoundLoop } else { Separation::Maybe })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(blocks: &[(&[u32], bool)]) -> impl Fn(u32, u32) -> Option<Separation> + use<> {
        let block = |&(next, ends_in_barrier): &(&[u32], bool)| BarrierBlock {
            entry: 0,
            successors: next.into(),
            ends_in_barrier,
        };
        let blocks = Vec::from_iter(blocks.iter().map(block));
        move |from, to| separation(&blocks, from, to)
    }

    #[test]
    fn a_barrier_at_the_end_of_a_loop_separates_only_its_trips() {
        // for (;;) { if (0) 1; 2; if (3) 4; 5; barrier; }
        let between = graph(&[
            (&[1, 2], false),
            (&[2], false),
            (&[3], false),
            (&[4, 5], false),
            (&[5], false),
            (&[0], true),
        ]);
        assert_eq!([between(1, 2), between(2, 3), between(2, 4)], [Some(Separation::Never); 3]);
        assert_eq!([between(4, 1), between(5, 2), between(2, 2)], [Some(Separation::Maybe); 3]);
        assert_eq!((between(1, 4), between(2, 6)), (Some(Separation::RoundLoop), None));
    }

    #[test]
    fn a_barrier_under_a_condition_may_separate() {
        // 0; if (1) { 2; barrier; } 3;
        assert_eq!(
            graph(&[(&[1], false), (&[2, 3], false), (&[3], true), (&[], false)])(0, 3),
            Some(Separation::Maybe)
        );
    }
}
