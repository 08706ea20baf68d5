//! Branches, calls and hardware registers.

use crate::harness::{Case, EXEC, GFX90A, GFX942, M0, MODE, SCC, VCC, Wave, check, field, insert};
use crate::lanes::each_lane;

type Condition = fn(&Wave) -> bool;

const CONDITIONS: [(&str, Condition); 3] = [
    ("scc", |wave| wave.s(SCC, 1) == 1),
    ("vccz", |wave| wave.s(VCC, 2) == 0),
    ("execz", |wave| wave.s(EXEC, 2) == 0),
];

#[test]
fn branches() {
    let lines: [(&str, Condition); 11] = [
        ("branch", |_| true),
        ("cbranch_scc0", |wave| wave.s(SCC, 1) == 0),
        ("cbranch_scc1", |wave| wave.s(SCC, 1) == 1),
        ("cbranch_vccz", |wave| wave.s(VCC, 2) == 0),
        ("cbranch_vccnz", |wave| wave.s(VCC, 2) != 0),
        ("cbranch_execz", |wave| wave.s(EXEC, 2) == 0),
        ("cbranch_execnz", |wave| wave.s(EXEC, 2) != 0),
        ("cbranch_cdbgsys", |_| false),
        ("cbranch_cdbguser", |_| false),
        ("cbranch_cdbgsys_or_user", |_| false),
        ("cbranch_cdbgsys_and_user", |_| false),
    ];
    check(lines.into_iter().flat_map(|(stem, is_taken)| {
        let forward = format!("s_mov_b32 s0, 1\ns_{stem} 1f\ns_mov_b32 s0, 0\n1:");
        let backward =
            format!("s_branch 2f\n1: s_mov_b32 s0, 1\ns_branch 3f\n2: s_{stem} 1b\ns_mov_b32 s0, 0\n3:");
        [forward, backward]
            .map(|text| Case::new(text, move |w, after| after.set_s(0, 1, is_taken(w).into())).weight(16))
    }));
}

#[test]
fn conditions_as_operands() {
    check(CONDITIONS.into_iter().flat_map(|(name, holds)| {
        [
            Case::new(format!("s_mov_b32 s0, src_{name}"), move |w, after| {
                after.set_s(0, 1, holds(w).into())
            }),
            each_lane(format!("v_mov_b32 v0, src_{name}"), 0, move |wave, _| holds(wave).into()),
        ]
        .map(|case| case.weight(16))
    }));
}

#[test]
fn calls_and_loops() {
    // The callee triples s0, and the caller then adds one.
    let calls = [
        "s_call_b64 s[44:45], 1f",
        "s_getpc_b64 s[46:47]\n3: s_add_u32 s46, s46, 1f-3b\ns_addc_u32 s47, s47, 0\ns_swappc_b64 s[44:45], s[46:47]",
        "s_getpc_b64 s[44:45]\n3: s_add_u32 s44, s44, 1f-3b\ns_addc_u32 s45, s45, 0\ns_swappc_b64 s[44:45], s[44:45]",
    ];
    let calls = calls.map(|call| {
        let text = format!("{call}\ns_add_u32 s0, s0, 1\ns_branch 2f\n1: s_mul_i32 s0, s0, 3\ns_setpc_b64 s[44:45]\n2: s_cmp_eq_u32 0, 0");
        Case::new(text, |before, after| {
            after.set_s(0, 1, 3 * before.s(0, 1) + 1);
            after.set_s(SCC, 1, 1);
        })
    });
    // Each lane leaves the loop after its own number of rounds.
    let text = "s_mov_b64 s[44:45], exec\nv_and_b32 v20, 7, v0\n1: v_cmpx_ne_u32 s[46:47], 0, v20\n\
                v_add_u32 v1, v1, v20\nv_add_u32 v20, -1, v20\ns_cbranch_execnz 1b\ns_mov_b64 exec, s[44:45]";
    let diverging =
        each_lane(text, 1, |wave, lane| wave.v(lane, 1, 1) + (0..=wave.v(lane, 0, 1) % 8).sum::<u128>());
    check(calls.into_iter().chain([diverging]));
}

#[test]
fn hints_change_nothing() {
    #[rustfmt::skip]
    let lines = [
        "s_nop 3", "s_sleep 1", "s_wakeup", "s_barrier", "s_setprio 2", "s_icache_inv", "s_incperflevel 1",
        "s_decperflevel 1", "s_ttracedata", "s_waitcnt vmcnt(0)", "s_dcache_inv", "s_dcache_inv_vol",
        "s_dcache_wb_vol", "ds_nop", "buffer_wbl2", "buffer_wbinvl1", "buffer_wbinvl1_vol",
        "s_atc_probe 4, s[56:57], 0", "s_atc_probe_buffer 4, s[56:59], 0",
    ];
    let own = [("buffer_invl2", GFX90A), ("buffer_inv sc1", GFX942)];
    let nothing = |text| Case::new(text, |_, _| {});
    check(lines.map(nothing).into_iter().chain(own.map(|(text, target)| nothing(text).only(target))));
}

#[test]
fn the_mode_register() {
    let fields = [(0, 2), (2, 2), (0, 4), (4, 2), (4, 4), (3, 6), (8, 1), (9, 1), (0, 10), (23, 1)];
    let cases = fields.into_iter().flat_map(|(low, bits)| {
        let register = format!("hwreg(HW_REG_MODE, {low}, {bits})");
        let set = move |before: &Wave, after: &mut Wave, value| {
            after.set_s(MODE, 1, insert(before.s(MODE, 1), low, bits, value))
        };
        [
            Case::new(format!("s_getreg_b32 m0, {register}"), move |w, after| {
                after.set_s(M0, 1, field(w.s(MODE, 1), low, bits))
            }),
            Case::new(format!("s_setreg_b32 {register}, s3"), move |w, after| set(w, after, w.s(3, 1))),
            Case::new(format!("s_setreg_imm32_b32 {register}, 0xabcde5"), move |w, after| {
                set(w, after, 0xab_cde5)
            }),
        ]
    });
    check(cases.map(|case| case.input(|wave, random| wave.set_s(MODE, 1, random.mode()))));
}
