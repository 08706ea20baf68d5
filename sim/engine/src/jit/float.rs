//! Compiles floating-point functions, as [`alu`](crate::alu) defines them, to the host's vector instructions. Results that
//! are rounded other than to nearest are left to the interpreter.

use iced_x86::Code::{self, *};
use wavesim_ir::{FloatMode, FloatOp, FloatType, IntType, Number, Relation, Rounding};

use super::double::{Doubles, TRUNCATE};
use super::integer::{Results, widened};
use super::word::{Pair, Word};

/// For each set of outcomes in a [`Relation`], the immediate with which `vcmpps` tests for it.
const COMPARISONS: [u8; 16] =
    [0x0b, 0x11, 0, 0x12, 0x1e, 0x0c, 0x1d, 7, 3, 0x19, 8, 0x1a, 0x16, 4, 0x15, 0x0f];

/// An instruction of the host for singles, and the same for doubles.
type Codes = (Code, Code);

const MULTIPLY: Codes = (VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256);
const DIVIDE: Codes = (VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256);
const FMA: Codes = (VEX_Vfmadd231ps_ymm_ymm_ymmm256, VEX_Vfmadd231pd_ymm_ymm_ymmm256);
const ROOT: Codes = (VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256);

/// A float in each lane.
#[derive(Clone, Copy)]
pub(super) struct Float<'a> {
    format: FloatType,
    /// The word with the sign and the exponent.
    top: Word<'a>,
    /// The rest of a double's fraction, and zero in other formats.
    rest: Word<'a>,
}

/// A compiled function, which is right only if the lanes' operands are ordinary.
pub(super) struct Compiled<'a> {
    pub results: Results<'a>,
    /// The predicate of the lanes for which the results are wrong.
    pub is_extreme: Option<Word<'a>>,
}

impl<'a> Float<'a> {
    /// A source of an operation in `mode`.
    fn read(format: FloatType, words: Pair<'a>, mode: FloatMode) -> Option<Self> {
        let value = match format {
            FloatType::Bf16 => return None,
            FloatType::F16 => Self::of_word(format, words[0] & 0xffff),
            FloatType::F32 => Self::of_word(format, words[0]),
            FloatType::F64 => Self { format, top: words[1], rest: words[0] },
        };
        Some(if mode.flushes_inputs(format) { value.flushed() } else { value })
    }

    /// The words of a result in `mode`.
    fn written(self, mode: FloatMode) -> Pair<'a> {
        let value = if mode.flushes_results(self.format) { self.flushed() } else { self };
        match self.format {
            FloatType::F64 => [value.rest, value.top],
            _ if mode.has_one_nan(self.format) => {
                widened(self.is_nan().select(self.sign_bit() - 1, value.top))
            }
            _ => widened(value.top),
        }
    }

    fn of_word(format: FloatType, top: Word<'a>) -> Self {
        Self { format, top, rest: top.builder.constant(0) }
    }

    /// The bits of the fraction in the top word, and the bias of the exponent.
    fn layout(self) -> (u32, u32) {
        match self.format {
            FloatType::F16 => (10, 15),
            FloatType::F64 => (20, 1023),
            _ => (23, 127),
        }
    }

    fn sign_bit(self) -> u32 {
        self.infinity_bits() + (1 << self.layout().0)
    }

    fn infinity_bits(self) -> u32 {
        (2 * self.layout().1 + 1) << self.layout().0
    }

    fn quiet_bit(self) -> u32 {
        1 << (self.layout().0 - 1)
    }

    /// A constant of the same format, whose fraction lies in the top word.
    fn with_bits(self, top: u32) -> Self {
        Self::of_word(self.format, self.top.builder.constant(top))
    }

    fn one(self) -> Self {
        self.with_bits(self.layout().1 << self.layout().0)
    }

    fn exponent(self) -> Word<'a> {
        (self.top & self.infinity_bits()) >> self.layout().0
    }

    fn has_sign(self) -> Word<'a> {
        (self.top << self.sign_bit().leading_zeros()).is_negative()
    }

    fn is_zero(self) -> Word<'a> {
        (self.top & (self.sign_bit() - 1) | self.rest).equals(0)
    }

    fn is_tiny(self) -> Word<'a> {
        (self.top & self.infinity_bits()).equals(0)
    }

    fn is_not_finite(self) -> Word<'a> {
        (self.top & self.infinity_bits()).equals(self.infinity_bits())
    }

    fn is_nan(self) -> Word<'a> {
        self.compare(Relation::UNORDERED, self)
    }

    fn is_signalling(self) -> Word<'a> {
        self.is_nan() & (self.top & self.quiet_bit()).equals(0)
    }

    fn quieted(self) -> Self {
        Self { top: self.top | self.quiet_bit(), ..self }
    }

    fn flushed(self) -> Self {
        let kept = !self.is_tiny();
        Self { top: self.top & (kept | self.sign_bit()), rest: self.rest & kept, ..self }
    }

    /// This value where `predicate` holds, and `otherwise` elsewhere.
    fn only_if(self, predicate: Word<'a>, otherwise: Self) -> Self {
        let [top, rest] = predicate.select_pair([self.top, self.rest], [otherwise.top, otherwise.rest]);
        Self { top, rest, ..self }
    }

    /// A half or a single, as a single.
    fn single(self) -> Word<'a> {
        if self.format != FloatType::F16 {
            return self.top;
        }
        let halves = self.top.binary(VEX_Vpackusdw_ymm_ymm_ymmm256, self.top);
        halves.unary(VEX_Vpermq_ymm_ymmm256_imm8, Some(0x08)).unary(VEX_Vcvtph2ps_ymm_xmmm128, None)
    }

    fn doubles(self) -> Doubles<'a> {
        match self.format {
            FloatType::F64 => Doubles::from_words([self.rest, self.top]),
            _ => Doubles::from_single(self.single()),
        }
    }

    /// Rounds a single to the nearest half, or leaves it as it is.
    fn from_single(format: FloatType, single: Word<'a>) -> Self {
        let half =
            || single.unary(VEX_Vcvtps2ph_xmmm128_ymm_imm8, Some(0)).unary(VEX_Vpmovzxwd_ymm_xmmm128, None);
        Self::of_word(format, if format == FloatType::F16 { half() } else { single })
    }

    /// Rounds a double to the nearest number in `format`.
    fn from_doubles(format: FloatType, doubles: Doubles<'a>) -> Self {
        let [rest, top] = doubles.words();
        match format {
            FloatType::F64 => Self { format, top, rest },
            // The bits that a single has no room for are folded into its last one, so that only the half is rounded.
            FloatType::F16 => {
                let dropped = (1 << 29) - 1;
                let odd = (rest | ((rest & dropped) + dropped)) & !dropped;
                Self::from_single(format, Doubles::from_words([odd, top]).to_single())
            }
            _ => Self::from_single(format, doubles.to_single()),
        }
    }

    /// The result of an instruction of the host. Halves are computed as singles, which rounds them right for the basic
    /// operations.
    fn packed((for_singles, for_doubles): Codes, sources: &[Self], immediate: Option<u8>) -> Self {
        let Self { format, top, .. } = sources[0];
        if format == FloatType::F64 || format == FloatType::F16 && for_singles == FMA.0 {
            let sources = Vec::from_iter(sources.iter().map(|it| it.doubles()));
            return Self::from_doubles(format, Doubles::packed(for_doubles, &sources, immediate));
        }
        let sources = Vec::from_iter(sources.iter().map(|it| it.single()));
        Self::from_single(format, top.builder.packed(for_singles, &sources, immediate))
    }

    fn compare(self, relation: Relation, other: Self) -> Word<'a> {
        let test = Some(COMPARISONS[usize::from(relation.0 % 16)]);
        match self.format {
            FloatType::F64 => {
                Doubles::packed(VEX_Vcmppd_ymm_ymm_ymmm256_imm8, &[self.doubles(), other.doubles()], test)
                    .words()[0]
            }
            _ => self.top.builder.packed(
                VEX_Vcmpps_ymm_ymm_ymmm256_imm8,
                &[self.single(), other.single()],
                test,
            ),
        }
    }

    fn extreme(self, other: Self, is_least: bool, mode: FloatMode) -> Self {
        let (beats, sign) =
            if is_least { (Relation::LESS, self.has_sign()) } else { (Relation::GREATER, !self.has_sign()) };
        let wins = self.compare(beats, other) | self.compare(Relation::EQUAL, other) & sign;
        let chosen = self.only_if(wins | other.is_nan() & !self.is_nan(), other);
        match mode.signals_nan() {
            true => [other, self]
                .into_iter()
                .fold(chosen, |chosen, it| it.quieted().only_if(it.is_signalling(), chosen)),
            false => chosen,
        }
    }

    /// The predicate that the value is in one of a mask of `classes`.
    fn is_in(self, classes: Word<'a>) -> Word<'a> {
        // Predicates are minus one, so this is zero for a zero, and goes up to three for an infinity.
        let rank = self.is_zero() + self.is_tiny() - self.is_not_finite() + 2;
        let of_number = self.has_sign().select(self.top.builder.constant(5) - rank, rank + 6);
        let class = self.is_nan().select(self.is_signalling() + 1, of_number);
        (classes << !class).is_negative()
    }

    /// The last step of a division, as `divide::fix_up` has it.
    fn fixed_up(self, denominator: Self, numerator: Self) -> Self {
        let (fraction_bits, bias) = self.layout();
        let least =
            (bias + fraction_bits + if self.format == FloatType::F64 { 32 } else { 0 }).wrapping_neg();
        let is_too_small = (numerator.exponent() - denominator.exponent()).is_less(least, true);
        let (infinity, zero) = (self.with_bits(self.infinity_bits()), self.with_bits(0));
        let magnitude =
            infinity.only_if(self.is_not_finite(), Self { top: self.top & (self.sign_bit() - 1), ..self });
        let magnitude =
            zero.only_if(denominator.is_not_finite() | numerator.is_zero() | is_too_small, magnitude);
        let magnitude = infinity.only_if(denominator.is_zero() | numerator.is_not_finite(), magnitude);
        let signed =
            Self { top: magnitude.top | (denominator.top ^ numerator.top) & self.sign_bit(), ..magnitude };
        let is_invalid = denominator.is_zero() & numerator.is_zero()
            | denominator.is_not_finite() & numerator.is_not_finite();
        let result =
            self.with_bits(self.sign_bit() | self.infinity_bits()).quieted().only_if(is_invalid, signed);
        [denominator, numerator]
            .into_iter()
            .fold(result, |result, it| it.quieted().only_if(it.is_nan(), result))
    }
}

/// Whether `mode` rounds results in `format` as the host does.
fn rounds_natively(format: FloatType, mode: FloatMode) -> bool {
    mode.rounding(format) == Rounding::Nearest && !(format == FloatType::F16 && mode.limits_half_overflow())
}

/// Compiles a function, unless it is one of those that are left to the interpreter.
pub(super) fn compute<'a>(
    op: FloatOp,
    format: FloatType,
    sources: [Pair<'a>; 4],
    mode: FloatMode,
) -> Option<Compiled<'a>> {
    let read = |index: usize| Float::read(format, sources[index], mode);
    let (a, mut flag, mut is_extreme) = (read(0).filter(|_| rounds_natively(format, mode))?, None, None);
    let (builder, second) = (a.top.builder, sources[1][0]);
    let binary = |codes| Some(Float::packed(codes, &[a, read(1)?], None));
    let round =
        |how| Float::packed((VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8), &[a], Some(how));
    let value = match op {
        FloatOp::Add => binary((VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256))?,
        FloatOp::Sub => binary((VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256))?,
        FloatOp::Mul => binary(MULTIPLY)?,
        FloatOp::Divide => binary(DIVIDE)?,
        FloatOp::Fma | FloatOp::DivideFma => {
            is_extreme = (op == FloatOp::DivideFma).then_some(sources[3][0]);
            Float::packed(FMA, &[a, read(1)?, read(2)?], None)
        }
        FloatOp::Min | FloatOp::Max => a.extreme(read(1)?, op == FloatOp::Min, mode),
        FloatOp::RoundEven => round(0),
        FloatOp::Floor => round(1),
        FloatOp::Ceil => round(2),
        FloatOp::Trunc => round(TRUNCATE),
        FloatOp::Reciprocal => Float::packed(DIVIDE, &[a.one(), a], None),
        FloatOp::Root | FloatOp::RoundedRoot => Float::packed(ROOT, &[a], None),
        FloatOp::ReciprocalRoot => {
            let root = Doubles::packed(ROOT.1, &[a.doubles()], None);
            Float::from_doubles(
                format,
                Doubles::packed(DIVIDE.1, &[Doubles::constant(builder, 1.0), root], None),
            )
        }
        FloatOp::Ldexp if format != FloatType::F16 => {
            is_extreme = Some(!(second + 1022).is_less(2046, false));
            let factor = Doubles::from_words([builder.constant(0), (second + 1023) << 20]);
            Float::from_doubles(format, Doubles::packed(MULTIPLY.1, &[a.doubles(), factor], None))
        }
        FloatOp::Saturate => {
            let unordered = if mode.saturates_nan() { Relation::UNORDERED.0 } else { 0 };
            let is_zero = a.compare(Relation(Relation::LESS_OR_EQUAL.0 | unordered), a.with_bits(0));
            a.with_bits(0).only_if(is_zero, a.one().only_if(a.compare(Relation::GREATER, a.one()), a))
        }
        FloatOp::Mantissa | FloatOp::Exponent if format != FloatType::F16 => {
            let (is_special, (fraction_bits, bias)) = (a.is_zero() | a.is_not_finite(), a.layout());
            is_extreme = Some(a.is_tiny() & !a.is_zero());
            if op == FloatOp::Exponent {
                return Some(Compiled {
                    results: (widened((a.exponent() - (bias - 1)) & !is_special), None),
                    is_extreme,
                });
            }
            let mantissa = Float { top: a.top & !a.infinity_bits() | ((bias - 1) << fraction_bits), ..a };
            a.quieted().only_if(a.is_nan(), a).only_if(is_special, mantissa)
        }
        FloatOp::Class => {
            let holds = a.is_in(second);
            return Some(Compiled { results: ([holds; 2], Some(holds)), is_extreme });
        }
        FloatOp::DivideScale if format != FloatType::F16 => {
            let (denominator, numerator, bias) = (read(1)?, read(2)?, a.layout().1);
            let is_moderate =
                |it: Float<'a>| (it.exponent() - (bias - bias / 4)).is_less(bias / 4 * 2 + 1, false);
            let has_zero = denominator.is_zero() | numerator.is_zero();
            is_extreme = Some(!(is_moderate(denominator) & is_moderate(numerator) | has_zero));
            flag = Some(builder.constant(0));
            a.with_bits(a.infinity_bits()).quieted().only_if(has_zero, a)
        }
        FloatOp::DivideFixup if format != FloatType::F16 => a.fixed_up(read(1)?, read(2)?),
        _ => return None,
    };
    Some(Compiled { results: (value.written(mode), flag), is_extreme })
}

/// The predicate that a relation holds.
pub(super) fn compare<'a>(
    relation: Relation,
    format: FloatType,
    [a, b]: [Pair<'a>; 2],
    mode: FloatMode,
) -> Option<Word<'a>> {
    Some(Float::read(format, a, mode)?.compare(relation, Float::read(format, b, mode)?))
}

/// Compiles a conversion, unless it is one of those that are left to the interpreter.
pub(super) fn convert<'a>(to: Number, from: Number, source: Pair<'a>, mode: FloatMode) -> Option<Pair<'a>> {
    use IntType::{I32, I64, U32, U64};
    let value = match (to, from) {
        (Number::Int(to @ (I32 | U32)), Number::Float(from)) => {
            let value = Float::read(from, source, mode)?;
            let (least, most) =
                if to == I32 { (i32::MIN.into(), i32::MAX.into()) } else { (0.0, u32::MAX.into()) };
            let clamped = value.doubles().with_constant(VEX_Vmaxpd_ymm_ymm_ymmm256, least);
            let clamped = clamped.with_constant(VEX_Vminpd_ymm_ymm_ymmm256, most);
            return Some(widened(clamped.to_integer() & !value.is_nan()));
        }
        (Number::Int(_) | Number::Float(FloatType::Bf16), _) => return None,
        (Number::Float(to), _) if !rounds_natively(to, mode) || Number::Float(to) == from => return None,
        (Number::Float(to), Number::Float(from)) => match (to, Float::read(from, source, mode)?) {
            (FloatType::F64, value) | (_, value @ Float { format: FloatType::F64, .. }) => {
                Float::from_doubles(to, value.doubles())
            }
            (_, value) => Float::from_single(to, value.single()),
        },
        (Number::Float(to @ FloatType::F32), Number::Int(I32)) => {
            Float::of_word(to, source[0].unary(VEX_Vcvtdq2ps_ymm_ymmm256, None))
        }
        (Number::Float(to), Number::Int(from @ (I32 | U32))) => {
            Float::from_doubles(to, Doubles::from_integer(source[0], from == I32))
        }
        (Number::Float(to @ FloatType::F64), Number::Int(from @ (I64 | U64))) => {
            let [low, high] =
                [(source[0], false), (source[1], from == I64)].map(|it| Doubles::from_integer(it.0, it.1));
            let shift = Doubles::constant(source[0].builder, (1u64 << 32) as f64);
            Float::from_doubles(to, Doubles::packed(FMA.1, &[high, shift, low], None))
        }
        _ => return None,
    };
    Some(value.written(mode))
}
