//! The migration of unified and managed memory outside launches: by the host's touches, and by prefetches.
//!
//! Nothing stops the host when it touches a page that is on a device. The driver looks for such touches afterwards, and
//! charges their faults before anything that could tell: a launch, a transfer, a reading of the clock, or the exit.
#![expect(unsafe_code, reason = "registers a handler with the C library")]

use std::cell::Cell;
use std::ops::Range;
use std::time::Instant;

use parking_lot::Mutex;
use wavesim_report::{Mode, Transfer};
use wavesim_sim::Gpu;
use wavesim_sim::memory::{Advice, Area, HostFault, MemoryError, Owner, PAGE, unmapped_parts};

use super::Platform;
use crate::boundary::driver_call;
use crate::channel::Event;
use crate::clock::host;
use crate::mapping::Mappings;
use crate::route::{Crossing, Route};
use crate::timeline::{Moment, Span};
use crate::{fork, journal, unmapping};

/// The driver looks for the host's touches at this many readings of the clock after a device's work. Later readings
/// spend at most half of the real time on looking, so that a program which polls the clock keeps going.
const EXACT_READINGS: u32 = 64;

pub(super) struct Migration {
    /// Whether pages migrate at all.
    is_on: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many launches, prefetches and copies may be touching pages that are on a device.
    at_work: u32,
    /// The host's faults that are not on the timeline yet.
    faults: Vec<HostFault>,
    /// The latest faults on the timeline, which are not in the journal yet. Faults that follow at once join them, so
    /// the report does not depend on when the driver looked.
    unrecorded: Option<Transfer>,
    /// How often the clock has been read since a device was at work.
    readings: u32,
    /// The real time from which a reading of the clock may look again.
    next_look: Option<Instant>,
}

thread_local! {
    /// Whether this thread's current transfer has touched managed memory, and so counts in [`State::at_work`].
    static IS_COPYING_MANAGED: Cell<bool> = const { Cell::new(false) };

    /// Whether this thread is in [`outside_driver`].
    static HOLDS_LOCKS: Cell<bool> = const { Cell::new(false) };
}

/// Runs a quick query without entering the driver, which would stop the program's clock.
fn outside_driver<T>(query: impl FnOnce() -> T) -> T {
    HOLDS_LOCKS.set(true);
    let answer = query();
    HOLDS_LOCKS.set(false);
    answer
}

impl Migration {
    pub fn new(gpu: &Gpu, mode: Mode) -> Self {
        extern "C" fn at_exit() {
            if let Some(platform) = watching_platform() {
                driver_call(|| {
                    platform.look_for_host_touches(&mut platform.migration.state.lock());
                    platform.after_host_faults(Moment::now());
                });
            }
        }
        let is_on = mode == Mode::Timed && !gpu.shares_host_memory;
        if is_on {
            // SAFETY: the handler is in this library, which is never unloaded.
            unsafe { libc::atexit(at_exit) };
        }
        Self { is_on, state: Mutex::default() }
    }
}

/// The platform, if it has kept track of any of the host's memory and this thread may enter the driver. The thread is
/// in the driver already if it runs a signal handler that has interrupted a call.
pub(crate) fn watching_platform() -> Option<&'static Platform> {
    let may_enter = || !fork::is_forked() && !host::is_in_driver() && !HOLDS_LOCKS.get();
    Platform::get().filter(|_| unmapping::is_watched() && may_enter())
}

impl Platform {
    /// Prepares for a launch that is ready at `after`. Gives the moment at which the host's faults let it start.
    pub(super) fn before_launch(&self, after: Moment) -> Moment {
        if !self.migration.is_on {
            return after;
        }
        self.begin_work();
        self.after_host_faults(after)
    }

    /// Follows each [`Self::before_launch`]. Only the timing model records which pages a launch uses.
    pub(super) fn after_launch(&self, was_timed: bool) {
        if !self.migration.is_on {
            return;
        }
        if !was_timed {
            self.memory.residency().note_unknown_use();
        }
        self.end_work();
    }

    fn begin_work(&self) {
        let mut state = self.migration.state.lock();
        self.look_for_host_touches(&mut state);
        state.at_work += 1;
    }

    fn end_work(&self) {
        let mut state = self.migration.state.lock();
        (state.at_work, state.readings) = (state.at_work - 1, 0);
        if state.at_work == 0 && !self.memory.residency().is_empty() {
            unmapping::watch();
            // The host may have gone on meanwhile, with pages that the device left alone.
            self.look_for_host_touches(&mut state);
            self.memory.residency().watch_host(&self.memory, self.gpu.link.is_coherent);
        }
    }

    fn look_for_host_touches(&self, state: &mut State) {
        if state.at_work == 0 {
            state
                .faults
                .extend(self.memory.residency().take_host_touches(&self.memory, self.gpu.link.is_coherent));
        }
    }

    /// Puts the host's faults so far on the timeline, no earlier than `after`. Gives the moment at which they end.
    fn book_host_faults(&self, state: &mut State, mut after: Moment) -> Moment {
        let mut faults = std::mem::take(&mut state.faults);
        faults.sort_by_key(|fault| fault.device);
        for faults in faults.chunk_by(|one, other| one.device == other.device) {
            let time_ns = faults.iter().map(|fault| self.gpu.link.migration_ns(fault.bytes)).sum();
            let route = Route::to_host(faults[0].device as usize, Crossing::Faults { time_ns });
            let Some((span, new)) = self.book(route, faults.iter().map(|it| it.bytes).sum(), after) else {
                continue;
            };
            match &mut state.unrecorded {
                Some(last) if (last.device, last.start_ns + last.time_ns) == (new.device, new.start_ns) => {
                    (last.bytes, last.time_ns) = (last.bytes + new.bytes, last.time_ns + new.time_ns);
                }
                last => last.replace(new).into_iter().for_each(|it| journal::record(&Event::Transfer(it))),
            }
            after = span.end;
        }
        after
    }

    /// Like [`Self::book_host_faults`], and also records the faults in the journal.
    pub(super) fn after_host_faults(&self, after: Moment) -> Moment {
        let mut state = self.migration.state.lock();
        let after = self.book_host_faults(&mut state, after);
        state.unrecorded.take().into_iter().for_each(|it| journal::record(&Event::Transfer(it)));
        after
    }

    /// Whether the host may have faults that a reading of the clock has yet to show.
    pub fn may_have_host_faults(&self) -> bool {
        outside_driver(|| {
            let state = self.migration.state.lock();
            let is_due =
                state.readings < EXACT_READINGS || state.next_look.is_none_or(|it| it <= Instant::now());
            let can_look = state.at_work == 0 && is_due && !self.memory.residency().is_empty();
            can_look || !state.faults.is_empty()
        })
    }

    /// Moves this thread's time past the host's faults so far.
    pub fn wait_for_host_faults(&self) {
        let (mut state, start) = (self.migration.state.lock(), Instant::now());
        self.look_for_host_touches(&mut state);
        (state.readings, state.next_look) =
            (state.readings.saturating_add(1), Some(start + 2 * start.elapsed()));
        let end = self.book_host_faults(&mut state, Moment::now());
        drop(state);
        end.advance_host();
    }

    /// The area of the allocation that holds `address`, if the allocation migrates.
    fn managed_area(&self, address: u64) -> Option<Area> {
        self.memory.allocation(address).and_then(Area::managed).filter(|_| self.gpu.migrates_managed_memory())
    }

    /// Prepares one end of a copy. A copy uses managed memory as the device's, and ordinary memory as the host does.
    pub(super) fn begin_copy(&self, range: Range<u64>, writes: bool) {
        if !self.migration.is_on {
            return;
        }
        let (Some(area), Some(device)) = (self.managed_area(range.start), self.device_at(range.start)) else {
            let faults = self.memory.residency().touch_on_host(range, writes, self.gpu.link.is_coherent);
            return self.migration.state.lock().faults.extend(faults);
        };
        if !IS_COPYING_MANAGED.replace(true) {
            self.begin_work();
        }
        let mut residency = self.memory.residency();
        match writes {
            true => {
                _ = residency.move_to_device(device as u32, &area, range, true, self.gpu.link.page_bytes())
            }
            false => residency.note_device_read(range),
        }
    }

    /// Follows the last [`Self::begin_copy`] of a transfer.
    pub(super) fn end_copies(&self) {
        if IS_COPYING_MANAGED.take() {
            self.end_work();
        }
    }

    /// Migrates the unified or managed memory in `range`, no earlier than `after`. Other memory stays where it is.
    pub fn prefetch(&self, range: Range<u64>, to: Owner, after: Moment) -> Span {
        let _in_driver = host::InDriver::enter();
        if !self.migration.is_on || range.is_empty() {
            return self.timeline.untimed(after, || after);
        }
        self.begin_work();
        let after = self.after_host_faults(after);
        let (route, bytes) = match to {
            Owner::Host => {
                let (device, bytes) = self.memory.residency().move_to_host(range).unwrap_or_default();
                (Route::to_host(device as usize, Crossing::Prefetch), bytes)
            }
            Owner::Device(device) => {
                let (areas, page_bytes) = (self.areas_in(range.clone()), self.gpu.link.page_bytes());
                let mut residency = self.memory.residency();
                let moved = areas
                    .iter()
                    .map(|it| residency.move_to_device(device, it, range.clone(), false, page_bytes));
                (Route::to_device(device as usize, Crossing::Prefetch), moved.sum())
            }
        };
        self.end_work();
        let Some((span, transfer)) = (bytes > 0).then(|| self.book(route, bytes, after)).flatten() else {
            return self.timeline.untimed(after, || after);
        };
        journal::record(&Event::Transfer(transfer));
        span
    }

    /// The memory in `range` that can migrate.
    fn areas_in(&self, range: Range<u64>) -> Vec<Area> {
        let is_ordinary =
            self.memory.allocation(range.start).is_none() && self.memory.pinned(range.start).is_none();
        match is_ordinary && self.memory.is_unified() {
            true => Area::on_host(range).collect(),
            false => self.managed_area(range.start).into_iter().collect(),
        }
    }

    /// Records advice on where the memory in `range` should be. It moves nothing by itself.
    pub fn advise(&self, range: Range<u64>, advice: Advice) {
        if self.migration.is_on && !range.is_empty() {
            unmapping::watch();
            self.memory.residency().advise(range, advice);
        }
    }

    /// Runs `release`, which may unmap some of `range`, after a last look at the host's touches there.
    fn releasing<T>(&self, range: &Range<u64>, release: impl FnOnce() -> T) -> T {
        // The lock also keeps other threads from looking, which splits mappings for a moment. `mremap` would fail then.
        let mut state = self.migration.state.lock();
        if self.memory.residency().knows(range) {
            self.look_for_host_touches(&mut state);
        }
        release()
    }

    /// Runs a call of the program's that may unmap some of `range`, and forgets whatever it does unmap.
    pub fn unmapping<T>(&self, range: Range<u64>, unmap: impl FnOnce() -> T) -> T {
        let range = range.start & !(PAGE - 1)..range.end.saturating_add(PAGE - 1) & !(PAGE - 1);
        if range.is_empty()
            || !outside_driver(|| self.locked.any_in(&range) || self.memory.residency().knows(&range))
        {
            return unmap();
        }
        driver_call(|| {
            self.releasing(&range, || {
                let result = unmap();
                for gone in unmapped_parts(range.clone()) {
                    self.locked.forget(gone.clone());
                    self.memory.residency().forget(gone);
                }
                result
            })
        })
    }

    /// Frees the allocation that starts at `base`.
    pub fn free(&self, base: u64) -> Result<(), MemoryError> {
        let size = self.memory.allocation(base).map_or(0, |it| it.size);
        Mappings::of(self).inspect(|mappings| mappings.freed(base..base + size));
        self.waste.iter().for_each(|waste| waste.freed(base, size));
        self.releasing(&(base..base + size), || self.memory.free(base))
    }
}
