//! Recognises a loop that retries a compare-and-swap, so that its wave can be [parked](super::parking).
//!
//! Such a loop computes its next try from the value that its last one found, and from nothing else that changes. So a
//! parked wave needs to remember only that value, and runs one iteration when a try is about to succeed.

use wavesim_engine::{DryRunObserver, Grid, PostponedWrite, Stop, Wave};

/// An iteration with more instructions than this is not looked at.
const MOST_INSTRUCTIONS: u64 = 64;

/// Runs a copy of a wave up to its next write, which must be a compare-and-swap, and gives that.
fn next_try(grid: &Grid, wave: &mut Wave, lds: &[u8]) -> Option<PostponedWrite> {
    let mut observer = DryRunObserver::default();
    let stop = grid.interpreter().run(wave, &mut lds.to_vec(), &mut observer, MOST_INSTRUCTIONS).ok()?;
    let [write] = observer.writes.try_into().ok()?;
    (stop == Stop::Yield && write.expected_value(wave).is_some()).then_some(write)
}

/// Has a copy of a wave find `value` with its `last` try, and go round its loop. Gives the next try, if that expects the
/// value at the same place.
pub(super) fn retry(
    grid: &Grid,
    wave: &mut Wave,
    lds: &[u8],
    last: &PostponedWrite,
    value: u64,
) -> Option<PostponedWrite> {
    last.try_on(wave, value);
    next_try(grid, wave, lds)
        .filter(|it| (it.pc, it.range(), it.expected_value(wave)) == (last.pc, last.range(), Some(value)))
}

/// Whether a wave that is about to make two successive `tries` would come to the same state from both, if the tries that
/// follow found the same values.
pub(super) fn depends_only_on_value(grid: &Grid, tries: [&Wave; 2], lds: &[u8]) -> Option<()> {
    let [first, second] = tries.map(|wave| {
        let mut copy = wave.clone();
        next_try(grid, &mut copy, lds).map(|write| (copy, write))
    });
    let mut copies = [first?, second?];
    let expected = copies.each_ref().map(|(wave, write)| write.expected_value(wave));
    // The second iteration overwrites whatever the loop keeps of the try before its last.
    for value in (1..).filter(|&it| !expected.contains(&Some(it))).take(2) {
        for (wave, write) in &mut copies {
            *write = retry(grid, wave, lds, write, value)?;
        }
    }
    copies[0].0.has_same_state(&copies[1].0).then_some(())
}
