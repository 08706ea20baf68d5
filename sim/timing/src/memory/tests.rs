//! L2 as a whole, with all its slice groups.

use super::memory_side::MemorySide;
use super::*;
use crate::testing::{assert_near, gpu};

const READ: RequestKind = RequestKind::Read;
const WRITE: RequestKind = RequestKind::Write { is_partial: false };

fn request(time: u64, address: u64, kind: RequestKind) -> Request {
    Request { time, address, sector_bytes: 128, sectors: 1, kind, is_rest_of_line: false }
}

impl MemorySystem {
    fn serve_in_l2(&mut self, unit: usize, request: &Request) -> u64 {
        self.serve_on_device(&self.lookup(unit, request))
    }
}

#[test]
fn each_level_responds_with_its_own_latency() {
    let gpu = gpu("mi300x", &["hbm.refresh_ns=0"]);
    let mut l2 = MemorySystem::new(&gpu);
    let mut latency =
        |time, unit, address| (l2.serve_in_l2(unit, &request(time, address, READ)) - time) as u32;
    assert_eq!(latency(0, 0, 0), gpu.hbm.latency + gpu.tlb.miss_latency);
    assert_eq!(latency(10_000, 0, 128), gpu.hbm.latency);
    assert_eq!(latency(10_100, 0, 128), gpu.hbm.latency - 100, "a hit waits for the fill under way");
    assert_eq!(latency(20_000, 0, 0), gpu.l2.latency);
    assert_eq!(latency(30_000, 1, 0), gpu.infinity_cache.as_ref().unwrap().latency, "from another chiplet");
}

#[test]
fn streams_saturate_at_the_bandwidth_of_hbm() {
    let gpu = gpu("mi210", &[]);
    let dirty = u64::from((gpu.l2.size_kib << 10) * gpu.l2.dirty_percent / 100);
    for (kind, gb_per_s, cached) in [(READ, gpu.hbm.read_gb_per_s, 0), (WRITE, gpu.hbm.write_gb_per_s, dirty)]
    {
        let (mut l2, bytes) = (MemorySystem::new(&gpu), 64u64 << 20);
        let end = (0..bytes).step_by(128).map(|at| l2.serve_in_l2(0, &request(0, at, kind))).max().unwrap();
        assert_near((bytes - cached) as f64 / end as f64, gpu.bytes_per_cycle(gb_per_s), 0.05);
    }
}

#[test]
fn hits_saturate_at_the_bandwidth_of_the_slices() {
    let gpu = gpu("mi210", &[]);
    let (mut l2, bytes) = (MemorySystem::new(&gpu), 1u64 << 20);
    let mut cycles_of_pass = |time: u64| {
        let end =
            (0..bytes).step_by(128).map(|at| l2.serve_in_l2(0, &request(time, at, READ))).max().unwrap();
        end - time - u64::from(gpu.l2.latency)
    };
    cycles_of_pass(0);
    let peak = gpu.l2.slices * gpu.l2.read_bytes_per_cycle;
    assert_near(bytes as f64 / cycles_of_pass(100_000) as f64, peak.into(), 0.02);
}

#[test]
fn atomics_on_one_address_take_turns_lane_by_lane_from_any_chiplet() {
    for (place, latency) in [("atomics.beyond_l2=true", 456), ("atomics.beyond_l2=false", 213)] {
        let gpu = gpu("mi300x", &[place, "atomics.same_line_cycles=20"]);
        let mut l2 = MemorySystem::new(&gpu);
        let mut atomic = |time, unit, lanes| {
            let work = AtomicWork { lanes, passes: lanes, ..AtomicWork::SINGLE };
            l2.serve_in_l2(unit, &request(time, 4096, RequestKind::Atomic(work))) - time
        };
        atomic(0, 0, 1);
        let waits = [(0, 1), (1, 1), (2, 64)].map(|(unit, lanes)| atomic(10_000, unit, lanes) - latency);
        assert_eq!(waits, [20, 2 * 20, 66 * 20], "{place}");
    }
}

#[test]
fn a_chiplet_keeps_a_line_between_launches_until_something_else_changes_it() {
    let gpu = gpu("mi300x", &[]);
    let still_hits_after = |change: &dyn Fn(&mut MemorySystem)| {
        let mut l2 = MemorySystem::new(&gpu);
        l2.serve_in_l2(0, &request(0, 4096, READ));
        change(&mut l2);
        l2.flush(5000);
        l2.serve_in_l2(0, &request(10_000, 4096, READ)) == 10_000 + u64::from(gpu.l2.latency)
    };
    assert!(still_hits_after(&|_| {}));
    assert!(still_hits_after(&|l2| _ = l2.serve_in_l2(0, &request(2000, 4096, WRITE))));
    assert!(still_hits_after(&|l2| l2.host_wrote(0..4096)));
    assert!(!still_hits_after(&|l2| _ = l2.serve_in_l2(1, &request(2000, 4096, WRITE))));
    let atomic = request(2000, 4096, RequestKind::Atomic(AtomicWork::SINGLE));
    assert!(!still_hits_after(&|l2| _ = l2.serve_in_l2(0, &atomic)));
    assert!([4097, 1 << 30].iter().all(|&end| !still_hits_after(&|l2| l2.host_wrote(0..end))));
}

#[test]
fn a_release_waits_for_the_write_back_of_its_own_chiplet() {
    let gpu = gpu("mi300x", &[]);
    let mut l2 = MemorySystem::new(&gpu);
    l2.serve_in_l2(0, &request(0, 4096, WRITE));
    let waits = [1, 0, 0].map(|unit| l2.release(unit, 1000) - 1000);
    assert_eq!(waits, [gpu.l2.latency.into(), MemorySide::latency(&gpu), gpu.l2.latency.into()]);
}

#[test]
fn writes_to_the_far_partition_saturate_its_link() {
    let gpu = gpu("h100", &["l2.far_gb_per_s=200"]);
    let (mut l2, bytes) = (MemorySystem::new(&gpu), 8u64 << 20);
    let end = (0..bytes).step_by(128).map(|at| l2.serve_in_l2(0, &request(0, at, WRITE))).max().unwrap();
    assert_near(bytes as f64 / 2.0 / end as f64, gpu.bytes_per_cycle(200), 0.03);
}

#[test]
fn a_read_from_the_far_partition_leaves_a_copy_in_the_near_one() {
    let gpu = gpu("h100", &[]);
    let (mut l2, home) = (
        MemorySystem::new(&gpu),
        usize::from(MemorySystem::new(&gpu).lookup(0, &request(0, 4096, READ)).home),
    );
    let mut latency = |time, unit, kind| (l2.serve_in_l2(unit, &request(time, 4096, kind)) - time) as u32;
    let (near, far) = (gpu.l2.latency, gpu.l2.far_latency.unwrap());
    assert_eq!([latency(0, 1 - home, WRITE), latency(1000, home, READ)], [far, near]);
    assert_eq!([latency(2000, 1 - home, READ), latency(3000, 1 - home, READ)], [far, near]);
    latency(4000, home, WRITE);
    assert_eq!(latency(5000, 1 - home, READ), far, "a write at home drops the copy");
}

#[test]
fn the_end_of_a_launch_flushes_as_the_file_says() {
    for (flush, written_bytes, hits) in [("nothing", 0, 1), ("write-back", 128, 1), ("invalidate", 128, 0)] {
        let gpu = gpu("mi210", &[&format!("l2.flush={flush}")]);
        let (mut l2, mut timing) = (MemorySystem::new(&gpu), Timing::default());
        let written = l2.serve_in_l2(0, &request(0, 4096, WRITE));
        let flushed = l2.flush(written);
        l2.serve_in_l2(0, &request(flushed + 1, 4096, READ));
        l2.report(&mut timing);
        assert_eq!((timing.hbm_write_bytes, timing.l2.hits), (written_bytes, hits), "{flush}");
    }
}
