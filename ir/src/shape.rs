//! The shapes of values: how a word differs from lane to lane.
//!
//! Most of an OpenMP kernel computes indices and addresses. Those are *uniform*, the same in every lane, or *affine*,
//! a base plus the lane's number times a stride. Arithmetic on them can be done once for the wave, on their bases. All
//! other values are *varying*.
//!
//! The rules here are for [`Primitive`] operations on words, which the integer functions of every instruction set are
//! made of. A 64-bit address is an affine low word and a uniform high word, and the carry between them is a comparison.
//! Many rules hold only for some bases: a carry is uniform unless the sum wraps within the wave. Such a rule is chosen
//! by a sample of the bases, and comes with the [`Guard`]s that must hold at run time.

use strum::EnumIter;

const SIGN: u32 = 1 << 31;

/// The largest factor, known only at run time, that is assumed to stay the same. The strides of Fortran's arrays are
/// such factors.
const MOST_ASSUMED_FACTOR: u32 = 16;

/// An operation on two words. Shifts take their count modulo 32, and a comparison gives all ones or zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter)]
#[expect(missing_docs, reason = "`apply` defines each in a line")]
pub enum Primitive {
    Add,
    Sub,
    Mul,
    MulHigh,
    MulHighSigned,
    Divide,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    ShrSigned,
    Equal,
    Less,
    LessSigned,
}

impl Primitive {
    /// The operation's result.
    pub fn apply(self, a: u32, b: u32) -> u32 {
        let all_if = |holds: bool| u32::from(holds).wrapping_neg();
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh => ((u64::from(a) * u64::from(b)) >> 32) as u32,
            Self::MulHighSigned => ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32,
            Self::Divide => a.checked_div(b).unwrap_or(u32::MAX),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.wrapping_shl(b),
            Self::Shr => a.wrapping_shr(b),
            Self::ShrSigned => (a as i32).wrapping_shr(b) as u32,
            Self::Equal => all_if(a == b),
            Self::Less => all_if(a < b),
            Self::LessSigned => all_if((a as i32) < b as i32),
        }
    }

    /// Whether the operands can change places.
    pub fn commutes(self) -> bool {
        use Primitive::*;
        matches!(self, Add | Mul | MulHigh | MulHighSigned | And | Or | Xor | Equal)
    }

    fn is_signed(self) -> bool {
        matches!(self, Self::MulHighSigned | Self::ShrSigned | Self::LessSigned)
    }
}

/// The word `base + lane * stride`, which may wrap. `W` is a number, or an expression for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Affine<W = u32> {
    /// The word of lane 0.
    pub base: W,
    /// What each lane adds to the word of the lane before. It is zero in a uniform value.
    pub stride: i32,
}

impl<W> Affine<W> {
    /// The same word in every lane.
    pub fn uniform(base: W) -> Self {
        Self { base, stride: 0 }
    }
}

impl Affine {
    /// The shape of a wave's `words`, unless they are varying.
    #[inline(always)]
    pub fn of(words: &[u32]) -> Option<Self> {
        let shape = Self { base: words[0], stride: words[1].wrapping_sub(words[0]) as i32 };
        let differences =
            || words.iter().zip(0..).fold(0, |bits, (word, lane)| bits | word ^ shape.lane(lane));
        (words[2] == shape.lane(2) && differences() == 0).then_some(shape)
    }

    /// A lane's word.
    #[inline(always)]
    pub fn lane(self, lane: u32) -> u32 {
        self.base.wrapping_add(lane.wrapping_mul(self.stride as u32))
    }
}

/// A condition on two uniform words, on which a shape depends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Guard<W> {
    /// The words are equal.
    Equal(W, W),
    /// The first word is at most the second, without signs.
    AtMost(W, W),
}

impl<W: Copy> Guard<W> {
    /// Whether the condition holds, given the `value` of each word.
    pub fn holds(self, value: impl Fn(W) -> u32) -> bool {
        match self {
            Self::Equal(a, b) => value(a) == value(b),
            Self::AtMost(a, b) => value(a) <= value(b),
        }
    }
}

/// Builds expressions for uniform words.
pub trait Expressions {
    /// An expression.
    type Word: Copy;

    /// The expression for a constant.
    fn constant(&mut self, value: u32) -> Self::Word;

    /// The expression for an operation on two others.
    fn apply(&mut self, op: Primitive, a: Self::Word, b: Self::Word) -> Self::Word;

    /// The value that an expression has in the wave that serves as the sample.
    fn sample(&self, word: Self::Word) -> u32;

    /// Whether an expression always has the value of its sample.
    fn is_constant(&self, word: Self::Word) -> bool;
}

/// An affine result, and the guards under which it is right.
pub type Guarded<W> = (Affine<W>, Vec<Guard<W>>);

/// The result of an operation on affine words in a wave of so many `lanes`, if a rule shows that to be affine for the
/// sample.
pub fn affine_result<E: Expressions>(
    expressions: &mut E,
    lanes: u32,
    op: Primitive,
    [a, b]: [Affine<E::Word>; 2],
) -> Option<Guarded<E::Word>> {
    let mut rules = Rules { expressions, lanes, guards: Vec::new() };
    let result = if op.commutes() && a.stride == 0 { rules.result(op, b, a) } else { rules.result(op, a, b) };
    Some((result?, rules.guards))
}

struct Rules<'a, E: Expressions> {
    expressions: &'a mut E,
    lanes: u32,
    guards: Vec<Guard<E::Word>>,
}

impl<E: Expressions> Rules<'_, E> {
    fn result(&mut self, op: Primitive, a: Affine<E::Word>, b: Affine<E::Word>) -> Option<Affine<E::Word>> {
        use Primitive::*;
        let stride = match op {
            _ if (a.stride, b.stride) == (0, 0) => 0,
            Add => a.stride.wrapping_add(b.stride),
            Sub => a.stride.wrapping_sub(b.stride),
            Equal if a.stride == b.stride => 0,
            Equal => {
                // Lanes that are all below the other value, or all above it, are not equal to it.
                let is_below = self.expressions.sample(a.base) < self.expressions.sample(b.base);
                let below = if is_below { self.result(Less, a, b)? } else { self.result(Less, b, a)? };
                self.assume_value(below.base, u32::MAX)?;
                return Some(Affine::uniform(self.expressions.constant(0)));
            }
            Less | LessSigned => self.monotonic(op, a, b)?,
            _ if b.stride != 0 => return None,
            MulHigh | MulHighSigned | Divide => self.monotonic(op, a, b)?,
            Mul => a.stride.wrapping_mul(self.assume_small(b.base)? as i32),
            Shl => a.stride.wrapping_shl(self.assume_small(b.base)?),
            Shr | ShrSigned => {
                let count = self.expressions.sample(b.base) % 32;
                if a.stride.trailing_zeros() < count {
                    self.monotonic(op, a, b)?
                } else {
                    self.assume_small(b.base)?;
                    self.assume_no_wrap(a, op.is_signed())?;
                    a.stride >> count
                }
            }
            And | Or | Xor => self.bitwise(op, a, b.base)?,
        };
        Some(Affine { base: self.expressions.apply(op, a.base, b.base), stride })
    }

    /// The stride of a result that only rises or only falls from lane to lane: zero, if it is the same at both ends.
    fn monotonic(&mut self, op: Primitive, a: Affine<E::Word>, b: Affine<E::Word>) -> Option<i32> {
        self.assume_no_wrap(a, op.is_signed())?;
        self.assume_no_wrap(b, op.is_signed())?;
        if a.stride != b.stride {
            let [last_a, last_b] = [a, b].map(|it| self.last(it));
            let [first, last] =
                [(a.base, b.base), (last_a, last_b)].map(|(a, b)| self.expressions.apply(op, a, b));
            self.assume(Guard::Equal(first, last))?;
        }
        Some(0)
    }

    /// The stride of a bitwise operation with a uniform `mask`. The mask must be all ones, or all zeros, in the bits
    /// that differ between lanes.
    fn bitwise(&mut self, op: Primitive, a: Affine<E::Word>, mask: E::Word) -> Option<i32> {
        let (lowest, bits) = (a.stride.trailing_zeros(), self.expressions.sample(mask));
        let is_set = bits >> lowest & 1 != 0;
        let mut above = lowest + (if is_set { !bits } else { bits } >> lowest).trailing_zeros();
        if !self.expressions.is_constant(mask) {
            // Only the bits that differ between the lanes of the sample are assumed to stay as they are.
            let last = self.last(a);
            let differing = self.expressions.sample(a.base) ^ self.expressions.sample(last);
            above = above.min(32 - differing.leading_zeros()).max(lowest + 1);
            let assumed = u32::MAX >> (32 - above) >> lowest << lowest;
            let field = self.expressions.constant(assumed);
            let field = self.expressions.apply(Primitive::And, mask, field);
            self.assume_value(field, bits & assumed)?;
        }
        if above < 32 {
            let count = Affine::uniform(self.expressions.constant(above));
            self.monotonic(Primitive::Shr, a, count)?;
        }
        Some(match (op, is_set) {
            (Primitive::And, false) | (Primitive::Or, true) => 0,
            (Primitive::Xor, true) => a.stride.wrapping_neg(),
            _ => a.stride,
        })
    }

    /// The word of the last lane.
    fn last(&mut self, value: Affine<E::Word>) -> E::Word {
        self.add(value.base, (self.lanes - 1).wrapping_mul(value.stride as u32))
    }

    fn add(&mut self, word: E::Word, constant: u32) -> E::Word {
        let constant = self.expressions.constant(constant);
        self.expressions.apply(Primitive::Add, word, constant)
    }

    /// Assumes that a value does not wrap between the first lane and the last.
    fn assume_no_wrap(&mut self, value: Affine<E::Word>, is_signed: bool) -> Option<()> {
        let span = value.stride.unsigned_abs().checked_mul(self.lanes - 1)?;
        if span == 0 {
            return Some(());
        }
        let least = if value.stride < 0 { self.last(value) } else { value.base };
        let (least, most) =
            (self.add(least, if is_signed { SIGN } else { 0 }), self.expressions.constant(!span));
        self.assume(Guard::AtMost(least, most))
    }

    /// The value of a word that is constant, or is small and so assumed to stay the same.
    fn assume_small(&mut self, word: E::Word) -> Option<u32> {
        let value = self.expressions.sample(word);
        if !self.expressions.is_constant(word) {
            (1..=MOST_ASSUMED_FACTOR).contains(&value).then_some(())?;
            self.assume_value(word, value)?;
        }
        Some(value)
    }

    fn assume_value(&mut self, word: E::Word, value: u32) -> Option<()> {
        let value = self.expressions.constant(value);
        self.assume(Guard::Equal(word, value))
    }

    /// Adds a guard, unless the sample fails it.
    fn assume(&mut self, guard: Guard<E::Word>) -> Option<()> {
        let (Guard::Equal(a, b) | Guard::AtMost(a, b)) = guard;
        if !self.expressions.is_constant(a) || !self.expressions.is_constant(b) {
            self.guards.push(guard);
        }
        guard.holds(|word| self.expressions.sample(word)).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use strum::IntoEnumIterator;

    use super::*;

    /// Expressions as two values: in the sample, and in a later run. The flag marks a constant.
    struct TwoRuns;

    impl Expressions for TwoRuns {
        type Word = (u32, u32, bool);

        fn constant(&mut self, value: u32) -> Self::Word {
            (value, value, true)
        }

        fn apply(&mut self, op: Primitive, a: Self::Word, b: Self::Word) -> Self::Word {
            (op.apply(a.0, b.0), op.apply(a.1, b.1), a.2 && b.2)
        }

        fn sample(&self, word: Self::Word) -> u32 {
            word.0
        }

        fn is_constant(&self, word: Self::Word) -> bool {
            word.2
        }
    }

    fn word() -> impl Strategy<Value = u32> {
        let near_power =
            (0..33u32, -70..70i32).prop_map(|(bit, by)| ((1u64 << bit) as u32).wrapping_add_signed(by));
        prop_oneof![near_power, 0..40u32, (0..32u32).prop_map(|bit| u32::MAX << bit), any::<u32>()]
    }

    fn value() -> impl Strategy<Value = Affine<(u32, u32, bool)>> {
        let stride = prop_oneof![Just(0), -4..5i32, (0..32).prop_map(|bit| 1 << bit), any::<i32>()];
        (word(), word(), 0..3, stride).prop_map(|(sample, later, kind, stride)| Affine {
            base: (sample, if kind == 0 { later } else { sample }, kind == 2),
            stride,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(50_000))]

        #[test]
        fn a_result_is_right_in_every_lane_whenever_its_guards_hold(a in value(), b in value(), is_wide: bool) {
            let lanes = if is_wide { 64 } else { 32 };
            for op in Primitive::iter() {
                let Some((result, guards)) = affine_result(&mut TwoRuns, lanes, op, [a, b]) else { continue };
                prop_assert!(guards.iter().all(|guard| guard.holds(|word| word.0)));
                if guards.iter().all(|guard| guard.holds(|word| word.1)) {
                    let [a, b, result] = [a, b, result].map(|it| Affine { base: it.base.1, stride: it.stride });
                    for lane in 0..lanes {
                        prop_assert_eq!(result.lane(lane), op.apply(a.lane(lane), b.lane(lane)), "{:?}", op);
                    }
                }
            }
        }
    }

    fn stride_of(op: Primitive, (base, stride): (u32, i32), other: u32) -> Option<i32> {
        let operands = [Affine { base: (base, base, false), stride }, Affine::uniform((other, other, true))];
        affine_result(&mut TwoRuns, 64, op, operands).map(|(result, _)| result.stride)
    }

    #[test]
    fn index_arithmetic_keeps_its_shape() {
        assert_eq!(stride_of(Primitive::Shl, (640, 1), 2), Some(4));
        assert_eq!(stride_of(Primitive::And, (640, 1), 0x3ff), Some(1));
        assert_eq!(stride_of(Primitive::ShrSigned, (640, 1), 31), Some(0));
        assert_eq!(stride_of(Primitive::Divide, (640, 1), 1000), Some(0));
        assert_eq!(stride_of(Primitive::Less, (640, 1), 704), Some(0));
    }

    #[test]
    fn a_threads_number_can_be_merged_into_that_of_any_team() {
        let operands = [Affine { base: (64, 128, false), stride: 1 }, Affine::uniform((0x300, 0x700, false))];
        let (result, guards) = affine_result(&mut TwoRuns, 64, Primitive::Or, operands).unwrap();
        assert_eq!((result.base.1, result.stride), (0x780, 1));
        assert!(guards.iter().all(|guard| guard.holds(|word| word.1)));
    }

    #[test]
    fn a_bound_or_a_wrap_within_the_wave_makes_the_result_vary() {
        assert_eq!(stride_of(Primitive::Less, (640, 1), 703), None);
        assert_eq!(stride_of(Primitive::ShrSigned, (-5i32 as u32, 1), 31), None);
        assert_eq!(stride_of(Primitive::Less, (-5i32 as u32, 1), 100), None);
    }
}
