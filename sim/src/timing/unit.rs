//! A compute unit: it issues its waves' instructions in order of time, and executes each as it issues.

use std::collections::VecDeque;

use wavesim_isa::program::LANES;
use wavesim_report::{Finding, Stall};

use super::Worker;
use super::pipes::{Issue, Pipes};
use super::resident::{Resident, Seat};
use super::simd::{NEVER, Simd, Turn, Unit};
use crate::exec::{self, Status, Stop, Team};
use crate::{Gpu, Outcome, check};

/// Where stacks lie for the caches: above any real address.
const STACKS: u64 = 1 << 52;

pub(super) struct ComputeUnit {
    pub index: usize,
    pub pipes: Pipes,
    simds: Vec<Simd>,
    /// The teams on it, each in its place.
    pub teams: Vec<Option<Team>>,
    /// Teams that the dispatcher has sent, each with the time that it starts, in order.
    pub arriving: VecDeque<(u64, u64)>,
    /// The teams that ended in this window: when, and their place.
    pub ended: Vec<(u64, usize)>,
    /// The waves that stopped in this window to print, and when.
    pub printing: Vec<(u64, Seat)>,
    /// The first fault, and when it happened.
    pub fault: Option<(u64, Box<Finding>)>,
    /// When a wave that waits for the answers just given may be able to go on.
    pub answered: u64,
}

impl ComputeUnit {
    pub fn new(gpu: &Gpu, index: usize) -> Self {
        Self {
            index,
            pipes: Pipes::new(gpu),
            simds: (0..gpu.compute_unit.simds).map(|index| Simd::new(gpu, index)).collect(),
            teams: Vec::new(),
            arriving: VecDeque::new(),
            ended: Vec::new(),
            printing: Vec::new(),
            fault: None,
            answered: NEVER,
        }
    }

    /// The first cycle in which it has something to do.
    pub fn next_event(&self) -> u64 {
        let departures = self.pipes.ports.iter().filter_map(|port| port.next_departure());
        let arrival = self.arriving.front().map(|&(time, _)| time);
        let wakes = self.simds.iter().map(|simd| simd.wake);
        wakes.chain(departures).chain(arrival).fold(self.answered, u64::min)
    }

    /// Runs through a window, touching nothing outside the compute unit except to read memory.
    pub fn advance(&mut self, worker: &mut Worker, start: u64, end: u64) {
        if std::mem::replace(&mut self.answered, NEVER) != NEVER {
            self.reschedule(worker, start, Resident::is_blocked);
        }
        self.pipes.ports.iter_mut().for_each(|port| port.forget(start));
        while let Some(&(time, team)) = self.arriving.front().filter(|&&(time, _)| time < end) {
            self.arriving.pop_front();
            self.start_team(worker, time, team);
        }
        while let Some(turn) = self.next_turn(end) {
            if let Err(finding) = self.take_turn(worker, turn) {
                self.fault = Some((turn.time, finding));
                return;
            }
        }
        self.pipes.ports.iter_mut().for_each(|port| port.send(end));
    }

    fn next_turn(&self, end: u64) -> Option<Turn> {
        let (simd, first) = self.simds.iter().enumerate().min_by_key(|(_, simd)| simd.wake)?;
        (first.wake < end).then_some(Turn { simd, lds_port: first.lds_port, time: first.wake, end })
    }

    fn start_team(&mut self, worker: &mut Worker, time: u64, index: u64) {
        let plan = worker.plan;
        let place = self.teams.iter().position(Option::is_none).unwrap_or(self.teams.len());
        self.teams.resize_with(self.teams.len().max(place + 1), || None);
        let slot = self.index as u32 * plan.teams_per_cu + place as u32;
        let team = Team::new(plan, index, slot);

        let wave_bytes = u64::from(plan.stack_bytes) * LANES as u64;
        let first_wave = u64::from(slot) * u64::from(plan.threads_per_team.div_ceil(LANES as u32));
        for (number, wave) in team.waves.iter().enumerate() {
            let Some(simd) = self.simds.iter_mut().min_by_key(|simd| simd.slots.len()) else { continue };
            let stack = STACKS + (first_wave + number as u64) * wave_bytes;
            let mut resident = Resident::new(Seat { place, number }, stack, simd.turn(time));
            simd.slots.push(resident.schedule(wave.pc, &self.pipes, worker));
            simd.residents.push(resident);
            simd.wake_for(time);
        }
        self.teams[place] = Some(team);
    }

    /// Schedules afresh the waiting waves that `is_freed` picks, for `time` at the earliest.
    fn reschedule(&mut self, worker: &mut Worker, time: u64, is_freed: impl Fn(&Resident) -> bool) {
        for simd in &mut self.simds {
            let mut first = NEVER;
            for (slot, resident) in simd.slots.iter_mut().zip(&mut simd.residents) {
                let Seat { place, number } = resident.seat;
                if let (true, Some(team)) = (slot.ready == NEVER && is_freed(resident), &self.teams[place]) {
                    *slot = resident.schedule(team.waves[number].pc, &self.pipes, worker);
                    slot.ready = slot.ready.max(time);
                    first = first.min(slot.ready);
                }
            }
            simd.wake_for(first);
        }
    }

    /// Lets each wave of a SIMD that is ready, oldest first, issue one instruction if its unit is free.
    fn take_turn(&mut self, worker: &mut Worker, turn: Turn) -> Outcome<()> {
        let (mut position, mut first) = (0, NEVER);
        self.simds[turn.simd].wake = NEVER;
        while let Some(&slot) = self.simds[turn.simd].slots.get(position) {
            if slot.ready <= turn.time {
                let simd = &mut self.simds[turn.simd];
                let free = simd.free[Unit::of(slot.class) as usize].max(self.pipes.room(slot.class, turn));
                if free > turn.time {
                    simd.slots[position].ready = free;
                } else if self.issue(worker, turn, position)? == Stop::Exit {
                    continue;
                }
            }
            first = first.min(self.simds[turn.simd].slots[position].ready);
            position += 1;
        }
        self.simds[turn.simd].wake_for(first.max(turn.time + 1));
        Ok(())
    }

    /// Executes a wave's next instruction, and accounts for it.
    #[inline]
    fn issue(&mut self, worker: &mut Worker, turn: Turn, position: usize) -> Outcome<Stop> {
        let (plan, Simd { slots, residents, free, .. }) = (worker.plan, &mut self.simds[turn.simd]);
        let resident = &mut residents[position];
        let Seat { place, number } = resident.seat;
        let Some(team) = &mut self.teams[place] else { unreachable!("a wave outlived its team") };
        let wave = &mut team.waves[number];
        let step = &plan.code.steps[wave.pc];

        let mut issue = Issue::new(plan.gpu, &mut self.pipes, turn, step.class, resident);
        let outcome = worker.core.run(wave, &mut team.lds, &mut issue, 1);
        let stop = outcome.map_err(|fault| check::explain(plan, team.index, number, wave, fault))?;
        if stop != Stop::Refused {
            resident.count(issue.tickets());
        }
        resident.account(worker, step, wave.pc, stop, turn);
        if Unit::of(step.class) != Unit::Sequencer {
            free[Unit::of(step.class) as usize] = turn.time + plan.gpu.cycles.of(step.class).max(1);
        }

        let next_turn = turn.time + u64::from(plan.gpu.compute_unit.issue_interval);
        match stop {
            Stop::Exit => {
                slots.remove(position);
                residents.remove(position);
                if !team.has(Status::Running) && !team.has(Status::AtBarrier) {
                    self.ended.push((next_turn, place));
                }
            }
            Stop::Barrier => slots[position].ready = NEVER,
            _ => {
                self.printing.extend((stop == Stop::Print).then_some((turn.time, resident.seat)));
                slots[position] = resident.schedule(wave.pc, &self.pipes, worker);
                return Ok(stop);
            }
        }
        self.open_barrier(worker, place, next_turn);
        Ok(stop)
    }

    fn open_barrier(&mut self, worker: &mut Worker, place: usize, time: u64) {
        let Some(team) = &mut self.teams[place] else { return };
        if team.open_barrier() {
            let residents = self.simds.iter_mut().flat_map(|simd| &mut simd.residents);
            for resident in residents.filter(|resident| resident.seat.place == place) {
                let barrier = &worker.plan.code.steps[team.waves[resident.seat.number].pc - 1];
                resident.charge(worker.profile.of(barrier.instruction), Stall::Barrier, time);
            }
            self.reschedule(worker, time, |resident| resident.seat.place == place);
        }
    }

    /// Applies one of this window's writes.
    pub fn apply_write(&mut self, worker: &mut Worker, index: usize) -> Outcome<()> {
        let postponed = &self.pipes.postponed[index];
        let Seat { place, number } = postponed.seat;
        let Some(team) = &mut self.teams[place] else { unreachable!("a write outlived its team") };
        let wave = &mut team.waves[number];
        postponed.write.apply(wave, &mut worker.core.view).map_err(|access| {
            wave.pc = postponed.write.pc;
            check::explain(worker.plan, team.index, number, wave, access.into())
        })
    }

    /// Prints for one of the waves that stopped to in this window.
    pub fn print(&mut self, worker: &mut Worker, index: usize) -> Outcome<()> {
        let (_, Seat { place, number }) = self.printing[index];
        let Some(team) = &mut self.teams[place] else { unreachable!("a wave outlived its team") };
        let wave = &mut team.waves[number];
        let text = exec::print(&mut worker.core, wave, &team.lds);
        let explain = |fault| check::explain(worker.plan, team.index, number, wave, fault);
        (worker.plan.console)(&text.map_err(|access| explain(access.into()))?);
        Ok(())
    }
}
