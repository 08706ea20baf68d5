//! The timing model's shortcuts against its plain path.

mod common;

use common::{assert_near, download, kernel};
use wavesim_sim::report;
use wavesim_sim::{Device, Geometry, Gpu, Kernel, Launch, Options, ShortcutCounts, Shortcuts};

const RUN_AHEAD: Shortcuts = Shortcuts { run_ahead: true, ..Shortcuts::NONE };
const PARKING: Shortcuts = Shortcuts { park_spinners: true, ..Shortcuts::NONE };
const MEMOIZING: Shortcuts = Shortcuts { memoize_loops: true, ..Shortcuts::NONE };

/// The size of the buffer that is every kernel's one argument.
const WORDS: usize = 4096;

/// What a launch gave.
struct Run {
    report: report::Launch,
    words: Vec<u32>,
    taken: ShortcutCounts,
}

impl Run {
    fn cycles(&self) -> u64 {
        self.report.timing.as_ref().unwrap().cycles
    }
}

/// Launches a kernel on four compute units of a GPU.
fn run(
    gpu: &str,
    shortcuts: Shortcuts,
    load: impl Fn(&Device) -> Kernel,
    (teams, threads): (u32, u32),
) -> Run {
    let gpu = Gpu::load(gpu, &["compute_units=4".into()]).unwrap();
    let device = Device::new(gpu, Options::default()).with_shortcuts(shortcuts);
    let (kernel, buffer) = (load(&device), device.allocate(4 * WORDS as u64).unwrap());
    let arguments = buffer.to_le_bytes();
    let mut running =
        device.start(&kernel, &Launch::new(Geometry::linear(teams, threads), &arguments)).unwrap();
    assert!(running.step(u64::MAX).unwrap());
    let taken = running.shortcut_counts();
    Run { report: running.finish().unwrap(), words: download(&device, buffer, WORDS), taken }
}

/// Runs PTX instructions, which find the buffer's address in `%buffer`, on an H100.
fn run_ptx(shortcuts: Shortcuts, body: &str, shape: (u32, u32)) -> Run {
    let text = format!(
        ".version 8.0
        .target sm_90
        .address_size 64
        .entry test(.param .u64 buffer) {{
            .shared .align 4 .b8 table[1024];
            .reg .b64 %buffer, %address, %offset;
            .reg .b32 %thread, %team, %lane, %value, %other, %count, %cell;
            .reg .f32 %real;
            .reg .pred %p;
            ld.param.u64 %buffer, [buffer];
            mov.u32 %thread, %tid.x;
            mov.u32 %team, %ctaid.x;
            and.b32 %lane, %thread, 31;
            {body}
        done:
            ret;
        }}"
    );
    run("h100", shortcuts, |device| device.load(text.as_bytes()).unwrap().kernel("test").unwrap(), shape)
}

/// A loop of so many iterations that touches nothing outside its wave.
fn delay(label: &str, iterations: u32) -> String {
    if iterations == 0 {
        return String::new();
    }
    format!(
        "mov.u32 %count, {iterations};
    {label}:
        sub.u32 %count, %count, 1;
        setp.ne.u32 %p, %count, 0;
        @%p bra {label};"
    )
}

/// One lane of each wave takes a lock, backing off after each failure, and adds 1 to word 64 while it holds the lock.
fn lock(back_off: u32, work: u32) -> String {
    let (back_off, work) = (delay("back_off", back_off), delay("work", work));
    format!(
        "setp.ne.u32 %p, %lane, 0;
        @%p bra done;
    acquire:
        atom.global.cas.b32 %value, [%buffer], 0, 1;
        setp.eq.u32 %p, %value, 0;
        @%p bra locked;
        {back_off}
        bra acquire;
    locked:
        ld.volatile.global.u32 %value, [%buffer+256];
        {work}
        add.u32 %value, %value, 1;
        st.volatile.global.u32 [%buffer+256], %value;
        membar.gl;
        atom.global.exch.b32 %value, [%buffer], 0;"
    )
}

/// Team 0 works, sets a flag, and works again. One lane of each other wave spins on the flag, and then adds 1 to word
/// 64.
fn flag(work_before: u32, work_after: u32) -> String {
    let (before, after) = (delay("before", work_before), delay("after", work_after));
    format!(
        "setp.ne.u32 %p, %lane, 0;
        @%p bra done;
        setp.ne.u32 %p, %team, 0;
        @%p bra wait;
        {before}
        st.volatile.global.u32 [%buffer], 1;
        {after}
        bra done;
    wait:
        atom.global.cas.b32 %value, [%buffer], 1, 1;
        setp.eq.u32 %p, %value, 0;
        @%p bra wait;
        red.global.add.u32 [%buffer+256], 1;"
    )
}

/// Each wave tries an atomic that never succeeds, backs off after each try, and gives up after twenty.
fn give_up(back_off: u32) -> String {
    let back_off = delay("back_off", back_off);
    format!(
        "mov.u32 %other, 20;
    again:
        atom.global.cas.b32 %value, [%buffer], 1, 2;
        setp.ne.u32 %p, %value, 0;
        @%p bra done;
        {back_off}
        sub.u32 %other, %other, 1;
        setp.ne.u32 %p, %other, 0;
        @%p bra again;"
    )
}

/// Races on global memory, so that its results depend on its timing. It also has divergence, a shuffle, LDS, a barrier,
/// slow arithmetic, and arithmetic on the result of an atomic.
const MIXED_PTX: &str = "
        mad.lo.u32 %value, %team, 977, %thread;
        mov.u32 %count, 12;
    again:
        and.b32 %other, %value, 1023;
        mul.wide.u32 %offset, %other, 4;
        add.u64 %address, %buffer, %offset;
        ld.volatile.global.u32 %other, [%address];
        mad.lo.u32 %value, %value, 13, %other;
        and.b32 %other, %value, 4;
        setp.eq.u32 %p, %other, 0;
        @%p bra joined;
        cvt.rn.f32.u32 %real, %value;
        sqrt.rn.f32 %real, %real;
        cvt.rzi.u32.f32 %other, %real;
        add.u32 %value, %value, %other;
    joined:
        shfl.sync.bfly.b32 %other, %value, 1, 31, -1;
        add.u32 %value, %value, %other;
        and.b32 %other, %value, 1020;
        mov.u32 %cell, table;
        add.u32 %cell, %cell, %other;
        st.shared.u32 [%cell], %thread;
        bar.sync 0;
        ld.shared.u32 %other, [%cell];
        st.volatile.global.u32 [%address], %value;
        atom.global.add.u32 %other, [%address+4096], %other;
        mad.lo.u32 %value, %other, 3, %value;
        add.u32 %value, %value, %thread;
        sub.u32 %count, %count, 1;
        setp.ne.u32 %p, %count, 0;
        @%p bra again;";

/// The counterpart of [`MIXED_PTX`] for CDNA, with explicit waits and scalar instructions.
const MIXED_CDNA: &str = "
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_mul_i32 s3, s2, 977
        v_add_u32 v1, s3, v0
        s_mov_b32 s6, 12
        s_waitcnt lgkmcnt(0)
    1:  v_and_b32 v2, 0xffc, v1
        global_load_dword v3, v2, s[4:5] glc
        v_cvt_f32_u32 v4, v1
        v_sqrt_f32 v4, v4
        s_nop 3
        v_cvt_u32_f32 v4, v4
        s_waitcnt vmcnt(0)
        v_mad_u32_u24 v1, v1, 13, v3
        v_cmp_lt_u32 vcc, v3, v4
        s_and_saveexec_b64 s[8:9], vcc
        s_cbranch_execz 2f
        v_add_u32 v1, v1, v4
    2:  s_mov_b64 exec, s[8:9]
        v_and_b32 v5, 0x3fc, v1
        ds_bpermute_b32 v6, v5, v1
        ds_write_b32 v5, v0
        s_waitcnt lgkmcnt(0)
        s_barrier
        ds_read_b32 v3, v5
        global_store_dword v2, v6, s[4:5]
        s_waitcnt lgkmcnt(0)
        global_atomic_add v3, v2, v3, s[4:5] offset:2048 glc
        s_waitcnt vmcnt(0)
        v_add3_u32 v1, v1, v3, v0
        s_sub_u32 s6, s6, 1
        s_cmp_lg_u32 s6, 0
        s_cbranch_scc1 1b";

fn run_mixed_cdna(shortcuts: Shortcuts, shape: (u32, u32)) -> Run {
    run("mi210", shortcuts, |device| kernel(device, MIXED_CDNA, &["group_segment_fixed_size 1024"]), shape)
}

/// Asserts that a launch with shortcuts computed what the plain one did, in cycles within `tolerance` of the plain
/// ones.
#[track_caller]
fn assert_close(fast: &Run, plain: &Run, tolerance: f64) {
    assert_eq!(plain.taken, ShortcutCounts::default());
    assert!(fast.words == plain.words, "the results differ");
    assert_near(fast.cycles() as f64, plain.cycles() as f64, tolerance);
}

#[test]
fn running_ahead_changes_nothing() {
    let kernels: [&dyn Fn(Shortcuts) -> Run; 3] = [
        &|shortcuts| run_ptx(shortcuts, MIXED_PTX, (40, 256)),
        &|shortcuts| run_mixed_cdna(shortcuts, (40, 256)),
        &|shortcuts| run_ptx(shortcuts, &flag(200, 200), (4, 256)),
    ];
    for run in kernels {
        let [plain, fast] = [Shortcuts::NONE, RUN_AHEAD].map(run);
        assert!(fast.taken.run_ahead > fast.report.wave_instructions / 10, "{:?}", fast.taken);
        assert_close(&fast, &plain, 0.0);
        assert_eq!(fast.report, plain.report);
    }
}

#[test]
fn all_shortcuts_are_exact_where_no_wave_waits_in_a_loop() {
    let [plain, fast] = [Shortcuts::NONE, Shortcuts::default()].map(|it| run_mixed_cdna(it, (8, 256)));
    assert!(fast.taken.run_ahead > 0);
    assert_close(&fast, &plain, 0.0);
    assert_eq!(fast.report, plain.report);
}

#[test]
fn parking_gives_the_same_cycles_if_the_spinners_are_off_the_critical_path() {
    // Team 0 has a compute unit to itself, and ends last.
    for shape in [(2, 32), (4, 128), (4, 1024)] {
        let [plain, fast] = [Shortcuts::NONE, PARKING].map(|it| run_ptx(it, &flag(1000, 1000), shape));
        assert!(fast.taken.parked > 0);
        assert_eq!(plain.words[64], (shape.0 - 1) * shape.1 / 32);
        assert_close(&fast, &plain, 0.0);
    }
}

#[test]
fn a_parked_wave_wakes_within_one_retry_of_when_it_should() {
    let retry_cycles = Gpu::load("h100", &[]).unwrap().l2.far_latency.unwrap().into();
    for (work, shape) in [(1000, (2, 32)), (1007, (2, 32)), (1000, (4, 128)), (1021, (4, 128))] {
        let [plain, fast] = [Shortcuts::NONE, PARKING].map(|it| run_ptx(it, &flag(work, 0), shape));
        assert!(fast.taken.parked > 0);
        assert_close(&fast, &plain, 0.01);
        assert!(fast.cycles().abs_diff(plain.cycles()) < retry_cycles);
    }
}

#[test]
fn parking_errs_at_a_lock_by_less_the_longer_the_lock_is_held() {
    for (work, tolerance) in [(0, 0.1), (100, 0.03)] {
        for shape in [(4, 128), (4, 1024)] {
            let [plain, fast] = [Shortcuts::NONE, PARKING].map(|it| run_ptx(it, &lock(0, work), shape));
            assert!(fast.taken.parked > 0);
            assert_eq!(plain.words[64], shape.0 * shape.1 / 32);
            assert_close(&fast, &plain, tolerance);
        }
    }
}

/// One lane of each wave adds 1 to a float four times, in a loop round a compare-and-swap. `counted` goes into the loop.
fn float_sum(counted: &str) -> String {
    format!(
        "setp.ne.u32 %p, %lane, 0;
        @%p bra done;
        mov.u32 %count, 4;
        mov.u32 %cell, 0;
    next:
        ld.volatile.global.u32 %other, [%buffer];
    again:
        mov.b32 %real, %other;
        add.f32 %real, %real, 0f3f800000;
        mov.b32 %value, %real;
        atom.global.cas.b32 %value, [%buffer], %other, %value;
        setp.ne.u32 %p, %value, %other;
        mov.u32 %other, %value;
        {counted}
        @%p bra again;
        sub.u32 %count, %count, 1;
        setp.ne.u32 %p, %count, 0;
        @%p bra next;
        red.global.add.u32 [%buffer+256], %cell;"
    )
}

#[test]
fn parking_errs_little_where_waves_contend_in_a_compare_and_swap_loop() {
    for shape in [(4, 256), (4, 1024)] {
        let [plain, fast] = [Shortcuts::NONE, PARKING].map(|it| run_ptx(it, &float_sum(""), shape));
        assert!(fast.taken.parked > fast.report.wave_instructions / 2, "{:?}", fast.taken);
        assert_eq!(f32::from_bits(plain.words[0]), (4 * shape.0 * shape.1 / 32) as f32);
        assert_close(&fast, &plain, 0.06);
    }
}

#[test]
fn a_loop_that_counts_its_tries_is_not_parked() {
    let kernel = float_sum("add.u32 %cell, %cell, 1;");
    let [plain, fast] = [Shortcuts::NONE, PARKING].map(|it| run_ptx(it, &kernel, (4, 256)));
    assert_eq!(fast.report, plain.report);
    assert_close(&fast, &plain, 0.0);
}

#[test]
fn memoizing_gives_the_same_cycles_to_waves_that_have_a_simd_each_and_wait_for_no_other() {
    for (back_off, shape) in [(300, (1, 32)), (777, (1, 32)), (300, (1, 128)), (500, (4, 128))] {
        let [plain, fast] = [Shortcuts::NONE, MEMOIZING].map(|it| run_ptx(it, &give_up(back_off), shape));
        assert!(fast.taken.memoized > fast.report.wave_instructions / 2, "{:?}", fast.taken);
        assert_close(&fast, &plain, 0.0);
        assert_eq!(fast.report.wave_instructions, plain.report.wave_instructions);
    }
}

#[test]
fn memoizing_errs_at_a_lock_mainly_where_waves_fill_their_simds() {
    // A SIMD has one wave, then four, then eight. Eight leave no issue slot free.
    for (shape, tolerance) in [((4, 32), 0.0005), ((2, 128), 0.0005), ((1, 512), 0.003), ((1, 1024), 0.15)] {
        let kernel = lock(300, 1000);
        let [plain, fast, default] =
            [Shortcuts::NONE, MEMOIZING, Shortcuts::default()].map(|it| run_ptx(it, &kernel, shape));
        assert!(fast.taken.memoized > 0 && default.taken.memoized > 0);
        assert_eq!(plain.words[64], shape.0 * shape.1 / 32);
        assert_close(&fast, &plain, tolerance);
        assert_close(&default, &plain, tolerance);
    }
}
