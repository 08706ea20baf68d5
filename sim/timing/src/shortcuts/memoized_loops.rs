//! Memoizing the loops in which waves back off from a lock.
//!
//! Between two tries at a lock a wave may count to tens of thousands, and every other waiting wave does so too, for
//! each hand-over. But a loop that touches nothing outside its wave ends in the same state as last time if the
//! registers that it uses start the same. So the wave is put in that end state at once, and waits for as long as the
//! loop took then.
//!
//! This is an approximation. The wave takes none of its SIMD's issue slots meanwhile, and the loop's time stays as it
//! was measured, however the load on the SIMD changes.

use std::collections::VecDeque;

use wavesim_engine::{Counts, Wave};

use crate::straight_run::StraightRun;

/// Measuring starts once a wave has executed so many private instructions in a row: those that touch only its own
/// registers. From twice this count on, an instruction that uses a further register ends the loop. A later pass is
/// matched against the saved start from half this count to twice it, since the code before the loop may vary in length.
const LONG_LOOP: u32 = 256;

/// The most loops kept for a wave, which is enough for each step of an exponential back-off.
const MOST_MEMOIZED: usize = 16;

/// A loop, from the instruction at which measuring started.
#[derive(Clone)]
struct Measurement {
    start: Wave,
    start_time: u64,
    /// The set of vector registers that the loop uses, in the form of [`Usage`](wavesim_ir::Usage).
    vregs: u128,
    counts: Counts,
}

/// A loop that has been measured to its end.
#[derive(Clone)]
struct MemoizedLoop {
    measurement: Measurement,
    end: Wave,
    cycles: u64,
}

/// The long loops that one wave has run while polling.
#[derive(Clone, Default)]
pub(crate) struct MemoizedLoops {
    /// How many private instructions the wave has just executed in a row.
    private_run: u32,
    measuring: Option<Box<Measurement>>,
    /// The latest first.
    memoized: VecDeque<MemoizedLoop>,
}

impl MemoizedLoops {
    #[inline]
    pub fn is_measuring(&self) -> bool {
        self.measuring.is_some()
    }

    /// Adds an executed run to the loop that is being measured, if any.
    #[inline]
    pub fn count(&mut self, counts: Counts) {
        if let Some(measurement) = &mut self.measuring {
            measurement.counts += counts;
        }
    }

    /// Examines a wave that may be spinning, and is about to start `run` at `time`. If the wave is at the start of a
    /// memoized loop, moves it to the loop's end, and returns the
    /// instructions and the cycles skipped. `has_no_pending_write` says whether all the wave's stores and atomics have
    /// been applied.
    #[inline]
    pub fn try_skip(
        &mut self,
        wave: &mut Wave,
        run: &StraightRun,
        time: u64,
        has_no_pending_write: impl Fn() -> bool,
    ) -> Option<(Counts, u64)> {
        let (vregs, before) = (run.is_wave_local.then_some(run.reads | run.writes), self.private_run);
        self.private_run = vregs.map_or(0, |_| before.saturating_add(run.instructions.len() as u32));
        if let Some(mut measurement) = self.measuring.take() {
            match vregs.filter(|vregs| self.private_run < 2 * LONG_LOOP || vregs & !measurement.vregs == 0) {
                Some(vregs) => {
                    measurement.vregs |= vregs;
                    self.measuring = Some(measurement);
                }
                None => {
                    let cycles = time - measurement.start_time;
                    self.memoized.truncate(MOST_MEMOIZED - 1);
                    self.memoized.push_front(MemoizedLoop {
                        measurement: *measurement,
                        end: wave.clone(),
                        cycles,
                    });
                }
            }
        }
        if before < LONG_LOOP && self.private_run >= LONG_LOOP && has_no_pending_write() {
            let (start, counts) = (wave.clone(), Counts::default());
            self.measuring = Some(Box::new(Measurement { start, start_time: time, vregs: vregs?, counts }));
        }
        if !(LONG_LOOP / 2..2 * LONG_LOOP).contains(&self.private_run) {
            return None;
        }
        let starts_here = |it: &Measurement| wave.has_same_state_in(&it.start, it.vregs);
        let MemoizedLoop { measurement, end, cycles } =
            self.memoized.iter().find(|it| starts_here(&it.measurement) && has_no_pending_write())?;
        *wave = after_loop(wave, end, measurement.vregs);
        (self.measuring, self.private_run) = (None, 2 * LONG_LOOP);
        Some((measurement.counts, *cycles))
    }
}

/// The state of `wave` after a loop that uses the set `vregs`, and that once ended in the state `end`. The wave keeps
/// its other vector registers, and its counts of polls and writes.
fn after_loop(wave: &Wave, end: &Wave, vregs: u128) -> Wave {
    let mut after = end.clone();
    (after.sync_count, after.polls_since_write, after.writes) =
        (wave.sync_count, wave.polls_since_write, wave.writes);
    after.vregs.copy_vregs_from(&wave.vregs, !vregs);
    after
}
