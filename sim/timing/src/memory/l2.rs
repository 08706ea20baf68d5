//! L2: a cache on each chiplet, in slices that each have a queue. This is one slice group's part of it.
//!
//! The chiplets' caches are either separate, or the partitions of one cache. Separate caches are coherent once a line
//! has been written back, since the others then drop their copies. Among partitions each address has a home, in which
//! it is written, and a read leaves a copy near the reader.

use std::collections::VecDeque;
use std::ops::Range;

use wavesim_gpu::{Flush, Gpu};
use wavesim_report::{CacheCounts, Timing};

use super::atomics::{self, LineQueues};
use super::interleave::Interleave;
use super::latencies::{Latencies, Service};
use super::lookup::{Lookup, chiplet_of};
use super::memory_side::MemorySide;
use super::request::{AtomicWork, RequestKind};
use crate::cache::{Cache, Place, PrefetchStage};
use crate::coalesce::sector_count;
use crate::server::{Server, ServiceTime, Slices};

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
    chiplets: Vec<Chiplet>,
    /// Lines that arrived before this cycle have been invalidated.
    valid_from: u64,
    /// In a replay with an ideal memory system, the longest that a load or a store takes.
    pub most_latency: u32,
    /// With more lines than this in a chiplet's list of dirty ones, it writes some back.
    most_dirty: usize,
    /// The time that a sector takes on a link between partitions.
    link_time: ServiceTime,
    atomic_queues: LineQueues,
    counts: CacheCounts,
    latencies: Latencies,
    memory_side: MemorySide,
}

impl L2 {
    pub fn new(gpu: &Gpu, interleave: Interleave, group: usize) -> Self {
        let (l2, groups) = (&gpu.l2, interleave.groups);
        let rates = [l2.read_bytes_per_cycle, l2.write_bytes_per_cycle].map(f64::from);
        let chiplet = |_| Chiplet {
            cache: Cache::new(interleave.sets, l2.ways),
            slices: Slices::new(l2.slices / groups, l2.sector_bytes, rates),
            link: Server::default(),
            dirtied: VecDeque::new(),
        };
        Self {
            chiplets: (0..gpu.chiplets).map(chiplet).collect(),
            valid_from: 0,
            most_latency: u32::MAX,
            most_dirty: l2.dirty_percent as usize * (interleave.sets.count * l2.ways) as usize / 100,
            link_time: l2.far_gb_per_s.map_or_else(ServiceTime::default, |rate| {
                ServiceTime::at_rate(l2.sector_bytes, gpu.bytes_per_cycle(rate) / f64::from(groups))
            }),
            atomic_queues: LineQueues::default(),
            counts: CacheCounts::default(),
            latencies: Latencies::default(),
            memory_side: MemorySide::new(gpu, interleave, group),
        }
    }

    /// Prefetches the tags that a lookup is likely to touch.
    #[inline(always)]
    pub fn prefetch(&mut self, lookup: &Lookup, stage: PrefetchStage) {
        self.chiplets[usize::from(lookup.home)].cache.prefetch(lookup.line, stage);
        if lookup.home != lookup.near && lookup.kind == RequestKind::Read {
            self.chiplets[usize::from(lookup.near)].cache.prefetch(lookup.line, stage);
        }
    }

    /// Serves a request. Returns the cycle at which the response reaches its compute unit.
    #[inline(always)]
    pub fn serve(&mut self, gpu: &Gpu, lookup: &Lookup) -> u64 {
        let (l2, &Lookup { time, kind, near, home, .. }) = (&gpu.l2, lookup);
        let (is_hit, done) = match (l2.far_latency, kind) {
            (_, RequestKind::Atomic(work)) if gpu.atomics.beyond_l2 => {
                (false, self.pass_on_atomic(gpu, lookup, work))
            }
            (Some(far_latency), _) if home != near => {
                self.serve_from_far_home(gpu, lookup, (far_latency - l2.latency).into())
            }
            (far_latency, _) => {
                if far_latency.is_some() && kind != RequestKind::Read {
                    self.drop_copies(lookup.line.number, [home; 2]);
                }
                self.serve_at_home(gpu, lookup)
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
        if matches!(kind, RequestKind::Atomic(_)) {
            done
        } else {
            done.min(time + u64::from(self.most_latency))
        }
    }

    /// Serves a request whose home is another partition, which is `further` cycles away. Returns whether L2 had all the
    /// sectors, and when the request is done.
    fn serve_from_far_home(&mut self, gpu: &Gpu, lookup: &Lookup, further: u64) -> (bool, u64) {
        let &Lookup { time, near, home, kind, .. } = lookup;
        let over_link = |l2: &mut Self, to: u8, lookup: &Lookup| {
            let (is_hit, done) = l2.serve_at_home(gpu, lookup);
            let duration = l2.link_time.times(sector_count(lookup.sectors));
            let crossed = l2.chiplets[usize::from(to)].link.serve(time, duration) + u64::from(gpu.l2.latency);
            (is_hit, done.max(crossed) + further)
        };
        if kind != RequestKind::Read {
            // A store updates the copy in the partition that it passes through. All other copies go.
            self.drop_copies(lookup.line.number, [home, if kind.is_write() { near } else { home }]);
            return over_link(self, home, lookup);
        }
        let (missing, done) = self.look_up(gpu, near, lookup, |_, _| 0);
        if missing == 0 {
            return (true, done);
        }
        let (is_hit, fetched) = over_link(self, near, &Lookup { sectors: missing, ..*lookup });
        let (line, _) = self.chiplets[usize::from(near)].cache.touch_at(lookup.line);
        line.arrival = line.arrival.max(fetched);
        (is_hit, done.max(line.arrival))
    }

    /// Serves a request at its home, which fetches any missing sectors from the memory side. Returns whether it had them
    /// all, and when the request is done.
    #[inline(never)]
    fn serve_at_home(&mut self, gpu: &Gpu, lookup: &Lookup) -> (bool, u64) {
        let (missing, done) = self.look_up(
            gpu,
            lookup.home,
            lookup,
            #[inline(always)]
            |memory_side, missing| {
                let fetched = memory_side.read(gpu, lookup.time, lookup.address, lookup.line.number, missing);
                // The GPU's file gives memory's latency as a mean over near and far homes.
                fetched.saturating_sub(gpu.mean_extra_l2_latency())
            },
        );
        (missing == 0, done)
    }

    /// Drops the clean copies of a line from all chiplets but those `kept`.
    #[inline]
    fn drop_copies(&mut self, line_number: u64, kept: [u8; 2]) {
        for (chiplet, index) in self.chiplets.iter_mut().zip(0..) {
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
        &Lookup { time, address, line: Place { number: line_number, .. }, sectors, .. }: &Lookup,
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

    /// Looks a request up at one chiplet. `fetch` returns when missing sectors arrive. Returns the mask of those sectors,
    /// and when the request is done.
    #[inline(always)]
    fn look_up(
        &mut self,
        gpu: &Gpu,
        chiplet: u8,
        lookup: &Lookup,
        fetch: impl FnOnce(&mut MemorySide, u8) -> u64,
    ) -> (u8, u64) {
        let (&Lookup { time, sectors, bytes, kind, .. }, line_number) = (lookup, lookup.line.number);
        let Chiplet { cache, slices, dirtied, .. } = &mut self.chiplets[usize::from(chiplet)];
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
                slices.write(block, time, bytes.into())
            }
            _ => slices.read(block, time, sectors),
        };
        let (line, evicted) = cache.touch_at(lookup.line);
        if line.arrival < self.valid_from {
            line.invalidate();
            line.arrival = self.valid_from;
        }
        let (missing, mut done) = (sectors & !line.present(), start + latency);
        let becomes_dirty = kind != RequestKind::Read && line.dirty() == 0;
        line.fill(sectors, kind != RequestKind::Read);
        let victim = evicted.filter(|victim| victim.dirty() != 0);
        if let Some(victim) = victim {
            done = done.max(self.memory_side.write(gpu, time, victim.number(), victim.dirty()) + latency);
        }
        // A write brings its own bytes, so it neither fetches nor waits for a fetch.
        if !kind.is_write() {
            if missing != 0 {
                line.arrival = line.arrival.max(fetch(&mut self.memory_side, missing));
            }
            done = done.max(line.arrival);
        }
        if becomes_dirty && gpu.l2.flush != Flush::Nothing {
            dirtied.push_back(line_number);
            // Bound the list by dropping the lines that have been evicted.
            if dirtied.len() > 2 * cache.capacity() {
                *dirtied = cache.dirty_lines().into();
            }
        }
        if dirtied.len() > self.most_dirty && evicted.is_some() {
            done = done.max(self.clean_oldest(gpu, chiplet, time).unwrap_or(time) + latency);
        }
        if let Some(victim) = victim.filter(|_| gpu.has_separate_l2s()) {
            self.drop_copies(victim.number(), [chiplet; 2]);
        }
        (missing, done)
    }

    /// Writes back the line that has been dirty longest in a chiplet, if there is one. Returns the cycle at which the
    /// memory side has taken it.
    fn clean_oldest(&mut self, gpu: &Gpu, chiplet: u8, time: u64) -> Option<u64> {
        let Chiplet { cache, dirtied, .. } = &mut self.chiplets[usize::from(chiplet)];
        let (line_number, dirty) = std::iter::from_fn(|| dirtied.pop_front())
            .map(|line_number| (line_number, cache.clean(line_number)))
            .find(|&(_, dirty)| dirty != 0)?;
        self.drop_copies(line_number, [chiplet; 2]);
        Some(self.memory_side.write(gpu, time, line_number, dirty))
    }

    /// Writes back all of a chiplet's dirty lines, if it has any. Returns the cycle at which the memory side has taken
    /// the last.
    fn write_back(&mut self, gpu: &Gpu, chiplet: u8, time: u64) -> Option<u64> {
        std::iter::from_fn(|| self.clean_oldest(gpu, chiplet, time)).max()
    }

    /// Serves a release fence from compute unit `unit`. Returns the cycle at which the response reaches that unit.
    pub fn release(&mut self, gpu: &Gpu, unit: usize, time: u64) -> u64 {
        match self.write_back(gpu, chiplet_of(gpu, unit), time) {
            Some(taken) => taken + MemorySide::latency(gpu),
            None => time + u64::from(gpu.l2.latency),
        }
    }

    /// Writes back every dirty line, from `time` on. Returns the cycle at which that is done.
    pub fn write_back_all(&mut self, gpu: &Gpu, time: u64) -> u64 {
        let taken =
            (0..self.chiplets.len() as u8).filter_map(|chiplet| self.write_back(gpu, chiplet, time)).max();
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
