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
    /// The last release before the launch. The host may have seen it, so the launch comes after it.
    start: u64,
    concurrent: RwLock<Vec<Arc<LaunchRecord>>>,
    has_concurrent: AtomicBool,
}

impl GridRaceState {
    pub fn new(context: &Arc<Context>) -> Self {
        let own = LaunchRecord {
            context: Arc::clone(context),
            layout: CellLayout::new(context.grid.code.steps.len(), context.grid.teams),
            shadow: ShadowMemory::default(),
            releases: Releases::default(),
            end: AtomicU64::new(u64::MAX),
        };
        Self {
            own: Arc::new(own),
            start: last_release(),
            concurrent: RwLock::default(),
            has_concurrent: AtomicBool::new(false),
        }
    }

    pub fn run_beside(&self, other: &Self) {
        for (launch, beside) in [(self, other), (other, self)] {
            let mut concurrent = launch.concurrent.write();
            if concurrent.len() == MOST_CONCURRENT {
                concurrent.remove(0);
            }
            concurrent.push(Arc::clone(&beside.own));
            launch.has_concurrent.store(true, SeqCst);
        }
    }

    pub fn finish(&self) {
        self.own.end.store(number_new_release(), SeqCst);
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
