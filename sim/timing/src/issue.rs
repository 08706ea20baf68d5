//! A SIMD's turn: which waves issue, and what each instruction costs its wave and its execution unit.
//!
//! This is the plain model, in which every instruction is executed in the cycle that it issues.

use wavesim_engine::{Budget, Outcome, Status, Stop, Team};
use wavesim_report::{Stall, WaveLifetime};

use crate::access::{AccessObserver, Hooks};
use crate::compute_unit::ComputeUnit;
use crate::execution_unit::ExecutionUnit;
use crate::ids::Instruction;
use crate::pipelines::{Completions, Pipelines};
use crate::recorder::{self, Executed, UnitRecords};
use crate::simd::Simd;
use crate::turn::{NEVER, Turn};
use crate::wave::{ResidentWave, Slot};
use crate::worker::{Worker, Workers};

/// An instruction that has been executed, and whose time is still to be accounted for.
#[derive(Clone, Copy)]
pub(crate) struct Issued {
    pub instruction: Instruction,
    pub stop: Stop,
    pub completions: Completions,
}

impl ComputeUnit {
    /// Lets each ready wave of a SIMD, oldest first, issue an instruction if the execution unit for that is free.
    /// `issue` is [`Self::issue`], or a faster equivalent.
    #[inline(always)]
    pub fn take_turn<'a>(
        &mut self,
        workers: &mut impl Workers<'a>,
        turn: Turn,
        issue: impl Fn(&mut Self, &mut Worker, Turn, usize) -> Outcome<Option<u64>>,
    ) -> Outcome<()> {
        // The mask of the waves that are ready now, and the earliest cycle in which any other wave is.
        let (mut ready, mut earliest) = (0u64, NEVER);
        for slot in self.simds[turn.simd].slots.iter().rev() {
            ready = ready << 1 | u64::from(slot.ready <= turn.time);
            earliest = earliest.min(if slot.ready <= turn.time { NEVER } else { slot.ready });
        }
        let (mut issues_left, mut exited) = (self.issue_width, 0);
        // A barrier that opens during this turn brings the next turn forward.
        self.simds[turn.simd].next_turn = NEVER;
        while ready != 0 && issues_left > 0 {
            let (simd, position) = (&mut self.simds[turn.simd], ready.trailing_zeros() as usize - exited);
            let Slot { class, unit, .. } = simd.slots[position];
            let free_at =
                simd.units[unit as usize].free_at().saturating_sub(self.pipelines.issue_interval - 1);
            let free_at = free_at.max(self.pipelines.accepts_at(class, turn));
            if free_at > turn.time {
                (simd.slots[position].ready, earliest) = (free_at, earliest.min(free_at));
            } else {
                let worker = workers.of(|| self.switch_to_wave(turn.simd, position));
                match issue(self, worker, turn, position)? {
                    Some(ready_again) => earliest = earliest.min(ready_again),
                    None => exited += 1,
                }
                issues_left -= 1;
            }
            ready &= ready - 1;
        }
        let simd = &mut self.simds[turn.simd];
        let earliest = if ready == 0 { earliest.min(simd.next_turn) } else { turn.time };
        simd.next_turn = simd.first_turn_from(earliest.max(turn.time + 1).max(simd.issue_free_at));
        Ok(())
    }

    /// Issues the next instruction of the wave at `position` in the SIMD. Returns the cycle in which the wave is ready
    /// again, or `None` if it has exited.
    #[inline(never)]
    pub fn issue(&mut self, worker: &mut Worker, turn: Turn, position: usize) -> Outcome<Option<u64>> {
        let Self { simds, teams, pipelines, records, .. } = self;
        let resident = &mut simds[turn.simd].waves[position];
        let team = resident.id.team(teams);
        let issued = execute(worker, turn, resident, team, pipelines, records, &mut Hooks::default())?;
        let next = self.account(worker, turn, position, issued);
        self.handle_stop(worker, turn, position, issued.stop, next)
    }

    /// Charges an instruction's time to its wave and to its execution unit. Returns the wave's next instruction.
    #[inline(always)]
    pub fn account(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        issued: Issued,
    ) -> Instruction {
        let Issued { instruction: Instruction { step, window }, stop, completions } = issued;
        let (setup, entry, simd) = (worker.setup, worker.profile.entry(step), &mut self.simds[turn.simd]);
        let resident = &mut simd.waves[position];
        let (next, steps) = (resident.next_instruction(&self.teams), &setup.grid.code.steps);
        if stop != Stop::Refused {
            resident.add_in_flight(&entry.cost, turn.time, window, completions);
        }
        let is_taken_branch = entry.cost.unit == ExecutionUnit::Branch
            && steps.get(next.step).is_some_and(|next| next.instruction != steps[step].instruction + 1);
        resident.charge_issue(entry, is_taken_branch.then_some(setup.gpu.cycles.taken_branch), stop, turn);
        if let Some(block) = entry.cost.code_block
            && resident.code_block.replace(block) != Some(block)
            && let Some(cache) = &mut self.pipelines.instruction_cache
        {
            resident.charge(&mut entry.cycles, Stall::Fetch, cache.fetch(block, turn.time));
        }
        if entry.cost.unit != ExecutionUnit::Sequencer {
            simd.units[entry.cost.unit as usize].serve(turn.time, entry.cost.unit_time);
        }
        simd.issue_free_at = turn.time + u64::from(entry.cost.issues);
        next
    }

    /// Acts on the reason why a wave stopped after an instruction. Returns what [`Self::issue`] does.
    #[inline(always)]
    pub fn handle_stop(
        &mut self,
        worker: &mut Worker,
        turn: Turn,
        position: usize,
        stop: Stop,
        next: Instruction,
    ) -> Outcome<Option<u64>> {
        match stop {
            Stop::Exit => self.exit(worker, turn, position).map(|()| None),
            Stop::Barrier => {
                let simd = &mut self.simds[turn.simd];
                simd.slots[position].ready = NEVER;
                let wave = simd.waves[position].id;
                self.release_barriers(worker, wave, turn.time + self.pipelines.issue_interval)?;
                Ok(Some(NEVER))
            }
            _ => {
                if stop == Stop::Service {
                    self.driver_calls.push((turn.time, self.simds[turn.simd].waves[position].id));
                }
                Ok(Some(self.schedule(worker, turn, position, next)))
            }
        }
    }

    /// Puts a wave's `next` instruction in its slot. Returns the cycle in which the wave is ready to issue that.
    #[inline(always)]
    pub fn schedule(&mut self, worker: &mut Worker, turn: Turn, position: usize, next: Instruction) -> u64 {
        let Simd { slots, waves, .. } = &mut self.simds[turn.simd];
        let slot = waves[position].schedule(next, &self.pipelines, &mut worker.profile);
        slots[position] = slot;
        slot.ready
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
        return Ok(Issued { instruction, stop, completions: [None; 2] });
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
    Ok(Issued { instruction, stop, completions })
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
