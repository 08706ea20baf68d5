//! Compiles integer functions, as [`alu`](crate::alu) defines them, to operations on words.

use iced_x86::Code::*;
use wavesim_ir::shape::Primitive;
use wavesim_ir::{IntOp, IntType, Relation, WordOp};

use super::word::{IntoWord, Pair, Word};

/// A function's value, and the predicate of its flag if it has one and that is wanted.
pub(super) type Results<'a> = (Pair<'a>, Option<Word<'a>>);

/// An integer type. Values of 16 bits are extended to a word, and the high word counts only in values of 64.
#[derive(Clone, Copy)]
pub(super) struct Integer {
    bits: u32,
    is_signed: bool,
}

pub(super) const U64: Integer = Integer { bits: 64, is_signed: false };

impl From<IntType> for Integer {
    fn from(format: IntType) -> Self {
        use IntType::{I16, I32, I64, U16, U32};
        let bits = match format {
            U16 | I16 => 16,
            U32 | I32 => 32,
            _ => 64,
        };
        Self { bits, is_signed: matches!(format, I16 | I32 | I64) }
    }
}

/// A word with a high word of zero.
pub(super) fn widened(word: Word) -> Pair {
    [word, word.builder.constant(0)]
}

fn product<'a>(a: Word<'a>, b: Word<'a>, is_signed: bool) -> Pair<'a> {
    [a * b, a.apply(if is_signed { Primitive::MulHighSigned } else { Primitive::MulHigh }, b)]
}

impl Integer {
    fn is_wide(self) -> bool {
        self.bits == 64
    }

    /// A value from a register.
    fn read(self, [low, high]: Pair) -> Pair {
        if self.is_wide() { [low, high] } else { widened(low.extended(self.bits, self.is_signed)) }
    }

    /// Applies an operation to each word that the type has.
    fn each<'a>(self, operation: impl Fn(usize) -> Word<'a>) -> Pair<'a> {
        if self.is_wide() { [operation(0), operation(1)] } else { widened(operation(0)) }
    }

    fn top(self, value: Pair) -> Word {
        value[usize::from(self.is_wide())]
    }

    pub fn sum<'a>(self, a: Pair<'a>, b: Pair<'a>) -> Pair<'a> {
        let low = a[0] + b[0];
        // The carry is all ones, or minus one.
        let carry = || if b[0].as_constant() == Some(0) { b[0] } else { low.is_less(a[0], false) };
        self.each(|word| if word == 0 { low } else { a[1] + b[1] - carry() })
    }

    pub fn difference<'a>(self, a: Pair<'a>, b: Pair<'a>) -> Pair<'a> {
        self.each(|word| if word == 0 { a[0] - b[0] } else { a[1] - b[1] + a[0].is_less(b[0], false) })
    }

    fn product<'a>(self, a: Pair<'a>, b: Pair<'a>) -> Pair<'a> {
        self.each(|word| match word {
            0 => a[0] * b[0],
            _ => a[0].apply(Primitive::MulHigh, b[0]) + a[0] * b[1] + a[1] * b[0],
        })
    }

    fn high_product<'a>(self, a: Pair<'a>, b: Pair<'a>) -> Pair<'a> {
        match self.bits {
            16 => widened((a[0] * b[0]) >> 16),
            32 => widened(product(a[0], b[0], self.is_signed)[1]),
            _ => {
                let part = |i: usize, j: usize, added| U64.sum(product(a[i], b[j], false), widened(added));
                let first = part(1, 0, a[0].apply(Primitive::MulHigh, b[0]));
                let unsigned = U64.sum(part(1, 1, first[1]), widened(part(0, 1, first[0])[1]));
                let if_negative =
                    |of: Pair<'a>, other: Pair<'a>| other.map(|word| word & of[1].is_negative());
                match self.is_signed {
                    true => U64.difference(U64.difference(unsigned, if_negative(a, b)), if_negative(b, a)),
                    false => unsigned,
                }
            }
        }
    }

    fn is_less<'a>(self, a: Pair<'a>, b: Pair<'a>) -> Word<'a> {
        let by_top = self.top(a).is_less(self.top(b), self.is_signed);
        if self.is_wide() { by_top | a[1].equals(b[1]) & a[0].is_less(b[0], false) } else { by_top }
    }

    fn is_equal<'a>(self, a: Pair<'a>, b: Pair<'a>) -> Word<'a> {
        if self.is_wide() { a[0].equals(b[0]) & a[1].equals(b[1]) } else { a[0].equals(b[0]) }
    }

    fn extreme<'a>(self, a: Pair<'a>, b: Pair<'a>, is_least: bool) -> Pair<'a> {
        if self.is_wide() || a[0].as_affine().and(b[0].as_affine()).is_some() {
            let takes_a = if is_least { self.is_less(a, b) } else { self.is_less(b, a) };
            return self.each(|word| takes_a.select(a[word], b[word]));
        }
        let code = match (is_least, self.is_signed) {
            (true, true) => VEX_Vpminsd_ymm_ymm_ymmm256,
            (true, false) => VEX_Vpminud_ymm_ymm_ymmm256,
            (false, true) => VEX_Vpmaxsd_ymm_ymm_ymmm256,
            (false, false) => VEX_Vpmaxud_ymm_ymm_ymmm256,
        };
        widened(a[0].binary(code, b[0]))
    }

    /// Shifts left, by a count modulo the width.
    fn left<'a>(self, [low, high]: Pair<'a>, count: Word<'a>) -> Pair<'a> {
        if !self.is_wide() {
            return widened(low << if self.bits == 16 { count & 15 } else { count });
        }
        let spilled = match count.as_constant() {
            Some(count) if count % 32 != 0 => low >> (32 - count % 32),
            Some(_) => low.builder.constant(0),
            None => low >> 1 >> !count,
        };
        let is_far = (count << 26).is_negative();
        [(low << count) & !is_far, is_far.select(low << count, (high << count) | spilled)]
    }

    /// Shifts right, by a count modulo the width.
    fn right<'a>(self, [low, high]: Pair<'a>, count: Word<'a>) -> Pair<'a> {
        if !self.is_wide() {
            return widened(
                low.shift_right(if self.bits == 16 { count & 15 } else { count }, self.is_signed),
            );
        }
        let spilled = match count.as_constant() {
            Some(count) if count % 32 != 0 => high << (32 - count % 32),
            Some(_) => low.builder.constant(0),
            None => high << 1 << !count,
        };
        let (is_far, top) = ((count << 26).is_negative(), high.shift_right(count, self.is_signed));
        let sign = if self.is_signed { high.is_negative() } else { low.builder.constant(0) };
        is_far.select_pair([top, sign], [(low >> count) | spilled, top])
    }

    /// The quotient of words, which is undefined if `b` is zero.
    fn quotient<'a>(self, a: Word<'a>, b: Word<'a>) -> Word<'a> {
        if !self.is_signed {
            return a.apply(Primitive::Divide, b);
        }
        let negated_if = |word: Word<'a>, sign: Word<'a>| (word ^ sign) - sign;
        let [a_sign, b_sign] = [a, b].map(Word::is_negative);
        negated_if(negated_if(a, a_sign).apply(Primitive::Divide, negated_if(b, b_sign)), a_sign ^ b_sign)
    }

    /// A sum or a difference with an incoming `carry`, and whether it overflows if the flag is wanted.
    fn carried<'a>(
        self,
        subtracts: bool,
        [a, b]: [Pair<'a>; 2],
        carry: Word<'a>,
        wants_flag: bool,
    ) -> Results<'a> {
        let partial = if subtracts { self.difference(a, b) } else { self.sum(a, b) };
        // The predicate is minus one, so it is subtracted to add one.
        let result =
            if subtracts { self.sum(partial, [carry; 2]) } else { self.difference(partial, [carry; 2]) };
        let flag = wants_flag.then(|| {
            let has_carry = carry.as_constant() != Some(0);
            let (first, second) = match subtracts {
                true => (self.is_less(a, partial), has_carry.then(|| self.is_less(partial, result))),
                false => (self.is_less(partial, a), has_carry.then(|| self.is_less(result, partial))),
            };
            let first = if self.is_signed { first ^ self.top(b).is_negative() } else { first };
            second.map_or(first, |second| first ^ second)
        });
        (result, flag)
    }

    /// The number of the first set bit that `code` counts to, or all ones if there is none.
    fn first_bit<'a>(self, [near, far]: Pair<'a>, code: iced_x86::Code) -> Option<Word<'a>> {
        let further = if self.is_wide() { far.equals(0) | (far.count_bits(code)? + 32) } else { !far };
        Some(near.equals(0).select(further, near.count_bits(code)?))
    }

    /// Compiles a function, unless it is one of the rare ones that are left to the interpreter.
    pub fn compute<'a>(self, op: IntOp, sources: [Pair<'a>; 4], wants_flag: bool) -> Option<Results<'a>> {
        let ([a, b, c], builder) = ([0, 1, 2].map(|index| self.read(sources[index])), sources[0][0].builder);
        // The second and third sources as words or predicates, whatever the type.
        let (second, third) = (sources[1][0], sources[2][0]);
        let is_short = self.bits == 16;
        let value = match op {
            IntOp::Move => a,
            IntOp::Select => self.each(|word| third.select(b[word], a[word])),
            IntOp::Add => self.sum(a, b),
            IntOp::Sub => self.difference(a, b),
            IntOp::AddOverflow | IntOp::SubOverflow if !is_short => {
                return Some(self.carried(op == IntOp::SubOverflow, [a, b], builder.constant(0), wants_flag));
            }
            IntOp::AddCarry | IntOp::SubBorrow if !is_short => {
                return Some(self.carried(op == IntOp::SubBorrow, [a, b], third, wants_flag));
            }
            IntOp::Mul => self.product(a, b),
            IntOp::MulHigh => self.high_product(a, b),
            IntOp::MulAdd => self.sum(self.product(a, b), c),
            IntOp::Divide if !self.is_wide() => widened(self.quotient(a[0], b[0]) | b[0].equals(0)),
            IntOp::Remainder if !self.is_wide() => {
                widened((a[0] - self.quotient(a[0], b[0]) * b[0]) | b[0].equals(0))
            }
            IntOp::Min => self.extreme(a, b, true),
            IntOp::Max => self.extreme(a, b, false),
            IntOp::Median => self.extreme(
                self.extreme(a, b, true),
                self.extreme(self.extreme(a, b, false), c, true),
                false,
            ),
            IntOp::Abs if self.is_signed => {
                let sign = self.top(a).is_negative();
                self.difference(self.each(|word| a[word] ^ sign), [sign; 2])
            }
            IntOp::Distance => self.difference(self.extreme(a, b, false), self.extreme(a, b, true)),
            IntOp::Not => self.each(|word| !a[word]),
            IntOp::And => self.each(|word| a[word] & b[word]),
            IntOp::Or => self.each(|word| a[word] | b[word]),
            IntOp::Xor => self.each(|word| a[word] ^ b[word]),
            IntOp::AndNot => self.each(|word| a[word] & !b[word]),
            IntOp::OrNot => self.each(|word| a[word] | !b[word]),
            IntOp::Nand => self.each(|word| !(a[word] & b[word])),
            IntOp::Nor => self.each(|word| !(a[word] | b[word])),
            IntOp::Xnor => self.each(|word| !(a[word] ^ b[word])),
            IntOp::Blend => self.each(|word| a[word] & b[word] | !a[word] & c[word]),
            IntOp::Shl => self.left(a, second),
            IntOp::Shr => self.right(a, second),
            IntOp::ShlClamp | IntOp::ShrClamp => {
                let shifted =
                    if op == IntOp::ShlClamp { self.left(a, second) } else { self.right(a, second) };
                let fills_with_sign = op == IntOp::ShrClamp && self.is_signed;
                let beyond = if fills_with_sign { self.top(a).is_negative() } else { builder.constant(0) };
                self.each(|word| second.is_less(self.bits, false).select(shifted[word], beyond))
            }
            IntOp::ShlAdd => self.sum(self.left(a, second), c),
            IntOp::Extract if !is_short => {
                let unused = third.is_less(self.bits, false).select(builder.constant(self.bits) - third, 0);
                let field = self.right(self.left(self.right(a, second), unused), unused);
                self.each(|word| field[word] & !third.equals(0))
            }
            IntOp::BitMask => {
                let above = self.left([builder.constant(u32::MAX); 2], sources[0][0]);
                self.left(above.map(|word| !word), second)
            }
            IntOp::CountOnes if !is_short => return Some((widened(ones(a[0]) + ones(a[1]) + second), None)),
            IntOp::CountLeading if !is_short => {
                let [low, high] =
                    if self.is_signed { self.each(|word| a[word] ^ self.top(a).is_negative()) } else { a };
                widened(
                    self.first_bit(if self.is_wide() { [high, low] } else { [low, high] }, Lzcnt_r32_rm32)?,
                )
            }
            IntOp::CountTrailing if !is_short => widened(self.first_bit(a, Tzcnt_r32_rm32)?),
            _ => return None,
        };
        Some((if is_short { widened(value[0] & 0xffff) } else { value }, None))
    }

    /// The predicate that a relation holds.
    pub fn compare<'a>(self, relation: Relation, a: Pair<'a>, b: Pair<'a>) -> Word<'a> {
        let (a, b) = (self.read(a), self.read(b));
        match Relation(relation.0 & !Relation::UNORDERED.0) {
            Relation(0) => a[0].builder.constant(0),
            Relation::LESS => self.is_less(a, b),
            Relation::EQUAL => self.is_equal(a, b),
            Relation::LESS_OR_EQUAL => !self.is_less(b, a),
            Relation::GREATER => self.is_less(b, a),
            Relation::DIFFERENT => !self.is_equal(a, b),
            Relation::GREATER_OR_EQUAL => !self.is_less(a, b),
            _ => a[0].builder.constant(u32::MAX),
        }
    }
}

/// How many bits of a word are set.
pub(super) fn ones(word: Word) -> Word {
    word.count_bits(Popcnt_r32_rm32).unwrap_or_else(|| {
        let word = word.without_shape();
        let pairs = word - ((word >> 1) & 0x5555_5555);
        let nibbles = (pairs & 0x3333_3333) + ((pairs >> 2) & 0x3333_3333);
        (((nibbles + (nibbles >> 4)) & 0x0f0f_0f0f) * 0x0101_0101) >> 24
    })
}

/// Compiles a function with fixed formats, unless it is a rare one.
pub(super) fn compute_word<'a>(op: WordOp, sources: [Pair<'a>; 4], wants_flag: bool) -> Option<Results<'a>> {
    let [a, b, c, _] = sources.map(|[low, _]| low);
    let constant = |value: u32| value.into_word(a.builder);
    let value = match op {
        WordOp::NarrowMulAdd { bits, signed, saturate: false } => {
            a.extended(bits.into(), signed) * b.extended(bits.into(), signed) + c
        }
        WordOp::MulHigh24 { signed } => product(a.extended(24, signed), b.extended(24, signed), signed)[1],
        WordOp::WideMulAdd { signed: is_signed } => {
            let terms = [product(a, b, is_signed), sources[2]];
            let (sum, overflows) =
                Integer { is_signed, ..U64 }.carried(false, terms, constant(0), wants_flag);
            return Some((sum, overflows.map(|it| if is_signed { it ^ sum[1].is_negative() } else { it })));
        }
        WordOp::FunnelShift => U64.right([b, a], c & 31)[0],
        WordOp::PackHalves => a & 0xffff | b << 16,
        WordOp::PermuteBytes | WordOp::PermuteByNibbles => {
            let (choices, by_bytes) = (c.as_constant()?, op == WordOp::PermuteBytes);
            (0..4).try_fold(constant(0), |word, place| {
                let choice =
                    if by_bytes { choices >> (8 * place) & 0xff } else { choices >> (4 * place) & 0xf };
                let byte = match choice {
                    0..8 => ([b, a][choice as usize / 4] >> (choice % 4 * 8)) & 0xff,
                    12 if by_bytes => constant(0),
                    _ => return None,
                };
                Some(word | byte << (8 * place))
            })?
        }
        WordOp::Logic(table) => {
            (0..8).filter(|row| table >> row & 1 != 0).fold(constant(0), |result, row| {
                let [a, b, c] =
                    [(a, 4), (b, 2), (c, 1)].map(|(word, bit)| if row & bit != 0 { word } else { !word });
                result | a & b & c
            })
        }
        _ => return None,
    };
    Some((widened(value), None))
}
