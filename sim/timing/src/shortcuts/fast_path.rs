//! Issues a run by the steps of the plain model, with each shortcut that is switched on in between.

use wavesim_engine::Outcome;
use wavesim_report::Stall;

use super::parking::{Iteration, ParkedWave};
use super::retry_loops;
use crate::access::{self, Hooks};
use crate::compute_unit::ComputeUnit;
use crate::ids::Instruction;
use crate::issue::{Issued, Progress, execute, execute_run};
use crate::turn::{NEVER, Turn};
use crate::worker::Worker;

impl ComputeUnit {
    /// Stands in for [`Self::issue_run`].
    #[inline(always)]
    pub fn issue_with_shortcuts(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        first: Instruction,
    ) -> Outcome<Progress> {
        let queue = &mut self.simds[turn.simd].waves[position].run_ahead;
        if queue.front().is_none() {
            return self.execute_with_shortcuts(worker, turn, position, first);
        }
        // The run was executed ahead, so only its time is left to account for.
        let run = worker.profile.run(first.step);
        queue.pop(run.end);
        Ok(Progress::Next(match run.is_local {
            true => self.account(worker, turn, position, first, &Issued::LOCAL),
            false => self.account_for_shuffle(worker, turn, position, first),
        }))
    }

    /// Accounts for an instruction that was executed ahead, and that goes through a memory pipeline all the same.
    #[inline(never)]
    fn account_for_shuffle(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        shuffle: Instruction,
    ) -> Instruction {
        let class = worker.profile.run(shuffle.step).class;
        let completions = access::completions(worker.setup, &mut self.pipelines, turn, class, None, None);
        self.account(worker, turn, position, shuffle, &Issued { completions, ..Issued::LOCAL })
    }

    /// Issues a run that has not been executed yet.
    #[inline(never)]
    fn execute_with_shortcuts(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        first: Instruction,
    ) -> Outcome<Progress> {
        let Self { simds, teams, pipelines, records, .. } = self;
        let (setup, start) = (worker.setup, simds[turn.simd].start_of(position));
        let (resident, run) = (&mut simds[turn.simd].waves[position], worker.profile.run(first.step));
        let (id, team) = (resident.id, resident.id.team(teams));
        let is_watched = team.is_inspected() || setup.is_profiled();
        let (wave, lds, step) = (&mut team.waves[id.number], &team.lds, &setup.grid.code.steps[first.step]);
        wave.vregs.prefetch(run.vregs_to_prefetch);

        let may_spin = resident.run_ahead.may_spin(wave) || resident.loops.is_measuring();
        if may_spin || step.is_atomic && resident.spin_detector.is_due() {
            // The shortcuts for waves that wait compare and copy registers.
            wave.vregs.expand_all();
        }
        let has_no_pending_write = || pipelines.pending_writes.iter().all(|it| it.wave != id);
        if setup.shortcuts.memoize_loops
            && may_spin
            && let Some((counts, cycles)) = resident.loops.try_skip(wave, run, start, has_no_pending_write)
        {
            worker.interpreter.counts += counts;
            worker.shortcut_counts.memoized += counts.instructions;
            resident.spin_detector.iteration().into_iter().for_each(|iteration| iteration.counts += counts);
            resident.charge(run.first(), Stall::Dependency, start + cycles);
            return Ok(Progress::Next(Instruction::next_of(wave)));
        }

        // Code without a scoreboard counts its responses, which must then come in order. A parked wave's do not.
        let may_park = step.is_atomic && run.first().cost.usage.is_some() && setup.shortcuts.park_spinners;
        let spin = may_park.then(|| resident.spin_detector.detect(&setup.grid, wave, lds)).flatten();

        let has_all_results = resident.run_ahead.restart(wave, step, turn);
        let is_measured = resident.spin_detector.iteration().is_some() || resident.loops.is_measuring();
        let sees_each_instruction = is_measured || is_watched || resident.run_ahead.may_spin(wave);
        let runs_ahead = setup.shortcuts.run_ahead && has_all_results && !sees_each_instruction;
        let (end, length) = (run.end, run.instructions.len() as u64);

        let mut hooks = Hooks { runs_ahead, holds_atomic: spin.is_some(), ..Hooks::default() };
        let counts_before = worker.interpreter.counts;
        let issued = if runs_ahead {
            resident.run_ahead.push(first.step);
            let issued = execute(worker, turn, resident, team, pipelines, records, &mut hooks)?;
            resident.run_ahead.pop(end);
            issued
        } else {
            execute_run(worker, turn, start, resident, team, pipelines, records, &mut hooks)?
        };
        let executed = worker.interpreter.counts.instructions - counts_before.instructions;
        worker.shortcut_counts.run_ahead += executed.saturating_sub(length);
        if is_measured {
            let counts = worker.interpreter.counts - counts_before;
            resident.loops.count(counts);
            resident.spin_detector.count(counts, hooks.interactions, issued.stop);
        }
        let next = self.account(worker, turn, position, first, &issued);
        if let Some(iteration) = spin
            && self.park(worker, turn, position, iteration, hooks)
        {
            return Ok(Progress::Blocked);
        }
        self.handle_stop(worker, turn, position, issued.stop, next)
    }

    /// Takes a spinning wave off its SIMD, if `hooks` held its atomic back. Returns whether they did.
    #[cold]
    fn park(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        iteration: Iteration,
        hooks: Hooks,
    ) -> bool {
        let (Some(request), Some(atomic)) = (hooks.held_request, hooks.held_write) else { return false };
        let simd = &mut self.simds[turn.simd];
        let id = simd.waves[position].id;
        let wave = &mut id.team(&mut self.teams).waves[id.number];
        let value = wave.last_atomic_value;
        // The watchdog runs a copy of the wave from here, which needs the atomic's result. A fault shows on unparking.
        atomic.dry_run(wave, &mut worker.interpreter.view).ok();
        self.newly_parked.push(ParkedWave::new(self.index, id, request, atomic, value, iteration));
        (simd.slots[position].ready, wave.polls_since_write) = (NEVER, 0);
        true
    }

    /// Carries out a parked wave's atomic, and lets the wave go on when the response arrives, at `time`.
    pub fn unpark(&mut self, worker: &mut Worker, parked: &ParkedWave, time: u64) -> Outcome<()> {
        let id = parked.wave;
        let team = id.team(&mut self.teams);
        let (wave, mut retried) = (&mut team.waves[id.number], None);
        if parked.iteration.expects_last_value && parked.atomic.expected_value(wave) != Some(parked.value) {
            // The wave makes the iteration that leads to the successful try. If it goes another way, its old try fails.
            let mut copy = wave.clone();
            retried =
                retry_loops::retry(&worker.setup.grid, &mut copy, &team.lds, &parked.atomic, parked.value);
            if retried.is_some() {
                *wave = copy;
            }
        }
        team.apply(&mut worker.interpreter, id.number, retried.as_ref().unwrap_or(&parked.atomic))?;
        for resident in self.simds.iter_mut().flat_map(|simd| &mut simd.waves).filter(|it| it.id == id) {
            resident.charge(worker.profile.run(parked.atomic.pc).first(), Stall::Memory, time);
        }
        self.reschedule(worker, time, |_, _, resident| resident.id == id);
        Ok(())
    }
}
