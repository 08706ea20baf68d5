//! Order among the lanes of a wave that no instruction shows: barriers that the compiler has left out, and the trips of a
//! `simd` loop.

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
}

/// For pairs of blocks, whether a barrier may lie between them.
#[derive(Default)]
pub(super) struct OmittedBarriers(FxHashMap<(u32, u32), bool>);

impl OmittedBarriers {
    /// Whether a wave may have passed a barrier between two of its accesses, with no other between them that has a block.
    pub fn may_separate(&mut self, blocks: &[BarrierBlock], last: &LastAccess, next: &LastAccess) -> bool {
        match last.block.zip(next.block) {
            Some((from, to)) if from == to && last.step <= next.step && !is_repeat(last, next) => false,
            Some((from, to)) => *self
                .0
                .entry((from, to))
                .or_insert_with(|| has_barrier_between(blocks, from, to) != Some(false)),
            None => true,
        }
    }
}

/// Whether a step runs again, and is not just seen for another group of its lanes.
fn is_repeat(last: &LastAccess, next: &LastAccess) -> bool {
    last.step == next.step && last.mask & next.mask != 0
}

/// Whether some path from one block to another passes a barrier, without passing either block again. Gives nothing if the
/// wave has gone from one function to another through code that the graph lacks.
fn has_barrier_between(blocks: &[BarrierBlock], from: u32, to: u32) -> Option<bool> {
    let block = |number: u32| blocks.get(number as usize);
    let (mut pending, mut seen) = (vec![(from, false)], FxHashSet::default());
    // A wave runs both sides of a branch, although no path leads from the one to the other.
    let mut is_known = block(from)?.entry == block(to)?.entry;
    while let Some((number, has_passed)) = pending.pop() {
        let has_passed = has_passed || block(number)?.ends_in_barrier;
        for &next in &block(number)?.successors {
            if next == to && has_passed {
                return Some(true);
            }
            is_known |= next == to;
            pending.extend(
                (next != from && next != to && seen.insert((next, has_passed))).then_some((next, has_passed)),
            );
        }
    }
    is_known.then_some(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_barrier_at_the_end_of_a_loop_separates_only_its_trips() {
        // for (;;) { if (...) block 1; block 2; block 3; barrier }
        let graph: [(&[u32], bool); 4] = [(&[1, 2], false), (&[2], false), (&[3], false), (&[0], true)];
        let blocks = graph.map(|(next, ends_in_barrier)| BarrierBlock {
            entry: 0,
            successors: next.into(),
            ends_in_barrier,
        });
        let between = |from, to| has_barrier_between(&blocks, from, to).unwrap();
        assert!(!between(1, 2) && !between(2, 3));
        assert!(between(3, 1) && between(3, 2) && between(2, 2));
        assert_eq!(has_barrier_between(&blocks, 2, 4), None);
    }
}
