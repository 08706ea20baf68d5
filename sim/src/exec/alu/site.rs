//! Binds a function to the operands of one operation.
//!
//! Common functions get a vectorised loop each. Rare ones, and rare floating-point modes, share one loop
//! that calls them lane by lane, which keeps the engine small and quick to compile.

use wavesim_isa::program::{Compute, FloatMode, Operand};

use super::rows;
use super::value::{Inputs, Kind, Output, Value};
use crate::exec::code::Handler;
use crate::exec::{Wave, lanes_of};

/// How often a function is computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::exec) enum Scope {
    Lanes,
    Once,
}

#[derive(Clone, Copy)]
pub(super) struct Site {
    pub compute: Compute,
    pub scope: Scope,
}

/// What the shared loop needs to know of a function's type.
struct Signature {
    sources: [Kind; 4],
    result: Kind,
    has_flag: bool,
}

impl Signature {
    const fn of<I: Inputs, O: Output>() -> Self {
        Self { sources: I::KINDS, result: O::Value::KIND, has_flag: O::HAS_FLAG }
    }
}

const fn is_fast<I: Inputs, O: Output>() -> bool {
    I::IS_FAST && O::Value::IS_FAST
}

impl Site {
    /// A common function that no floating-point mode affects.
    pub fn plain<I: Inputs, O: Output>(
        self,
        function: impl Fn(I) -> O + Copy + Send + Sync + 'static,
    ) -> Handler {
        let compute = self.compute;
        if const { !is_fast::<I, O>() } {
            self.rare(move |inputs, _| function(inputs))
        } else if self.scope == Scope::Once {
            Box::new(move |wave| {
                once(
                    wave,
                    &compute,
                    &Signature::of::<I, O>(),
                    |bits| raw(function(I::from_raw(bits)).split()),
                )
            })
        } else {
            Box::new(move |wave| rows::apply(wave, &compute, function))
        }
    }

    /// A common function whose denormal inputs and results the mode may flush.
    pub fn modal<I: Inputs, O: Output>(
        self,
        function: impl Fn(I, FloatMode) -> O + Copy + Send + Sync + 'static,
    ) -> Handler {
        if const { !is_fast::<I, O>() } {
            return self.rare(function);
        } else if self.scope == Scope::Lanes {
            return Box::new(move |wave| {
                let mode = self.mode(wave);
                rows::apply(
                    wave,
                    &self.compute,
                    #[inline(always)]
                    |inputs: I| function(inputs.read(mode), mode).written(mode),
                );
            });
        }
        self.rare(function)
    }

    /// A common function that rounds: `nearest` in the usual mode, and `directed` in any other.
    pub fn rounded<I: Inputs, O: Output>(
        self,
        nearest: impl Fn(I) -> O + Copy + Send + Sync + 'static,
        directed: impl Fn(I, FloatMode) -> O + Copy + Send + Sync + 'static,
    ) -> Handler {
        if const { !is_fast::<I, O>() } {
            self.rare(
                move |inputs, mode| {
                    if O::rounds_natively(mode) { nearest(inputs) } else { directed(inputs, mode) }
                },
            )
        } else {
            let (usual, flushing, unusual) =
                (self.plain(nearest), self.modal(move |inputs, _| nearest(inputs)), self.rare(directed));
            Box::new(move |wave| {
                let mode = self.mode(wave);
                let flushes = I::FORMAT.is_some_and(|format| mode.flushes_inputs(format))
                    || O::Value::FORMAT.is_some_and(|format| mode.flushes_results(format));
                match (O::rounds_natively(mode), flushes) {
                    (true, false) => usual(wave),
                    (true, true) => flushing(wave),
                    (false, _) => unusual(wave),
                }
            })
        }
    }

    /// A function that is called for each active lane. The mode may flush its denormal inputs and results.
    pub fn rare<I: Inputs, O: Output>(
        self,
        function: impl Fn(I, FloatMode) -> O + Send + Sync + 'static,
    ) -> Handler {
        let erased = move |bits, mode| raw(function(I::from_raw(bits).read(mode), mode).written(mode));
        self.lane_by_lane(Signature::of::<I, O>(), Box::new(erased))
    }

    #[inline(always)]
    fn mode(&self, wave: &Wave) -> FloatMode {
        self.compute.mode.apply(wave.mode())
    }

    fn lane_by_lane(self, signature: Signature, function: Box<Erased>) -> Handler {
        Box::new(move |wave| {
            let (compute, mode) = (&self.compute, self.mode(wave));
            if self.scope == Scope::Once {
                return once(wave, compute, &signature, |bits| function(bits, mode));
            }
            let (result, mut flags) = (usize::from(compute.result.unwrap_or(0)), 0);
            for lane in lanes_of(wave.pair(compute.mask)) {
                let source = |index: usize| match signature.sources[index] {
                    Kind::Flag => wave.lane_pair(compute.sources[index], 0) >> lane & 1,
                    kind => read(wave, compute.sources[index], kind, lane),
                };
                let (value, flag) = function(std::array::from_fn(source), mode);
                flags |= u64::from(flag) << lane;
                if signature.result != Kind::Absent {
                    wave.rows[result].0[lane] = value as u32;
                }
                if signature.result == Kind::Pair {
                    wave.rows[result + 1].0[lane] = (value >> 32) as u32;
                }
            }
            if let (Some(register), true) = (compute.flag, signature.has_flag) {
                wave.set_pair(register, flags);
            }
        })
    }
}

type Erased = dyn Fn([u64; 4], FloatMode) -> (u64, bool) + Send + Sync;

#[inline(always)]
fn raw((value, flag): (impl Value, bool)) -> (u64, bool) {
    (value.raw(), flag)
}

#[inline(always)]
fn read(wave: &Wave, operand: Operand, kind: Kind, lane: usize) -> u64 {
    match kind {
        Kind::Absent => 0,
        Kind::Word | Kind::Flag => wave.lane_word(operand, lane).into(),
        Kind::Pair => wave.lane_pair(operand, lane),
    }
}

#[inline(always)]
fn once(
    wave: &mut Wave,
    compute: &Compute,
    signature: &Signature,
    function: impl Fn([u64; 4]) -> (u64, bool),
) {
    let [a, b, c, d] = signature.sources;
    let from = &compute.sources;
    let (value, flag) = function([
        read(wave, from[0], a, 0),
        read(wave, from[1], b, 0),
        read(wave, from[2], c, 0),
        read(wave, from[3], d, 0),
    ]);
    match (compute.result, signature.result) {
        (Some(register), Kind::Word) => wave.set_word(register as u8, value as u32),
        (Some(register), Kind::Pair) => wave.set_pair(register as u8, value),
        _ => {}
    }
    if let Some(register) = compute.flag {
        wave.set_word(register, if signature.has_flag { flag } else { value != 0 }.into());
    }
}
