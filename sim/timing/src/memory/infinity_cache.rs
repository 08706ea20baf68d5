//! AMD's Infinity Cache: a write-back cache in front of HBM, with a slice for each channel, and L2's lines and sectors.

use wavesim_gpu::{Gpu, Placement};
use wavesim_report::CacheCounts;

use super::hbm::Hbm;
use crate::cache::{Cache, Line};
use crate::coalesce::sector_count;
use crate::placement::Sets;
use crate::server::Slices;

#[derive(Clone)]
pub(super) struct InfinityCache {
    tags: Cache,
    slices: Slices,
    latency: u64,
    /// The hits and misses of reads.
    pub counts: CacheCounts,
}

impl InfinityCache {
    /// The part that each of so many slice groups has. Returns `None` if the GPU has no Infinity Cache.
    pub fn new(gpu: &Gpu, groups: u32) -> Option<Self> {
        let cache = gpu.infinity_cache.as_ref()?;
        let lines = (u64::from(cache.size_mib) << 20) / u64::from(gpu.l2.line_bytes);
        let rate = gpu.bytes_per_cycle(cache.gb_per_s) / f64::from(gpu.hbm.channels);
        Some(Self {
            tags: Cache::new(Sets::new(lines, cache.ways, Placement::Even).in_group(groups), cache.ways),
            slices: Slices::new(gpu.hbm.channels / groups, gpu.l2.sector_bytes, [rate; 2]),
            latency: cache.latency.into(),
            counts: CacheCounts::default(),
        })
    }

    /// Reads a mask of the `sectors` of a line. Returns the cycle at which they reach the compute unit.
    #[inline]
    pub fn read(&mut self, gpu: &Gpu, hbm: &mut Hbm, time: u64, line_number: u64, sectors: u8) -> u64 {
        let block = gpu.l2.interleave_block(line_number);
        let (line, evicted) = self.tags.touch(line_number);
        let missing = sectors & !line.present();
        self.counts.record(missing == 0);
        line.fill(sectors, false);
        if missing != 0 {
            line.arrival = line.arrival.max(hbm.read(block, time, sector_count(missing)));
        }
        let done = line.arrival.max(self.slices.read(block, time, sectors) + self.latency);
        write_back(gpu, hbm, time, evicted);
        done
    }

    /// Marks sectors that have just been read as dirty.
    pub fn modify(&mut self, line_number: u64, sectors: u8) {
        self.tags.touch(line_number).0.fill(sectors, true);
    }

    /// Writes a mask of the `sectors` of a line. Returns the cycle at which the cache has room for them.
    #[inline]
    pub fn write(&mut self, gpu: &Gpu, hbm: &mut Hbm, time: u64, line_number: u64, sectors: u8) -> u64 {
        let (line, evicted) = self.tags.touch(line_number);
        line.fill(sectors, true);
        let bytes = sector_count(sectors) * gpu.l2.sector_bytes;
        let start = self.slices.write(gpu.l2.interleave_block(line_number), time, bytes);
        start.max(write_back(gpu, hbm, time, evicted))
    }
}

/// Writes any dirty sectors of an evicted line to HBM. Returns the cycle at which HBM has room for them.
#[inline]
fn write_back(gpu: &Gpu, hbm: &mut Hbm, time: u64, evicted: Option<Line>) -> u64 {
    match evicted.filter(|line| line.dirty() != 0) {
        Some(line) => hbm.write(gpu.l2.interleave_block(line.number()), time, sector_count(line.dirty())),
        None => time,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::interleave::Interleave;
    use crate::testing::{assert_near, gpu};

    /// An MI300X whose Infinity Cache has 4 MiB, the parts under test, and the lines in 4 MiB.
    fn small() -> (Gpu, InfinityCache, Hbm, u64) {
        let gpu = gpu("mi300x", &["infinity_cache.size_mib=4", "hbm.refresh_ns=0"]);
        let (cache, hbm, lines) = (
            InfinityCache::new(&gpu, 1).unwrap(),
            Hbm::new(&gpu, Interleave::whole(&gpu), 0),
            (4 << 20) / gpu.l2.line_bytes,
        );
        (gpu, cache, hbm, lines.into())
    }

    #[test]
    fn a_miss_has_the_latency_of_hbm_and_a_hit_that_of_the_cache() {
        let (gpu, mut cache, mut hbm, _) = small();
        let latencies = [0, 10_000].map(|time| (cache.read(&gpu, &mut hbm, time, 7, 1) - time) as u32);
        assert_eq!(latencies, [gpu.hbm.latency, gpu.infinity_cache.unwrap().latency]);
    }

    #[test]
    fn data_that_fits_is_read_again_at_the_bandwidth_of_the_cache() {
        let (gpu, mut cache, mut hbm, lines) = small();
        let mut pass =
            |time| (0..lines).map(|line| cache.read(&gpu, &mut hbm, time, line, 1)).max().unwrap() - time;
        pass(0);
        let cycles = pass(100_000) - cache.latency;
        assert_eq!((cache.counts.hits, hbm.sectors_read), (lines, lines));
        let peak = gpu.bytes_per_cycle(gpu.infinity_cache.as_ref().unwrap().gb_per_s);
        assert_near((lines * u64::from(gpu.l2.sector_bytes)) as f64 / cycles as f64, peak, 0.02);
    }

    #[test]
    fn writes_reach_hbm_only_when_they_are_evicted() {
        let (gpu, mut cache, mut hbm, lines) = small();
        (0..lines).for_each(|line| _ = cache.write(&gpu, &mut hbm, 0, line, 1));
        assert_eq!(hbm.sectors_written, 0);
        (lines..3 * lines).for_each(|line| _ = cache.read(&gpu, &mut hbm, 0, line, 1));
        assert_eq!(hbm.sectors_written, lines);
    }
}
