//! The host's side of the check for stale data.
//!
//! Each side records its own writes to mapped data. Before a launch, after it and at each copy, the pages that have been
//! written are [compared](super::compare), and a byte that differs is marked as stale on the side that lacks the write.
//! A kernel's read of such a byte is found by the simulator, and the host's read here.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, MutexGuard};
use rangemap::RangeMap;
use wavesim_report::units::counted;
use wavesim_report::{Finding, FindingKind, OtherAccess};
use wavesim_sim::memory::{Label, Memory, Owner, PAGE, WriteId};

use super::compare::{Comparison, Occasion, PageBytes};
use super::label::Description;
use super::table::{Mapping, Table, intersection};
use crate::host_memory::shadow::{Shadow, pages};
use crate::host_memory::stack::{self, CallIdentity};
use crate::platform::Platform;
use crate::{host_memory, journal};

/// To find the writes of code that is not instrumented, this many pages of a mapping are compared with their snapshots,
/// evenly spaced. If one has changed, all are compared.
const SAMPLED_PAGES: u64 = 64;

/// A mapping that is equal only to itself.
#[derive(Clone)]
struct Same(Arc<Mapping>);

impl PartialEq for Same {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Same {}

#[derive(Default)]
struct State {
    table: Table,
    /// The host's bytes at the last comparison, by page. A page that has none counts as zeros.
    snapshots: HashMap<u64, Box<PageBytes>>,
    /// For the host's bytes that may be stale, the mapping through which a kernel wrote. It may have ended.
    written_through: RangeMap<u64, Same>,
    /// The mappings to sample before the next launch, by the addresses of their copies.
    named: HashMap<u64, Arc<Mapping>>,
    /// The host's copies of the `declare target` variables, which are always watched and sampled.
    declared: rangemap::RangeSet<u64>,
    /// The return addresses of the reads that have been reported.
    reported: HashSet<u64>,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

/// The check's state, locked.
pub(super) struct Tracker {
    shadow: &'static Shadow,
    state: MutexGuard<'static, State>,
}

impl Tracker {
    /// Gives `None` unless the check is on, and the program was built for it.
    pub fn lock() -> Option<Self> {
        let mut tracker = Self { shadow: Shadow::get()?, state: STATE.lock() };
        for released in tracker.shadow.take_released() {
            for mapping in tracker.state.table.on_host(&released) {
                mapping.is_released.store(true, Relaxed);
            }
            tracker.state.written_through.remove(released.clone());
            tracker.unwatch(&released);
        }
        Some(tracker)
    }

    /// Watches a `declare target` variable from the program's start, since a device may get its copy much later.
    pub fn declare(&mut self, host: Range<u64>) {
        self.shadow.watch(&host);
        for page in pages(&host) {
            let mut bytes = [0; PAGE as usize];
            if host_memory::read(page, &mut bytes) && bytes != [0; PAGE as usize] {
                self.state.snapshots.insert(page, Box::new(bytes));
            }
        }
        self.state.declared.insert(host);
    }

    /// Starts to follow the host's bytes and their copy at `copy`.
    pub fn map(
        &mut self,
        memory: &Memory,
        host: Range<u64>,
        copy: u64,
        description: Arc<Description>,
        owner: Option<CallIdentity>,
    ) {
        let fits = |end: u64| copy + (host.end - host.start) <= end;
        let region = memory.region(copy).filter(|it| fits(it.end()) && it.record_writes());
        let Some(Owner::Device(device)) = region.map(|it| it.allocation.owner) else { return };
        self.shadow.watch(&host);
        let is_released = AtomicBool::new(false);
        self.state.table.insert(Arc::new(Mapping { host, device, copy, description, owner, is_released }));
    }

    /// Ends the mappings whose copies are in device memory that is being freed.
    pub fn unmap(&mut self, freed: &Range<u64>) {
        for mapping in self.state.table.on_device(freed) {
            self.state.table.remove(&mapping);
            self.state.named.remove(&mapping.copy);
            self.unwatch(&mapping.host);
        }
    }

    /// Stops watching those pages of a range that no longer matter.
    fn unwatch(&mut self, bytes: &Range<u64>) {
        for page in pages(bytes).map(|start| start..start + PAGE) {
            let state = &mut *self.state;
            if state.table.on_host(&page).is_empty()
                && !state.declared.overlaps(&page)
                && self.shadow.unwatch(page.start)
            {
                state.snapshots.remove(&page.start);
                state.written_through.remove(page);
            }
        }
    }

    /// Takes note that a construct names the host's `bytes`. Gives whether one mapping already has them all.
    pub fn name(&mut self, bytes: &Range<u64>) -> bool {
        let mut is_mapped = false;
        for mapping in self.state.table.on_host(&(bytes.start..bytes.end.max(bytes.start.saturating_add(1))))
        {
            // The runtime takes whatever now lies at the address for the data that it once mapped.
            if mapping.is_released.swap(false, Relaxed) {
                self.shadow.watch(&mapping.host);
            }
            is_mapped |= intersection(&mapping.host, bytes) == *bytes;
            self.state.named.insert(mapping.copy, mapping);
        }
        is_mapped
    }

    /// Takes note of a copy between the host and the device's `bytes`, in either direction.
    pub fn copy(&mut self, memory: &Memory, bytes: &Range<u64>, is_to_device: bool) {
        for mapping in self.state.table.on_device(bytes) {
            let host = mapping.host_part(bytes);
            let mut writers = self.state.written_through.overlapping(&host);
            let occasion = match is_to_device && writers.any(|(_, Same(it))| !Arc::ptr_eq(it, &mapping)) {
                true => Occasion::CopyOfStale(bytes.clone()),
                false => Occasion::Copy(bytes.clone()),
            };
            pages(&host).for_each(|page| self.compare(memory, page, &occasion));
        }
    }

    /// Takes note of a copy into the host's `bytes`, which need not be those that its source is a copy of.
    pub fn overwrite(&mut self, bytes: Range<u64>) {
        self.shadow.clear_stale(bytes);
    }

    /// Marks as stale the devices' bytes that the host has changed.
    pub fn before_launch(&mut self, memory: &Memory) {
        for page in self.shadow.take_written_pages() {
            self.compare(memory, page, &Occasion::Writes);
        }
        let mut written = Vec::new();
        let mut sampled = Vec::from_iter(self.state.named.drain().map(|(_, mapping)| mapping.host.clone()));
        let declared = self.state.declared.iter().flat_map(|bytes| self.state.table.on_host(bytes));
        sampled.extend(declared.map(|mapping| mapping.host.clone()));
        for bytes in sampled {
            let count = bytes.end.div_ceil(PAGE) - bytes.start / PAGE;
            let sample = pages(&bytes).step_by(count.div_ceil(SAMPLED_PAGES) as usize);
            if sample.chain(pages(&(bytes.end - 1..bytes.end))).any(|page| self.has_changed(page, &bytes)) {
                written.extend(pages(&bytes).filter(|page| self.is_known(*page)));
            }
        }
        written.sort_unstable();
        written.dedup();
        written.into_iter().for_each(|page| self.compare(memory, page, &Occasion::Writes));
    }

    /// Whether a page has ever had a value in common with a device.
    fn is_known(&self, page: u64) -> bool {
        self.state.snapshots.contains_key(&page) || self.state.declared.overlaps(&(page..page + PAGE))
    }

    /// Whether those of `bytes` that are in a page differ from their snapshot.
    fn has_changed(&self, page: u64, bytes: &Range<u64>) -> bool {
        let (part, mut now) = (intersection(bytes, &(page..page + PAGE)), [0; PAGE as usize]);
        let offsets = (part.start - page) as usize..(part.end - page) as usize;
        let snapshot = self.state.snapshots.get(&page).map_or(&[0; PAGE as usize], |it| it);
        self.is_known(page)
            && host_memory::read(part.start, &mut now[offsets.clone()])
            && now[offsets.clone()] != snapshot[offsets]
    }

    /// Marks as stale the host's bytes that kernels have changed.
    pub fn after_launch(&mut self, memory: &Memory, occasion: &Occasion) {
        let mut written = Vec::new();
        for page in memory.write_log().take_pages() {
            let Some(region) = memory.region(page) else { continue };
            region.last_writes().inspect(|writes| writes.rearm(page));
            let bytes = page..page + PAGE;
            written.extend(
                self.state.table.on_device(&bytes).iter().flat_map(|it| pages(&it.host_part(&bytes))),
            );
        }
        written.sort_unstable();
        written.dedup();
        written.into_iter().for_each(|page| self.compare(memory, page, occasion));
    }

    fn compare(&mut self, memory: &Memory, page: u64, occasion: &Occasion) {
        let (state, bytes) = (&mut *self.state, page..page + PAGE);
        let mappings = state.table.on_host(&bytes);
        if mappings.is_empty() {
            return;
        }
        let snapshot = state.snapshots.entry(page).or_insert_with(|| Box::new([0; PAGE as usize]));
        let Some(mut comparison) = Comparison::new(memory, self.shadow, page, snapshot) else { return };
        for mapping in mappings {
            if comparison.with(&mapping, occasion) {
                state.written_through.insert(intersection(&mapping.host, &bytes), Same(mapping));
            }
        }
        comparison.finish();
    }

    /// The first of `bytes` that is stale, with the write that it lacks. Code that is not instrumented may have
    /// overwritten a stale byte, so it counts only if the bytes read with it are also as they were.
    fn first_stale_byte(&self, bytes: &Range<u64>) -> Option<(u64, WriteId, Arc<Mapping>)> {
        const WORD: u64 = 8;
        let parts = pages(bytes).map(|page| intersection(bytes, &(page..page + PAGE)));
        let marked = parts.flat_map(|part| (part.clone()).zip(self.shadow.marks(part)));
        marked.filter_map(|(address, mark)| Some((address, mark.missed_write()?))).find_map(
            |(address, write)| {
                let Same(mapping) = self.state.written_through.get(&address)?;
                let word = address / WORD * WORD;
                let word = intersection(&intersection(bytes, &mapping.host), &(word..word + WORD));
                let mut now = vec![0; (word.end - word.start) as usize];
                let then =
                    &self.state.snapshots.get(&(address / PAGE * PAGE))?[(word.start % PAGE) as usize..];
                (host_memory::read(word.start, &mut now) && then.starts_with(&now))
                    .then(|| (address, write, Arc::clone(mapping)))
            },
        )
    }
}

/// Whether a stale read by the call that returns to `code` has been reported. If so, these bytes are not reported again.
pub(crate) fn is_repeated_read(bytes: Range<u64>, code: u64) -> bool {
    Shadow::get()
        .filter(|_| STATE.lock().reported.contains(&code))
        .map(|shadow| shadow.clear_stale(bytes))
        .is_some()
}

/// Reports the host's read of `bytes`, some of which are marked as stale, if it really sees an old value.
pub(crate) fn check_host_read(bytes: Range<u64>, code: u64) {
    let calls = stack::calls();
    let (Some(mut tracker), Some(platform)) = (Tracker::lock(), Platform::get()) else { return };
    let found = tracker.first_stale_byte(&bytes);
    tracker.shadow.clear_stale(bytes.clone());
    let exists = |mapping: &Mapping| mapping.owner.is_none_or(|call| call.is_in_progress(&calls));
    let Some((address, write, mapping)) = found.filter(|(_, _, mapping)| exists(mapping)) else { return };
    let is_mapped = tracker.state.table.has(&mapping);
    tracker.state.reported.insert(code);
    drop(tracker);

    let (file, line) = platform.memory.write_log().get(write).line.unzip();
    let place = file.as_ref().zip(line).map_or(String::new(), |(file, line)| format!(" at {file}:{line}"));
    let other = Some(OtherAccess { file, line, team: 0, wave: 0, lane: 0, writes: true });
    let size = counted(bytes.end - bytes.start, "byte", "bytes");
    let finding = Finding::new(FindingKind::StaleData, format!("stale read of {size} by the host"))
        .with_note(format!("a kernel changed the device's copy{place} and nothing copied that back"))
        .with_note(mapping.description.describe((address - mapping.host.start) as i64))
        .with_note(mapping.description.advice_to_copy_back(is_mapped));
    let (file, line) = stack::user_line(&calls).map(|at| (at.file, at.line)).unzip();
    let functions = stack::functions(&calls);
    journal::report(Finding { file, line, other, functions, address: Some(bytes.start), ..finding });
}
