//! Doubles in the host's vectors. Registers hold a double as a low word and a high word, but the host wants the two
//! side by side, and so takes eight lanes as two vectors of four.

use iced_x86::Code::{self, *};

use super::graph::Node;
use super::word::{Builder, Pair, SIGN, Value, Word};

/// The immediates with which `vshufps` picks the low words of its sources, and the high words.
const PICK_WORDS: [u8; 2] = [0x88, 0xdd];

/// The immediates with which `vpermq` brings the words of lanes 0, 1, 4 and 5 to the front, and those of the others.
const PICK_LANES: [u8; 2] = [0x08, 0x0d];

/// The immediate with which `vpermq` puts those lanes back in order.
const RESTORE_LANES: u8 = 0xd8;

/// The immediate with which `vroundpd` rounds towards zero.
pub(super) const TRUNCATE: u8 = 3;

/// The doubles of lanes 0, 1, 4 and 5, and those of lanes 2, 3, 6 and 7.
#[derive(Clone, Copy)]
pub(super) struct Doubles<'a>(pub [Word<'a>; 2]);

impl<'a> Doubles<'a> {
    pub fn from_words([low, high]: Pair<'a>) -> Self {
        let sources_of = |word: Word, immediate| match word.value {
            Value::Varying(id) => match word.builder.graph().nodes[id] {
                Node::Packed(VEX_Vshufps_ymm_ymm_ymmm256_imm8, [a, b, _], it) if it == Some(immediate) => {
                    a.zip(b)
                }
                _ => None,
            },
            Value::Affine(_) => None,
        };
        // The words may have just been taken out of doubles.
        match (sources_of(low, PICK_WORDS[0]), sources_of(high, PICK_WORDS[1])) {
            (Some((a, b)), other) if other == Some((a, b)) => {
                Self([a, b].map(|id| Word { value: Value::Varying(id), ..low }))
            }
            _ if low.as_uniform().and(high.as_uniform()).is_some() => {
                Self([low.binary(VEX_Vunpcklps_ymm_ymm_ymmm256, high); 2])
            }
            _ => Self(
                [VEX_Vunpcklps_ymm_ymm_ymmm256, VEX_Vunpckhps_ymm_ymm_ymmm256]
                    .map(|code| low.binary(code, high)),
            ),
        }
    }

    /// From the doubles of lanes 0 to 3 and those of lanes 4 to 7, as they lie in memory.
    pub fn from_halves(halves: [Word<'a>; 2]) -> Self {
        Self(
            [0x20, 0x31].map(|pick| {
                halves[0].builder.packed(VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, &halves, Some(pick))
            }),
        )
    }

    pub fn constant(builder: &'a Builder, value: f64) -> Self {
        Self::from_words([value.to_bits(), value.to_bits() >> 32].map(|word| builder.constant(word as u32)))
    }

    pub fn words(self) -> Pair<'a> {
        PICK_WORDS.map(|pick| self.0[0].builder.packed(VEX_Vshufps_ymm_ymm_ymmm256_imm8, &self.0, Some(pick)))
    }

    /// The result of an instruction on doubles.
    pub fn packed(code: Code, sources: &[Self], immediate: Option<u8>) -> Self {
        let builder = sources[0].0[0].builder;
        Self([0, 1].map(|part| {
            builder.packed(code, &Vec::from_iter(sources.iter().map(|it| it.0[part])), immediate)
        }))
    }

    /// The result of an instruction on these doubles and a constant.
    pub fn with_constant(self, code: Code, value: f64) -> Self {
        Self::packed(code, &[self, Self::constant(self.0[0].builder, value)], None)
    }

    pub fn from_single(word: Word<'a>) -> Self {
        Self::widening(word, VEX_Vcvtps2pd_ymm_xmmm128)
    }

    pub fn from_integer(word: Word<'a>, is_signed: bool) -> Self {
        match is_signed {
            true => Self::widening(word, VEX_Vcvtdq2pd_ymm_xmmm128),
            false => {
                Self::from_integer(word + SIGN, true).with_constant(VEX_Vaddpd_ymm_ymm_ymmm256, SIGN.into())
            }
        }
    }

    fn widening(word: Word<'a>, code: Code) -> Self {
        Self(PICK_LANES.map(|pick| word.unary(VEX_Vpermq_ymm_ymmm256_imm8, Some(pick)).unary(code, None)))
    }

    /// Rounds to the nearest single.
    pub fn to_single(self) -> Word<'a> {
        let parts = self.0.map(|part| part.unary(VEX_Vcvtpd2ps_xmm_ymmm256, None));
        let joined = parts[0].builder.packed(VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, &parts, Some(1));
        joined.unary(VEX_Vpermq_ymm_ymmm256_imm8, Some(RESTORE_LANES))
    }

    /// The low word of the whole part, for magnitudes below 2^51. Adding 1.5 times 2^52 leaves it in the low word.
    pub fn to_integer(self) -> Word<'a> {
        let whole = Self::packed(VEX_Vroundpd_ymm_ymmm256_imm8, &[self], Some(TRUNCATE));
        whole.with_constant(VEX_Vaddpd_ymm_ymm_ymmm256, 1.5 * (1u64 << 52) as f64).words()[0]
    }
}

/// The quotient of unsigned words, which is exact in double precision. It is undefined if `b` is zero.
pub(super) fn quotient<'a>(a: Word<'a>, b: Word<'a>) -> Word<'a> {
    Doubles::packed(VEX_Vdivpd_ymm_ymm_ymmm256, &[a, b].map(|it| Doubles::from_integer(it, false)), None)
        .to_integer()
}
