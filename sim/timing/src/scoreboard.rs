//! When each of a wave's registers has its value, for code that has no explicit waits.

use wavesim_ir::Usage;
use wavesim_memory::prefetch;
use wavesim_report::Stall;

use crate::pipelines::{AwaitedResponse, Completion, Pipelines};

/// With so many entries, those that have completed are dropped even if no instruction waits for one.
const TIDY_ENTRIES: usize = 16;

/// The instructions in flight, each with the set of vector registers that it writes. The sets have the form of
/// [`Usage`], but are counted from the kernel's own register window.
#[derive(Clone, Default)]
pub(crate) struct Scoreboard {
    /// The last arithmetic instruction's registers, and when it completes. Most such instructions have completed before
    /// the wave issues another, and so never get an entry.
    last: (u128, u64),
    entries: Vec<(u128, Completion)>,
    /// The registers of all the entries.
    written: u128,
}

#[inline(always)]
fn from_kernels_window(vregs: u128, window: usize) -> u128 {
    if window == 0 { vregs } else { vregs.rotate_left(window as u32) }
}

impl Scoreboard {
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.entries[..]);
    }

    /// Marks the registers that an instruction writes as pending until its `completion`. It issues at `time`.
    #[inline(always)]
    pub fn add(&mut self, usage: &Usage, window: usize, completion: Completion, time: u64) {
        let writes = from_kernels_window(usage.writes, window);
        let (vregs, completion) = match completion.of_arithmetic() {
            Some(done) => match std::mem::replace(&mut self.last, (writes, done)) {
                (vregs, done) if done > time => (vregs, Completion::at(done, Stall::Dependency)),
                _ => return,
            },
            None => (writes, completion),
        };
        if vregs != 0 {
            self.entries.push((vregs, completion));
            self.written |= vregs;
        }
    }

    /// Returns when an instruction can issue, and the kind of result that it waits for longest. If that is not known
    /// yet, returns the response that is missing. An instruction waits for the registers that it reads, and for loads
    /// into the registers that it writes. Entries that have completed by `now` may be dropped.
    #[inline(always)]
    pub fn ready_at(
        &mut self,
        usage: &Usage,
        window: usize,
        now: u64,
        pipelines: &Pipelines,
    ) -> Result<(u64, Stall), AwaitedResponse> {
        let [reads, writes] = [usage.reads, usage.writes].map(|vregs| from_kernels_window(vregs, window));
        let latest = (now.max(if self.last.0 & reads != 0 { self.last.1 } else { 0 }), Stall::Dependency);
        if self.written & (reads | writes) == 0 && self.entries.len() < TIDY_ENTRIES {
            return Ok(latest);
        }
        self.search([reads, writes], latest, now, pipelines)
    }

    /// Does the work of [`ready_at`](Self::ready_at) among the entries, for an instruction that waits until `latest` anyway.
    fn search(
        &mut self,
        [reads, writes]: [u128; 2],
        mut latest: (u64, Stall),
        now: u64,
        pipelines: &Pipelines,
    ) -> Result<(u64, Stall), AwaitedResponse> {
        let (mut written, mut index) = (0, 0);
        while let Some(&(vregs, completion)) = self.entries.get(index) {
            let is_hazard =
                vregs & if completion.reason == Stall::Dependency { reads } else { reads | writes } != 0;
            match pipelines.done_at(completion) {
                Ok(done) if done <= now => {
                    self.entries.swap_remove(index);
                    continue;
                }
                Ok(done) if is_hazard && done > latest.0 => latest = (done, completion.reason),
                Err(awaited) if is_hazard => return Err(awaited),
                _ => {}
            }
            (written, index) = (written | vregs, index + 1);
        }
        self.written = written;
        Ok(latest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::RequestKind;
    use crate::pipelines::VECTOR_CACHE;
    use crate::testing::gpu;

    fn usage(reads: u128, writes: u128) -> Usage {
        Usage { reads, writes, issues: 1, depth: 1 }
    }

    #[test]
    fn an_instruction_waits_for_its_latest_operand_and_for_nothing_else() {
        let (mut scoreboard, pipelines) = (Scoreboard::default(), Pipelines::new(&gpu("h100", &[])));
        scoreboard.add(&usage(0, 0b001), 0, Completion::at(20, Stall::Dependency), 0);
        scoreboard.add(&usage(0, 0b010), 0, Completion::at(30, Stall::Lds), 0);
        let mut ready = |usage, window| scoreboard.ready_at(&usage, window, 10, &pipelines).ok().unwrap();
        assert_eq!(ready(usage(0b001, 0), 0), (20, Stall::Dependency));
        assert_eq!(ready(usage(0b011, 0), 0), (30, Stall::Lds));
        assert_eq!(ready(usage(0b100, 0), 0).0, 10);
        assert_eq!(ready(usage(0, 0b001), 0).0, 10, "arithmetic writes its results in order");
        assert_eq!(ready(usage(0, 0b010), 0).0, 30, "a load must not overwrite a later result");
        assert_eq!(ready(usage(0b001, 0), 1).0, 30, "a callee's first register is its caller's second");
    }

    #[test]
    fn a_load_that_misses_blocks_its_users_until_l2_responds() {
        let (mut scoreboard, mut pipelines) = (Scoreboard::default(), Pipelines::new(&gpu("h100", &[])));
        let requests = pipelines.ports[VECTOR_CACHE].access(0, 7, 1, RequestKind::Read, false);
        scoreboard.add(&usage(0, 1), 0, Completion::of_cache_access(32, VECTOR_CACHE, requests), 0);
        let awaited = scoreboard.ready_at(&usage(1, 0), 0, 0, &pipelines).unwrap_err();
        assert!(
            !pipelines.has_response(awaited) && scoreboard.ready_at(&usage(2, 0), 0, 0, &pipelines).is_ok()
        );
        pipelines.ports[VECTOR_CACHE].respond(280);
        assert!(pipelines.has_response(awaited));
        assert_eq!(scoreboard.ready_at(&usage(1, 0), 0, 0, &pipelines).ok(), Some((280, Stall::Memory)));
    }
}
