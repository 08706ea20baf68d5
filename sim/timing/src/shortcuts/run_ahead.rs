//! Running ahead: executing instructions before they issue.
//!
//! An instruction that touches nothing outside its wave gives the same result whenever it runs. So such instructions are
//! executed at once, in compiled code and while the wave's registers are in the host's cache, and then issue in the
//! cycles that they would have anyway.

use std::ops::Range;

use wavesim_engine::{Code, Wave};

use crate::ids::Instruction;
use crate::turn::Turn;

/// The most ranges of consecutive instructions that a wave is ahead by.
const CAPACITY: usize = 12;

/// A wave that is ahead by so many ranges will hardly execute anything in this quantum.
const FAR: u8 = 5;

/// The queue of the instructions that a wave has executed, but not yet issued.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct RunAhead {
    /// How many of `ranges` have been issued, and how many have been executed.
    issued: u8,
    executed: u8,
    /// The register window of all the queued instructions.
    window: u32,
    /// The end of the quantum in which the wave last issued an atomic. The atomic's result is missing until then.
    atomic_pending_until: u64,
    /// The value that the atomic before that one found.
    earlier_atomic_value: u64,
    /// Ranges of steps, for the instructions that start in them. Each starts with a straight run, and may hold several.
    ranges: [Range<u32>; CAPACITY],
}

impl RunAhead {
    /// The oldest queued instruction.
    #[inline(always)]
    pub fn front(&self) -> Option<Instruction> {
        let range = self.ranges.get(usize::from(self.issued)).filter(|_| self.issued < self.executed)?;
        Some(Instruction { step: range.start as usize, window: self.window as usize })
    }

    /// Removes the oldest queued instructions, up to step `end` or to where the wave has branched away.
    #[inline(always)]
    pub fn pop(&mut self, end: usize) {
        let range = &mut self.ranges[usize::from(self.issued)];
        range.start = end as u32;
        self.issued += u8::from(range.start >= range.end);
    }

    #[inline(always)]
    pub fn is_far(&self) -> bool {
        self.executed - self.issued >= FAR
    }

    /// Fills the empty queue with the instruction that the wave is about to execute.
    #[inline(always)]
    pub fn restart(&mut self, Instruction { step, window }: Instruction) {
        (self.issued, self.executed, self.window) = (0, 0, window as u32);
        self.push(step);
    }

    /// Takes note that `wave` is about to execute an atomic.
    pub fn note_atomic(&mut self, wave: &Wave, turn: Turn) {
        (self.atomic_pending_until, self.earlier_atomic_value) = (turn.quantum_end, wave.last_atomic_value);
    }

    /// Whether the wave's registers hold the results of all its atomics, without which it must not run ahead.
    #[inline(always)]
    pub fn has_all_results(&self, turn: Turn) -> bool {
        self.atomic_pending_until <= turn.time
    }

    /// Whether a wave may be waiting for a lock. The other shortcuts must then see each of its instructions. A wave whose
    /// atomics keep finding new values only retries a compare-and-swap.
    #[inline(always)]
    pub fn may_spin(&self, wave: &Wave) -> bool {
        let is_retrying =
            || wave.polls_since_write > 1 && wave.last_atomic_value != self.earlier_atomic_value;
        self.atomic_pending_until != 0 && wave.polls_since_write != 0 && !is_retrying()
    }

    /// Queues the instruction at `pc` if `wave` may execute it now.
    #[inline(always)]
    pub fn try_push(&mut self, code: &Code, wave: &Wave, pc: usize) -> bool {
        let step = &code.steps[pc];
        if !step.can_run_early || self.may_spin(wave) || wave.vregs.window != self.window as usize {
            return false;
        }
        let is_full = usize::from(self.executed) == CAPACITY;
        match self.last().filter(|last| code.steps[last.end as usize - 1].instruction + 1 == step.instruction)
        {
            Some(last) => last.end = pc as u32 + 1,
            None if is_full => return false,
            None => self.push(pc),
        }
        true
    }

    /// Queues the instructions that start before step `end`, and that directly follow the one that is being executed.
    #[inline(always)]
    pub fn extend(&mut self, end: usize) {
        self.last().into_iter().for_each(|last| last.end = end as u32);
    }

    #[inline(always)]
    fn last(&mut self) -> Option<&mut Range<u32>> {
        self.ranges.get_mut(usize::from(self.executed).checked_sub(1)?)
    }

    /// Queues the instruction at `pc`, which does not follow the last one in the code.
    #[inline(always)]
    fn push(&mut self, pc: usize) {
        self.ranges[usize::from(self.executed)] = pc as u32..pc as u32 + 1;
        self.executed += 1;
    }
}
