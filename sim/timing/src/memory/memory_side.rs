//! Everything behind L2 in one slice group: the TLB, any Infinity Cache, HBM, and any atomic units at its channels.
//! Lines have their numbers within the group, and masks of L2's sectors.

use wavesim_gpu::Gpu;
use wavesim_report::{Requests, Timing};

use super::hbm::Hbm;
use super::infinity_cache::InfinityCache;
use super::interleave::Interleave;
use super::tlb::Tlb;
use crate::coalesce::sector_count;
use crate::hash::hashed_index;
use crate::server::{Server, ServiceTime};

#[derive(Clone)]
pub(super) struct MemorySide {
    tlb: Tlb,
    infinity_cache: Option<InfinityCache>,
    hbm: Hbm,
    atomic_units: Vec<Server>,
    requests: Requests,
}

impl MemorySide {
    pub fn new(gpu: &Gpu, interleave: Interleave, group: usize) -> Self {
        Self {
            tlb: Tlb::new(gpu),
            infinity_cache: InfinityCache::new(gpu, interleave.groups),
            hbm: Hbm::new(gpu, interleave, group),
            atomic_units: vec![Server::default(); (gpu.hbm.channels / interleave.groups) as usize],
            requests: Requests::default(),
        }
    }

    /// Reads sectors for L2, of the line at a physical `address`. Returns the cycle at which they reach the compute unit.
    #[inline(always)]
    pub fn read(&mut self, gpu: &Gpu, time: u64, address: u64, line_number: u64, sectors: u8) -> u64 {
        self.requests.reads += u64::from(sector_count(sectors));
        let translation = self.tlb.translate(gpu, address);
        let done = match &mut self.infinity_cache {
            Some(cache) => cache.read(gpu, &mut self.hbm, time, line_number, sectors),
            None => self.hbm.read(gpu.l2.interleave_block(line_number), time, sector_count(sectors)),
        };
        done + translation
    }

    /// Takes one or more dirty sectors from L2. Returns the cycle at which there is room for them.
    pub fn write(&mut self, gpu: &Gpu, time: u64, line_number: u64, sectors: u8) -> u64 {
        self.requests.writes += u64::from(sector_count(sectors)) * gpu.l2.write_requests(gpu.l2.sector_bytes);
        match &mut self.infinity_cache {
            Some(cache) => cache.write(gpu, &mut self.hbm, time, line_number, sectors),
            None => self.hbm.write(gpu.l2.interleave_block(line_number), time, sector_count(sectors)),
        }
    }

    /// Queues work at the atomic unit of a line's channel. Returns the cycle at which the work starts.
    pub fn queue_atomic(&mut self, gpu: &Gpu, time: u64, line_number: u64, duration: ServiceTime) -> u64 {
        let channel = hashed_index(gpu.l2.interleave_block(line_number), self.atomic_units.len() as u32);
        self.atomic_units[channel].serve(time, duration)
    }

    /// Reads sectors for an atomic unit, which changes them. Returns when the old values could reach the compute unit.
    pub fn update(&mut self, gpu: &Gpu, time: u64, address: u64, line_number: u64, sectors: u8) -> u64 {
        let done = self.read(gpu, time, address, line_number, sectors);
        match &mut self.infinity_cache {
            Some(cache) => cache.modify(line_number, sectors),
            None => _ = self.write(gpu, time, line_number, sectors),
        }
        done
    }

    /// The latency of the first level behind L2.
    pub fn latency(gpu: &Gpu) -> u64 {
        gpu.infinity_cache.as_ref().map_or(gpu.hbm.latency, |cache| cache.latency).into()
    }

    /// Returns the cycle, from `time` on, at which all writes so far are visible to the host.
    pub fn finish_writes(&mut self, time: u64) -> u64 {
        // The host reads through the Infinity Cache too, so a write that has reached that cache is visible.
        if self.infinity_cache.is_some() { time } else { self.hbm.drain(time) }
    }

    /// Adds the traffic counted since the last call to `timing`.
    pub fn report(&mut self, gpu: &Gpu, timing: &mut Timing) {
        if let Some(cache) = &mut self.infinity_cache {
            *timing.infinity_cache.get_or_insert_default() += std::mem::take(&mut cache.counts);
        }
        timing.memory_requests += std::mem::take(&mut self.requests);
        timing.hbm_read_bytes += std::mem::take(&mut self.hbm.sectors_read) * u64::from(gpu.l2.sector_bytes);
        timing.hbm_write_bytes +=
            std::mem::take(&mut self.hbm.sectors_written) * u64::from(gpu.l2.sector_bytes);
    }
}
