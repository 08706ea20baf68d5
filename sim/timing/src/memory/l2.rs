//! L2: a cache on each chiplet, in slices that each have a queue. This is one slice group's part of it.
//!
//! The chiplets' caches are either separate, or the partitions of one cache. Separate caches are coherent once a line
//! has been written back, since the others then drop their copies. Among partitions each address has a home, in which
//! it is written, and a read leaves a copy near the reader.

use std::collections::VecDeque;
use std::ops::Range;

use wavesim_engine::lanes_of;
use wavesim_gpu::{Flush, Gpu};
use wavesim_report::{CacheCounts, Timing};

use super::atomics::{self, LineQueues};
use super::interleave::{Interleave, l2_sets};
use super::latencies::{Latencies, Service};
use super::memory_side::MemorySide;
use super::request::{AtomicWork, Request, RequestKind};
use crate::cache::{Cache, PrefetchStage};
use crate::hash::{hashed_index, remainder};
use crate::server::{Server, ServiceTime, Slices};

/// So many consecutive bytes have the same home partition.
const HOME_BYTES: u64 = 4096;

/// A request at the cache of one chiplet, in L2's own lines and sectors.
#[derive(Clone, Copy)]
struct Lookup {
    chiplet: usize,
    /// The latency beyond that of the requester's own chiplet.
    extra_latency: u64,
    time: u64,
    address: u64,
    line_number: u64,
    sectors: u8,
    /// The bytes of the compute unit's sectors.
    bytes: u32,
    kind: RequestKind,
}

#[derive(Clone)]
struct Chiplet {
    cache: Cache,
    slices: Slices,
    /// The group's share of the link over which data comes from other partitions.
    link: Server,
    /// The lines that have been made dirty, oldest first, if L2 is ever written back. Some have been evicted since.
    dirtied: VecDeque<u64>,
}

/// Host threads serve neighbouring groups at once, so each starts a line of the host's cache.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct L2 {
    interleave: Interleave,
    chiplets: Vec<Chiplet>,
    /// Lines that arrived before this cycle have been invalidated.
    valid_from: u64,
    /// The time that a sector takes on a link between partitions.
    link_time: ServiceTime,
    atomic_queues: LineQueues,
    counts: CacheCounts,
    latencies: Latencies,
    memory_side: MemorySide,
}

/// The partition in which a request's address is written.
#[inline(always)]
pub(super) fn home_of(gpu: &Gpu, request: &Request) -> usize {
    hashed_index(request.address / HOME_BYTES, gpu.chiplets)
}

impl L2 {
    pub fn new(gpu: &Gpu, interleave: Interleave, group: usize) -> Self {
        let (l2, groups) = (&gpu.l2, interleave.groups);
        let rates = [l2.read_bytes_per_cycle, l2.write_bytes_per_cycle].map(f64::from);
        let chiplet = |_| Chiplet {
            cache: Cache::new(l2_sets(gpu).in_group(groups), l2.ways),
            slices: Slices::new(l2.slices / groups, l2.sector_bytes, rates),
            link: Server::default(),
            dirtied: VecDeque::new(),
        };
        Self {
            interleave,
            chiplets: (0..gpu.chiplets).map(chiplet).collect(),
            valid_from: 0,
            link_time: l2.far_gb_per_s.map_or_else(ServiceTime::default, |rate| {
                ServiceTime::at_rate(l2.sector_bytes, gpu.bytes_per_cycle(rate) / f64::from(groups))
            }),
            atomic_queues: LineQueues::default(),
            counts: CacheCounts::default(),
            latencies: Latencies::default(),
            memory_side: MemorySide::new(gpu, interleave, group),
        }
    }

    /// Prefetches the tags that a request from compute unit `unit` is likely to touch.
    #[inline(always)]
    pub fn prefetch(&mut self, gpu: &Gpu, unit: usize, request: &Request, stage: PrefetchStage) {
        let (line_number, near) = (self.interleave.line(request.address), self.chiplet_of(unit));
        let home = gpu.l2.far_latency.map_or(near, |_| home_of(gpu, request));
        self.chiplets[home].cache.prefetch(line_number, stage);
        if home != near && request.kind == RequestKind::Read {
            self.chiplets[near].cache.prefetch(line_number, stage);
        }
    }

    /// The chiplet of a compute unit.
    #[inline(always)]
    fn chiplet_of(&self, unit: usize) -> usize {
        remainder(unit as u64, self.chiplets.len() as u64) as usize
    }

    /// Serves a request from compute unit `unit`. Returns the cycle at which the response reaches that unit.
    #[inline]
    pub fn serve(&mut self, gpu: &Gpu, unit: usize, request: &Request) -> u64 {
        let (l2, Request { time, address, kind, .. }) = (&gpu.l2, *request);
        let line_number = self.interleave.line(request.address);
        // The request's sectors are those of the compute unit's cache, whose size may differ from L2's.
        let sector = |offset: u32| {
            ((address as u32 & (l2.line_bytes - 1)) + offset) >> l2.sector_bytes.trailing_zeros()
        };
        let sectors = match u32::from(request.sector_bytes) {
            bytes if bytes == l2.sector_bytes => request.sectors << sector(0),
            bytes => lanes_of(request.sectors.into())
                .map(|index| bytes * index as u32)
                .fold(0, |sectors, first| {
                    sectors | ((2 << sector(first + bytes - 1)) - (1u8 << sector(first)))
                }),
        };
        let (chiplet, bytes) = (self.chiplet_of(unit), request.bytes());
        let near = Lookup { chiplet, extra_latency: 0, time, address, line_number, sectors, bytes, kind };
        let (is_hit, done) = match (l2.far_latency, kind) {
            (_, RequestKind::Atomic(work)) if gpu.atomics.beyond_l2 => {
                (false, self.pass_on_atomic(gpu, near, work))
            }
            _ if self.chiplets.len() == 1 => self.look_up(gpu, near, None),
            // All atomics on one line must meet in one of the separate caches.
            (None, RequestKind::Atomic(_)) => {
                self.look_up(gpu, Lookup { chiplet: hashed_index(line_number, gpu.chiplets), ..near }, None)
            }
            (None, _) => self.look_up(gpu, near, None),
            (Some(far_latency), _) => {
                let extra_latency = (far_latency - l2.latency).into();
                self.serve_in_partitions(
                    gpu,
                    near,
                    Lookup { chiplet: home_of(gpu, request), extra_latency, ..near },
                )
            }
        };
        self.counts.record(is_hit);
        let (service, cycles) = match kind {
            // The queues of atomics have counted their own part.
            RequestKind::Atomic(_) if gpu.atomics.beyond_l2 => {
                (Service::MemoryRead, MemorySide::latency(gpu))
            }
            RequestKind::Atomic(_) => (Service::L2Read, l2.latency.into()),
            RequestKind::Write { .. } => (Service::Write, done - time),
            // A hit on a line that is still on its way waits for memory too.
            _ if is_hit && done - time < MemorySide::latency(gpu) => (Service::L2Read, done - time),
            _ => (Service::MemoryRead, done - time),
        };
        self.latencies.add(service, cycles);
        done
    }

    /// Serves a request at the requester's partition, at the address's home, or at both. Returns what
    /// [`Self::look_up`] does.
    #[inline]
    fn serve_in_partitions(&mut self, gpu: &Gpu, near: Lookup, home: Lookup) -> (bool, u64) {
        let is_local = home.chiplet == near.chiplet;
        if near.kind == RequestKind::Read {
            return self.look_up(gpu, near, (!is_local).then_some(home));
        }
        // A store updates the copy in the partition that it passes through. All other copies go.
        self.drop_copies(
            near.line_number,
            [home.chiplet, if near.kind.is_write() { near.chiplet } else { home.chiplet }],
        );
        if is_local {
            return self.look_up(gpu, near, None);
        }
        let (is_hit, done) = self.look_up(gpu, home, None);
        (is_hit, done.max(self.cross_link(gpu, home.chiplet, home)))
    }

    /// Queues the sectors of a lookup at its `home` on the link into partition `to`. Returns when the request would be
    /// done if only the link held it up.
    #[inline]
    fn cross_link(&mut self, gpu: &Gpu, to: usize, home: Lookup) -> u64 {
        let start = self.chiplets[to].link.serve(home.time, self.link_time.times(home.sectors.count_ones()));
        start + u64::from(gpu.l2.latency) + home.extra_latency
    }

    /// Drops the clean copies of a line from all chiplets but those `kept`.
    #[inline]
    fn drop_copies(&mut self, line_number: u64, kept: [usize; 2]) {
        for (index, chiplet) in self.chiplets.iter_mut().enumerate() {
            if !kept.contains(&index) {
                chiplet.cache.remove_clean(line_number);
            }
        }
    }

    /// Has the unit at the line's memory channel carry out an atomic, once every chiplet has given the line up. Returns
    /// when the atomic is done.
    fn pass_on_atomic(
        &mut self,
        gpu: &Gpu,
        Lookup { time, address, line_number, sectors, .. }: Lookup,
        work: AtomicWork,
    ) -> u64 {
        for chiplet in &mut self.chiplets {
            let dirty = chiplet.cache.remove(line_number);
            if dirty != 0 {
                self.memory_side.write(gpu, time, line_number, dirty);
            }
        }
        let start = self.memory_side.queue_atomic(gpu, time, line_number, atomics::unit_time(gpu, work));
        let updated = self.atomic_queues.serve(gpu, line_number, time..start, work, &mut self.latencies);
        (updated + MemorySide::latency(gpu)).max(self.memory_side.update(
            gpu,
            time,
            address,
            line_number,
            sectors,
        ))
    }

    /// Serves a request at one chiplet. Missing sectors are fetched from `home` if that is given, and otherwise from
    /// the memory side. Returns whether L2 had all the sectors, and when the request is done.
    fn look_up(&mut self, gpu: &Gpu, lookup: Lookup, home: Option<Lookup>) -> (bool, u64) {
        let Lookup { chiplet, extra_latency, time, address, line_number, sectors, bytes, kind } = lookup;
        let Chiplet { cache, slices, dirtied, .. } = &mut self.chiplets[chiplet];
        let block = gpu.l2.interleave_block(line_number);
        let latency = u64::from(gpu.l2.write_latency.filter(|_| kind.is_write()).unwrap_or(gpu.l2.latency));
        let start = match kind {
            RequestKind::Atomic(work) => {
                let start = slices.serve(block, time, atomics::unit_time(gpu, work));
                self.atomic_queues.serve(gpu, line_number, time..start, work, &mut self.latencies)
            }
            RequestKind::Write { is_partial } => {
                if is_partial && gpu.l2.partial_writes_read {
                    slices.read(block, time, sectors);
                }
                slices.write(block, time, bytes)
            }
            _ => slices.read(block, time, sectors),
        };
        let (line, evicted) = cache.touch(line_number);
        if line.arrival < self.valid_from {
            line.invalidate();
            line.arrival = self.valid_from;
        }
        let (missing, mut done) = (sectors & !line.present(), start + latency);
        if kind != RequestKind::Read && line.dirty() == 0 && gpu.l2.flush != Flush::Nothing {
            dirtied.push_back(line_number);
        }
        line.fill(sectors, kind != RequestKind::Read);
        let victim = evicted.filter(|victim| victim.dirty() != 0);
        if let Some(victim) = victim {
            done = done.max(self.memory_side.write(gpu, time, victim.number(), victim.dirty()) + latency);
        }
        let is_hit = match (kind, missing, home) {
            // A write brings its own bytes, so it neither fetches nor waits for a fetch.
            (RequestKind::Write { .. }, ..) => missing == 0,
            (_, 0, _) => {
                done = done.max(line.arrival);
                true
            }
            (_, _, None) => {
                // The GPU's file gives memory's latency as a mean over near and far homes.
                let fetched = self.memory_side.read(gpu, time, address, line_number, missing);
                line.arrival = line.arrival.max(fetched.saturating_sub(gpu.mean_extra_l2_latency()));
                done = done.max(line.arrival);
                false
            }
            (_, _, Some(home)) => {
                let home = Lookup { sectors: missing, ..home };
                let (is_hit, fetched) = self.look_up(gpu, home, None);
                let fetched = fetched.max(self.cross_link(gpu, chiplet, home));
                let (line, _) = self.chiplets[chiplet].cache.touch(line_number);
                line.arrival = line.arrival.max(fetched);
                return (is_hit, done.max(line.arrival));
            }
        };
        // Bound the list by dropping the lines that have been evicted.
        if dirtied.len() > 2 * cache.capacity() {
            *dirtied = cache.dirty_lines().into();
        }
        let is_too_dirty = 100 * dirtied.len() > gpu.l2.dirty_percent as usize * cache.capacity();
        if is_too_dirty && evicted.is_some() {
            done = done.max(self.clean_oldest(gpu, chiplet, time).unwrap_or(time) + latency);
        }
        if let Some(victim) = victim.filter(|_| gpu.has_separate_l2s()) {
            self.drop_copies(victim.number(), [chiplet; 2]);
        }
        (is_hit, done + extra_latency)
    }

    /// Writes back the line that has been dirty longest in a chiplet, if there is one. Returns the cycle at which the
    /// memory side has taken it.
    fn clean_oldest(&mut self, gpu: &Gpu, chiplet: usize, time: u64) -> Option<u64> {
        let Chiplet { cache, dirtied, .. } = &mut self.chiplets[chiplet];
        let (line_number, dirty) = std::iter::from_fn(|| dirtied.pop_front())
            .map(|line_number| (line_number, cache.clean(line_number)))
            .find(|&(_, dirty)| dirty != 0)?;
        self.drop_copies(line_number, [chiplet; 2]);
        Some(self.memory_side.write(gpu, time, line_number, dirty))
    }

    /// Writes back all of a chiplet's dirty lines, if it has any. Returns the cycle at which the memory side has taken
    /// the last.
    fn write_back(&mut self, gpu: &Gpu, chiplet: usize, time: u64) -> Option<u64> {
        std::iter::from_fn(|| self.clean_oldest(gpu, chiplet, time)).max()
    }

    /// Serves a release fence from compute unit `unit`. Returns the cycle at which the response reaches that unit.
    pub fn release(&mut self, gpu: &Gpu, unit: usize, time: u64) -> u64 {
        match self.write_back(gpu, self.chiplet_of(unit), time) {
            Some(taken) => taken + MemorySide::latency(gpu),
            None => time + u64::from(gpu.l2.latency),
        }
    }

    /// Writes back every dirty line, from `time` on. Returns the cycle at which that is done.
    pub fn write_back_all(&mut self, gpu: &Gpu, time: u64) -> u64 {
        let taken = (0..self.chiplets.len()).filter_map(|chiplet| self.write_back(gpu, chiplet, time)).max();
        self.memory_side.finish_writes(time).max(taken.unwrap_or(time))
    }

    /// Invalidates the lines that have arrived by cycle `time`.
    pub fn invalidate(&mut self, time: u64) {
        self.valid_from = time + 1;
    }

    /// Drops a range of lines.
    pub fn remove(&mut self, lines: Range<u64>) {
        self.chiplets.iter_mut().for_each(|chiplet| chiplet.cache.remove_range(lines.clone()));
    }

    /// Adds the traffic counted since the last call to `timing`, and its latencies to `latencies`.
    pub fn report(&mut self, gpu: &Gpu, timing: &mut Timing, latencies: &mut Latencies) {
        timing.l2 += std::mem::take(&mut self.counts);
        *latencies += std::mem::take(&mut self.latencies);
        self.memory_side.report(gpu, timing);
    }
}
