//! The loop at the heart of the engine: a function of one lane, applied to rows.
//!
//! Every operand becomes a whole row first, and results gather in local rows, so the loop has no branch and
//! no aliasing, and the compiler turns it into vector instructions. The mask applies only when writing back.

use wavesim_isa::program::{Compute, LANES, Operand};

use super::lanewise::{self, Signature};
use super::value::{Inputs, Kind, Output, Value};
use crate::exec::{PART, Row, Wave, mask_of};

/// Up to this many lanes are quicker one at a time.
const FEW_LANES: u32 = 2;

type Part = Row<PART>;

/// The low and high words of one part of a source. `spare` holds them if they are not in rows already.
#[inline(always)]
fn words<'a>(
    wave: &'a Wave,
    part: usize,
    operand: Operand,
    kind: Kind,
    spare: &'a mut [Option<Part>; 2],
) -> [&'a [u32; PART]; 2] {
    let ([low, high], zero) = (spare, &Part::ZERO.0);
    match (kind, operand) {
        (Kind::Absent, _) => [zero; 2],
        (Kind::Word | Kind::Flag, Operand::Row(row)) => [wave.rows.part(row, part), zero],
        (Kind::Pair, Operand::Row(row)) => [wave.rows.part(row, part), wave.rows.part(row + 1, part)],
        (Kind::Flag, _) => [&low.insert(Part::of_mask(wave.lane_pair(operand, 0) >> (PART * part))).0, zero],
        (Kind::Word, _) => [&low.insert(Row([wave.lane_word(operand, 0); PART])).0, zero],
        (Kind::Pair, _) => {
            let value = wave.lane_pair(operand, 0);
            [&low.insert(Row([value as u32; PART])).0, &high.insert(Row([(value >> 32) as u32; PART])).0]
        }
    }
}

vectorised! {
    /// `function` also sees the values of inactive lanes, so it must accept anything.
    pub(super) fn apply<I: Inputs, O: Output, F: Fn(I) -> O>(wave: &mut Wave, compute: &Compute, function: F) {
        let mask = wave.pair(compute.mask);
        // Serial code runs on one lane.
        if mask.count_ones() <= FEW_LANES {
            let function = |bits| function(I::from_raw(bits)).to_raw();
            return lanewise::each(wave, compute, &Signature::of::<I, O>(), function);
        }
        let (mut all_flags, mut part) = (0, usize::from(mask & Part::ALL == 0));
        loop {
            let (mut low, mut high, mut flags) = (Part::ZERO, Part::ZERO, [0; PART]);
            let mut spare = ([None, None], [None, None], [None, None], [None, None]);
            let a = words(wave, part, compute.sources[0], I::KINDS[0], &mut spare.0);
            let b = words(wave, part, compute.sources[1], I::KINDS[1], &mut spare.1);
            let c = words(wave, part, compute.sources[2], I::KINDS[2], &mut spare.2);
            let d = words(wave, part, compute.sources[3], I::KINDS[3], &mut spare.3);
            for (lane, byte) in flags.iter_mut().enumerate() {
                let bits = |[low, high]: [&[u32; PART]; 2]| u64::from(low[lane]) | u64::from(high[lane]) << 32;
                let (value, flag) = function(I::from_raw([bits(a), bits(b), bits(c), bits(d)])).split();
                let word = if O::Value::KIND == Kind::Absent { u32::from(flag).wrapping_neg() } else { value.raw() as u32 };
                (low.0[lane], high.0[lane], *byte) = (word, (value.raw() >> 32) as u32, u8::from(flag).wrapping_neg());
            }

            let active = mask >> (PART * part) & Part::ALL;
            if let Some(result) = compute.result {
                low.merge_into(wave.rows.part_mut(result, part), active);
                if O::Value::KIND == Kind::Pair {
                    high.merge_into(wave.rows.part_mut(result + 1, part), active);
                }
            }
            if O::HAS_FLAG && compute.flag.is_some() {
                all_flags |= (mask_of(&flags) & active) << (PART * part);
            }
            part += 1;
            if part == LANES / PART || mask >> PART == 0 {
                break;
            }
        }
        if let (Some(register), true) = (compute.flag, O::HAS_FLAG) {
            wave.set_pair(register, all_flags);
        }
    }
}
