//! A SIMD: its execution units, its turns to issue, and the waves that compete for them.

use wavesim_engine::{Team, lanes_of};
use wavesim_gpu::Gpu;

use crate::execution_unit::ExecutionUnit;
use crate::pipelines::Pipelines;
use crate::profile::Profile;
use crate::server::Server;
use crate::straight_run::Demand;
use crate::turn::NEVER;
use crate::wave::{ResidentWave, Slot};

#[derive(Clone)]
pub(crate) struct Simd {
    /// The waves, oldest first, which is their order of priority. `slots` and `waves` are indexed alike.
    pub slots: Vec<Slot>,
    pub waves: Vec<ResidentWave>,
    /// The next turn in which a wave may be able to issue. During a turn, this is not yet aligned to the rotation.
    pub next_turn: u64,
    /// The mask of the waves that are ready before `horizon`, and the earliest cycle in which any other is. Most waves
    /// wait for longer than a quantum, and a turn need not look at those.
    due: u64,
    horizon: u64,
    earliest_beyond: u64,
    pub lds_port: usize,
    pub units: Units,
}

/// A SIMD's execution units, and its turns to issue to them.
#[derive(Clone)]
pub(crate) struct Units {
    /// SIMDs take their turns in rotation. This SIMD's turn comes `phase` cycles into each `interval`.
    phase: u64,
    interval: u64,
    /// Indexed by [`ExecutionUnit`].
    servers: [Server; ExecutionUnit::COUNT],
}

impl Units {
    /// The SIMD's first turn at or after `time`, which must not be [`NEVER`].
    #[inline(always)]
    pub fn first_turn_from(&self, time: u64) -> u64 {
        let offset = self.phase.wrapping_sub(time);
        match self.interval & (self.interval - 1) {
            0 => time + (offset & (self.interval - 1)),
            _ => time + (offset as i64).rem_euclid(self.interval as i64) as u64,
        }
    }

    /// The first cycle in which a unit accepts a run.
    #[inline(always)]
    pub fn accepts_at(&self, unit: ExecutionUnit) -> u64 {
        self.servers[unit as usize].accepts_at(self.interval)
    }

    /// Queues a run at its units, at `time`. Returns when the run can end, as far as they decide that.
    #[inline(always)]
    pub fn occupy(&mut self, demands: &[Demand], time: u64) -> u64 {
        let ends = demands.iter().map(|demand| {
            let start = self.servers[demand.unit as usize].serve(time, demand.time);
            demand.cycles_to_end.map_or(0, |cycles| start + u64::from(cycles))
        });
        ends.fold(0, u64::max).saturating_sub(self.interval - 1)
    }
}

impl Simd {
    pub fn new(gpu: &Gpu, index: u32) -> Self {
        let interval = gpu.compute_unit.issue_interval.into();
        Self {
            slots: Vec::new(),
            waves: Vec::new(),
            next_turn: NEVER,
            due: 0,
            horizon: 0,
            earliest_beyond: NEVER,
            lds_port: (index * gpu.lds.ports / gpu.compute_unit.simds) as usize,
            units: Units { phase: index.into(), interval, servers: Default::default() },
        }
    }

    /// Starts a quantum that lasts until `end`. Returns the mask of the waves that are due in it, and the mask of those
    /// that have had the response which they are blocked on.
    #[inline(always)]
    pub fn start_quantum(&mut self, end: u64, pipelines: &Pipelines) -> [u64; 2] {
        let mut unblocked = 0;
        (self.due, self.horizon, self.earliest_beyond) = (0, end, NEVER);
        for slot in self.slots.iter().rev() {
            self.due = self.due << 1 | u64::from(slot.ready < end);
            self.earliest_beyond =
                self.earliest_beyond.min(if slot.ready < end { NEVER } else { slot.ready });
            unblocked = unblocked << 1 | u64::from(slot.has_response(pipelines));
        }
        [self.due, unblocked]
    }

    /// Starts the turn at `time`. Returns the mask of the waves that are ready.
    #[inline(always)]
    pub fn start_turn(&mut self, time: u64) -> u64 {
        let mut ready = 0;
        self.next_turn = self.earliest_beyond;
        for position in lanes_of(self.due) {
            let wave_ready = self.slots[position].ready;
            ready |= u64::from(wave_ready <= time) << position;
            self.next_turn = self.next_turn.min(if wave_ready <= time { NEVER } else { wave_ready });
        }
        ready
    }

    /// Ends the turn at `time`, in which each wave that was ready has been given a new slot.
    #[inline(always)]
    pub fn end_turn(&mut self, time: u64) {
        if self.next_turn != NEVER {
            self.next_turn = self.units.first_turn_from(self.next_turn.max(time + 1));
        }
    }

    /// Says what the wave at `position` waits for, and makes sure that the SIMD has a turn when the wave is ready.
    #[inline(always)]
    pub fn set_slot(&mut self, position: usize, slot: Slot) {
        let is_due = slot.ready < self.horizon;
        self.slots[position] = slot;
        self.due = self.due & !(1 << position) | u64::from(is_due) << position;
        self.earliest_beyond = self.earliest_beyond.min(if is_due { NEVER } else { slot.ready });
        if slot.ready < self.next_turn {
            self.next_turn = self.units.first_turn_from(slot.ready);
        }
    }

    /// Schedules the blocked wave at `position` again, for `time` at the earliest. `teams` are the team slots of the
    /// compute unit.
    #[inline(always)]
    pub fn reschedule(
        &mut self,
        position: usize,
        time: u64,
        teams: &[Option<Team>],
        pipelines: &Pipelines,
        profile: &mut Profile,
    ) {
        let next = self.waves[position].next_instruction(teams);
        let slot = self.waves[position].schedule(profile.run(next.step), next.window, pipelines);
        self.set_slot(position, Slot { ready: slot.ready.max(time), ..slot });
    }

    /// Adds a wave as the youngest.
    pub fn add(&mut self, resident: ResidentWave, slot: Slot) {
        self.waves.push(resident);
        self.slots.push(slot);
        self.set_slot(self.slots.len() - 1, slot);
    }

    /// Removes the wave at `position`. The younger ones each move up by one.
    pub fn remove(&mut self, position: usize) -> ResidentWave {
        let older = (1 << position) - 1;
        self.due = self.due & older | self.due >> 1 & !older;
        self.slots.remove(position);
        self.waves.remove(position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::gpu;

    #[test]
    fn simds_take_turns_in_rotation_and_share_lds_ports_evenly() {
        let simds = |setting| [0, 1, 2, 3].map(|index| Simd::new(&gpu("mi210", &[setting]), index));
        let turns = |setting| simds(setting).map(|simd| simd.units.first_turn_from(10));
        assert_eq!(turns("compute_unit.issue_interval=4"), [12, 13, 10, 11]);
        assert_eq!(turns("compute_unit.issue_interval=3"), [12, 10, 11, 12]);
        assert_eq!(turns("compute_unit.issue_interval=1"), [10; 4]);
        assert_eq!(simds("lds.ports=2").map(|simd| simd.lds_port), [0, 0, 1, 1]);
    }
}
