//! The timing state of one wave: what it waits for, and what its cycles are charged to.

use std::collections::VecDeque;

use wavesim_report::Stall;

use super::Worker;
use super::pipes::{Pipes, Ticket};
use super::simd::{NEVER, Slot, Turn, Unit};
use crate::exec::{Action, Step, Stop};

/// The most instructions that a wave's vector and local counters hold.
const COUNTER_LIMITS: [usize; 2] = [63, 15];

/// Which wave of a compute unit this is.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    /// Its team's place.
    pub place: usize,
    /// Its number in the team.
    pub number: usize,
}

pub(super) struct Resident {
    pub seat: Seat,
    /// Where its stack is, as far as the caches are concerned.
    pub stack: u64,
    /// Whether its next load was refused once, so that every write before it has since been applied.
    pub was_refused: bool,
    /// Its cycles have been charged up to here.
    charged: u64,
    /// Its vector and its local memory instructions under way, oldest first.
    counters: [VecDeque<Ticket>; 2],
    /// While it waits for answers that are not timed yet: how long it waits in any case, and why.
    blocked: Option<(u64, Stall)>,
}

impl Resident {
    pub fn new(seat: Seat, stack: u64, start: u64) -> Self {
        Self { seat, stack, was_refused: false, charged: start, counters: Default::default(), blocked: None }
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked.is_some()
    }

    #[inline]
    pub fn count(&mut self, tickets: [Option<Ticket>; 2]) {
        for (counter, ticket) in self.counters.iter_mut().zip(tickets) {
            if let Some(ticket) = ticket {
                counter.push_back(ticket);
            }
        }
    }

    /// Charges the cycles up to `time`, if any, to an instruction.
    #[inline]
    pub fn charge(&mut self, cycles: &mut [u64; Stall::ALL.len()], reason: Stall, time: u64) {
        cycles[reason as usize] += time.saturating_sub(self.charged);
        self.charged = self.charged.max(time);
    }

    /// Charges a step that has just issued with its wait for its unit, and with the time until the wave can
    /// go on to step `next`.
    #[inline]
    pub fn account(&mut self, worker: &mut Worker, step: &Step, next: usize, stop: Stop, turn: Turn) {
        let (plan, cycles, unit) = (worker.plan, worker.profile.of(step.instruction), Unit::of(step.class));
        self.charge(cycles, unit.stall(), turn.time);

        let slots = if let Action::Idle(extra) = step.action { 1 + u64::from(extra) } else { 1 };
        let asleep = if let Stop::Sleep(cycles) = stop { cycles.into() } else { 0 };
        let issuing = slots * u64::from(plan.gpu.compute_unit.issue_interval) + asleep;
        self.charge(cycles, Stall::Issue, turn.time + issuing);

        let is_taken = unit == Unit::Branch && plan.code.steps[next].instruction != step.instruction + 1;
        let busy =
            if is_taken { plan.gpu.cycles.taken_branch.into() } else { plan.gpu.cycles.of(step.class) };
        self.charge(cycles, Stall::Dependency, turn.time + busy);

        self.was_refused = stop == Stop::Refused;
        if matches!(stop, Stop::Refused | Stop::Print) {
            self.charge(cycles, Stall::Memory, turn.end);
        }
    }

    /// Works out when the step at `pc` can issue, as far as the wave's own memory instructions decide that.
    #[inline]
    pub fn schedule(&mut self, pc: usize, pipes: &Pipes, worker: &mut Worker) -> Slot {
        let step = &worker.plan.code.steps[pc];
        let limits = match (&step.action, Unit::of(step.class)) {
            (&Action::Wait { vector, local }, _) => [vector.into(), local.into()],
            (Action::Exit, _) => [0, 0],
            (Action::Memory(_), _) | (_, Unit::Memory | Unit::Lds) => COUNTER_LIMITS.map(|limit| limit - 1),
            _ => return Slot { ready: self.charged, class: step.class },
        };
        let (mut until, mut reason) = self.blocked.take().unwrap_or((0, Stall::Memory));
        for (counter, limit) in self.counters.iter_mut().zip(limits) {
            while counter.len() > limit {
                let Some(done) = pipes.done(counter[0]) else {
                    self.blocked = Some((until, reason));
                    return Slot { ready: NEVER, class: step.class };
                };
                if done > until {
                    (until, reason) = (done, counter[0].reason);
                }
                counter.pop_front();
            }
        }
        // Latencies run up to the instruction that uses the value, so the wait takes the turn before.
        let interval = worker.plan.gpu.compute_unit.issue_interval.into();
        self.charge(worker.profile.of(step.instruction), reason, until.saturating_sub(interval));
        Slot { ready: self.charged, class: step.class }
    }
}
