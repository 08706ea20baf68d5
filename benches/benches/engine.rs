//! Wave instructions a second, on one thread: to lower, and to run in each mode.
#![expect(missing_docs, reason = "Criterion's macros declare the public items")]

#[path = "../../sim/tests/common/mod.rs"]
mod common;

use std::num::NonZero;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use wavesim_isa::cdna::{self, Target};
use wavesim_sim::report::Mode;
use wavesim_sim::{Device, Gpu, Options};

/// Loop bodies. `v[2:3]` points at each lane's word of a buffer, and `v4` at its word of LDS.
const BODIES: [(&str, &str); 6] = [
    ("scalar", "s_add_u32 s10, s10, s11\ns_and_b64 s[12:13], s[10:11], exec"),
    ("integer", "v_add_co_u32 v6, vcc, v6, v0\nv_addc_co_u32 v7, vcc, v7, v0, vcc"),
    ("single", "v_fma_f32 v6, v6, v7, v8\nv_mul_f32 v7, 2.0, v7"),
    ("double", "v_fma_f64 v[6:7], v[6:7], v[8:9], 1.0\nv_add_f64 v[8:9], v[8:9], 1.0"),
    ("lds", "ds_write_b32 v4, v0\nds_read_b32 v6, v4\ns_waitcnt lgkmcnt(0)"),
    ("global", "global_load_dword v6, v[2:3], off\ns_waitcnt vmcnt(0)\nglobal_store_dword v[2:3], v6, off"),
];

fn looped(body: &str) -> String {
    format!(
        "s_load_dwordx2 s[4:5], s[0:1], 0\nv_lshlrev_b32 v4, 2, v0\ns_waitcnt lgkmcnt(0)\n\
         v_mov_b32 v3, s5\nv_add_u32 v2, s4, v4\n\
         1:\n.rept 8\n{body}\n.endr\ns_add_u32 s6, s6, 1\ns_cmp_lt_u32 s6, 100\ns_cbranch_scc1 1b"
    )
}

fn lowering(criterion: &mut Criterion) {
    // v_add_co_u32, v_fma_f64, global_load_dword and s_waitcnt.
    let words: [u32; 6] = [0x320c_0106, 0xd1cc_0006, 0x03ca_1106, 0xdc50_8000, 0x067f_0002, 0xbf8c_0f70];
    let code = words.map(u32::to_le_bytes).concat().repeat(1000);
    let mut group = criterion.benchmark_group("lower");
    group.throughput(Throughput::Elements(4000));
    group.bench_function("gfx90a", |bencher| {
        bencher.iter(|| cdna::lower(Target::Gfx90a, [(0, &code[..])], 256))
    });
}

fn running(criterion: &mut Criterion) {
    for (name, mode) in [("functional", Mode::Functional), ("timed", Mode::Timed)] {
        let options = Options { mode, threads: NonZero::new(1), ..Options::default() };
        let device = Device::new(Gpu::load("mi250x", &[]).unwrap(), options);
        let (buffer, mut group) = (device.allocate(1024).unwrap(), criterion.benchmark_group(name));
        for (name, body) in BODIES {
            let kernel = common::kernel(&device, &looped(body), &["group_segment_fixed_size 1024"]);
            let launch = || common::launch(&device, &kernel, (8, 256), &[buffer]).unwrap();
            group.throughput(Throughput::Elements(launch().wave_instructions));
            group.bench_function(name, |bencher| bencher.iter(launch));
        }
    }
}

criterion_group!(benches, lowering, running);
criterion_main!(benches);
