//! A SIMD: the waves on it, when each can next issue, and what it is waiting for.

use wavesim_isa::program::Class;
use wavesim_report::Stall;

use super::pipes::{Counter, Pipes};
use super::profile::Profile;
use crate::exec::{Action, Code};
use crate::gpu::Cycles;

/// The time of something that is not going to happen until something else does.
pub(super) const NEVER: u64 = u64::MAX;

/// The most instructions that a wave's vector and local counters hold.
const COUNTER_LIMITS: [usize; 2] = [63, 15];

/// In one turn, a SIMD issues at most one instruction to each of these.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Sequencer,
    Branch,
    Scalar,
    Vector,
    Lds,
    Memory,
}

impl Unit {
    pub const COUNT: usize = 6;

    #[inline]
    pub fn of(class: Class) -> Self {
        match class {
            Class::Internal => Self::Sequencer,
            Class::Branch => Self::Branch,
            Class::Scalar | Class::ScalarMemory => Self::Scalar,
            Class::Lds => Self::Lds,
            Class::VectorMemory | Class::GenericMemory => Self::Memory,
            _ => Self::Vector,
        }
    }

    /// What a wave that waits for the unit is charged with.
    pub fn stall(self) -> Stall {
        match self {
            Self::Lds => Stall::Lds,
            Self::Memory => Stall::Memory,
            _ => Stall::PipeBusy,
        }
    }
}

impl Cycles {
    /// How long an instruction keeps the vector unit; zero if it does not use it.
    #[inline]
    pub(super) fn of(&self, class: Class) -> u64 {
        u64::from(match class {
            Class::Vector => self.vector,
            Class::IntegerMultiply => self.integer_multiply,
            Class::Double => self.double,
            Class::Convert => self.convert,
            Class::Transcendental => self.transcendental,
            Class::DoubleTranscendental => self.double_transcendental,
            _ => 0,
        })
    }
}

/// What the issue logic scans: kept small, and apart from the rest.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The first cycle in which the wave may issue.
    pub ready: u64,
    /// The class of its next instruction.
    pub class: Class,
}

/// The timing state of a wave.
pub(super) struct Resident {
    /// The team's place on the compute unit, and the wave's in the team.
    pub owner: (usize, usize),
    /// Its cycles have been charged up to here.
    pub charged: u64,
    /// The vector counter, then the local one.
    pub counters: [Counter; 2],
    /// While it waits for answers that are not timed yet: how long it waits in any case, and why.
    pub blocked: Option<(u64, Stall)>,
    pub was_refused: bool,
}

impl Resident {
    /// Charges the cycles up to `time`, if any, to an instruction.
    #[inline]
    pub fn charge(&mut self, cycles: &mut [u64; Stall::ALL.len()], reason: Stall, time: u64) {
        cycles[reason as usize] += time.saturating_sub(self.charged);
        self.charged = self.charged.max(time);
    }

    /// Works out when the step at `pc` can issue, as far as the wave's own memory instructions decide that.
    #[inline]
    pub fn schedule(
        &mut self,
        code: &Code,
        pc: usize,
        pipes: &Pipes,
        interval: u64,
        profile: &mut Profile,
    ) -> Slot {
        let step = &code.steps[pc];
        let limits = match (&step.action, Unit::of(step.class)) {
            (&Action::Wait { vector, local }, _) => [vector.into(), local.into()],
            (Action::Exit, _) => [0, 0],
            (_, Unit::Memory | Unit::Lds) => COUNTER_LIMITS.map(|limit| limit - 1),
            _ => return Slot { ready: self.charged, class: step.class },
        };
        let mut until = self.blocked.take().unwrap_or((0, Stall::Memory));
        if !self
            .counters
            .iter_mut()
            .zip(limits)
            .all(|(counter, limit)| counter.drain(limit, pipes, &mut until))
        {
            self.blocked = Some(until);
            return Slot { ready: NEVER, class: step.class };
        }
        // Latencies run up to the instruction that uses the value, so the wait takes the turn before.
        self.charge(profile.of(step.instruction), until.1, until.0.saturating_sub(interval));
        Slot { ready: self.charged, class: step.class }
    }
}

#[derive(Default)]
pub(super) struct Simd {
    /// Oldest first, which is their priority.
    pub slots: Vec<Slot>,
    pub residents: Vec<Resident>,
    /// When each [`Unit`] can take another of this SIMD's instructions.
    pub free: [u64; Unit::COUNT],
    /// No wave can issue before this.
    pub wake: u64,
}
