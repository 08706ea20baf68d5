//! Finds needless transfers, for `--explain`.
//!
//! `origin` ties each copy to its directive and variable. This module turns copies, launches and frees into events,
//! `sequence` orders those, `analysis` judges the copies, and `wording` makes the report's entries as the process ends.

mod analysis;
mod origin;
mod sequence;
mod wording;

use std::cell::Cell;
use std::collections::HashMap;
use std::hash::Hasher;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use analysis::{Event, Transfer};
pub(crate) use origin::InConstruct;
use origin::{Request, Site};
use parking_lot::Mutex;
use sequence::{Sequence, everything};
use twox_hash::XxHash64;
use wavesim_report::Footprint;
use wavesim_sim::memory::{Memory, Owner};

use crate::clock::host::InDriver;
use crate::mapping::{Construct, Directive};
use crate::platform::Platform;
use crate::timeline::Span;
use crate::{channel, host_memory, journal};

thread_local! {
    /// Whether this thread is making a copy that has an [`Origin`].
    static IS_JUDGED: Cell<bool> = const { Cell::new(false) };
}

/// What is known of one of the program's own copies when it is submitted.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    site: usize,
    is_to_device: bool,
    host: u64,
    device: u64,
    size: u64,
}

/// A launch that has begun.
pub(crate) struct Running {
    number: u64,
    prints: u64,
}

pub(crate) struct WasteFinder {
    /// The process that makes the transfers.
    pub process: u32,
    memory: Arc<Memory>,
    state: Mutex<State>,
    /// How many times kernels have printed.
    prints: AtomicU64,
}

#[derive(Default)]
struct State {
    sequence: Sequence,
    /// The number of each site.
    sites: HashMap<Site, usize>,
    /// The sizes of the blocks that LLVM's runtime has handed out, by address. It reuses small ones without freeing them.
    blocks: HashMap<u64, u64>,
}

impl WasteFinder {
    pub fn new(memory: Arc<Memory>) -> Self {
        Self { process: std::process::id(), memory, state: Mutex::default(), prints: AtomicU64::new(0) }
    }

    /// The finder, if the platform has started and the run has one.
    pub fn get() -> Option<&'static Self> {
        Platform::get()?.waste.as_ref()
    }

    fn push(&self, event: Event) {
        self.state.lock().sequence.push(event);
    }

    /// The device that holds some bytes, if there are any, and their range.
    fn locate(&self, address: u64, size: u64) -> Option<(u32, Range<u64>)> {
        let Owner::Device(device) = self.memory.allocation(address)?.owner else { return None };
        (size > 0).then_some((device, address..address + size))
    }

    fn push_at(&self, event: fn(Range<u64>) -> Event, address: u64, size: u64) {
        self.locate(address, size).into_iter().for_each(|(_, bytes)| self.push(event(bytes)));
    }

    /// The hash of some bytes of the host or a device, if they can be read.
    fn hash(&self, address: u64, size: u64) -> Option<u64> {
        const CHUNK_BYTES: u64 = 256 << 10;
        let (mut hasher, mut buffer) = (XxHash64::default(), vec![0; size.min(CHUNK_BYTES) as usize]);
        let is_simulated = self.memory.allocation(address).is_some();
        for at in (0..size).step_by(CHUNK_BYTES as usize) {
            let chunk = &mut buffer[..(size - at).min(CHUNK_BYTES) as usize];
            match is_simulated {
                true => self.memory.read(address + at, chunk).ok()?,
                false => host_memory::read(address + at, chunk).then_some(())?,
            }
            hasher.write(chunk);
        }
        Some(hasher.finish())
    }

    fn entered(&self, construct: &Construct) {
        if matches!(construct.directive, Directive::Target | Directive::EnterData) {
            let items = construct.items.iter().filter(|it| !it.clause.to && it.size() > 0);
            items.for_each(|item| self.push(Event::MappedWithoutCopy(item.host.clone())));
        }
    }

    /// Takes note that the runtime is about to copy between these addresses, perhaps through a staging buffer.
    pub fn will_copy(&self, host: u64, device: u64) {
        origin::announce(host, device);
    }

    /// The origin of a copy that this thread submits, if it is the program's own and between the host and a device.
    pub fn origin(&self, to: u64, from: u64, size: u64) -> Option<Origin> {
        let (is_to_device, host, device) = match (self.locate(to, size), self.locate(from, size)) {
            (Some(_), None) => (true, from, to),
            (None, Some(_)) => (false, to, from),
            _ => return None,
        };
        let (site, host) = origin::find(host, device, size, is_to_device)?;
        // The host could use such a block through its pointer, unseen.
        if site.request == Request::Memcpy && self.memory.allocation(device)?.host_visible {
            return None;
        }
        let sites = &mut self.state.lock().sites;
        let count = sites.len();
        Some(Origin {
            site: *sites.entry(site).or_insert(count),
            is_to_device,
            host: host.start,
            device,
            size,
        })
    }

    /// Makes one of the program's own copies with `copy`, and judges it.
    pub fn judge(&self, origin: Origin, copy: impl FnOnce() -> Span) -> Span {
        let _in_driver = InDriver::enter();
        let before = self.hash(if origin.is_to_device { origin.device } else { origin.host }, origin.size);
        IS_JUDGED.set(true);
        let span = copy();
        IS_JUDGED.set(false);
        let [start, end] = span.timestamps();
        self.copied_by_program(origin, before, end - start);
        span
    }

    /// Judges a variable that has just reached the device, unless it had a copy of its own. libgomp sends small variables
    /// together with its own data, so `time_ns` is only what the variable's bytes add to that copy.
    pub fn copied_with_neighbours(&self, host: Range<u64>, device: u64, time_ns: u64) {
        if !origin::is_attributed(&host)
            && let Some(origin) = self.origin(device, host.start, host.end - host.start)
        {
            self.copied_by_program(origin, None, time_ns);
        }
    }

    /// `before` is the hash of what the copy overwrote.
    fn copied_by_program(&self, origin: Origin, before: Option<u64>, time_ns: u64) {
        let Origin { site, is_to_device, host, device, size } = origin;
        let Some(((device, on_device), hash)) = self.locate(device, size).zip(self.hash(device, size)) else {
            return;
        };
        let (on_host, changes_nothing) = (host..host + size, before == Some(hash));
        let transfer =
            Transfer { site, is_to_device, device, on_device, on_host, hash, changes_nothing, time_ns };
        self.push(Event::Copied(transfer));
    }

    /// Takes note of any copy, in any direction.
    pub fn copied(&self, to: u64, from: u64, size: u64) {
        if !IS_JUDGED.get() {
            self.push_at(Event::Read, from, size);
            self.filled(to, size);
        }
    }

    pub fn filled(&self, address: u64, size: u64) {
        self.push_at(Event::Overwritten, address, size);
    }

    /// Takes note of memory that is about to be freed.
    pub fn freed(&self, address: u64, size: u64) {
        self.push_at(Event::Freed, address, size);
    }

    /// Takes note that LLVM's runtime has handed out a block.
    pub fn block_allocated(&self, address: u64, size: u64) {
        self.state.lock().blocks.insert(address, size);
    }

    /// Takes note that LLVM's runtime is about to take a block back.
    pub fn block_deleted(&self, address: u64) {
        let size = self.state.lock().blocks.remove(&address);
        self.freed(address, size.unwrap_or(0));
    }

    pub fn printed(&self) {
        self.prints.fetch_add(1, SeqCst);
    }

    pub fn begin_launch(&self) -> Running {
        Running { number: self.state.lock().sequence.begin_launch(), prints: self.prints.load(SeqCst) }
    }

    /// A launch that was not timed has no footprint.
    pub fn end_launch(&self, launch: Running, footprint: Option<&Footprint>) {
        let mut footprint = footprint.cloned().unwrap_or_else(everything);
        // The driver reads what a kernel prints, and the footprint has only the accesses of instructions.
        if self.prints.load(SeqCst) != launch.prints {
            footprint.reads = everything().reads;
        }
        self.state.lock().sequence.end_launch(launch.number, footprint);
    }

    /// Writes the needless transfers to the journal. A program that `was_stopped` might yet have read what is unread.
    pub fn report(&self, was_stopped: bool) {
        // A signal handler may end the process while its thread holds the lock.
        let Some(mut state) = self.state.try_lock_for(Duration::from_secs(1)) else { return };
        let State { sequence, sites, .. } = &mut *state;
        sequence.flush();
        if !was_stopped {
            sequence.analysis.end();
        }
        let mut sites = Vec::from_iter(sites.iter());
        sites.sort_by_key(|&(_, number)| number);
        let sites = Vec::from_iter(sites.into_iter().map(|(site, _)| site));
        let entries = wording::entries(&std::mem::take(&mut sequence.analysis.verdicts), &sites);
        entries.into_iter().for_each(|entry| journal::record(&channel::Event::Waste(Box::new(entry))));
    }
}
