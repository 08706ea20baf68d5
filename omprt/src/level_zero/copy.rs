//! Commands that write memory: copies, fills and timestamps. The caller must keep the memory valid until the command
//! has run.

use wavesim_report::{Finding, FindingKind};

use super::command::{Events, Work};
use super::device::MAX_PATTERN_BYTES;
use super::event::Timestamps;
use super::status::refuse;
use super::{Driver, Error, In, Result, look_up, require};
use crate::abi::Opaque;

/// `ze_copy_region_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Region {
    origin: [u32; 3],
    /// The size in bytes, rows and slices. A two-dimensional region has a depth of zero.
    extent: [u32; 3],
}

/// The source or the destination of a copy of a region.
#[derive(Clone, Copy)]
struct Endpoint {
    start: u64,
    pitch: u64,
    slice_pitch: u64,
}

impl Endpoint {
    fn new(address: u64, region: Region, pitch: u32, slice_pitch: u32) -> Self {
        let slice_pitch = if region.extent[2] == 0 { 0 } else { slice_pitch.into() };
        let ([x, y, z], whole) = (region.origin, Self { start: address, pitch: pitch.into(), slice_pitch });
        Self { start: whole.row(y, z).saturating_add(x.into()), ..whole }
    }

    fn row(&self, y: u32, z: u32) -> u64 {
        self.start.saturating_add(u64::from(y) * self.pitch).saturating_add(u64::from(z) * self.slice_pitch)
    }
}

impl Driver {
    /// Checks the memory that a command is to use.
    pub(super) fn check_range(&self, command: &str, address: u64, size: usize) -> Result {
        require(address != 0, Error::NullPointer)?;
        let checked = if size == 0 { Ok(()) } else { self.platform.check_range(address, size) };
        checked.map_err(|error| {
            let finding = Finding::new(FindingKind::InvalidAccess, format!("{command} was refused: {error}"));
            refuse(Error::InvalidArgument, finding)
        })
    }

    fn copy(&'static self, list: u64, to: u64, from: u64, size: usize, events: Events) -> Result {
        [to, from].into_iter().try_for_each(|address| self.check_range("a copy", address, size))?;
        // SAFETY: the caller guarantees that host memory is valid.
        let copy = move || unsafe { self.platform.copy_or_fail(to, from, size) };
        let (route, origin) = (self.platform.route(to, from), self.platform.origin(to, from, size));
        let copy = Work::Inline(Box::new(move |after| {
            self.platform.with_origin(origin, || self.platform.transfer(route, size as u64, after, copy))
        }));
        self.append(list, if size == 0 { Work::nothing(self) } else { copy }, events)
    }

    fn copy_rows(&'static self, [to, from]: [Endpoint; 2], [width, height, depth]: [u32; 3]) -> Result<Work> {
        let (width, depth) = (width as usize, depth.max(1));
        if width == 0 || height == 0 {
            return Ok(Work::nothing(self));
        }
        for end in [to, from] {
            let size = ((end.row(height - 1, depth - 1) - end.start) as usize).saturating_add(width);
            self.check_range("a copy", end.start, size)?;
        }
        let bytes = (width as u64 * u64::from(height)).saturating_mul(depth.into());
        Ok(Work::transfer(self, self.platform.route(to.start, from.start), bytes, move || {
            for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
                // SAFETY: the caller guarantees that host memory is valid.
                unsafe { self.platform.copy_or_fail(to.row(y, z), from.row(y, z), width) }
            }
        }))
    }

    fn fill(&'static self, address: u64, pattern: &[u8], size: usize) -> Result<Work> {
        require(pattern.len().is_power_of_two() && pattern.len() <= MAX_PATTERN_BYTES, Error::InvalidSize)?;
        self.check_range("a fill", address, size)?;
        let pattern = pattern.to_vec();
        // SAFETY: the caller guarantees that host memory is valid.
        let fill = move || unsafe { self.platform.fill_or_fail(address, &pattern, size) };
        Ok(Work::transfer(self, self.platform.fill_route(address), size as u64, fill))
    }

    /// # Safety
    /// Host memory must have room for the words.
    unsafe fn store(&self, address: u64, words: &[u64]) {
        // SAFETY: `words` is a valid slice, and the caller guarantees that host memory is valid.
        unsafe { self.platform.copy_or_fail(address, words.as_ptr() as u64, size_of_val(words)) }
    }
}

exports! {
    interface Driver;

    fn zeCommandListAppendMemoryCopy[driver](
        list: u64, to: u64, from: u64, size: usize, signal: u64, count: u32, waits: In<u64>
    ) {
        driver.copy(list, to, from, size, Events(signal, count, waits))
    }

    fn zeCommandListAppendMemoryCopyWithParameters[driver](
        list: u64, to: u64, from: u64, size: usize, _extensions: Opaque, signal: u64, count: u32, waits: In<u64>
    ) {
        driver.copy(list, to, from, size, Events(signal, count, waits))
    }

    fn zeCommandListAppendMemoryCopyFromContext[driver](
        list: u64, to: u64, context: u64, from: u64, size: usize, signal: u64, count: u32, waits: In<u64>
    ) {
        driver.contexts.get(context).and_then(|_| driver.copy(list, to, from, size, Events(signal, count, waits)))
    }

    fn zeCommandListAppendMemoryCopyRegion[driver](
        list: u64, to: u64, to_region: In<Region>, to_pitch: u32, to_slice_pitch: u32,
        from: u64, from_region: In<Region>, from_pitch: u32, from_slice_pitch: u32,
        signal: u64, count: u32, waits: In<u64>,
    ) {
        let (to_region, from_region) = (to_region.get()?, from_region.get()?);
        require(to != 0 && from != 0, Error::NullPointer)?;
        require(to_region.extent == from_region.extent, Error::InvalidArgument)?;
        let to = Endpoint::new(to, to_region, to_pitch, to_slice_pitch);
        let from = Endpoint::new(from, from_region, from_pitch, from_slice_pitch);
        driver.append(list, driver.copy_rows([to, from], to_region.extent)?, Events(signal, count, waits))
    }

    fn zeCommandListAppendMemoryFill[driver](
        list: u64, address: u64, pattern: In<u8>, length: usize, size: usize, signal: u64, count: u32, waits: In<u64>
    ) {
        driver.append(list, driver.fill(address, pattern.slice(length)?, size)?, Events(signal, count, waits))
    }

    fn zeCommandListAppendMemoryFillWithParameters[driver](
        list: u64, address: u64, pattern: In<u8>, length: usize, size: usize, _extensions: Opaque,
        signal: u64, count: u32, waits: In<u64>,
    ) {
        driver.append(list, driver.fill(address, pattern.slice(length)?, size)?, Events(signal, count, waits))
    }

    fn zeCommandListAppendWriteGlobalTimestamp[driver](
        list: u64, address: u64, signal: u64, count: u32, waits: In<u64>
    ) {
        driver.lists.get(list)?;
        driver.check_range("a timestamp", address, size_of::<u64>())?;
        // SAFETY: the caller guarantees that host memory is valid.
        let write = move |after| unsafe { driver.store(address, &[driver.platform.timeline.timestamp(after)]) };
        driver.append(list, Work::instant(driver, write), Events(signal, count, waits))
    }

    // An event that is not signalled when the command runs leaves its result unwritten. The offsets may be in device
    // memory.
    fn zeCommandListAppendQueryKernelTimestamps[driver](
        list: u64, length: u32, events: In<u64>, address: u64, offsets: u64,
        signal: u64, count: u32, waits: In<u64>,
    ) {
        const SIZE: usize = size_of::<Timestamps>();
        let events = require(address != 0, Error::NullPointer).and(look_up(&driver.events, length, events))?;
        require(events.iter().all(|event| event.is_timed), Error::InvalidSynchronizationObject)?;
        let (known, stride) = if offsets == 0 { (address, SIZE) } else { (offsets, size_of::<u64>()) };
        driver.check_range("a query of timestamps", known, events.len() * stride)?;
        let work = Work::instant(driver, move |_| {
            let mut places: Vec<u64> = (0..).step_by(SIZE).take(events.len()).collect();
            if offsets != 0 && !places.is_empty() {
                // SAFETY: `places` is a local buffer, and the caller guarantees that host memory is valid.
                unsafe { driver.platform.copy_or_fail(places.as_mut_ptr() as u64, offsets, size_of_val(&places[..])) }
            }
            for (event, place) in events.iter().zip(places.iter().map(|&it| address.saturating_add(it))) {
                // SAFETY: the caller guarantees that host memory is valid.
                event.state.timestamps().iter().for_each(|it| unsafe { driver.store(place, it.as_flattened()) });
            }
        });
        driver.append(list, work, Events(signal, count, waits))
    }
}
