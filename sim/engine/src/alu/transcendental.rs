//! Exponentials and logarithms of singles, in double precision and with no branch, so that their loops vectorise. The
//! error is below 2^-50, so the results are rounded correctly for all but a few inputs.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this to a small number rounds it to a whole one, which is left in the sum's low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The Taylor series of 2^x.
const EXP2: [f64; 14] = {
    let (mut terms, mut power) = ([1.0; _], 1);
    while power < terms.len() {
        terms[power] = terms[power - 1] * LN_2 / power as f64;
        power += 1;
    }
    terms
};

/// The series of log2((1 + x) / (1 - x)) / x, in powers of x^2.
const LOG2: [f64; 11] = {
    let (mut terms, mut power) = ([0.0; _], 0);
    while power < terms.len() {
        terms[power] = 2.0 * LOG2_E / (2 * power + 1) as f64;
        power += 1;
    }
    terms
};

/// A polynomial's value. Its even and odd terms are summed apart, so that the host can overlap the two.
#[inline(always)]
fn polynomial<const N: usize>(terms: &[f64; N], x: f64) -> f64 {
    let mut sums = [0.0; 2];
    for power in (1..N).rev() {
        sums[power % 2] = sums[power % 2] * (x * x) + terms[power];
    }
    terms[0] + (sums[1] + sums[0] * x) * x
}

/// Two to the power of a number that a single can hold.
#[inline(always)]
pub(super) fn exp2(power: f64) -> f64 {
    // Beyond these, a single overflows or underflows.
    let power = power.clamp(-200.0, 200.0);
    let whole = power + ROUNDER;
    let scale = f64::from_bits(whole.to_bits().wrapping_add(1023) << 52);
    if power.is_nan() { power } else { polynomial(&EXP2, power - (whole - ROUNDER)) * scale }
}

/// The logarithm of a number that a single can hold.
#[inline(always)]
pub(super) fn log2(value: f64) -> f64 {
    // The mantissa is brought within a factor of the root of two from one.
    let biased = value.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let mantissa = f64::from_bits(value.to_bits().wrapping_sub(biased << 52).wrapping_add(1f64.to_bits()));
    let exponent = f64::from_bits(ROUNDER.to_bits() + biased) - (ROUNDER + 1023.0);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let logarithm = exponent + ratio * polynomial(&LOG2, ratio * ratio);
    let special = if value == 0.0 {
        f64::NEG_INFINITY
    } else if value < 0.0 {
        -f64::NAN
    } else {
        value
    };
    if (value > 0.0) & (value < f64::INFINITY) { logarithm } else { special }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn singles_of_every_size_get_the_results_of_the_hosts_library() {
        let edges = [0.0, -0.0, 1.0, 128.0, -149.0, -150.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
        for single in (0..=u32::MAX).step_by(4099).map(f32::from_bits).chain(edges) {
            let value = f64::from(single);
            for (ours, hosts) in [(exp2(value), value.exp2()), (log2(value), value.log2())] {
                let is_same =
                    (ours as f32).to_bits() == (hosts as f32).to_bits() || ours.is_nan() && hosts.is_nan();
                assert!(is_same, "{single:e} gives {ours:e}, not {hosts:e}");
            }
        }
    }
}
