//! The timing state of one wave: what it waits for, and what its cycles are charged to.

use std::collections::VecDeque;

use wavesim_engine::{Stop, Team, Wave};
use wavesim_ir::Class;
use wavesim_memory::prefetch;
use wavesim_report::Stall;

use crate::cost::Cost;
use crate::execution_unit::ExecutionUnit;
use crate::ids::{Instruction, WaveId};
use crate::pipelines::{AwaitedResponse, Completion, Completions, Pipelines};
use crate::profile::{CyclesByStall, Entry, Profile};
use crate::scoreboard::Scoreboard;
use crate::shortcuts::memoized_loops::MemoizedLoops;
use crate::shortcuts::parking::SpinDetector;
use crate::shortcuts::run_ahead::RunAhead;
use crate::turn::{NEVER, Turn};

/// What a SIMD reads of each of its waves in every turn. It is small, and stored apart from the [`ResidentWave`].
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    /// The first cycle in which the wave may issue, or [`NEVER`] while the wave is blocked.
    pub ready: u64,
    /// The class of the wave's next instruction, and the execution unit for that class.
    pub class: Class,
    pub unit: ExecutionUnit,
    /// The response that the wave is blocked on, if any.
    pub awaited: Option<AwaitedResponse>,
}

/// A wave on a SIMD. Its registers are in the engine's [`Team`]. What every instruction needs comes first.
#[derive(Clone)]
#[repr(C, align(64))]
pub(crate) struct ResidentWave {
    /// Every cycle of the wave's life before this one has been charged to an instruction.
    charged_until: u64,
    /// The block of code that the wave last looked up in the instruction cache.
    pub code_block: Option<u32>,
    /// Whether the wave's next instruction is a load that has already waited for the pending writes before it.
    pub load_has_waited: bool,
    /// Whether the wave has sent an atomic to L2. It then waits at its end for all its accesses, on any GPU.
    pub has_sent_atomic: bool,
    pub id: WaveId,
    // These two and `loops` are the state of the shortcuts, which stays empty in the plain model.
    pub spin_detector: SpinDetector,
    pub run_ahead: RunAhead,
    /// The memory instructions in flight, oldest first, as `s_waitcnt` counts them: in `vmcnt`, and in `lgkmcnt`.
    wait_counters: [VecDeque<Completion>; 2],
    /// During a wait on the counters: the latest completion among the instructions that have left them, and its kind.
    latest_completion: (u64, Stall),
    /// The address at which the caches see the wave's stack.
    pub stack_address: u64,
    pub started: u64,
    /// When the wave's last store has left for L2, before which the wave cannot end.
    pub stores_sent_at: u64,
    scoreboard: Scoreboard,
    pub loops: MemoizedLoops,
}

impl ResidentWave {
    pub fn new(id: WaveId, stack_address: u64, start: u64) -> Self {
        Self {
            id,
            stack_address,
            started: start,
            load_has_waited: false,
            stores_sent_at: 0,
            has_sent_atomic: false,
            code_block: None,
            charged_until: start,
            wait_counters: Default::default(),
            latest_completion: (0, Stall::Memory),
            scoreboard: Scoreboard::default(),
            run_ahead: RunAhead::default(),
            spin_detector: SpinDetector::default(),
            loops: MemoizedLoops::default(),
        }
    }

    /// Prefetches the parts of the wave that are stored elsewhere. `teams` are the team slots of its compute unit.
    #[inline(always)]
    pub fn prefetch(&self, teams: &[Option<Team>]) {
        self.scoreboard.prefetch();
        self.wait_counters.iter().filter_map(VecDeque::front).for_each(prefetch);
        self.soon_to_execute(teams).into_iter().for_each(Wave::prefetch);
    }

    /// The wave's registers, unless it has run so far ahead that it will not need them for a while.
    #[inline(always)]
    pub fn soon_to_execute<'a>(&self, teams: &'a [Option<Team>]) -> Option<&'a Wave> {
        Some(&teams[self.id.team_slot].as_ref().filter(|_| !self.run_ahead.is_far())?.waves[self.id.number])
    }

    /// Enters an instruction that issued at `time`, in a register window, in the scoreboard and the wait counters.
    #[inline(always)]
    pub fn add_in_flight(&mut self, cost: &Cost, time: u64, window: usize, completions: Completions) {
        if let Some(usage) = &cost.usage {
            let completion = match completions {
                [Some(vector), Some(local)] => vector.with_lds_part(local),
                [Some(only), None] | [None, Some(only)] => only,
                [None, None] => Completion::at(time + u64::from(cost.latency), Stall::Dependency),
            };
            self.scoreboard.add(usage, window, completion, time);
        }
        let [vector, local] = completions;
        vector.into_iter().for_each(|completion| self.wait_counters[0].push_back(completion));
        local.into_iter().for_each(|completion| self.wait_counters[1].push_back(completion));
    }

    /// Adds the wave's uncharged cycles before `time`, if any, to the `cycles` of an instruction.
    #[inline(always)]
    pub fn charge(&mut self, cycles: &mut CyclesByStall, reason: Stall, time: u64) {
        let passed = time.saturating_sub(self.charged_until);
        cycles[reason as usize] += passed;
        self.charged_until += passed;
        if let Some(iteration) = self.spin_detector.iteration().filter(|_| reason != Stall::Memory) {
            iteration.cycles += passed;
        }
    }

    /// Charges an instruction that has just issued with its wait for its execution unit, and with the time until the
    /// wave can go on. `taken_branch` is that time if the instruction is a branch that was taken.
    #[inline(always)]
    pub fn charge_issue(
        &mut self,
        Entry { cost, cycles }: &mut Entry,
        taken_branch: Option<u32>,
        stop: Stop,
        turn: Turn,
    ) {
        let asleep = if let Stop::Sleep(cycles) = stop { cycles.into() } else { 0 };
        self.charge(cycles, cost.unit_stall, turn.time);
        self.charge(cycles, Stall::Issue, turn.time + u64::from(cost.issue_cycles) + asleep);
        self.charge(
            cycles,
            Stall::Dependency,
            turn.time + u64::from(taken_branch.unwrap_or(cost.blocking_cycles)),
        );
        self.load_has_waited = stop == Stop::Refused;
        if matches!(stop, Stop::Refused | Stop::Service) {
            self.charge(cycles, Stall::Memory, turn.quantum_end);
        }
    }

    /// The instruction that the wave issues next. `teams` are the team slots of its compute unit.
    #[inline(always)]
    pub fn next_instruction(&self, teams: &[Option<Team>]) -> Instruction {
        self.run_ahead.front().unwrap_or_else(|| {
            let Some(team) = &teams[self.id.team_slot] else { unreachable!("a wave outlived its team") };
            Instruction::next_of(&team.waves[self.id.number])
        })
    }

    /// Works out when the `next` instruction can issue, as far as the wave's own earlier instructions decide that.
    #[inline(always)]
    pub fn schedule(&mut self, next: Instruction, pipelines: &Pipelines, profile: &mut Profile) -> Slot {
        let (Entry { cost, cycles }, mut outcome) = (profile.entry(next.step), Ok(()));
        if let Some(usage) = &cost.usage {
            let wait = self.scoreboard.ready_at(usage, next.window, self.charged_until, pipelines);
            outcome = wait.map(|(until, reason)| self.charge(cycles, reason, until));
        }
        if let (Ok(()), Some(limits)) = (outcome, cost.counter_limits) {
            if cost.exits {
                self.charge(cycles, Stall::Memory, self.stores_sent_at);
            } else {
                self.charge(cycles, Stall::Dependency, self.started + u64::from(pipelines.first_access));
            }
            let limits = if cost.exits && self.has_sent_atomic { [0, 0] } else { limits };
            let wait = self.wait_for_counters(limits, pipelines);
            outcome = wait.map(|(until, reason)| self.charge(cycles, reason, until));
        }
        let ready = outcome.map_or(NEVER, |()| self.charged_until);
        Slot { ready, class: cost.class, unit: cost.unit, awaited: outcome.err() }
    }

    /// Returns when the wait counters are down to `limits`, and the kind of access that they wait for longest. If that
    /// is not known yet, returns the response that is missing.
    #[inline]
    fn wait_for_counters(
        &mut self,
        limits: [u8; 2],
        pipelines: &Pipelines,
    ) -> Result<(u64, Stall), AwaitedResponse> {
        let (until, reason) = &mut self.latest_completion;
        for (counter, limit) in self.wait_counters.iter_mut().zip(limits) {
            // An instruction that has already completed leaves early, which keeps the queue short.
            let has_completed =
                |it: &Completion| pipelines.done_at(*it).is_ok_and(|done| done <= self.charged_until);
            if counter.front().is_some_and(has_completed) {
                counter.pop_front();
            }
            while counter.len() > limit.into() {
                let done = pipelines.done_at(counter[0])?;
                if done > *until {
                    (*until, *reason) = (done, counter[0].reason);
                }
                counter.pop_front();
            }
        }
        // A latency runs up to the instruction that uses the value, so the wait itself issues one turn earlier.
        Ok((std::mem::take(until).saturating_sub(pipelines.issue_interval), *reason))
    }
}
