//! A compute unit's instruction cache.
//!
//! Loading a module takes no time, so code that finds room in the cache is taken to be there already. Only code that
//! has to displace other code is fetched, with the latency of L2.

use wavesim_gpu::{Gpu, Placement};

use crate::cache::Cache;
use crate::placement::Sets;
use crate::setup::Setup;

/// A cache whose lines are the blocks of code that one miss fetches.
#[derive(Clone)]
pub(crate) struct InstructionCache {
    tags: Cache,
    miss_latency: u64,
}

/// The block of code that holds a step's instruction. It is `None` if the whole module fits in the cache, so that no
/// wave needs to look.
pub(crate) fn block_of(setup: &Setup, step: usize) -> Option<u32> {
    let (cache, code) = (setup.gpu.instruction_cache.as_ref()?, &setup.grid.code);
    let offset = |step| code.address_of_step(step) * u64::from(setup.grid.target.code_bytes_per_address);
    let module_bytes = offset(code.steps.len() - 1) - offset(0);
    (module_bytes >= u64::from(cache.size_kib) << 10)
        .then(|| (offset(step) / u64::from(cache.fetch_bytes)) as u32)
}

impl InstructionCache {
    /// Returns `None` if the GPU's file describes no instruction cache.
    pub fn new(gpu: &Gpu) -> Option<Self> {
        let cache = gpu.instruction_cache.as_ref()?;
        let blocks = (cache.size_kib << 10) / cache.fetch_bytes;
        let tags = Cache::new(Sets::new(blocks.into(), cache.ways, Placement::Plain), cache.ways);
        Some(Self { tags, miss_latency: gpu.l2.latency.into() })
    }

    /// Returns the cycle at which a block of code is there, for a wave that reaches it at `time`.
    #[inline(never)]
    pub fn fetch(&mut self, block: u32, time: u64) -> u64 {
        let (line, evicted) = self.tags.touch(block.into());
        line.fill(1, false);
        if evicted.is_some_and(|victim| victim.present() != 0) {
            line.arrival = time + self.miss_latency;
        }
        line.arrival
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{assert_near, wave_lives};

    #[test]
    fn a_loop_that_outgrows_the_cache_waits_for_l2_at_each_block() {
        // The loop has 8 KiB of code, in 16 blocks.
        let body = "add.f32 %single, %single, %single;".repeat(512);
        let cycles_per_trip = |size: &str| {
            let [short, long] = [2, 6].map(|trips| {
                let code = format!(
                    ".reg .pred %more;
                    again: {body}
                    add.u32 %word, %word, 32;
                    setp.lt.u32 %more, %word, {};
                    @%more bra again;",
                    32 * trips + 1
                );
                wave_lives(&[size, "instruction_cache.fetch_bytes=512", "l2.latency=300"], &code, 1, 1, 1)[0]
                    .end
            });
            (long - short) as f64 / 4.0
        };
        let [fitting, thrashing] =
            ["instruction_cache.size_kib=16", "instruction_cache.size_kib=4"].map(cycles_per_trip);
        assert_near(fitting, 512.0 * 4.0, 0.02);
        assert_near(thrashing - fitting, 16.0 * 300.0, 0.1);
    }
}
