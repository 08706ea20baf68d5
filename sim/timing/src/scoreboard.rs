//! When each of a wave's registers has its value, for code that has no explicit waits.

use wavesim_memory::prefetch;
use wavesim_report::Stall;

use crate::pipelines::{AwaitedResponse, Completion, Pipelines};

/// With so many entries, those that have completed are dropped even if no instruction waits for one.
const TIDY_ENTRIES: usize = 16;

/// The instructions in flight, each with the set of vector registers that it writes. The sets have the form of
/// [`Usage`](wavesim_ir::Usage), but are counted from the kernel's own register window.
#[derive(Clone, Default)]
pub(crate) struct Scoreboard {
    entries: Vec<(u128, Completion)>,
    /// The registers of all the entries.
    written: u128,
}

/// An instruction of a run, as the scoreboard sees it.
#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub reads: u128,
    pub writes: u128,
    /// How long after the start of the run the instruction issues.
    pub offset: u32,
}

impl Use {
    /// An instruction waits for the registers that it reads, and for loads into the registers that it writes.
    #[inline(always)]
    fn waits_for(self, vregs: u128, reason: Stall) -> bool {
        vregs & if reason == Stall::Dependency { self.reads } else { self.reads | self.writes } != 0
    }
}

/// The result that holds a run back longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wait {
    /// When the run can start, so that the result is just in time.
    pub until: u64,
    pub reason: Stall,
    /// The index in the run of the instruction that needs the result.
    pub instruction: usize,
}

#[inline(always)]
fn rotated(vregs: u128, window: usize) -> u128 {
    if window == 0 { vregs } else { vregs.rotate_left(window as u32) }
}

impl Scoreboard {
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.entries[..]);
    }

    /// Marks registers of a window as pending until a `completion`.
    #[inline(always)]
    pub fn add(&mut self, vregs: u128, window: usize, completion: Completion) {
        if vregs != 0 {
            let vregs = rotated(vregs, window);
            self.entries.push((vregs, completion));
            self.written |= vregs;
        }
    }

    /// Returns what a run waits for beyond `now`, if anything. If that is not known yet, returns the response that is
    /// missing. `whole` has the registers of all the `uses`. Entries that have completed by `now` may be dropped.
    #[inline(always)]
    pub fn wait_of(
        &mut self,
        whole: Use,
        uses: impl Iterator<Item = Use> + Clone,
        window: usize,
        now: u64,
        pipelines: &Pipelines,
    ) -> Result<Option<Wait>, AwaitedResponse> {
        if self.written & rotated(whole.reads | whole.writes, window) == 0
            && self.entries.len() < TIDY_ENTRIES
        {
            return Ok(None);
        }
        let (mut longest, mut until, mut written, mut index) = (None, now, 0, 0);
        while let Some(&(vregs, completion @ Completion { reason, .. })) = self.entries.get(index) {
            let done = pipelines.done_at(completion);
            if done.is_ok_and(|done| done <= now) {
                self.entries.swap_remove(index);
                continue;
            }
            let in_window = rotated(vregs, window.wrapping_neg() % 128);
            if whole.waits_for(in_window, reason)
                && let Some((instruction, first)) =
                    uses.clone().enumerate().find(|it| it.1.waits_for(in_window, reason))
                && done? > until + u64::from(first.offset)
            {
                until = done? - u64::from(first.offset);
                longest = Some(Wait { until, reason, instruction });
            }
            (written, index) = (written | vregs, index + 1);
        }
        self.written = written;
        Ok(longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::RequestKind;
    use crate::pipelines::VECTOR_CACHE;
    use crate::testing::gpu;

    /// What a run waits for at cycle 10. Its instructions read and write these registers, and issue two cycles apart.
    fn wait(
        scoreboard: &mut Scoreboard,
        pipelines: &Pipelines,
        window: usize,
        run: &[(u128, u128)],
    ) -> Result<Option<(u64, Stall, usize)>, AwaitedResponse> {
        let uses =
            run.iter().zip((0..).step_by(2)).map(|(&(reads, writes), offset)| Use { reads, writes, offset });
        let whole = Use { reads: u128::MAX, writes: u128::MAX, offset: 0 };
        let wait = scoreboard.wait_of(whole, uses, window, 10, pipelines)?;
        Ok(wait.map(|it| (it.until, it.reason, it.instruction)))
    }

    #[test]
    fn a_run_waits_for_its_latest_operand_and_for_nothing_else() {
        let (mut scoreboard, pipelines) = (Scoreboard::default(), Pipelines::new(&gpu("h100", &[]), 0));
        scoreboard.add(0b001, 0, Completion::at(20, Stall::Dependency));
        scoreboard.add(0b010, 0, Completion::at(30, Stall::Lds));
        let mut wait = |window, run: &[_]| wait(&mut scoreboard, &pipelines, window, run).ok().unwrap();
        let (arithmetic, lds) = (Some((20, Stall::Dependency, 0)), Some((30, Stall::Lds, 0)));
        assert_eq!([0b001, 0b011, 0b100].map(|reads| wait(0, &[(reads, 0)])), [arithmetic, lds, None]);
        assert_eq!(wait(0, &[(0, 0b001)]), None, "arithmetic writes its results in order");
        assert_eq!(wait(0, &[(0, 0b010)]), lds, "a load must not overwrite a later result");
        assert_eq!(wait(1, &[(0b001, 0)]), lds, "a callee's first register is its caller's second");
        assert_eq!(wait(0, &[(0b001, 0), (0, 0), (0b010, 0)]), Some((26, Stall::Lds, 2)));
    }

    #[test]
    fn a_load_that_misses_blocks_its_users_until_l2_responds() {
        let (mut scoreboard, mut pipelines) = (Scoreboard::default(), Pipelines::new(&gpu("h100", &[]), 0));
        let requests = pipelines.ports[VECTOR_CACHE].access(0, 7, 1, RequestKind::Read, false);
        scoreboard.add(1, 0, Completion::of_cache_access(32, VECTOR_CACHE, requests));
        let awaited = wait(&mut scoreboard, &pipelines, 0, &[(1, 0)]).unwrap_err();
        assert!(!pipelines.has_response(awaited) && wait(&mut scoreboard, &pipelines, 0, &[(2, 0)]).is_ok());
        pipelines.ports[VECTOR_CACHE].respond(280);
        assert!(pipelines.has_response(awaited));
        assert_eq!(wait(&mut scoreboard, &pipelines, 0, &[(1, 0)]).ok(), Some(Some((280, Stall::Memory, 0))));
    }
}
