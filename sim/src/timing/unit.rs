//! A compute unit: it issues its waves' instructions in order of time, and executes each as it issues.

use std::collections::VecDeque;

use wavesim_isa::program::{Class, LANES};
use wavesim_report::Stall;

use super::pipes::{Issue, Pipes};
use super::profile::Profile;
use super::simd::{NEVER, Resident, Simd, Unit};
use crate::check;
use crate::exec::{self, Action, Core, Fault, Status, Stop, Team};
use crate::launch::Plan;
use crate::{Gpu, Outcome};

/// Where stacks lie for the caches: above any real address.
const STACKS: u64 = 1 << 52;

/// What a host thread needs to advance compute units.
pub(super) struct Worker<'a> {
    pub core: Core<'a>,
    pub profile: Profile,
}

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
    /// The waves that stopped in this window to print: when, and which.
    pub printing: Vec<(u64, (usize, usize))>,
    /// The first fault, and when it happened.
    pub fault: Option<(u64, Box<wavesim_report::Finding>)>,
    /// When a wave that waits for the answers just given may be able to go on.
    pub answered: u64,
}

impl ComputeUnit {
    pub fn new(gpu: &Gpu, index: usize) -> Self {
        Self {
            index,
            pipes: Pipes::new(gpu),
            simds: (0..gpu.compute_unit.simds).map(|_| Simd { wake: NEVER, ..Simd::default() }).collect(),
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
        self.simds.iter().map(|simd| simd.wake).chain(departures).chain(arrival).fold(self.answered, u64::min)
    }

    /// Runs through a window, touching nothing outside the compute unit except to read memory.
    pub fn advance(&mut self, plan: &Plan, worker: &mut Worker, start: u64, end: u64) {
        if std::mem::replace(&mut self.answered, NEVER) != NEVER {
            self.reschedule(plan, worker, start, |resident| resident.blocked.is_some());
        }
        self.pipes.ports.iter_mut().for_each(|port| port.forget(start));
        while let Some((time, team)) = self.arriving.front().copied().filter(|&(time, _)| time < end) {
            self.arriving.pop_front();
            self.start_team(plan, worker, time, team);
        }
        loop {
            let wakes = self.simds.iter().map(|simd| simd.wake).enumerate();
            let Some((simd, time)) = wakes.min_by_key(|&(_, wake)| wake).filter(|&(_, wake)| wake < end)
            else {
                break;
            };
            if let Err(finding) = self.take_turn(plan, worker, simd, time, end) {
                self.fault = Some((time, finding));
                return;
            }
        }
        self.pipes.ports.iter_mut().for_each(|port| port.send(end));
    }

    /// The first turn of a SIMD at or after `time`. SIMDs take their turns in rotation.
    fn turn(plan: &Plan, simd: usize, time: u64) -> u64 {
        let interval = u64::from(plan.gpu.compute_unit.issue_interval);
        let ahead = (simd as u64).wrapping_sub(time);
        match time {
            NEVER => NEVER,
            _ if interval.is_power_of_two() => time + (ahead & (interval - 1)),
            _ => time + (ahead as i64).rem_euclid(interval as i64) as u64,
        }
    }

    fn start_team(&mut self, plan: &Plan, worker: &mut Worker, time: u64, index: u64) {
        let place = self.teams.iter().position(Option::is_none).unwrap_or(self.teams.len());
        self.teams.resize_with(self.teams.len().max(place + 1), || None);
        let team = Team::new(plan, index, self.index as u32 * plan.teams_per_cu + place as u32);
        for (number, wave) in team.waves.iter().enumerate() {
            let emptiest = self.simds.iter_mut().enumerate().min_by_key(|(_, simd)| simd.slots.len());
            let Some((index, simd)) = emptiest else { continue };
            let charged = Self::turn(plan, index, time);
            let mut resident = Resident {
                owner: (place, number),
                charged,
                counters: Default::default(),
                blocked: None,
                was_refused: false,
            };
            simd.slots.push(resident.schedule(plan.code, wave.pc, &self.pipes, 0, &mut worker.profile));
            simd.residents.push(resident);
            simd.wake = simd.wake.min(charged);
        }
        self.teams[place] = Some(team);
    }

    /// Schedules afresh the waves that `is_freed` picks, for `time` at the earliest.
    fn reschedule(
        &mut self,
        plan: &Plan,
        worker: &mut Worker,
        time: u64,
        mut is_freed: impl FnMut(&mut Resident) -> bool,
    ) {
        let interval = plan.gpu.compute_unit.issue_interval.into();
        for (index, simd) in self.simds.iter_mut().enumerate() {
            for (slot, resident) in
                simd.slots.iter_mut().zip(&mut simd.residents).filter(|(slot, _)| slot.ready == NEVER)
            {
                if let (true, Some(team)) = (is_freed(resident), &self.teams[resident.owner.0]) {
                    *slot = resident.schedule(
                        plan.code,
                        team.waves[resident.owner.1].pc,
                        &self.pipes,
                        interval,
                        &mut worker.profile,
                    );
                    slot.ready = slot.ready.max(time);
                    simd.wake = simd.wake.min(Self::turn(plan, index, slot.ready));
                }
            }
        }
    }

    /// Lets each wave of a SIMD that is ready, oldest first, issue one instruction if its unit is free.
    fn take_turn(
        &mut self,
        plan: &Plan,
        worker: &mut Worker,
        simd: usize,
        time: u64,
        end: u64,
    ) -> Outcome<()> {
        let lds_port = simd * plan.gpu.lds.ports as usize / self.simds.len();
        let (mut position, mut wake) = (0, NEVER);
        self.simds[simd].wake = NEVER;
        while let Some(&slot) = self.simds[simd].slots.get(position) {
            if slot.ready <= time {
                let free = self.simds[simd].free[Unit::of(slot.class) as usize]
                    .max(self.pipes.room(slot.class, lds_port, end));
                if free > time {
                    self.simds[simd].slots[position].ready = free;
                } else if !self.issue(plan, worker, (simd, position), lds_port, time, end)? {
                    continue;
                }
            }
            wake = wake.min(self.simds[simd].slots[position].ready);
            position += 1;
        }
        self.simds[simd].wake = Self::turn(plan, simd, wake.min(self.simds[simd].wake).max(time + 1));
        Ok(())
    }

    /// Executes a wave's next instruction and accounts for it. Says whether the wave is still there.
    #[inline]
    fn issue(
        &mut self,
        plan: &Plan,
        worker: &mut Worker,
        (simd, position): (usize, usize),
        lds_port: usize,
        time: u64,
        end: u64,
    ) -> Outcome<bool> {
        let (gpu, Simd { slots, residents, free, .. }) = (plan.gpu, &mut self.simds[simd]);
        let resident = &mut residents[position];
        let owner @ (place, number) = resident.owner;
        let Some(team) = &mut self.teams[place] else { return Ok(true) };
        let wave = &mut team.waves[number];
        let step = &plan.code.steps[wave.pc];
        let (class, unit, interval) =
            (step.class, Unit::of(step.class), u64::from(gpu.compute_unit.issue_interval));

        let slot = (self.index as u64 * u64::from(plan.teams_per_cu) + place as u64)
            * u64::from(plan.threads_per_team.div_ceil(LANES as u32))
            + number as u64;
        let stack = STACKS + slot * u64::from(plan.stack_bytes) * LANES as u64;
        let is_retry = std::mem::take(&mut resident.was_refused);
        let mut issue = Issue {
            gpu,
            pipes: &mut self.pipes,
            time,
            class,
            owner,
            lds_port,
            stack,
            is_retry,
            cached: None,
            local: None,
        };
        let outcome = worker.core.run(wave, &mut team.lds, &mut issue, 1);
        let stop = outcome.map_err(|fault| check::explain(plan, team.index, number, wave, fault))?;

        let cycles = worker.profile.of(step.instruction);
        resident.charge(cycles, unit.stall(), time);
        if stop == Stop::Refused {
            (resident.was_refused, slots[position].ready) = (true, end);
            resident.charge(cycles, Stall::Memory, end);
            return Ok(true);
        }
        count(class, &mut issue, resident);
        let slots_taken = if let Action::Idle(extra) = step.action { 1 + u64::from(extra) } else { 1 };
        let asleep = if let Stop::Sleep(cycles) = stop { cycles.into() } else { 0 };
        resident.charge(cycles, Stall::Issue, time + slots_taken * interval + asleep);
        let busy = gpu.cycles.of(class);
        let is_taken = unit == Unit::Branch && plan.code.steps[wave.pc].instruction != step.instruction + 1;
        resident.charge(
            cycles,
            Stall::Dependency,
            time + if is_taken { gpu.cycles.taken_branch.into() } else { busy },
        );
        if unit != Unit::Sequencer {
            free[unit as usize] = time + busy.max(1);
        }

        match stop {
            Stop::Exit => {
                slots.remove(position);
                residents.remove(position);
                if !team.has(Status::Running) && !team.has(Status::AtBarrier) {
                    self.ended.push((time + interval, place));
                }
            }
            Stop::Barrier => slots[position].ready = NEVER,
            _ => {
                if stop == Stop::Print {
                    self.printing.push((time, owner));
                    resident.charge(cycles, Stall::Memory, end);
                }
                slots[position] =
                    resident.schedule(plan.code, wave.pc, &self.pipes, interval, &mut worker.profile);
                return Ok(true);
            }
        }
        self.open_barrier(plan, worker, place, time + interval);
        Ok(stop != Stop::Exit)
    }

    fn open_barrier(&mut self, plan: &Plan, worker: &mut Worker, place: usize, time: u64) {
        let Some(team) = &mut self.teams[place] else { return };
        if team.open_barrier() {
            let residents = self.simds.iter_mut().flat_map(|simd| &mut simd.residents);
            for resident in residents.filter(|resident| resident.owner.0 == place) {
                let barrier = &plan.code.steps[team.waves[resident.owner.1].pc - 1];
                resident.charge(worker.profile.of(barrier.instruction), Stall::Barrier, time);
            }
            self.reschedule(plan, worker, time, |resident| resident.owner.0 == place);
        }
    }

    /// Applies one of this window's writes.
    pub fn apply_write(&mut self, plan: &Plan, core: &mut Core, index: usize) -> Outcome<()> {
        let postponed = &self.pipes.postponed[index];
        let (place, number) = postponed.owner;
        let Some(team) = &mut self.teams[place] else { return Ok(()) };
        let wave = &mut team.waves[number];
        postponed.write.apply(wave, &mut core.view).map_err(|access| {
            wave.pc = postponed.write.pc;
            check::explain(plan, team.index, number, wave, access.into())
        })
    }

    /// Prints for a wave that stopped to.
    pub fn print(&mut self, plan: &Plan, core: &mut Core, (place, number): (usize, usize)) -> Outcome<()> {
        let Some(team) = &mut self.teams[place] else { return Ok(()) };
        let wave = &mut team.waves[number];
        let text = exec::print(core, wave, &team.lds);
        (plan.console)(
            &text.map_err(|access| check::explain(plan, team.index, number, wave, Fault::Access(access)))?,
        );
        Ok(())
    }
}

/// Enters a memory instruction in the wave's counters. A generic access counts in both.
#[inline]
fn count(class: Class, issue: &mut Issue, resident: &mut Resident) {
    let [vector, local] = &mut resident.counters;
    if class == Class::Lds && issue.local.is_none() {
        // A shuffle crosses LDS's crossbar like a read with no conflict.
        let cycles = (LANES as u64).div_ceil(issue.gpu.lds.banks.into());
        issue.use_lds(cycles, cycles - 1, 1);
    }
    match class {
        Class::VectorMemory => vector.push(issue.cached.unwrap_or(issue.immediate())),
        Class::ScalarMemory => local.push(issue.cached.unwrap_or(issue.immediate())),
        Class::Lds => local.push(issue.local.unwrap_or(issue.immediate())),
        Class::GenericMemory => {
            vector.push(issue.cached.unwrap_or(issue.immediate()));
            local.push(issue.local.unwrap_or(issue.immediate()));
        }
        _ => {}
    }
}
