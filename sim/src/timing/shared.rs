//! The memory system that compute units share: L2, the TLB, the Infinity Cache and HBM.
//!
//! Requests come in order of time. Each queues at every slice and channel that it needs, and the longest of
//! those waits delays it. So latency grows with load, and each level saturates at its own bandwidth.

use wavesim_report::{CacheCounts, Timing};

use super::cache::{Cache, spread};
use super::server::{Busy, Server};
use crate::Gpu;
use crate::exec::lanes_of;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    Write,
    /// With the most lanes that share one address.
    Atomic(u8),
}

/// A request for some sectors of one line of a compute unit's cache.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub time: u64,
    pub address: u64,
    pub sector_bytes: u16,
    pub sectors: u8,
    pub kind: Kind,
}

/// A request at the L2 of one chiplet, in L2's own lines and sectors.
#[derive(Clone, Copy)]
struct Visit {
    chiplet: usize,
    /// That of a hit there.
    latency: u32,
    time: u64,
    number: u64,
    sectors: u8,
    kind: Kind,
}

/// A level's queues, and what a sector costs at one of them.
struct Queues {
    servers: Vec<Server>,
    read: Busy,
    write: Busy,
}

impl Queues {
    /// `rates` are in bytes a cycle for one queue.
    fn new(count: u32, sector_bytes: u32, rates: [f64; 2]) -> Self {
        let [read, write] = rates.map(|rate| Busy::at_rate(sector_bytes, rate));
        Self { servers: vec![Server::default(); count as usize], read, write }
    }

    fn serve(&mut self, block: u64, time: u64, busy: Busy) -> u64 {
        let index = spread(block, self.servers.len() as u32);
        self.servers[index].serve(time, busy)
    }

    fn transfer(&mut self, block: u64, time: u64, sectors: u8, writes: bool) -> u64 {
        self.serve(block, time, if writes { self.write } else { self.read }.times(sectors.count_ones()))
    }
}

/// Everything behind L2. It counts in L2's lines and sectors.
struct Outer {
    tlb: Cache,
    infinity_cache: Option<(Cache, Queues)>,
    channels: Queues,
    counts: CacheCounts,
    /// Sectors read from HBM, and written to it.
    sectors: [u64; 2],
}

pub(super) struct Shared {
    gpu: Gpu,
    chiplets: Vec<(Cache, Queues)>,
    counts: CacheCounts,
    outer: Outer,
}

impl Shared {
    pub fn new(gpu: &Gpu) -> Self {
        let (l2, hbm) = (&gpu.l2, &gpu.hbm);
        let lines = |bytes: u64| bytes / u64::from(l2.line_bytes);
        let per_channel =
            |gb_per_s: u32| f64::from(gb_per_s) * 1000.0 / f64::from(gpu.clock_mhz) / f64::from(hbm.channels);
        let channels = |rates: [u32; 2]| Queues::new(hbm.channels, l2.sector_bytes, rates.map(per_channel));
        let chiplet = |_| {
            let rates = [l2.read_bytes_per_cycle, l2.write_bytes_per_cycle].map(f64::from);
            (
                Cache::new(lines(u64::from(l2.size_kib) << 10), l2.ways),
                Queues::new(l2.slices, l2.sector_bytes, rates),
            )
        };
        let infinity_cache = gpu.infinity_cache.as_ref().map(|cache| {
            (Cache::new(lines(u64::from(cache.size_mib) << 20), cache.ways), channels([cache.gb_per_s; 2]))
        });
        let outer = Outer {
            tlb: Cache::new(gpu.tlb.entries.into(), gpu.tlb.entries.min(8)),
            infinity_cache,
            channels: channels([hbm.read_gb_per_s, hbm.write_gb_per_s]),
            counts: CacheCounts::default(),
            sectors: [0; 2],
        };
        Self {
            gpu: gpu.clone(),
            chiplets: (0..gpu.chiplets).map(chiplet).collect(),
            counts: CacheCounts::default(),
            outer,
        }
    }

    /// Gives the cycle at which the answer reaches compute unit `unit`.
    pub fn serve(&mut self, unit: usize, request: &Request) -> u64 {
        let (l2, Request { time, kind, .. }) = (&self.gpu.l2, *request);
        let number = request.address >> l2.line_bytes.trailing_zeros();
        let sector =
            |address: u64| (address as u32 & (l2.line_bytes - 1)) >> l2.sector_bytes.trailing_zeros();
        let sectors = lanes_of(request.sectors.into()).fold(0, |sectors, index| {
            let first = request.address + u64::from(request.sector_bytes) * index as u64;
            sectors | ((2 << sector(first + u64::from(request.sector_bytes) - 1)) - (1u8 << sector(first)))
        });
        let (near, latency) = (unit % self.chiplets.len(), l2.latency);
        let visit = Visit { chiplet: near, latency, time, number, sectors, kind };
        let (hits, done) = match (l2.far_latency, kind) {
            _ if self.chiplets.len() == 1 => self.visit(visit, None),
            // Chiplets' caches are not coherent with each other, so an atomic goes to its address's home.
            (None, Kind::Atomic(_)) => {
                self.visit(Visit { chiplet: spread(number, self.gpu.chiplets), ..visit }, None)
            }
            (None, _) => self.visit(visit, None),
            // In the parts of one cache, a line is written at its home, and reads leave copies near the reader.
            (Some(latency), _) => {
                let home = Visit { chiplet: spread(number, self.gpu.chiplets), latency, ..visit };
                match (home.chiplet == near, kind) {
                    (true, _) => self.visit(visit, None),
                    (false, Kind::Read) => self.visit(visit, Some(home)),
                    (false, _) => self.visit(home, None),
                }
            }
        };
        self.counts.record(hits);
        done
    }

    /// What misses is fetched from `home`, or else from beyond L2. Says whether L2 had it all, and when it is done.
    fn visit(&mut self, visit: Visit, home: Option<Visit>) -> (bool, u64) {
        let (gpu, Visit { chiplet, time, number, sectors, kind, .. }) = (&self.gpu, visit);
        let ((cache, slices), latency) = (&mut self.chiplets[chiplet], u64::from(visit.latency));
        let start = match kind {
            Kind::Atomic(lanes) => {
                let cycles = u64::from(lanes) * u64::from(gpu.l2.atomic_cycles);
                slices.serve(block(gpu, number), time, Busy::cycles(cycles)) + cycles
            }
            kind => slices.transfer(block(gpu, number), time, sectors, kind == Kind::Write),
        };
        let (line, evicted) = cache.touch(number);
        let (missing, mut done) = (sectors & !line.present(), start + latency);
        line.fill(sectors, kind != Kind::Read);
        if let Some(victim) = evicted.filter(|victim| victim.dirty() != 0) {
            done = done.max(self.outer.write(gpu, time, victim.number(), victim.dirty()) + latency);
        }
        match (kind, missing, home) {
            // A write brings its own bytes, so it neither fetches nor waits for a fetch.
            (Kind::Write, ..) => (missing == 0, done),
            (_, 0, _) => (true, done.max(line.arrival)),
            (_, _, None) => {
                line.arrival = line.arrival.max(self.outer.read(gpu, time, number, missing));
                (false, done.max(line.arrival))
            }
            (_, _, Some(home)) => {
                let (hits, fetched) = self.visit(Visit { sectors: missing, ..home }, None);
                let (line, _) = self.chiplets[chiplet].0.touch(number);
                line.arrival = line.arrival.max(fetched);
                (hits, done.max(line.arrival))
            }
        }
    }

    /// Moves the traffic counted since the last call into `timing`.
    pub fn report(&mut self, timing: &mut Timing) {
        timing.l2 = std::mem::take(&mut self.counts);
        timing.infinity_cache =
            self.outer.infinity_cache.is_some().then(|| std::mem::take(&mut self.outer.counts));
        let bytes = std::mem::take(&mut self.outer.sectors)
            .map(|sectors| sectors * u64::from(self.gpu.l2.sector_bytes));
        [timing.hbm_read_bytes, timing.hbm_write_bytes] = bytes;
    }
}

/// The unit of interleaving that an L2 line lies in.
fn block(gpu: &Gpu, line: u64) -> u64 {
    line >> (gpu.l2.interleave_bytes.trailing_zeros() - gpu.l2.line_bytes.trailing_zeros())
}

impl Outer {
    /// Gives the cycle at which the sectors reach the core.
    fn read(&mut self, gpu: &Gpu, time: u64, number: u64, sectors: u8) -> u64 {
        let page = (number << gpu.l2.line_bytes.trailing_zeros()) >> (10 + gpu.tlb.page_kib.trailing_zeros());
        let (entry, _) = self.tlb.touch(page);
        let translation = if entry.present() == 0 { u64::from(gpu.tlb.miss_latency) } else { 0 };
        entry.fill(1, false);

        let Self { channels, sectors: [read, _], .. } = self;
        let mut fetch = |sectors: u8| {
            *read += u64::from(sectors.count_ones());
            channels.transfer(block(gpu, number), time, sectors, false) + u64::from(gpu.hbm.latency)
        };
        let (Some((cache, slices)), Some(parameters)) = (&mut self.infinity_cache, &gpu.infinity_cache)
        else {
            return fetch(sectors) + translation;
        };
        let (line, evicted) = cache.touch(number);
        let missing = sectors & !line.present();
        self.counts.record(missing == 0);
        line.fill(sectors, false);
        if missing != 0 {
            line.arrival = line.arrival.max(fetch(missing));
        }
        let done = line
            .arrival
            .max(slices.transfer(block(gpu, number), time, sectors, false) + u64::from(parameters.latency));
        evicted
            .into_iter()
            .for_each(|victim| _ = self.write_to_hbm(gpu, time, victim.number(), victim.dirty()));
        done + translation
    }

    /// Takes dirty sectors from L2, and gives the cycle at which it has room for them.
    fn write(&mut self, gpu: &Gpu, time: u64, number: u64, sectors: u8) -> u64 {
        let Some((cache, slices)) = &mut self.infinity_cache else {
            return self.write_to_hbm(gpu, time, number, sectors);
        };
        let (line, evicted) = cache.touch(number);
        line.fill(sectors, true);
        let start = slices.transfer(block(gpu, number), time, sectors, true);
        evicted
            .map_or(start, |victim| start.max(self.write_to_hbm(gpu, time, victim.number(), victim.dirty())))
    }

    fn write_to_hbm(&mut self, gpu: &Gpu, time: u64, number: u64, sectors: u8) -> u64 {
        self.sectors[1] += u64::from(sectors.count_ones());
        if sectors == 0 { time } else { self.channels.transfer(block(gpu, number), time, sectors, true) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(time: u64, address: u64, kind: Kind) -> Request {
        Request { time, address, sector_bytes: 128, sectors: 1, kind }
    }

    #[test]
    fn each_level_answers_with_its_own_latency() {
        let gpu = Gpu::load("mi300x", &[]).unwrap();
        let mut shared = Shared::new(&gpu);
        let mut latency =
            |time, unit, address| (shared.serve(unit, &request(time, address, Kind::Read)) - time) as u32;
        assert_eq!(latency(0, 0, 0), gpu.hbm.latency + gpu.tlb.miss_latency);
        assert_eq!(latency(10_000, 0, 4096), gpu.hbm.latency);
        assert_eq!(latency(10_100, 0, 4096), gpu.hbm.latency - 100, "a hit waits for the fill under way");
        assert_eq!(latency(20_000, 0, 0), gpu.l2.latency);
        assert_eq!(
            latency(30_000, 1, 0),
            gpu.infinity_cache.as_ref().unwrap().latency,
            "from another chiplet"
        );
    }

    #[test]
    fn streams_saturate_at_the_bandwidth_of_hbm() {
        let gpu = Gpu::load("mi210", &[]).unwrap();
        for (kind, gb_per_s, cached) in
            [(Kind::Read, gpu.hbm.read_gb_per_s, 0), (Kind::Write, gpu.hbm.write_gb_per_s, 8 << 20)]
        {
            let (mut shared, bytes) = (Shared::new(&gpu), 64u64 << 20);
            let end = (0..bytes)
                .step_by(128)
                .map(|address| shared.serve(0, &request(0, address, kind)))
                .max()
                .unwrap();
            let reached = (bytes - cached) as f64 / end as f64 * f64::from(gpu.clock_mhz) / 1000.0;
            assert!((reached / f64::from(gb_per_s) - 1.0).abs() < 0.05, "{reached}");
        }
    }
}
