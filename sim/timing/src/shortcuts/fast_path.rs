//! Issues a run by the steps of the plain model, with each shortcut that is switched on in between.

use wavesim_engine::{Outcome, Stop};
use wavesim_report::Stall;

use super::parking::{Iteration, ParkedWave};
use super::retry_loops;
use crate::access::{AccessObserver, Hooks};
use crate::compute_unit::ComputeUnit;
use crate::ideal::Ideal;
use crate::ids::Instruction;
use crate::issuing_wave::{IssuingWave, Progress};
use crate::straight_run::StraightRun;
use crate::worker::Worker;

impl IssuingWave<'_, '_> {
    /// Stands in for [`Self::issue`].
    #[inline(always)]
    pub fn issue_with_shortcuts(&mut self, run: &mut StraightRun, first: Instruction) -> Outcome<Progress> {
        let mut stop = Stop::Yield;
        if self.resident.run_ahead.front().is_some() {
            // The run was executed ahead, so only its time is left to account for.
            if !run.is_local {
                self.send_shuffle(run, first);
            }
        } else if self.can_run_ahead(run) {
            stop = self.run_ahead(run, first)?;
        } else {
            return self.issue_waiting(run, first);
        }
        self.resident.run_ahead.pop(run.end);
        let next = self.account(run, first);
        Ok(self.handle_stop(run, stop, next))
    }

    /// Sends an instruction that was executed ahead through LDS's crossbar.
    #[inline(never)]
    fn send_shuffle(&mut self, run: &StraightRun, shuffle: Instruction) {
        let hooks = &mut Hooks::default();
        AccessObserver::new(self.setup, self.pipelines, self.turn, run, self.resident, hooks)
            .add_in_flight(run.writes, shuffle.window);
    }

    /// Whether nothing needs to see each of the wave's instructions, and its registers have the results of all its atomics.
    #[inline(always)]
    fn can_run_ahead(&mut self, run: &StraightRun) -> bool {
        let (resident, wave) = (&*self.resident, &self.team.waves[self.resident.id.number]);
        let is_watched = self.team.is_inspected() || self.is_followed();
        let is_measured = resident.spin_detector.is_due() || resident.loops.is_measuring();
        self.setup.shortcuts.run_ahead
            && !(run.is_atomic || is_watched || is_measured)
            && resident.run_ahead.has_all_results(self.turn)
            && !resident.run_ahead.may_spin(wave)
    }

    /// Executes a run and as much of the code after it as can run early, and queues all of that.
    #[inline(never)]
    fn run_ahead(&mut self, run: &StraightRun, first: Instruction) -> Outcome<Stop> {
        self.wave().vregs.prefetch(run.vregs_to_prefetch);
        self.resident.run_ahead.restart(first);
        let (hooks, before) =
            (&mut Hooks { runs_ahead: true, ..Hooks::default() }, self.interpreter.counts.instructions);
        let stop = self.execute(run, first, self.turn.time, hooks)?;
        let executed = self.interpreter.counts.instructions - before;
        self.shortcut_counts.run_ahead += executed.saturating_sub(run.instructions.len() as u64);
        Ok(stop)
    }

    /// Issues a run with the shortcuts for waves that wait for others.
    #[inline(never)]
    fn issue_waiting(&mut self, run: &mut StraightRun, first: Instruction) -> Outcome<Progress> {
        let (setup, start, resident) = (self.setup, self.start_of(run), &mut *self.resident);
        let (id, wave) = (resident.id, &mut self.team.waves[resident.id.number]);
        let may_spin = resident.run_ahead.may_spin(wave) || resident.loops.is_measuring();
        if may_spin || run.is_atomic && resident.spin_detector.is_due() {
            // These shortcuts compare and copy registers.
            wave.vregs.expand_all();
        }
        let has_no_pending_write = || self.pipelines.pending_writes.iter().all(|it| it.wave != id);
        if setup.shortcuts.memoize_loops
            && may_spin
            && let Some((counts, cycles)) = resident.loops.try_skip(wave, run, start, has_no_pending_write)
        {
            self.interpreter.counts += counts;
            self.shortcut_counts.memoized += counts.instructions;
            resident.spin_detector.iteration().into_iter().for_each(|iteration| iteration.counts += counts);
            resident.charge(run.first(), Stall::Dependency, start + cycles);
            return Ok(Progress::Next(Instruction::next_of(wave)));
        }

        // Code without a scoreboard counts its responses, which must then come in order. A parked wave's do not.
        let may_park = run.is_atomic
            && run.has_scoreboard
            && setup.shortcuts.park_spinners
            && run.ideal != Some(Ideal::Uncontended);
        let spin =
            may_park.then(|| resident.spin_detector.detect(&setup.grid, wave, &self.team.lds)).flatten();
        if run.is_atomic {
            resident.run_ahead.note_atomic(wave, self.turn);
        }

        let (mut hooks, before) =
            (Hooks { holds_atomic: spin.is_some(), ..Hooks::default() }, self.interpreter.counts);
        let stop = self.execute_run(run, first, &mut hooks)?;
        let counts = self.interpreter.counts - before;
        self.resident.loops.count(counts);
        self.resident.spin_detector.count(counts, hooks.interactions, stop);
        let next = self.account(run, first);
        Ok(match spin.and_then(|iteration| self.park(iteration, hooks)) {
            Some(()) => Progress::Parked,
            None => self.handle_stop(run, stop, next),
        })
    }

    /// Parks a spinning wave, if `hooks` held its atomic back.
    #[cold]
    fn park(&mut self, iteration: Iteration, hooks: Hooks) -> Option<()> {
        let (request, atomic, id) = (hooks.held_request?, hooks.held_write?, self.resident.id);
        let wave = &mut self.team.waves[id.number];
        let value = wave.last_atomic_value;
        // The watchdog runs a copy of the wave from here, which needs the atomic's result. A fault shows on unparking.
        atomic.dry_run(wave, &mut self.interpreter.view).ok();
        self.newly_parked.push(ParkedWave::new(
            self.pipelines.compute_unit,
            id,
            request,
            atomic,
            value,
            iteration,
        ));
        wave.polls_since_write = 0;
        Some(())
    }
}

impl ComputeUnit {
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
        for simd in &mut self.simds {
            let Some(position) = simd.waves.iter().position(|resident| resident.id == id) else { continue };
            simd.waves[position].charge(worker.profile.run(parked.atomic.pc).first(), Stall::Memory, time);
            simd.reschedule(position, time, &self.teams, &self.pipelines, &mut worker.profile);
        }
        Ok(())
    }
}
