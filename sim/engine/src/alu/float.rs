//! Floating-point functions.
//!
//! Where hardware gives an approximation (reciprocals, roots, exponentials, logarithms and sines), these give
//! the result computed in double precision and rounded to nearest, which is within its documented error.

use std::f64::consts::TAU;

use rustc_apfloat::Float as _;
use wavesim_ir::{FloatMode, FloatOp, FloatType, Rounding};

use super::binder::{Binder, BoundFunction};
use super::format::{Float, directed_scaled, scaled};
use super::value::Value;
use super::{divide, transcendental};

pub(super) fn handler<T: Float>(binder: Binder, op: FloatOp) -> BoundFunction {
    let multiply = |(a, b): (T, T), mode| T::directed(mode, |round| a.soft().mul_r(b.soft(), round));
    match op {
        FloatOp::Add => binder.rounded(
            |(a, b): (T, T)| first_nan(a, a + b),
            |(a, b), mode| T::directed(mode, |round| a.soft().add_r(b.soft(), round)),
        ),
        FloatOp::Sub => binder.rounded(
            |(a, b): (T, T)| a - b,
            |(a, b), mode| T::directed(mode, |round| a.soft().sub_r(b.soft(), round)),
        ),
        FloatOp::Mul => binder.rounded(|(a, b): (T, T)| first_nan(a, a * b), multiply),
        FloatOp::MulZeroWins => binder.lane_by_lane(move |(a, b): (T, T), mode| {
            if a.is_zero() || b.is_zero() { T::narrow(0.0) } else { multiply((a, b), mode) }
        }),
        FloatOp::Fma => {
            binder.rounded(|(a, b, c): (T, T, T)| fma(a, b, c), |(a, b, c), mode| directed_fma(a, b, c, mode))
        }
        FloatOp::Divide => binder.rounded(
            |(a, b): (T, T)| a / b,
            |(a, b), mode| T::directed(mode, |round| a.soft().div_r(b.soft(), round)),
        ),
        FloatOp::Min => binder.flushing(|(a, b): (T, T), mode| minimum(a, b, mode.signals_nan())),
        FloatOp::Max => binder.flushing(|(a, b): (T, T), mode| maximum(a, b, mode.signals_nan())),
        FloatOp::Median => {
            binder.lane_by_lane(|(a, b, c): (T, T, T), mode| median(a, b, c, mode.signals_nan()))
        }
        FloatOp::Trunc => in_double::<T>(binder, f64::trunc),
        FloatOp::Ceil => in_double::<T>(binder, f64::ceil),
        FloatOp::Floor => in_double::<T>(binder, f64::floor),
        FloatOp::RoundEven => in_double::<T>(binder, f64::round_ties_even),
        FloatOp::Fract => binder.rounded(
            |(a,): (T,)| fraction(a, |floor| a - floor),
            |(a,), mode| fraction(a, |floor| T::directed(mode, |round| a.soft().sub_r(floor.soft(), round))),
        ),
        FloatOp::Exp2 if T::FORMAT == Some(FloatType::F32) => in_double::<f32>(binder, transcendental::exp2),
        FloatOp::Log2 if T::FORMAT == Some(FloatType::F32) => in_double::<f32>(binder, transcendental::log2),
        FloatOp::Exp2 => binder.lane_by_lane(|(a,): (T,), mode| {
            limit_overflow(T::narrow(a.widen().exp2()), a.is_finite(), mode)
        }),
        FloatOp::Log2 => binder.lane_by_lane(|(a,): (T,), _| T::narrow(a.widen().log2())),
        FloatOp::Reciprocal => {
            binder.flushing(|(a,): (T,), mode| limit_overflow(T::narrow(1.0) / a, !a.is_zero(), mode))
        }
        FloatOp::ReciprocalRoot => in_double::<T>(binder, |a| 1.0 / a.sqrt()),
        FloatOp::Root => in_double::<T>(binder, f64::sqrt),
        FloatOp::RoundedRoot => {
            binder.rounded(|(a,): (T,)| T::narrow(a.widen().sqrt()), |(a,), mode| directed_root(a, mode))
        }
        FloatOp::Sin => binder.lane_by_lane(|(a,): (T,), _| T::narrow(a.widen().sin())),
        FloatOp::Cos => binder.lane_by_lane(|(a,): (T,), _| T::narrow(a.widen().cos())),
        FloatOp::Tanh => binder.lane_by_lane(|(a,): (T,), _| T::narrow(a.widen().tanh())),
        FloatOp::SinTurns => binder.lane_by_lane(|(a,): (T,), _| T::narrow(sin_turns(a.widen()))),
        FloatOp::CosTurns => binder.lane_by_lane(|(a,): (T,), _| T::narrow(cos_turns(a.widen()))),
        FloatOp::Ldexp => {
            binder.rounded(|(a, b): (T, i32)| scaled(a, b), |(a, b), mode| directed_scaled(a, b, mode))
        }
        FloatOp::Mantissa => binder.lane_by_lane(|(a,): (T,), _| first_nan(a, scaled(a, -frexp_exponent(a)))),
        FloatOp::Exponent => {
            binder.lane_by_lane(|(a,): (T,), _| T::Exponent::from_raw(frexp_exponent(a) as u64))
        }
        FloatOp::Saturate => binder.flushing(|(a,): (T,), mode| {
            let (zero, one) = (T::narrow(0.0), T::narrow(1.0));
            let is_zero = if a.is_nan() { mode.saturates_nan() } else { a <= zero };
            if is_zero {
                zero
            } else if a > one {
                one
            } else {
                a
            }
        }),
        FloatOp::ScaleIfFlushing => binder.lane_by_lane(|(a, b): (T, i32), mode| {
            let applies = T::FORMAT.is_some_and(|format| mode.flushes_results(format)) && !mode.signals_nan();
            let result = if applies { directed_scaled(a, b, mode) } else { a };
            // Scaling loses the sign of a zero, and so of a result that is flushed.
            if applies && result.exponent() == 0 { T::narrow(0.0) } else { result }
        }),
        FloatOp::Class => binder.flushing(|(a, b): (T, u32), _| ((), b >> class(a) & 1 != 0)),
        FloatOp::DivideScale => binder.flushing(|(a, b, c): (T, T, T), _| divide::scale(a, b, c)),
        FloatOp::DivideFma => binder.rounded(
            |(a, b, c, d): (T, T, T, bool)| {
                if d { divide::unscaling_fma(a, b, c, FloatMode(0)) } else { fma(a, b, c) }
            },
            |(a, b, c, d), mode| {
                if d { divide::unscaling_fma(a, b, c, mode) } else { directed_fma(a, b, c, mode) }
            },
        ),
        FloatOp::DivideFixup => binder.flushing(|(a, b, c): (T, T, T), _| divide::fix_up(a, b, c)),
    }
}

/// `operand`, quieted, if it is a NaN, and otherwise `result`. Of several NaNs the host returns that of its first operand,
/// but Rust's compiler may swap the operands.
#[inline(always)]
fn first_nan<T: Float>(operand: T, result: T) -> T {
    if operand.is_nan() { operand.quieted() } else { result }
}

#[inline(always)]
fn fma<T: Float>(a: T, b: T, c: T) -> T {
    first_nan(a, first_nan(b, first_nan(c, a.fma(b, c))))
}

/// Binds a function that is exact, or as good as exact, in double precision.
fn in_double<T: Float>(
    binder: Binder,
    function: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static,
) -> BoundFunction {
    binder.flushing(
        #[inline(always)]
        move |(a,): (T,), _| first_nan(a, T::narrow(function(a.widen()))),
    )
}

/// The fractional part of `value`, kept below one. `subtract` gives `value` minus its argument.
#[inline(always)]
fn fraction<T: Float>(value: T, subtract: impl Fn(T) -> T) -> T {
    let (fraction, below_one) =
        (subtract(T::narrow(value.widen().floor())), T::from_raw(T::narrow(1.0).raw() - 1));
    if fraction > below_one { below_one } else { fraction }
}

/// Replaces an infinite `result` with the largest `f16`, if the mode asks for that and the exact result `is_finite`.
#[inline(always)]
fn limit_overflow<T: Float>(result: T, is_finite: bool, mode: FloatMode) -> T {
    let limits = T::FORMAT == Some(FloatType::F16) && mode.limits_half_overflow();
    if limits && is_finite && result.widen().is_infinite() { T::from_raw(result.raw() - 1) } else { result }
}

/// The square root under directed rounding: the nearest root, moved by one unit if its exact square shows that it lies
/// on the wrong side.
fn directed_root<T: Float>(value: T, mode: FloatMode) -> T {
    let root = T::narrow(value.widen().sqrt());
    let (square, exact) = ((root.quad() * root.quad()).value, value.quad());
    match T::FORMAT.map(|format| mode.rounding(format)) {
        Some(Rounding::Up) if square < exact => T::from_raw(root.raw() + 1),
        Some(Rounding::Down | Rounding::Zero) if square > exact => T::from_raw(root.raw() - 1),
        _ => root,
    }
}

fn directed_fma<T: Float>(a: T, b: T, c: T, mode: FloatMode) -> T {
    T::directed(mode, |round| a.soft().mul_add_r(b.soft(), c.soft(), round))
}

#[inline(always)]
fn choose<T: Float>(a: T, b: T, first_wins: bool, signals: bool) -> T {
    if signals & a.is_signalling() {
        a.quieted()
    } else if signals & b.is_signalling() {
        b.quieted()
    } else if !a.is_nan() & (b.is_nan() | first_wins) {
        a
    } else {
        b
    }
}

#[inline(always)]
pub(crate) fn minimum<T: Float>(a: T, b: T, signals: bool) -> T {
    choose(a, b, (a < b) | (a == b) & a.has_sign(), signals)
}

#[inline(always)]
pub(crate) fn maximum<T: Float>(a: T, b: T, signals: bool) -> T {
    choose(a, b, (a > b) | (a == b) & !a.has_sign(), signals)
}

fn median<T: Float>(a: T, b: T, c: T, signals: bool) -> T {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        return minimum(minimum(a, b, signals), c, signals);
    }
    // The first operand that equals the greatest is dropped, which decides the sign of a zero.
    if a >= b && a >= c { maximum(b, c, signals) } else { maximum(a, if b >= c { c } else { b }, signals) }
}

/// The angle less its nearest whole number of turns, exactly.
fn nearest_turn(turns: f64) -> f64 {
    turns - turns.round_ties_even()
}

pub(super) fn sin_turns(turns: f64) -> f64 {
    let angle = nearest_turn(turns);
    // Folding onto a quarter turn makes the zeros exact.
    let folded = if angle.abs() > 0.25 { 0.5f64.copysign(angle) - angle } else { angle };
    if turns == 0.0 { turns } else { (folded * TAU).sin() }
}

pub(super) fn cos_turns(turns: f64) -> f64 {
    let angle = nearest_turn(turns);
    if angle.is_nan() { angle } else { sin_turns(0.25 - angle.abs()) }
}

pub(super) fn frexp_exponent<T: Float>(value: T) -> i32 {
    match value.exponent() {
        _ if value.is_zero() || !value.is_finite() => 0,
        0 => value.magnitude().raw().ilog2() as i32 + 2 - T::FRACTION_BITS as i32 - T::BIAS,
        exponent => exponent + 1 - T::BIAS,
    }
}

#[inline(always)]
fn class<T: Float>(value: T) -> u32 {
    // The classes zero, denormal, normal and infinite have the bits from 5 down if negative, and from 6 up if positive.
    let rank = u32::from(!value.is_zero()) + u32::from(value.exponent() != 0) + u32::from(!value.is_finite());
    match (value.is_nan(), value.has_sign()) {
        (true, _) => u32::from(!value.is_signalling()),
        (false, true) => 5 - rank,
        (false, false) => 6 + rank,
    }
}
