//! Compiled code against the interpreter, on generated programs. Each must leave the same memory, count the same
//! instructions, take the same cycles and fault at the same place either way.
//!
//! `WAVESIM_TEST_SEEDS=N` tries more programs than the usual few hundred.
#![cfg(target_arch = "x86_64")]

mod inspector;
mod program;
mod random;
mod rig;
mod statements;

use wavesim_ir::FloatMode;
use wavesim_timing::Shortcuts;

use program::{Style, Writer};
use rig::{Mode, Outcome, run};

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("WAVESIM_TEST_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// Runs a program in the interpreter and compiled, and returns the outcome of the compiled run.
fn compare(name: &str, writer: &Writer, [reference, mode]: [Mode; 2], threshold: u16) -> Outcome {
    let (expected, _) = run(writer, reference, None);
    let (actual, segments) = run(writer, mode, Some(threshold));
    if let Some(difference) = expected.difference(&actual) {
        panic!("{name}, {:?}: {difference}\n{}", writer.style, writer.program());
    }
    assert!(segments > 0 || expected.fault.is_some(), "{name}: nothing was compiled");
    actual
}

#[test]
fn every_function_gives_the_interpreters_bits() {
    for (function, seed) in random::functions().into_iter().zip(0..) {
        for round in seeds(1) {
            for (style, mode) in
                [(Style::Masks, 0x3f0), (Style::Masks, 0x100), (Style::Paths, FloatMode::PTX.0)]
            {
                let mut writer = Writer::new(style, seed + (round << 16), mode);
                writer.try_function(function);
                assert!(compare(&format!("{function:?}"), &writer, [Mode::Functional; 2], 0).fault.is_none());
            }
        }
    }
}

fn generated(seed: u64) -> Writer {
    let style = if seed.is_multiple_of(2) { Style::Masks } else { Style::Paths };
    let mut writer = Writer::new(style, seed, if style == Style::Masks { 0x3f0 } else { FloatMode::PTX.0 });
    writer.generate();
    writer
}

#[test]
fn generated_programs_give_the_same_results_and_faults() {
    let faults = seeds(600).filter(|&seed| {
        compare(
            &format!("seed {seed}"),
            &generated(seed),
            [Mode::Functional; 2],
            [0, 0, 3][seed as usize % 3],
        )
        .fault
        .is_some()
    });
    let share = faults.count() as f64 / seeds(600).end as f64;
    assert!((0.02..0.4).contains(&share), "{share} of the programs fault");
}

#[test]
fn generated_programs_take_the_cycles_of_the_plain_model() {
    let modes = [Shortcuts::NONE, Shortcuts { run_ahead: true, ..Shortcuts::NONE }].map(Mode::Timed);
    for seed in seeds(200) {
        compare(&format!("seed {seed}"), &generated(seed), modes, [0, 0, 3][seed as usize % 3]);
    }
}

#[test]
fn an_inspector_sees_the_same_accesses_and_each_unwritten_byte_before_it_is_loaded() {
    let outcomes = seeds(200).map(|seed| {
        compare(&format!("seed {seed}"), &generated(seed), [Mode::Inspected; 2], [0, 0, 3][seed as usize % 3])
    });
    assert!(outcomes.map(|outcome| outcome.seen.afterwards).sum::<usize>() > 1000);
}

#[test]
fn a_new_mask_is_computed_from_what_registers_held_before_the_segment() {
    let mut writer = Writer::new(Style::Masks, 0, 0x3f0);
    writer.write("v3 = vector shl.u32 v2, 2 | v8 = load global s[2:3], v3 {bytes=4}");
    writer.write("barrier");
    writer.write("v9 = vector move.u32 v8 | v8 = vector not.u32 v8");
    writer.write("_, s[126:127] = vector compare.lt.i32 v9, 0");
    writer.record(wavesim_ir::Operand::Vreg(8));
    assert!(compare("the program", &writer, [Mode::Functional; 2], 0).fault.is_none());
}
