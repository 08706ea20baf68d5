//! The loop at the heart of the engine: a function of one lane, applied to rows.
//!
//! Every operand becomes a whole row first, and results gather in local rows, so the loop has no branch and
//! no aliasing, and the compiler turns it into vector instructions. The mask applies only when writing back.

use wavesim_isa::program::{Compute, LANES, Operand};

use super::lanewise::{self, Signature};
use super::value::{Inputs, Kind, Output, Value};
use crate::exec::{Row, Wave, mask_of};

/// Up to this many lanes are quicker one at a time.
const FEW_LANES: u32 = 2;

/// The low and high words of a source. `spare` holds them if they are not in rows already.
#[inline(always)]
fn words<'a>(wave: &'a Wave, operand: Operand, kind: Kind, spare: &'a mut [Option<Row>; 2]) -> [&'a Row; 2] {
    let [low, high] = spare;
    match (kind, operand) {
        (Kind::Absent, _) => [&Row::ZERO; 2],
        (Kind::Flag, _) => [low.insert(Row::of_mask(wave.lane_pair(operand, 0))), &Row::ZERO],
        (Kind::Word, Operand::Row(row)) => [&wave.rows[usize::from(row)], &Row::ZERO],
        (Kind::Word, _) => [low.insert(Row([wave.lane_word(operand, 0); LANES])), &Row::ZERO],
        (Kind::Pair, Operand::Row(row)) => [&wave.rows[usize::from(row)], &wave.rows[usize::from(row) + 1]],
        (Kind::Pair, _) => {
            let value = wave.lane_pair(operand, 0);
            [low.insert(Row([value as u32; LANES])), high.insert(Row([(value >> 32) as u32; LANES]))]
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
        let (mut low, mut high, mut flags) = (Row::ZERO, Row::ZERO, [0; LANES]);
        let mut spare = ([None, None], [None, None], [None, None], [None, None]);
        let a = words(wave, compute.sources[0], I::KINDS[0], &mut spare.0);
        let b = words(wave, compute.sources[1], I::KINDS[1], &mut spare.1);
        let c = words(wave, compute.sources[2], I::KINDS[2], &mut spare.2);
        let d = words(wave, compute.sources[3], I::KINDS[3], &mut spare.3);
        for (lane, byte) in flags.iter_mut().enumerate() {
            let bits = |[low, high]: [&Row; 2]| u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32;
            let (value, flag) = function(I::from_raw([bits(a), bits(b), bits(c), bits(d)])).split();
            (low.0[lane], high.0[lane]) = (value.raw() as u32, (value.raw() >> 32) as u32);
            *byte = u8::from(flag).wrapping_neg();
        }

        let result = usize::from(compute.result.unwrap_or(0));
        if O::Value::KIND != Kind::Absent {
            wave.rows[result].merge(&low, mask);
        }
        if O::Value::KIND == Kind::Pair {
            wave.rows[result + 1].merge(&high, mask);
        }
        if let (Some(register), true) = (compute.flag, O::HAS_FLAG) {
            wave.set_pair(register, mask_of(&flags) & mask);
        }
    }
}
