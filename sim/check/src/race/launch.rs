//! The race check's state for a whole launch, and its view of the launches that run beside it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use parking_lot::RwLock;

use super::acquired::{ANY, Acquired, SyncObject, last_release, number_new_release};
use super::releases::{Epoch, Releases};
use super::shadow::{CellLayout, ShadowMemory};
use crate::context::Context;

/// A launch is compared with the latest of the launches beside it, up to this many.
const MOST_CONCURRENT: usize = 16;

/// What a launch has accessed in global memory, and what it has released.
pub(super) struct LaunchRecord {
    pub context: Arc<Context>,
    pub layout: CellLayout,
    pub shadow: ShadowMemory,
    pub releases: Releases,
    /// How many allocations there had been when the launch started. A later one may have the address of one that it used.
    pub allocations: u64,
    /// The end of a launch releases all its accesses. This is the number of that release, or the largest until then.
    end: AtomicU64,
}

impl LaunchRecord {
    /// Whether an access in `epoch` happens before a thread that has `acquired` so much.
    pub fn is_acquired(&self, epoch: Epoch, acquired: &Acquired, is_same_team: bool) -> bool {
        acquired.is_everything()
            || acquired.has(ANY, self.end.load(SeqCst))
            || acquired.latest() != 0 && self.releases.is_acquired(epoch, acquired, is_same_team)
    }
}

/// The state that all the teams of a launch share.
pub(crate) struct GridRaceState {
    pub(super) own: Arc<LaunchRecord>,
    /// The last release before the launch, which the host may have seen. Nothing tells a task of what other tasks do.
    start: u64,
    is_task: bool,
    concurrent: RwLock<Vec<Arc<LaunchRecord>>>,
    has_concurrent: AtomicBool,
    has_ended: AtomicBool,
}

impl GridRaceState {
    pub fn new(context: &Arc<Context>, is_task: bool) -> Self {
        let own = LaunchRecord {
            context: Arc::clone(context),
            layout: CellLayout::new(context.grid.code.steps.len(), context.grid.teams),
            shadow: ShadowMemory::default(),
            releases: Releases::default(),
            allocations: context.grid.memory.allocation_count(),
            end: AtomicU64::new(u64::MAX),
        };
        Self {
            own: Arc::new(own),
            start: if is_task { 0 } else { last_release() },
            is_task,
            concurrent: RwLock::default(),
            has_concurrent: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
        }
    }

    pub fn run_beside(&self, other: &Self) {
        for (launch, beside) in [(self, other), (other, self)] {
            if launch.has_ended.load(SeqCst) {
                continue;
            }
            let mut concurrent = launch.concurrent.write();
            if concurrent.len() == MOST_CONCURRENT {
                concurrent.remove(0);
            }
            concurrent.push(Arc::clone(&beside.own));
            launch.has_concurrent.store(true, SeqCst);
        }
    }

    pub fn finish(&self) {
        if !self.is_task {
            self.own.end.store(number_new_release(), SeqCst);
        }
        self.has_ended.store(true, SeqCst);
        self.concurrent.write().clear();
    }

    /// What each thread starts with. A launch on its own has nothing to acquire.
    pub(super) fn acquired_at_start(&self) -> Acquired {
        Acquired::of(ANY, if self.has_concurrent.load(SeqCst) { self.start } else { 0 })
    }

    /// Visits each launch that runs beside this one, or has done so.
    #[inline]
    pub(super) fn for_each_concurrent(&self, visit: impl FnMut(&Arc<LaunchRecord>)) {
        if self.has_concurrent.load(SeqCst) {
            self.concurrent.read().iter().for_each(visit);
        }
    }

    /// What a thread gains that acquires `object` now.
    pub(super) fn acquire(&self, object: SyncObject) -> Acquired {
        let mut acquired = Acquired::default();
        self.own.releases.acquire(object, &mut acquired);
        self.for_each_concurrent(|launch| launch.releases.acquire(object, &mut acquired));
        acquired
    }
}
