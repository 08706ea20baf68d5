//! Copies and fills: their checks, their routes, and their place on the timeline.
#![expect(unsafe_code, reason = "uses the program's own pointers")]

use std::time::Duration;
use std::{ptr, slice};

use wavesim_report::{Finding, FindingKind, Transfer};
use wavesim_sim::memory::{Allocation, Memory, MemoryError, Owner, Purpose};

use super::Platform;
use crate::channel::Event;
use crate::clock::host::InDriver;
use crate::journal;
use crate::mapping::Mappings;
use crate::route::{Crossing, Route};
use crate::timeline::{Moment, Span};
use crate::waste::Origin;

impl Platform {
    /// Makes a copy or a fill with `work`, and puts it on the timeline no earlier than `after`. A transfer with no
    /// route stays in the host's memory, and takes no simulated time.
    pub fn transfer(&self, route: Option<Route>, bytes: u64, after: Moment, work: impl FnOnce()) -> Span {
        let _in_driver = InDriver::enter();
        // Allow a second more, because a launch may follow, and a launch's finding has a source line.
        if let Some(finding) = self.timeout_finding(Duration::from_secs(1)) {
            journal::fail(finding);
        }
        let untimed = self.timeline.untimed(after, || {
            work();
            after
        });
        self.end_copies();
        let Some(route) = route.filter(|_| bytes > 0) else { return untimed };
        self.counters.count_copied(bytes);
        let Some((span, transfer)) = self.book(route, bytes, self.after_host_faults(after)) else {
            return untimed;
        };
        journal::record(&Event::Transfer(transfer));
        span
    }

    /// The directive and the variable of a copy, if the run looks for needless transfers and the copy is the program's
    /// own. Only the thread that submits the copy can tell.
    pub fn origin(&self, to: u64, from: u64, size: usize) -> Option<Origin> {
        self.waste.as_ref()?.origin(to, from, size as u64)
    }

    /// Runs `transfer`, which makes the copy that has this [origin](Self::origin).
    pub fn with_origin(&self, origin: Option<Origin>, transfer: impl FnOnce() -> Span) -> Span {
        match self.waste.as_ref().zip(origin) {
            Some((waste, origin)) => waste.judge(origin, transfer),
            None => transfer(),
        }
    }

    /// Puts a transfer on the timeline no earlier than `after`, and describes it. Gives `None` in functional mode.
    pub(super) fn book(&self, route: Route, bytes: u64, after: Moment) -> Option<(Span, Transfer)> {
        let route = self.duplex.lock().share(&self.gpu, route, bytes, self.timeline.timestamp(after));
        let span = self.timeline.transfer(&self.gpu, route, bytes, after)?;
        let ([start, end], (direction, device)) = (span.timestamps(), route.describe());
        let (start_ns, time_ns) = (self.counters.place(start, end - start), end - start);
        Some((span, Transfer { direction, bytes, device: device as u32, start_ns, time_ns }))
    }

    /// The device whose memory holds an address.
    pub fn device_at(&self, address: u64) -> Option<usize> {
        match self.memory.allocation(address)?.owner {
            Owner::Device(device) => Some(device as usize),
            Owner::Host => None,
        }
    }

    /// The route of a copy by a driver that stages pageable memory, unless the copy stays in the host's memory.
    pub fn route(&self, to: u64, from: u64) -> Option<Route> {
        self.route_with(to, from, |address| if self.memory.pinned(address).is_some() { 0 } else { u64::MAX })
    }

    /// The route of a copy. `pageable_bytes` says how much of the host's ordinary memory from an address is pageable.
    pub(super) fn route_with(
        &self,
        to: u64,
        from: u64,
        pageable_bytes: impl Fn(u64) -> u64,
    ) -> Option<Route> {
        let crossing = |address| Crossing::Copy {
            pageable_bytes: if self.memory.allocation(address).is_some() {
                0
            } else {
                pageable_bytes(address)
            },
        };
        Some(match (self.device_at(to), self.device_at(from)) {
            (Some(device), None) => Route::to_device(device, crossing(from)),
            (None, Some(device)) => Route::to_host(device, crossing(to)),
            (Some(to), Some(from)) if to == from => Route::Within(to),
            (Some(to), Some(from)) => Route::Between { from, to },
            (None, None) => return None,
        })
    }

    /// The route of a fill, unless the fill is of the host's memory.
    pub fn fill_route(&self, address: u64) -> Option<Route> {
        self.device_at(address).map(Route::Fill)
    }

    /// Whether `size` bytes at `address` are in one of the simulator's allocations (`true`) or in ordinary host memory
    /// (`false`). Any other range is an error.
    pub fn is_simulated(&self, address: u64, size: usize) -> Result<bool, MemoryError> {
        let size = size as u64;
        self.host_check.check_transfer(address, size);
        match self.memory.allocation(address) {
            Some(allocation)
                if self.memory.allocation(address.saturating_add(size.max(1) - 1)) == Some(allocation) =>
            {
                Ok(true)
            }
            None if address != 0 && !Memory::is_device_address(address) => Ok(false),
            _ => Err(MemoryError::Unmapped { address, size }),
        }
    }

    /// Checks both ranges of a copy, without making the copy.
    pub fn check_copy(&self, to: u64, from: u64, size: usize) -> Result<(), MemoryError> {
        self.is_simulated(to, size).and(self.is_simulated(from, size)).map(drop)
    }

    /// Copies in any direction.
    ///
    /// # Safety
    /// An address in the host's own memory must be valid for `size` bytes.
    pub unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<(), MemoryError> {
        let is_device_data = |it: Allocation| it.purpose == Purpose::Data && it.owner != Owner::Host;
        if [to, from].into_iter().filter_map(|address| self.memory.allocation(address)).any(is_device_data) {
            self.first_transfer.call_once(|| journal::record(&Event::Mapped(self.process)));
        }
        for (start, writes) in [(from, false), (to, true)] {
            self.begin_copy(start..start.saturating_add(size as u64), writes);
        }
        let are_simulated = (self.is_simulated(to, size)?, self.is_simulated(from, size)?);
        self.note_written(to, size as u64);
        // SAFETY: the caller guarantees that host addresses are valid.
        unsafe {
            match are_simulated {
                (true, true) => self.memory.copy(to, from, size),
                (true, false) => self.memory.write(to, slice::from_raw_parts(from as *const u8, size)),
                (false, true) => self.memory.read(from, slice::from_raw_parts_mut(to as *mut u8, size)),
                (false, false) => {
                    ptr::copy(from as *const u8, to as *mut u8, size);
                    Ok(())
                }
            }?
        }
        Mappings::of(self).inspect(|mappings| mappings.copied(to, from, size as u64));
        self.waste.iter().for_each(|waste| waste.copied(to, from, size as u64));
        Ok(())
    }

    /// Checks that a range which starts in an allocation also ends in it. This is stricter than [`Self::is_simulated`],
    /// which allows the rest of the last page.
    pub fn check_range(&self, address: u64, size: usize) -> Result<(), MemoryError> {
        self.is_simulated(address, size)?;
        let size = size as u64;
        let fits = self.memory.allocation(address).is_none_or(|it| address + size <= it.base + it.size);
        if fits { Ok(()) } else { Err(MemoryError::Unmapped { address, size }) }
    }

    /// Makes a copy that was checked when the program asked for it. A failure now ends the program.
    ///
    /// # Safety
    /// Host memory must be valid for `size` bytes.
    pub unsafe fn copy_or_fail(&self, to: u64, from: u64, size: usize) {
        // SAFETY: the caller guarantees that host memory is valid.
        if let Err(error) = unsafe { self.copy(to, from, size) } {
            let finding = Finding::new(FindingKind::InvalidAccess, format!("a copy failed: {error}"));
            journal::fail(finding.with_note("the memory was freed before the copy ran"));
        }
    }

    /// Fills `size` bytes with copies of `element`, which must not be empty. A failure ends the program.
    ///
    /// # Safety
    /// Host memory must be valid for `size` bytes.
    pub unsafe fn fill_or_fail(&self, address: u64, element: &[u8], size: usize) {
        const CHUNK_BYTES: usize = 64 << 10;
        let pattern = element.repeat(size.clamp(1, CHUNK_BYTES).div_ceil(element.len()));
        for at in (0..size).step_by(pattern.len()) {
            // SAFETY: `pattern` is a local buffer, and the caller guarantees that host memory is valid.
            unsafe {
                self.copy_or_fail(address + at as u64, pattern.as_ptr() as u64, pattern.len().min(size - at))
            }
        }
    }
}
