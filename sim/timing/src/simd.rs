//! A SIMD: its execution units, its turns to issue, and the waves that compete for them.

use wavesim_gpu::Gpu;

use crate::execution_unit::ExecutionUnit;
use crate::server::Server;
use crate::straight_run::Demand;
use crate::turn::NEVER;
use crate::wave::{ResidentWave, Slot};

#[derive(Clone)]
pub(crate) struct Simd {
    /// The waves, oldest first, which is their order of priority. `slots` and `waves` are indexed alike.
    pub slots: Vec<Slot>,
    pub waves: Vec<ResidentWave>,
    /// Indexed by [`ExecutionUnit`].
    pub units: [Server; ExecutionUnit::COUNT],
    /// The next turn in which a wave may be able to issue.
    pub next_turn: u64,
    pub lds_port: usize,
    /// SIMDs take their turns in rotation. This SIMD's turn comes `phase` cycles into each `interval`.
    phase: u64,
    interval: u64,
}

impl Simd {
    pub fn new(gpu: &Gpu, index: u32) -> Self {
        Self {
            slots: Vec::new(),
            waves: Vec::new(),
            units: Default::default(),
            next_turn: NEVER,
            lds_port: (index * gpu.lds.ports / gpu.compute_unit.simds) as usize,
            phase: index.into(),
            interval: gpu.compute_unit.issue_interval.into(),
        }
    }

    /// The SIMD's first turn at or after `time`.
    #[inline]
    pub fn first_turn_from(&self, time: u64) -> u64 {
        let offset = self.phase.wrapping_sub(time);
        match time {
            NEVER => NEVER,
            _ if self.interval.is_power_of_two() => time + (offset & (self.interval - 1)),
            _ => time + (offset as i64).rem_euclid(self.interval as i64) as u64,
        }
    }

    /// The turn in which the wave at `position` starts its next run, if no other wave is in the way.
    #[inline(always)]
    pub fn start_of(&self, position: usize) -> u64 {
        self.first_turn_from(self.waves[position].charged_until)
    }

    /// The first cycle in which a unit accepts a run.
    #[inline(always)]
    pub fn accepts_at(&self, unit: ExecutionUnit) -> u64 {
        self.units[unit as usize].accepts_at(self.interval)
    }

    /// Queues a run at its units, at `time`. Returns when the run can end, as far as they decide that.
    #[inline(always)]
    pub fn occupy_units(&mut self, demands: &[Demand], time: u64) -> u64 {
        let ends = demands.iter().map(|demand| {
            let start = self.units[demand.unit as usize].serve(time, demand.time);
            demand.cycles_to_end.map_or(0, |cycles| start + u64::from(cycles))
        });
        ends.fold(0, u64::max).saturating_sub(self.interval - 1)
    }

    /// Makes sure that the SIMD does not skip its first turn at or after `time`.
    #[inline]
    pub fn wake_at(&mut self, time: u64) {
        self.next_turn = self.next_turn.min(self.first_turn_from(time));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::gpu;

    #[test]
    fn simds_take_turns_in_rotation_and_share_lds_ports_evenly() {
        let simds = |setting| [0, 1, 2, 3].map(|index| Simd::new(&gpu("mi210", &[setting]), index));
        let turns = |setting| simds(setting).map(|simd| simd.first_turn_from(10));
        assert_eq!(turns("compute_unit.issue_interval=4"), [12, 13, 10, 11]);
        assert_eq!(turns("compute_unit.issue_interval=3"), [12, 10, 11, 12]);
        assert_eq!(turns("compute_unit.issue_interval=1"), [10; 4]);
        assert_eq!(simds("lds.ports=2").map(|simd| simd.lds_port), [0, 0, 1, 1]);
    }
}
