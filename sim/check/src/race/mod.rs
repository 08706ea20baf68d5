//! The race check: two accesses to a byte, one of them a write, of which neither happens before the other.
//!
//! Vector clocks track happens-before, and shadow memory holds the last accesses to each word. Barriers order the waves
//! of a team. Every atomic that writes counts as a release, and every one that reads as an acquire, since runtimes
//! leave out the fences that their GPU does not need.

mod clocks;
mod dense;
mod detect;
mod exempt;
mod report;
mod shadow;

use std::sync::Arc;

use clocks::{GridClocks, HEAP, LDS, SyncSet, TeamClocks, sync_object_of};
use detect::AccessCheck;
use shadow::{CellLayout, PAGE_BYTES, ShadowCell, ShadowMemory, ShadowPage};
use wavesim_engine::lanes_of;
use wavesim_ir::{Atomic, Effect, Operation, Service, Space};

use crate::context::Context;
use crate::step::{AccessGroup, CurrentStep};

/// The race check's state that all the teams of a launch share.
#[derive(Default)]
pub(crate) struct GridRaceState {
    /// The shadow of global memory.
    shadow: ShadowMemory,
    clocks: GridClocks,
}

/// The synchronisation that a wave has begun and not finished.
#[derive(Clone, Copy, Default)]
struct WaveSync {
    /// The sync objects that the wave's last step read, to be acquired before its next step.
    acquires: SyncSet,
    /// The sync objects of the wave's atomics and `malloc` calls, which a scheduler may carry out after their steps.
    /// They are acquired again whenever one of those is carried out.
    deferred_acquires: SyncSet,
    /// Whether the wave has made a fence since its last store, so that its next store may be an atomic release.
    has_fenced: bool,
    /// Whether one lane may hold a lock for the whole wave, whose lanes then take turns and cannot race.
    may_hold_wave_lock: bool,
}

/// The race check's state for one team.
pub(crate) struct TeamRaceState {
    grid: Arc<GridRaceState>,
    layout: CellLayout,
    clocks: TeamClocks,
    waves: Vec<WaveSync>,
    /// The shadow of the LDS.
    lds: Vec<ShadowPage>,
}

impl TeamRaceState {
    pub fn new(context: &Context, grid: Arc<GridRaceState>, team: u64, waves: usize) -> Self {
        let layout = CellLayout::new(context.grid.code.steps.len(), context.grid.teams);
        let lds_pages = u64::from(context.grid.lds_bytes).div_ceil(PAGE_BYTES);
        Self {
            grid,
            layout,
            clocks: TeamClocks::new(team, waves, layout.last_epoch()),
            waves: vec![WaveSync::default(); waves],
            lds: (0..lds_pages).map(|_| ShadowPage::default()).collect(),
        }
    }

    /// Updates a wave's clock before any step. An atomic's release is recorded before the atomic runs, and its acquire
    /// only here, at the next step, so that another host thread cannot come between the two unseen.
    #[inline]
    pub fn before_step(&mut self, current: CurrentStep, operation: &Operation) {
        let wave = current.wave_number;
        let (grid_clocks, sync) = (&self.grid.clocks, &mut self.waves[wave]);
        if sync.acquires != 0 {
            self.clocks.acquire(grid_clocks, wave, std::mem::take(&mut sync.acquires));
        }
        match operation {
            Operation::Fence { .. } => {
                sync.has_fenced = true;
                self.clocks.tick(wave);
            }
            Operation::Collective(_) => self.clocks.tick(wave),
            Operation::Service(Service::Free { .. }) => self.clocks.release(grid_clocks, wave, HEAP),
            Operation::Service(Service::Allocate { .. }) => sync.deferred_acquires |= HEAP,
            _ => {}
        }
    }

    /// Whether a wave's clock is to be updated before its next step.
    pub fn has_acquires(&self, wave: usize) -> bool {
        self.waves[wave].acquires != 0
    }

    /// Updates a wave's clock once its postponed atomic, or its request to the driver, has been carried out.
    pub fn acquire_deferred(&mut self, wave: usize) {
        self.clocks.acquire(&self.grid.clocks, wave, self.waves[wave].deferred_acquires);
    }

    /// Records that a wave has reached `barrier`, or has exited if there is none, and that this releases the waves in
    /// the mask `released`.
    pub fn arrive(&mut self, wave: usize, barrier: Option<u8>, released: u64) {
        self.waves[wave].may_hold_wave_lock = false;
        self.clocks.arrive(wave, barrier, released);
    }

    /// Checks an access to global memory or the LDS for races, records it, and makes any release or acquire that it
    /// stands for.
    pub fn check_access(&mut self, current: CurrentStep, group: &AccessGroup) {
        let (CurrentStep { context, team, wave_number, wave }, lanes) = (current, group.lanes);
        if !self.layout.has_room_for(team) {
            return;
        }
        let epochs = self.clocks.epochs(wave_number);
        let epoch = epochs[wave_number];
        let is_lockstep = is_lockstep(context, lanes.space) || self.waves[wave_number].may_hold_wave_lock;
        let mut check = AccessCheck {
            current,
            group,
            global_shadow: &self.grid.shadow,
            lds_shadow: &self.lds,
            layout: self.layout,
            grid_clocks: &self.grid.clocks,
            team_clocks: &self.clocks,
            epochs,
            instruction: self.layout.cell(team, wave_number, epoch, wave.pc),
            lanes_can_race: !is_lockstep && epoch < self.layout.last_epoch(),
            simd_lanes: context.kernel.simd_lanes as usize,
            last_cleared: ShadowCell(0),
            is_reported: false,
            synchronises: group.site.is_atomic,
        };
        check.run();

        let (synchronises, sync) = (check.synchronises, &mut self.waves[wave_number]);
        let releases = group.writes() && (std::mem::take(&mut sync.has_fenced) || synchronises);
        let acquires = synchronises
            && matches!(
                group.access.effect,
                Effect::Load { .. } | Effect::Atomic(Atomic { to: Some(_), .. })
            );
        if releases || acquires {
            let objects = match lanes.space {
                Space::Shared => LDS,
                _ => lanes_of(lanes.mask).fold(0, |all, lane| all | sync_object_of(lanes.address(lane))),
            };
            if acquires {
                sync.may_hold_wave_lock =
                    context.kernel.runtime.locks_for_whole_wave && lanes.mask.count_ones() == 1;
                sync.acquires |= objects;
                sync.deferred_acquires |= if group.writes() { objects & !LDS } else { 0 };
            }
            match releases {
                true => self.clocks.release(&self.grid.clocks, wave_number, objects),
                false => self.clocks.tick(wave_number),
            }
        }
    }
}

/// Whether code may count on one lane's access to a space following another lane's, with no barrier between them.
fn is_lockstep(context: &Context, space: Space) -> bool {
    context.kernel.runtime.assumes_lockstep
        || space == Space::Shared && !context.grid.target.has_independent_lanes
}
