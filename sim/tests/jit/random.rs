//! Numbers and functions that are likely to show a difference.

use rand::prelude::*;
use wavesim_ir::{Function, WordOp};

/// A word at or near the edge of an integer or a floating-point format, or any word.
pub fn word(random: &mut StdRng) -> u32 {
    const EDGES: [u32; 20] = [
        0x7f80_0000,
        0x7fc0_0000,
        0x7fa0_0001,
        0x0080_0000,
        0x3f80_0000,
        0x4f00_0000,
        0x4f80_0000,
        0x3f00_0000,
        0x7ff0_0000,
        0x7ff8_0000,
        0x0010_0000,
        0x3ff0_0000,
        0x41e0_0000,
        0x41f0_0000,
        0x7c00,
        0x7e00,
        0x0400,
        0x3c00,
        0x477f_f000,
        0x40ef_fe00,
    ];
    let sign = *[0, 0, 1 << 31, 1 << 15].choose(random).unwrap();
    match random.random_range(0..8) {
        0 => random.random_range(0..3) ^ sign,
        1 => random.random_range(0..70),
        2 => ((1u64 << random.random_range(0..33)) as u32).wrapping_add_signed(random.random_range(-70..70)),
        3 => EDGES.choose(random).unwrap().wrapping_add_signed(random.random_range(-1..2)) ^ sign,
        4 => ordinary_word(random),
        5 => u32::MAX << random.random_range(0..32),
        _ => random.random(),
    }
}

/// A word that is neither huge nor tiny as a single, or as the high word of a double.
pub fn ordinary_word(random: &mut StdRng) -> u32 {
    random.random_range(0x3c00_0000..0x4400_0000) | random.random::<u32>() & 1 << 31
}

/// Every function, with the parameters that instructions have.
pub fn functions() -> Vec<Function> {
    use WordOp::{Dot, NarrowMulAdd, SumDistances};
    let signs = [false, true].into_iter().flat_map(|signed| {
        let narrow = [16, 24].map(|bits| NarrowMulAdd { bits, signed, saturate: false });
        narrow.into_iter().chain([WordOp::MulHigh24 { signed }, WordOp::WideMulAdd { signed }])
    });
    let mut all = Function::all();
    all.retain(|it| !matches!(it, Function::Word(NarrowMulAdd { .. } | Dot { .. } | SumDistances { .. })));
    all.extend(signs.chain([0x96, 0xe8, 0x1b].map(WordOp::Logic)).map(Function::Word));
    all
}
