//! The dispatcher, which hands teams to compute units at a limited rate, in grid order or in a schedule seed's order.
//!
//! The oldest launch goes first: a later one gets a compute unit's room only once the earlier ones have no team left for
//! that unit. Where chiplets have separate L2s, teams are dealt to the chiplets in turn, and a team waits for room on
//! its own chiplet.

use std::sync::Arc;

use wavesim_engine::ScheduleOrder;
use wavesim_gpu::Gpu;

use crate::gpu::TimedGpu;
use crate::pipelines::VECTOR_CACHE;
use crate::resources::fit_together;
use crate::server::{Server, ServiceTime};
use crate::setup::{LaunchId, Setup};
use crate::turn::NEVER;

/// A team that a compute unit is to start.
#[derive(Clone, Copy)]
pub(crate) struct Assignment {
    pub launch: LaunchId,
    /// When the team's first wave can start.
    pub time: u64,
    /// The team's index in the grid.
    pub team: u64,
    /// The order in which the team's waves start, for [`wavesim_engine::waves_in_order`].
    pub wave_order: usize,
}

/// How far the dispatch of one launch has got.
#[derive(Clone)]
struct Dispatch {
    setup: Arc<Setup>,
    /// How many teams have been assigned.
    assigned: u64,
    /// The next team for each chiplet, which is past the end of the grid once the chiplet has had all its teams.
    next_teams: Vec<u64>,
    /// For each compute unit, the teams that have been assigned to it and have not ended.
    teams_on: Vec<u32>,
    schedule_order: ScheduleOrder,
}

#[derive(Clone)]
pub(crate) struct Dispatcher {
    /// The oldest first.
    launches: Vec<Dispatch>,
    /// The chiplets that teams are dealt to. Compute unit `u` is on chiplet `u % chiplets`.
    chiplets: usize,
    server: Server,
    time_per_team: ServiceTime,
}

impl Dispatcher {
    pub fn new(gpu: &Gpu) -> Self {
        let teams_per_cycle = f64::from(gpu.dispatch.teams_per_us) / f64::from(gpu.clock_mhz);
        Self {
            launches: Vec::new(),
            chiplets: if gpu.has_separate_l2s() { gpu.chiplets.min(gpu.compute_units) as usize } else { 1 },
            server: Server::default(),
            time_per_team: ServiceTime::at_rate(1, teams_per_cycle),
        }
    }

    pub fn add(&mut self, setup: Arc<Setup>) {
        if setup.idealisation.has_instant_dispatch {
            self.time_per_team = ServiceTime::default();
        }
        self.launches.push(Dispatch {
            assigned: 0,
            next_teams: (0..self.chiplets as u64).collect(),
            teams_on: vec![0; setup.gpu.compute_units as usize],
            schedule_order: ScheduleOrder::new(&setup.grid),
            setup,
        });
    }

    pub fn remove(&mut self, id: LaunchId) {
        self.launches.retain(|launch| launch.setup.id != id);
    }

    /// Whether a launch has teams left, but none on a compute unit or on its way to one.
    pub fn waits_for_room(&self, id: LaunchId) -> bool {
        self.launches.iter().filter(|launch| launch.setup.id == id).any(|launch| {
            launch.assigned < launch.setup.grid.teams && launch.teams_on.iter().all(|&teams| teams == 0)
        })
    }

    /// The position of the launch whose turn it is on a compute unit's chiplet.
    #[inline]
    fn oldest_with_teams_for(&self, unit: usize) -> Option<usize> {
        self.launches
            .iter()
            .position(|launch| launch.next_teams[unit % self.chiplets] < launch.setup.grid.teams)
    }

    /// Whether a compute unit has room for one more team of the launch at `position`.
    fn has_room(&self, gpu: &Gpu, unit: usize, position: usize) -> bool {
        let Dispatch { setup, teams_on, .. } = &self.launches[position];
        let launches = self.launches.iter().enumerate();
        let teams = launches.map(|(at, it)| (&*it.setup, it.teams_on[unit] + u32::from(at == position)));
        teams_on[unit] < setup.grid.teams_per_cu
            && (teams.clone().filter(|&(_, teams)| teams > 0).count() == 1 || fit_together(gpu, teams))
    }

    /// The next team for a compute unit, if one is left and fits. The unit has the room from `time` on.
    #[inline]
    fn assign(&mut self, gpu: &Gpu, unit: usize, time: u64) -> Option<Assignment> {
        let position = self.oldest_with_teams_for(unit).filter(|&it| self.has_room(gpu, unit, it))?;
        let Dispatch { setup, assigned, next_teams, teams_on, schedule_order } = &mut self.launches[position];
        let (chiplet, units) = (unit % self.chiplets, u64::from(gpu.compute_units));
        // A chiplet with fewer compute units than the others is dealt fewer teams.
        let (dealt, step) = (next_teams[chiplet], self.chiplets as u64);
        next_teams[chiplet] = if dealt % units + step < units {
            dealt + step
        } else {
            dealt - dealt % units + units + chiplet as u64
        };
        let team =
            setup.grid.schedule_seed.map_or(dealt, |_| schedule_order.next_team(&setup.grid, *assigned));
        (*assigned, teams_on[unit]) = (*assigned + 1, teams_on[unit] + 1);
        let (time, wave_order) = (self.server.serve(time, self.time_per_team), schedule_order.wave_order());
        Some(Assignment { launch: setup.id, time, team, wave_order })
    }

    /// The part of a compute unit's L1 that is set aside for the LDS of the launches which have teams there.
    fn carve_out_kib(&self, gpu: &Gpu, unit: usize) -> u32 {
        let grids = self.launches.iter().filter(|it| it.teams_on[unit] > 0).map(|it| &it.setup.grid);
        let bytes: u64 = grids.map(|it| u64::from(it.teams_per_cu) * gpu.lds_taken(it.exact_lds_bytes)).sum();
        let sizes = || gpu.lds.carve_outs_kib.iter().copied();
        sizes().filter(|&kib| u64::from(kib) << 10 >= bytes).min().or_else(|| sizes().max()).unwrap_or(0)
    }

    /// The waves that have been assigned to a compute unit, in teams that have not ended.
    fn waves_on(&self, unit: usize) -> u32 {
        self.launches.iter().map(|launch| launch.teams_on[unit] * launch.setup.grid.waves_per_team()).sum()
    }
}

impl TimedGpu {
    /// Assigns a team to a compute unit, if one is left and fits. Returns whether it did.
    #[inline]
    fn dispatch_to(&mut self, index: usize, time: u64) -> bool {
        let Self { gpu, units, dispatcher, next_events, .. } = self;
        let Some(assignment) = dispatcher.assign(gpu, index, time) else { return false };
        units[index].pipelines.ports[VECTOR_CACHE]
            .resize(gpu.l1.size_kib - dispatcher.carve_out_kib(gpu, index));
        units[index].assigned.push_back(assignment);
        next_events.resize(next_events.len().max(index + 1), NEVER);
        next_events[index] = next_events[index].min(assignment.time);
        true
    }

    /// Fills the GPU with teams from `time` on, going round the compute units from the emptiest to the fullest.
    pub(crate) fn dispatch_to_all(&mut self, time: u64) {
        let mut units: Vec<_> = (0..self.units.len()).collect();
        if self.launches.len() > 1 {
            units.sort_by_cached_key(|&unit| self.dispatcher.waves_on(unit));
        }
        while units.iter().filter(|&&unit| self.dispatch_to(unit, time)).count() > 0 {}
    }

    /// Gives the room of a team that has ended to other teams, from `time` on.
    pub(crate) fn replace_team(&mut self, id: LaunchId, unit: usize, time: u64) {
        let (position, turn) = (self.position(id), self.dispatcher.oldest_with_teams_for(unit));
        self.dispatcher.launches[position].teams_on[unit] -= 1;
        while self.dispatch_to(unit, time) {}
        // A launch whose turn has just come may fit where the one before it did not.
        if self.dispatcher.oldest_with_teams_for(unit).is_some_and(|next| Some(next) != turn) {
            self.dispatch_to_all(time);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{gpu, wave_lives, wave_lives_on};

    #[test]
    fn teams_go_round_the_compute_units_at_the_dispatch_rate() {
        let settings = ["compute_units=4", "clock_mhz=2000", "dispatch.teams_per_us=100"];
        let starts: Vec<_> =
            wave_lives(&settings, "", 8, 32, 2).iter().map(|life| (life.unit, life.start)).collect();
        assert_eq!(starts, (0..8).map(|team| (team % 4, 20 * u64::from(team))).collect::<Vec<_>>());
    }

    #[test]
    fn a_team_that_does_not_fit_starts_one_turnover_after_another_ends() {
        let lives = wave_lives(&["compute_units=2", "dispatch.turnover=1000"], "", 6, 32, 1);
        assert_eq!(lives.len(), 6);
        for (earlier, later) in lives.iter().zip(&lives[2..]) {
            assert_eq!((later.unit, later.start), (earlier.unit, earlier.end + 1000));
        }
    }

    #[test]
    fn chiplets_with_separate_l2s_are_dealt_their_teams_in_turn() {
        // Even teams take longer, so a free choice would move them to both chiplets.
        let body = format!(
            ".reg .pred %odd; mov.u32 %word, %ctaid.x; and.b32 %word, %word, 1; setp.ne.u32 %odd, %word, 0;
            @%odd bra skip; {} skip:",
            "add.f32 %single, %single, %single;".repeat(400)
        );
        let is_dealt = |has_separate_l2s: bool, units: u32| {
            let mut gpu = gpu("h100", &["compute_units=4"]);
            gpu.compute_units = units;
            gpu.l2.far_latency.take_if(|_| has_separate_l2s);
            let lives = wave_lives_on(gpu, &body, 40, 32, 1);
            assert!(lives.iter().map(|life| life.team).eq(0..40));
            lives.iter().all(|life| life.unit % 2 == life.team as u32 % units % 2)
        };
        assert_eq!([is_dealt(true, 4), is_dealt(true, 3), is_dealt(false, 4)], [true, true, false]);
    }

    #[test]
    fn the_waves_of_a_team_start_one_after_another_on_different_simds() {
        let lives = wave_lives(&["dispatch.wave_start=7"], "", 1, 5 * 32, 1);
        let starts: Vec<_> = lives.iter().map(|life| (life.simd, life.start)).collect();
        assert_eq!(starts, [(0, 0), (1, 7), (2, 14), (3, 21), (0, 28)]);
    }
}
