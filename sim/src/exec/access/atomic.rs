//! Atomic updates.

use half::{bf16, f16};
use wavesim_isa::program::{Atomic, AtomicOp, LANES};

use super::Lanes;
use crate::exec::alu::{maximum, minimum};
use crate::exec::{Row, Wave, lanes_of};
use crate::memory::Span;

/// Says whether memory changed. `data` holds the two operands, one after the other.
pub(super) fn execute(
    atomic: &Atomic,
    span: &Span,
    lanes: &Lanes,
    bytes: u8,
    data: &[Row],
    wave: &mut Wave,
) -> bool {
    let (words, mut olds, mut changed) = (bytes / 4, [0; LANES], false);
    let (a, b) = data.split_at(words.into());
    let operand =
        |rows: &[Row], lane: usize| rows.iter().rev().fold(0, |it, row| it << 32 | u64::from(row.0[lane]));
    let mut update = |offset: usize, mask: u64| {
        changed |= span.update(offset, bytes.into(), |old| {
            lanes_of(mask).fold(old, |old, lane| {
                olds[lane] = old;
                let new = combine(atomic.op, words == 2, old, operand(a, lane), operand(b, lane));
                if words == 2 { new } else { new & 0xffff_ffff }
            })
        });
    };
    // Lanes that share one address take their turns within one update of it.
    if lanes.least == lanes.greatest {
        update(0, lanes.mask);
    } else {
        lanes_of(lanes.mask).for_each(|lane| update(lanes.offset(lane), 1 << lane));
    }
    if let Some(to) = atomic.to {
        for word in 0..words {
            wave.write(to.word(word), &Row(olds.map(|old| (old >> (32 * word)) as u32)), lanes.mask);
        }
    }
    changed
}

/// The new value. Four-byte values come with a zero high word, and that word of the result is ignored.
#[inline(always)]
fn combine(op: AtomicOp, is_wide: bool, old: u64, a: u64, b: u64) -> u64 {
    let signed = |value: &u64| if is_wide { *value as i64 } else { i64::from(*value as i32) };
    let float = |single: fn(f32, f32) -> f32, double: fn(f64, f64) -> f64| match is_wide {
        true => double(f64::from_bits(old), f64::from_bits(a)).to_bits(),
        false => single(f32::from_bits(old as u32), f32::from_bits(a as u32)).to_bits().into(),
    };
    let halves = |add: fn(u16, u16) -> u16| {
        u64::from(add(old as u16, a as u16)) | u64::from(add((old >> 16) as u16, (a >> 16) as u16)) << 16
    };
    match op {
        AtomicOp::Swap => a,
        AtomicOp::CompareSwap if old == b => a,
        AtomicOp::CompareSwapFloat if is_wide && f64::from_bits(old) == f64::from_bits(b) => a,
        AtomicOp::CompareSwapFloat if !is_wide && f32::from_bits(old as u32) == f32::from_bits(b as u32) => a,
        AtomicOp::CompareSwap | AtomicOp::CompareSwapFloat => old,
        AtomicOp::Add => old.wrapping_add(a),
        AtomicOp::Sub => old.wrapping_sub(a),
        AtomicOp::ReverseSub => a.wrapping_sub(old),
        AtomicOp::MinSigned => std::cmp::min_by_key(old, a, signed),
        AtomicOp::MaxSigned => std::cmp::max_by_key(old, a, signed),
        AtomicOp::Min => old.min(a),
        AtomicOp::Max => old.max(a),
        AtomicOp::And => old & a,
        AtomicOp::Or => old | a,
        AtomicOp::Xor => old ^ a,
        AtomicOp::MaskOr => old & !a | b,
        AtomicOp::Increment if old >= a => 0,
        AtomicOp::Increment => old + 1,
        AtomicOp::Decrement if old == 0 || old > a => a,
        AtomicOp::Decrement => old - 1,
        AtomicOp::Wrap => old.checked_sub(a).unwrap_or(old.wrapping_add(b)),
        AtomicOp::SwapMarkedWords => {
            let marks = a & 0x8000_0000_8000_0000;
            let replaced = (marks >> 31) * 0xffff_ffff;
            old & !replaced | a & replaced & !marks
        }
        AtomicOp::AddFloat => float(|old, a| old + a, |old, a| old + a),
        AtomicOp::MinFloat => float(|old, a| minimum(old, a, true), |old, a| minimum(old, a, true)),
        AtomicOp::MaxFloat => float(|old, a| maximum(old, a, true), |old, a| maximum(old, a, true)),
        AtomicOp::AddHalves => halves(|old, a| (f16::from_bits(old) + f16::from_bits(a)).to_bits()),
        AtomicOp::AddBfloats => halves(|old, a| (bf16::from_bits(old) + bf16::from_bits(a)).to_bits()),
    }
}
