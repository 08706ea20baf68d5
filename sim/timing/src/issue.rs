//! A SIMD's turn: which waves issue, and what each [straight run](crate::straight_run) costs its wave and its units.
//!
//! A run ends when a lone wave would have finished it, or when its units have got through the work before it and its
//! own, whichever is later. This is the plain model, in which every run is interpreted in the turn that it issues.

use wavesim_engine::{Budget, Outcome, Status, Stop, Team};
use wavesim_report::{Stall, WaveLifetime};

use crate::access::{AccessObserver, Hooks};
use crate::compute_unit::ComputeUnit;
use crate::cost::Cost;
use crate::ids::Instruction;
use crate::pipelines::{Completions, Pipelines};
use crate::recorder::{self, Executed, UnitRecords};
use crate::simd::Simd;
use crate::straight_run::Scheduled;
use crate::turn::{NEVER, Turn};
use crate::wave::{Awaited, ResidentWave, Slot};
use crate::worker::{Worker, Workers};

/// A wave that has issued goes on to those of its next local runs that start within so many cycles, unless their units
/// are busy. Like the hardware's schedulers, it is greedy.
const GREEDY_CYCLES: u64 = 128;

/// How a wave has executed a run, whose time is still to be accounted for.
#[derive(Clone, Copy)]
pub(crate) struct Issued {
    pub stop: Stop,
    pub completions: Completions,
}

impl Issued {
    pub const LOCAL: Self = Self { stop: Stop::Yield, completions: [None; 2] };
}

/// What has become of a wave that was to issue a run.
pub(crate) enum Progress {
    /// It can go on with this instruction.
    Next(Instruction),
    /// It waits at a barrier, or is parked.
    Blocked,
    Exited,
}

/// [`ComputeUnit::issue_run`], or a faster equivalent.
pub(crate) trait IssueRun:
    Fn(&mut ComputeUnit, &mut Worker, Turn, usize, Instruction) -> Outcome<Progress> + Copy
{
}

impl<F: Fn(&mut ComputeUnit, &mut Worker, Turn, usize, Instruction) -> Outcome<Progress> + Copy> IssueRun
    for F
{
}

impl ComputeUnit {
    /// Lets each ready wave of a SIMD, oldest first, issue if the execution unit for its next run is free.
    #[inline(always)]
    pub fn take_turn<'a>(
        &mut self,
        workers: &mut impl Workers<'a>,
        turn: Turn,
        issue_run: impl IssueRun,
    ) -> Outcome<()> {
        // The mask of the waves that are ready now, and the earliest cycle in which any other wave is.
        let (mut ready, mut earliest) = (0u64, NEVER);
        for slot in self.simds[turn.simd].slots.iter().rev() {
            ready = ready << 1 | u64::from(slot.ready <= turn.time);
            earliest = earliest.min(if slot.ready <= turn.time { NEVER } else { slot.ready });
        }
        let mut exited = 0;
        // A barrier that opens during this turn brings the next turn forward.
        self.simds[turn.simd].next_turn = NEVER;
        while ready != 0 {
            let (simd, position) = (&mut self.simds[turn.simd], ready.trailing_zeros() as usize - exited);
            let Slot { class, unit, .. } = simd.slots[position];
            let free_at = simd.accepts_at(unit).max(self.pipelines.accepts_at(class, turn));
            if free_at > turn.time {
                (simd.slots[position].ready, earliest) = (free_at, earliest.min(free_at));
            } else {
                let worker = workers.of(|| self.switch_to_wave(turn.simd, position));
                match self.issue(worker, turn, position, issue_run)? {
                    Some(ready_again) => earliest = earliest.min(ready_again),
                    None => exited += 1,
                }
            }
            ready &= ready - 1;
        }
        let simd = &mut self.simds[turn.simd];
        simd.next_turn = simd.first_turn_from(earliest.min(simd.next_turn).max(turn.time + 1));
        Ok(())
    }

    /// Issues the next run of the wave at `position` in the SIMD, and the local runs that follow it soon. Returns the
    /// cycle in which the wave is ready again, or `None` if it has exited.
    #[inline(always)]
    fn issue(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        issue_run: impl IssueRun,
    ) -> Outcome<Option<u64>> {
        let mut next = self.simds[turn.simd].waves[position].next_instruction(&self.teams);
        loop {
            next = match issue_run(self, worker, turn, position, next)? {
                Progress::Next(next) => next,
                Progress::Blocked => return Ok(Some(NEVER)),
                Progress::Exited => return Ok(None),
            };
            let (simd, run) = (&mut self.simds[turn.simd], worker.profile.run(next.step));
            let resident = &mut simd.waves[position];
            let (slot, awaits_driver) =
                (resident.schedule(run, next.window, &self.pipelines), resident.has_waited);
            let is_soon = slot.ready <= turn.time + GREEDY_CYCLES && simd.accepts_at(slot.unit) <= slot.ready;
            if !run.is_local || !is_soon || awaits_driver {
                simd.slots[position] = slot;
                return Ok(Some(slot.ready));
            }
        }
    }

    /// Executes the run that starts at `first`, and accounts for it.
    #[inline(never)]
    pub fn issue_run(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        first: Instruction,
    ) -> Outcome<Progress> {
        let Self { simds, teams, pipelines, records, .. } = self;
        let (start, resident) = (simds[turn.simd].start_of(position), &mut simds[turn.simd].waves[position]);
        let team = resident.id.team(teams);
        let issued =
            execute_run(worker, turn, start, resident, team, pipelines, records, &mut Hooks::default())?;
        let next = self.account(worker, turn, position, first, &issued);
        self.handle_stop(worker, turn, position, issued.stop, next)
    }

    /// Charges the time of the run that starts at `first` to its wave and its units. Returns the wave's next instruction.
    #[inline(always)]
    pub fn account(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        first: Instruction,
        issued: &Issued,
    ) -> Instruction {
        let (run, simd) = (worker.profile.run(first.step), &mut self.simds[turn.simd]);
        let start = if run.is_local { simd.start_of(position) } else { turn.time };
        let end = simd.occupy_units(&run.demands, turn.time).max(start + u64::from(run.cycles));
        let resident = &mut simd.waves[position];
        let next = resident.next_instruction(&self.teams);
        let has_branched = next.step != run.end;
        run.unit_waits += resident.wait_until(end - u64::from(run.cycles), run.unit.stall());
        resident.wait_until(end + u64::from(has_branched) * u64::from(run.taken_branch_cycles), Stall::Issue);
        (run.issues, run.taken_branches) = (run.issues + 1, run.taken_branches + u64::from(has_branched));
        resident.add_late_results(run, first.window, end);
        resident.has_waited = matches!(issued.stop, Stop::Refused | Stop::Service);
        match issued.stop {
            Stop::Refused | Stop::Service => resident.charge(run.first(), Stall::Memory, turn.quantum_end),
            Stop::Sleep(cycles) => resident.charge(run.first(), Stall::Issue, end + u64::from(cycles)),
            _ => {}
        }
        resident.add_access(run.writes, first.window, issued.completions);
        if let Some(block) = run.first().cost.code_block
            && resident.code_block.replace(block) != Some(block)
            && let Some(cache) = &mut self.pipelines.instruction_cache
        {
            let fetched = cache.fetch(block, start) + u64::from(run.cycles);
            resident.charge(run.first(), Stall::Fetch, fetched);
        }
        next
    }

    /// Acts on the reason why a wave stopped after a run.
    #[inline(always)]
    pub fn handle_stop(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        stop: Stop,
        next: Instruction,
    ) -> Outcome<Progress> {
        let Simd { slots, waves, .. } = &mut self.simds[turn.simd];
        let wave = waves[position].id;
        match stop {
            Stop::Exit => self.exit(worker, turn, position).map(|()| Progress::Exited),
            Stop::Barrier => {
                let awaited = Some(Awaited::Barrier(wave.team_slot as u16));
                slots[position] = Slot { ready: NEVER, awaited, ..slots[position] };
                self.release_barriers(worker, wave, turn.time + self.pipelines.issue_interval)?;
                Ok(Progress::Blocked)
            }
            _ => {
                self.driver_calls.extend((stop == Stop::Service).then_some((turn.time, wave)));
                Ok(Progress::Next(next))
            }
        }
    }

    /// Removes a wave that has exited from its SIMD.
    fn exit(&mut self, worker: &mut Worker, turn: Turn, position: usize) -> Outcome<()> {
        let (setup, simd) = (worker.setup, &mut self.simds[turn.simd]);
        simd.slots.remove(position);
        let ResidentWave { id, started, .. } = simd.waves.remove(position);
        let (team, end) = (id.team(&mut self.teams), turn.time + self.pipelines.issue_interval);
        // Launches that run at once have different numbers for their slots.
        let first_slot = || {
            setup.id as u32 * setup.gpu.waves_per_cu()
                + self.team_ids[id.team_slot].number * setup.grid.waves_per_team()
        };
        self.records.exits.extend(setup.recording.is_some().then(|| {
            (
                setup.id,
                WaveLifetime {
                    team: team.index,
                    wave: id.number as u32,
                    unit: self.index as u32,
                    simd: turn.simd as u32,
                    slot: first_slot() + id.number as u32,
                    start: started,
                    end,
                },
            )
        }));
        if !team.has(Status::Running) && !team.has(Status::AtBarrier) {
            self.ended_teams.push((end, id.team_slot));
        }
        self.release_barriers(worker, id, end)
    }
}

/// Executes the run that a wave is at, which starts in cycle `start` if it is local.
#[inline(always)]
#[expect(clippy::too_many_arguments, reason = "they are borrowed from one compute unit")]
pub(crate) fn execute_run(
    worker: &mut Worker,
    turn: Turn,
    start: u64,
    resident: &mut ResidentWave,
    team: &mut Team,
    pipelines: &mut Pipelines,
    records: &mut UnitRecords,
    hooks: &mut Hooks,
) -> Outcome<Issued> {
    let (number, first) = (resident.id.number, Instruction::next_of(&team.waves[resident.id.number]));
    let run = worker.profile.run(first.step);
    if !run.is_local {
        return execute(worker, turn, resident, team, pipelines, records, hooks);
    }
    let mut issued = Issued::LOCAL;
    for index in 0..run.instructions.len() {
        let Scheduled { cost: Cost { step, .. }, offset, .. } =
            worker.profile.run(first.step).instructions[index];
        // A path that yields to another may do so anywhere.
        if Instruction::next_of(&team.waves[number]) != (Instruction { step, ..first }) {
            break;
        }
        let turn = Turn { time: start + u64::from(offset), ..turn };
        issued = execute(worker, turn, resident, team, pipelines, records, hooks)?;
    }
    Ok(issued)
}

/// Executes a wave's next instruction, sends its accesses down the memory pipelines, and records it for a profile.
#[inline(always)]
pub(crate) fn execute(
    worker: &mut Worker,
    turn: Turn,
    resident: &mut ResidentWave,
    team: &mut Team,
    pipelines: &mut Pipelines,
    records: &mut UnitRecords,
    hooks: &mut Hooks,
) -> Outcome<Issued> {
    let (setup, number, counts_before) = (worker.setup, resident.id.number, worker.interpreter.counts);
    let (instruction, mask) = (Instruction::next_of(&team.waves[number]), team.waves[number].mask());
    let class = setup.grid.code.steps[instruction.step].class;
    if setup.is_profiled() {
        team.waves[number].vregs.expand_all();
    }
    let mut observer = AccessObserver::new(setup, pipelines, turn, class, resident, hooks);
    let stop = team.run(&mut worker.interpreter, number, &mut observer, Budget::UNLIMITED)?;
    if stop == Stop::Refused {
        return Ok(Issued { stop, completions: [None; 2] });
    }
    let completions = observer.completions();
    if setup.is_profiled() {
        let executed = Executed {
            wave: &team.waves[number],
            team: team.index,
            number,
            instruction,
            mask,
            time: turn.time,
            counts: worker.interpreter.counts - counts_before,
            sectors: observer.sectors,
            lds_cycles: observer.lds_cycles,
        };
        recorder::record(setup, &mut worker.record, records, &executed);
    }
    Ok(Issued { stop, completions })
}

#[cfg(test)]
mod tests {
    use crate::testing::{assert_near, wave_lives};

    const SINGLE: &str = "add.f32 %single, %single, %single;";
    const DOUBLE: &str = "add.f64 %double, %double, %double;";
    const INTEGER: &str = "xor.b32 %word, %word, %thread;";

    /// The cycles that each repeat of `code` adds to one team of so many waves, on an H100 that sustains its peak
    /// rates.
    fn cycles_per_repeat(settings: &[&str], code: &str, waves: u32) -> f64 {
        let settings =
            [&["sustained.arithmetic_percent=100", "sustained.double_percent=100"], settings].concat();
        let [short, long] = [100, 300].map(|repeats| {
            let lives = wave_lives(&settings, &code.repeat(repeats), 1, 32 * waves, 1);
            lives.iter().map(|life| life.end).max().unwrap()
        });
        (long - short) as f64 / 200.0
    }

    #[test]
    fn a_lone_wave_waits_out_the_latency_of_each_result() {
        assert_eq!(cycles_per_repeat(&["latencies.vector=9"], SINGLE, 1), 9.0);
        assert_eq!(cycles_per_repeat(&["latencies.double=13"], DOUBLE, 1), 13.0);
    }

    #[test]
    fn waves_hide_each_others_latency_until_their_unit_is_full() {
        let cycles = |waves| cycles_per_repeat(&["latencies.double=16", "cycles.double=4"], DOUBLE, waves);
        // Each of the four SIMDs has one wave, then four, then eight.
        assert_eq!([4, 16].map(cycles), [16.0; 2]);
        assert_near(cycles(32), 8.0 * 4.0, 0.02);
    }

    #[test]
    fn a_simd_issues_only_in_its_turns() {
        assert_eq!(
            cycles_per_repeat(&["compute_unit.issue_interval=5", "latencies.vector=6"], SINGLE, 1),
            10.0
        );
    }

    #[test]
    fn separate_pipes_work_side_by_side_as_far_as_the_issue_width_allows() {
        // Each of eight waves takes three issue slots, and keeps the three pipes for 1, 2 and 2 cycles.
        let code = [SINGLE, DOUBLE, INTEGER].concat();
        let cycles =
            |setting| cycles_per_repeat(&[setting, "latencies.vector=1", "latencies.double=1"], &code, 32);
        assert_near(cycles("compute_unit.issue_width=1"), 8.0 * 3.0, 0.05);
        assert_near(cycles("compute_unit.issue_width=3"), 8.0 * 2.0, 0.1);
        assert_near(cycles("compute_unit.separate_pipes=false"), 8.0 * 5.0, 0.05);
    }

    #[test]
    fn the_oldest_wave_goes_first() {
        // One wave alone can keep the unit busy, so the two waves of each SIMD run one after the other.
        let lives =
            wave_lives(&["cycles.double=8", "sustained.double_percent=100"], &DOUBLE.repeat(500), 1, 256, 1);
        assert_eq!(lives[0].simd, lives[4].simd);
        assert_near(lives[0].end as f64, 500.0 * 8.0, 0.1);
        assert_near(lives[4].end as f64, 1000.0 * 8.0, 0.1);
    }
}
