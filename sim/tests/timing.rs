//! The timing model responds as CDNA does. Figures are compared with each other, or with the GPU's own file.

mod common;

use std::num::NonZero;

use common::{assert_near, device, download, kernel, launch, upload};
use wavesim_sim::memory::{Owner, Purpose, Request};
use wavesim_sim::report::{Limit, Mode, Stall, Timing};
use wavesim_sim::{Device, Gpu, Kernel, Options};

/// A kernel that runs `setup`, and then `body` as often as its second argument says. The first argument is in `s[4:5]`,
/// the third in `s8`, and `v1` is the thread's number in a grid of teams of 256.
fn looped(device: &Device, setup: &str, body: &str, settings: &[&str]) -> Kernel {
    let source = format!(
        "s_load_dwordx4 s[4:7], s[0:1], 0\ns_load_dword s8, s[0:1], 16\ns_lshl_b32 s3, s2, 8\nv_add_u32 v1, s3, v0\n\
         s_waitcnt lgkmcnt(0)\n{setup}\n1:\n{body}\ns_sub_u32 s6, s6, 1\ns_cmp_lg_u32 s6, 0\ns_cbranch_scc1 1b"
    );
    kernel(device, &source, settings)
}

fn time(device: &Device, kernel: &Kernel, shape: (u32, u32), arguments: [u64; 3]) -> Timing {
    launch(device, kernel, shape, &arguments).unwrap().timing.unwrap()
}

/// The cycles of one more iteration of the loop, on warm caches.
fn cycles_per_iteration(
    device: &Device,
    kernel: &Kernel,
    shape: (u32, u32),
    [buffer, trips, parameter]: [u64; 3],
) -> f64 {
    let [_, once, twice] =
        [trips, trips, 2 * trips].map(|trips| time(device, kernel, shape, [buffer, trips, parameter]).cycles);
    (twice - once) as f64 / trips as f64
}

/// The cycles of a load that depends on the one before, going round `bytes` of memory line by line.
fn load_latency(device: &Device, bytes: u64) -> f64 {
    let step =
        "global_load_dword v3, v2, s[4:5]\nv_add_u32 v2, s9, v2\nv_and_b32 v2, s8, v2\ns_waitcnt vmcnt(0)\n";
    let line = device.gpu().l1.line_bytes;
    let kernel = looped(device, &format!("s_mov_b32 s9, {line}"), &step.repeat(16), &[]);
    let buffer = device.allocate(bytes).unwrap();
    cycles_per_iteration(device, &kernel, (1, 1), [buffer, bytes / u64::from(line) / 16, bytes - 1]) / 16.0
}

#[test]
fn latency_steps_at_each_cache_size() {
    let device = device("mi210", Mode::Timed);
    let gpu = device.gpu();
    for (kib, latency) in [
        (4, gpu.l1.latency),
        (16, gpu.l1.latency),
        (32, gpu.l2.latency),
        (4 << 10, gpu.l2.latency),
        (16 << 10, gpu.hbm.latency),
    ] {
        assert_near(load_latency(&device, kib << 10), latency, 0.05);
    }
}

#[test]
fn latency_steps_at_the_infinity_cache() {
    let gpu = Gpu::load("mi300x", &["infinity_cache.size_mib=16".into()]).unwrap();
    let steps = [
        (32, gpu.l1.latency),
        (2 << 10, gpu.l2.latency),
        (8 << 10, gpu.infinity_cache.as_ref().unwrap().latency),
        (32 << 10, gpu.hbm.latency),
    ];
    let device = Device::new(gpu, Options::default());
    for (kib, latency) in steps {
        assert_near(load_latency(&device, kib << 10), latency, 0.05);
    }
}

#[test]
fn l2_stays_warm_between_launches() {
    let device = device("mi250x", Mode::Timed);
    let read = looped(&device, "v_lshlrev_b32 v2, 2, v1", "global_load_dword v3, v2, s[4:5]", &[]);
    let arguments = [device.allocate(1 << 20).unwrap(), 1, 0];
    let [cold, warm] = [(); 2].map(|()| time(&device, &read, (1024, 256), arguments));
    assert!((1 << 20..(1 << 20) + 1024).contains(&cold.hbm_read_bytes), "{}", cold.hbm_read_bytes);
    assert_eq!((warm.hbm_read_bytes, warm.l2.misses), (0, 0));
    assert!(warm.cycles < cold.cycles);
}

#[test]
fn a_launch_ends_by_writing_l2_back_and_the_next_finds_the_data_there() {
    for gpu in ["mi210", "mi300x"] {
        let device = device(gpu, Mode::Timed);
        let [write, read] = ["global_store_dword v2, v1, s[4:5]", "global_load_dword v3, v2, s[4:5]"]
            .map(|body| looped(&device, "v_lshlrev_b32 v2, 2, v1", body, &[]));
        let arguments = [device.allocate(1 << 20).unwrap(), 3, 0];
        let written = time(&device, &write, (1024, 256), arguments);
        assert_eq!((written.l2_requests.writes, written.memory_requests.writes), (3 << 14, 1 << 14), "{gpu}");
        let again = time(&device, &read, (1024, 256), arguments);
        assert_eq!((again.memory_requests.reads < 100, again.memory_requests.writes), (true, 0), "{gpu}");
    }
}

#[test]
fn pinned_memory_is_read_at_the_speed_of_the_link() {
    let device = device("mi210", Mode::Timed);
    let (size, capacity) = (8 << 20, u64::MAX);
    let request = Request { size, owner: Owner::Host, purpose: Purpose::Data, host_visible: true, capacity };
    let read = looped(&device, "v_lshlrev_b32 v2, 2, v1", "global_load_dword v3, v2, s[4:5]", &[]);
    let timing = time(&device, &read, (8192, 256), [device.memory().allocate(request).unwrap(), 1, 0]);
    assert_eq!((timing.host_bytes, timing.migrated_bytes), (size, 0));
    assert_near(size as f64 / timing.time_ns as f64, device.gpu().link.gb_per_s, 0.05);
}

#[test]
fn strided_access_costs_more() {
    let device = device("mi250x", Mode::Timed);
    let read = looped(&device, "v_mul_lo_u32 v2, v1, s8", "global_load_dword v3, v2, s[4:5]", &[]);
    let runs = [4, 16, 64]
        .map(|stride| time(&device, &read, (4096, 256), [device.allocate(stride << 20).unwrap(), 1, stride]));
    assert_eq!(runs.each_ref().map(|run| run.l1.misses), [1 << 16, 1 << 18, 1 << 20]);
    assert!(runs[1].cycles > 3 * runs[0].cycles / 2 && runs[2].cycles > 3 * runs[1].cycles, "{runs:?}");
    assert_eq!(runs[2].wave_cycles.main().unwrap().0, Stall::Memory);
}

#[test]
fn bank_conflicts_cost_more() {
    let device = device("mi250x", Mode::Timed);
    let body = "ds_read_b32 v3, v2\n".repeat(8);
    let read = looped(
        &device,
        "v_and_b32 v2, 63, v0\nv_mul_lo_u32 v2, v2, s8",
        &body,
        &["group_segment_fixed_size 16384"],
    );
    // Sixteen waves each read eight times, and a read without conflicts takes two cycles.
    let [broadcast, dense, fourfold, worst, padded] = [0, 4, 16, 128, 132]
        .map(|stride| cycles_per_iteration(&device, &read, (1, 1024), [0, 50, stride]) / 128.0);
    for (cycles, expected) in [(broadcast, 2), (dense, 2), (fourfold, 8), (worst, 64), (padded, 2)] {
        assert_near(cycles, expected, 0.1);
    }
    let timing = time(&device, &read, (1, 1024), [0, 50, 128]);
    assert_eq!(
        (timing.lds_conflict_cycles, timing.wave_cycles.main().unwrap().0),
        (50 * 128 * 62, Stall::Lds)
    );
}

#[test]
fn low_occupancy_exposes_latency_and_full_occupancy_reaches_bandwidth() {
    let device = device("mi210", Mode::Timed);
    let body = "global_load_dwordx2 v[4:5], v2, s[4:5]\nv_add_u32 v2, s8, v2\ns_waitcnt vmcnt(0)";
    let (teams, trips) = (104 * 8, 32);
    let bandwidth = |lds: &str, limit| {
        let read = looped(&device, "v_lshlrev_b32 v2, 3, v1", body, &[lds]);
        let stride = u64::from(teams) * 256 * 8;
        let run =
            launch(&device, &read, (teams, 256), &[device.allocate(stride * trips).unwrap(), trips, stride])
                .unwrap();
        assert_eq!(run.occupancy.limit, limit);
        let timing = run.timing.unwrap();
        timing.hbm_read_bytes as f64 / (timing.time_ns - u64::from(device.gpu().dispatch.launch_ns)) as f64
    };
    let full = bandwidth("group_segment_fixed_size 0", Limit::WaveSlots);
    assert_near(full, device.gpu().hbm.read_gb_per_s, 0.1);
    // One team on each compute unit has 2 KiB in flight, so Little's law gives its bandwidth.
    let little = 104.0 * 2048.0 * 1.7 / f64::from(device.gpu().hbm.latency);
    let starved = bandwidth("group_segment_fixed_size 65536", Limit::Lds);
    assert!(starved < full / 2.0);
    assert_near(starved, little, 0.2);
}

#[test]
fn arithmetic_runs_at_the_rate_of_its_class() {
    let device = device("mi300x", Mode::Timed);
    let Gpu { cycles, sustained, .. } = device.gpu();
    for (instruction, peak, percent) in [
        ("v_fma_f64 v[2:3], v[2:3], 1.0, 1.0", cycles.double, sustained.double_percent),
        ("v_rcp_f32 v2, v2", cycles.transcendental, sustained.arithmetic_percent),
        ("v_fma_f32 v2, v2, 1.0, 1.0", cycles.fast.unwrap(), sustained.arithmetic_percent),
        ("v_pk_fma_f32 v[2:3], v[2:3], v[2:3], v[2:3]", cycles.vector, sustained.arithmetic_percent),
    ] {
        let expected = f64::from(peak * 100) / f64::from(percent);
        let kernel = looped(&device, "", &format!("{instruction}\n").repeat(256), &[]);
        // Four waves share each SIMD.
        assert_near(cycles_per_iteration(&device, &kernel, (1, 1024), [0, 100, 0]) / 1024.0, expected, 0.1);
        let stalls = time(&device, &kernel, (1, 1024), [0, 100, 0]).wave_cycles;
        assert!(stalls.pipe_busy > stalls.total() / 5, "{stalls:?}");
    }
}

#[test]
fn atomics_on_one_address_take_turns() {
    let device = device("mi250x", Mode::Timed);
    let add =
        looped(&device, "v_mul_lo_u32 v2, v1, s8\nv_mov_b32 v3, 1", "global_atomic_add v2, v3, s[4:5]", &[]);
    let buffers = [(); 2].map(|()| device.allocate(1 << 20).unwrap());
    let [spread, contended] = [(buffers[0], 4), (buffers[1], 0)]
        .map(|(buffer, stride)| time(&device, &add, (400, 256), [buffer, 4, stride]).cycles);
    assert!(contended > 20 * spread, "{contended} against {spread}");
    assert_eq!(buffers.map(|buffer| download(&device, buffer, 1)[0]), [4, 4 * 400 * 256]);
}

#[test]
fn every_cycle_of_a_wave_is_charged_once() {
    let device = device("mi250x", Mode::Timed);
    let body = "global_load_dword v3, v2, s[4:5]\ns_waitcnt vmcnt(0)\nds_read_b32 v3, v2\ns_waitcnt lgkmcnt(0)\nv_rcp_f32 v3, v3\ns_barrier";
    let mixed = looped(&device, "", body, &["group_segment_fixed_size 4"]);
    let timing = time(&device, &mixed, (1, 64), [device.allocate(4).unwrap(), 20, 0]);
    assert_eq!(timing.wave_cycles.total(), timing.cycles - 1445, "all but the launch's own 0.85 us");
    assert_eq!(timing.hotspots[0].instruction, "s_waitcnt vmcnt(0)");

    let slow_first_wave =
        "v_readfirstlane_b32 s9, v0\ns_cmp_eq_u32 s9, 0\ns_cbranch_scc0 2f\ns_sleep 10\n2:\ns_barrier";
    let waiting = time(&device, &looped(&device, "", slow_first_wave, &[]), (1, 256), [0, 10, 0]);
    assert_near(waiting.wave_cycles.barrier as f64, 3 * 10 * 640, 0.05);
}

#[test]
fn a_load_sees_the_store_just_before_it() {
    let device = device("mi300x", Mode::Timed);
    let body = "global_store_dword v2, v3, s[4:5]\nglobal_load_dword v3, v2, s[4:5]\ns_waitcnt vmcnt(0)\nv_add_u32 v3, 1, v3";
    let buffer = upload(&device, &[99; 512]);
    time(&device, &looped(&device, "v_lshlrev_b32 v2, 2, v1", body, &[]), (2, 256), [buffer, 10, 0]);
    assert_eq!(download(&device, buffer, 512), [9; 512]);
}

/// Asserts that a loop gives the same figures and the same `words` of its buffer on any number of host threads.
fn assert_repeats_on_any_number_of_threads(gpu: &str, body: &str, words: usize) {
    let run = |threads| {
        let device = Device::new(
            Gpu::load(gpu, &[]).unwrap(),
            Options { threads: NonZero::new(threads), ..Options::default() },
        );
        let kernel = looped(&device, "v_mov_b32 v3, v1", body, &[]);
        let buffer = device.allocate(4 * words as u64).unwrap();
        let timings = [(); 2].map(|()| time(&device, &kernel, (1000, 256), [buffer, 3, 0]));
        (timings, download(&device, buffer, words))
    };
    let first = run(1);
    assert!([2, 5].into_iter().all(|threads| run(threads) == first), "{gpu}");
}

#[test]
fn even_a_racy_kernel_repeats_on_any_number_of_threads() {
    // Every thread reads, changes and writes words of one small table, and the values that it reads choose its next
    // address.
    let body = "v_and_b32 v2, 0x3fc, v3\nglobal_load_dword v4, v2, s[4:5] glc\ns_waitcnt vmcnt(0)\n\
                v_mad_u32_u24 v3, v4, 13, v1\nglobal_store_dword v2, v3, s[4:5]\nglobal_atomic_xor v2, v1, s[4:5] offset:4";
    assert_repeats_on_any_number_of_threads("mi250x", body, 257);
}

#[test]
fn streams_that_partly_overlap_repeat_on_any_number_of_threads() {
    // A wave's stores overlap those of the next wave, which every fourth time is on another compute unit. Loads queue
    // behind the stores.
    let body = "v_lshlrev_b32 v2, 2, v1\nglobal_store_dword v2, v3, s[4:5]\nglobal_store_dword v2, v1, s[4:5] offset:8\n\
                global_load_dword v4, v2, s[4:5] offset:4000\ns_waitcnt vmcnt(0)\nv_add_u32 v3, v3, v4";
    for gpu in ["mi250x", "mi300a"] {
        assert_repeats_on_any_number_of_threads(gpu, body, 257_000);
    }
}
