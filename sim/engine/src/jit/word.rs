//! A word in each lane, with operators that build a segment's graph. An operation on uniform or affine words becomes
//! scalar code where a rule of [`wavesim_ir::shape`] allows, and any other becomes vector instructions.

use std::cell::{RefCell, RefMut};
use std::ops;

use iced_x86::Code::{self, *};
use wavesim_ir::shape::{Affine, Expressions, Guard, Primitive, affine_result};

use super::graph::{Graph, Id, Node, Simplified, simplify};
use crate::register_file::VARYING;

pub(super) const SIGN: u32 = 1 << 31;

/// A graph that is being built.
pub(super) struct Builder {
    graph: RefCell<Graph>,
    /// The lanes of a vector register.
    pub lanes: u32,
    /// Whether the code may assume, under a guard, that what holds in the sample wave holds in others.
    pub speculates: bool,
}

impl Builder {
    pub fn new(lanes: u32, speculates: bool) -> Self {
        Self { graph: RefCell::default(), lanes, speculates }
    }

    pub fn graph(&self) -> RefMut<'_, Graph> {
        self.graph.borrow_mut()
    }

    pub fn node(&self, node: Node) -> Id {
        self.graph().node(node)
    }

    pub fn affine(&self, base: Id, stride: i32) -> Word<'_> {
        Word { builder: self, value: Value::Affine(Affine { base, stride }) }
    }

    pub fn constant(&self, value: u32) -> Word<'_> {
        let id = self.graph().constant(value);
        self.affine(id, 0)
    }

    /// The word that a scalar node computes.
    pub fn uniform(&self, node: Node) -> Word<'_> {
        self.affine(self.node(node), 0)
    }

    /// The word that a vector node computes.
    pub fn varying(&self, node: Node) -> Word<'_> {
        Word { builder: self, value: Value::Varying(self.node(node)) }
    }

    /// The two words of a scalar of 64 bits.
    pub fn halves(&self, of: Id) -> Pair<'_> {
        [false, true].map(|is_high| self.uniform(Node::Half { of, is_high }))
    }

    /// Each lane's number.
    pub fn lane_numbers(&self) -> Word<'_> {
        self.affine(self.constant(0).scalar(), 1)
    }

    /// Two uniform words as one scalar.
    pub fn join(&self, [low, high]: Pair) -> Id {
        self.graph().join(low.scalar(), high.scalar())
    }

    /// The result of a vector instruction of the host.
    pub fn packed<'a>(&'a self, code: Code, sources: &[Word<'a>], immediate: Option<u8>) -> Word<'a> {
        let sources = std::array::from_fn(|index| sources.get(index).map(|it| it.vector()));
        self.varying(Node::Packed(code, sources, immediate))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Value {
    Affine(Affine<Id>),
    Varying(Id),
}

/// A word in each active lane. A *predicate* is a word that is all ones or zero.
#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub builder: &'a Builder,
    pub value: Value,
}

/// The low word and the high word of a value.
pub(super) type Pair<'a> = [Word<'a>; 2];

/// A word, or a constant.
pub(super) trait IntoWord<'a>: Copy {
    fn into_word(self, builder: &'a Builder) -> Word<'a>;
}

impl<'a> IntoWord<'a> for Word<'a> {
    fn into_word(self, _: &'a Builder) -> Self {
        self
    }
}

impl<'a> IntoWord<'a> for u32 {
    fn into_word(self, builder: &'a Builder) -> Word<'a> {
        builder.constant(self)
    }
}

impl<'a> Word<'a> {
    pub fn as_affine(self) -> Option<Affine<Id>> {
        if let Value::Affine(affine) = self.value { Some(affine) } else { None }
    }

    pub fn as_uniform(self) -> Option<Id> {
        self.as_affine().filter(|it| it.stride == 0).map(|it| it.base)
    }

    pub fn as_constant(self) -> Option<u32> {
        self.builder.graph().as_constant(self.as_uniform()?)
    }

    /// The scalar node of a word that is known to be uniform.
    pub fn scalar(self) -> Id {
        self.as_uniform().expect("the word is uniform")
    }

    /// The value that a uniform word has in the sample wave.
    pub fn sample(self) -> u32 {
        self.builder.graph().sample(self.scalar())
    }

    /// The word as a vector node.
    pub fn vector(self) -> Id {
        let builder = self.builder;
        match self.value {
            Value::Varying(id) => id,
            Value::Affine(Affine { base, stride: 0 }) => builder.node(Node::Splat(base)),
            Value::Affine(Affine { base, stride }) => {
                (builder.varying(Node::LaneNumbers) * stride as u32 + builder.affine(base, 0)).vector()
            }
        }
    }

    /// The same word, with its shape forgotten.
    pub fn without_shape(self) -> Self {
        Self { value: Value::Varying(self.vector()), ..self }
    }

    /// The word as a vector in memory.
    pub fn saved(self) -> Id {
        self.builder.node(Node::Saved(self.vector()))
    }

    /// The word of the lane that a uniform word names.
    pub fn in_lane(self, lane: Self) -> Self {
        match self.value {
            Value::Affine(Affine { base, stride }) => lane * stride as u32 + self.builder.affine(base, 0),
            Value::Varying(_) => {
                self.builder.uniform(Node::Lane { saved: self.saved(), lane: lane.scalar() })
            }
        }
    }

    /// A varying word as an affine one, under a guard, given its shape in the `sample`. All lanes must be active.
    pub fn refined(self, sample: Option<Affine>) -> Self {
        let builder = self.builder;
        match (self.value, sample) {
            (Value::Varying(_), Some(Affine { base, stride })) if builder.speculates && stride != VARYING => {
                let bases = (self - builder.lane_numbers() * stride as u32).saved();
                let base = builder.graph().sampled(Node::Common(bases), base);
                builder.affine(base, stride)
            }
            _ => self,
        }
    }

    /// Adds a guard that a uniform word equals another.
    pub fn assume_equal(self, other: impl IntoWord<'a>) {
        let (a, b) = (self.scalar(), other.into_word(self.builder).scalar());
        if a != b {
            self.builder.graph().guard(Guard::Equal(a, b), None);
        }
    }

    pub fn apply(self, op: Primitive, other: impl IntoWord<'a>) -> Self {
        let (builder, other) = (self.builder, other.into_word(self.builder));
        if op.commutes() && self.as_uniform().is_some() && other.as_uniform().is_none() {
            return other.apply(op, self);
        }
        match other.as_constant().and_then(|constant| simplify(op, constant)) {
            Some(Simplified::First) => self,
            Some(Simplified::Constant(value)) => builder.constant(value),
            Some(Simplified::Other(op, constant)) => self.apply(op, constant),
            None => self.by_rule(op, other).unwrap_or_else(|| self.in_vectors(op, other)),
        }
    }

    fn by_rule(self, op: Primitive, other: Self) -> Option<Self> {
        let (builder, operands) = (self.builder, [self.as_affine()?, other.as_affine()?]);
        let mut graph = builder.graph();
        let (result, guards) = affine_result(&mut *graph, builder.lanes, op, operands)?;
        (result.stride != VARYING && (builder.speculates || guards.is_empty())).then(|| {
            guards.into_iter().for_each(|guard| _ = graph.guard(guard, None));
            builder.affine(result.base, result.stride)
        })
    }

    fn in_vectors(self, op: Primitive, other: Self) -> Self {
        let shift = |by_constant, by_vector| match other.as_constant() {
            Some(count) => self.unary(by_constant, Some(count as u8 % 32)),
            None => self.binary(by_vector, other & 31),
        };
        // The host multiplies the even lanes, so the odd ones are moved down for a second product.
        let high_products = |code| {
            let odd = |word: Self| match word.as_uniform() {
                Some(_) => word,
                None => word.unary(VEX_Vmovshdup_ymm_ymmm256, None),
            };
            let products = [odd(self.binary(code, other)), odd(self).binary(code, odd(other))];
            self.builder.packed(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, &products, Some(0xaa))
        };
        match op {
            Primitive::Add => self.binary(VEX_Vpaddd_ymm_ymm_ymmm256, other),
            Primitive::Sub => self.binary(VEX_Vpsubd_ymm_ymm_ymmm256, other),
            Primitive::Mul => self.binary(VEX_Vpmulld_ymm_ymm_ymmm256, other),
            Primitive::MulHigh => high_products(VEX_Vpmuludq_ymm_ymm_ymmm256),
            Primitive::MulHighSigned => high_products(VEX_Vpmuldq_ymm_ymm_ymmm256),
            Primitive::Divide => super::double::quotient(self, other) | other.equals(0),
            Primitive::And => self.binary(VEX_Vpand_ymm_ymm_ymmm256, other),
            Primitive::Or => self.binary(VEX_Vpor_ymm_ymm_ymmm256, other),
            Primitive::Xor => self.binary(VEX_Vpxor_ymm_ymm_ymmm256, other),
            Primitive::Shl => shift(VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllvd_ymm_ymm_ymmm256),
            Primitive::Shr => shift(VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlvd_ymm_ymm_ymmm256),
            Primitive::ShrSigned => shift(VEX_Vpsrad_ymm_ymm_imm8, VEX_Vpsravd_ymm_ymm_ymmm256),
            Primitive::Equal => self.binary(VEX_Vpcmpeqd_ymm_ymm_ymmm256, other),
            Primitive::LessSigned => other.binary(VEX_Vpcmpgtd_ymm_ymm_ymmm256, self),
            Primitive::Less => (other + SIGN).binary(VEX_Vpcmpgtd_ymm_ymm_ymmm256, self + SIGN),
        }
    }

    pub fn unary(self, code: Code, immediate: Option<u8>) -> Self {
        self.builder.packed(code, &[self], immediate)
    }

    pub fn binary(self, code: Code, other: Self) -> Self {
        self.builder.packed(code, &[self, other], None)
    }

    pub fn equals(self, other: impl IntoWord<'a>) -> Self {
        let other = other.into_word(self.builder);
        match self.related(Graph::as_predicate).filter(|_| other.as_constant() == Some(0)) {
            Some(predicate) => !predicate,
            None => self.apply(Primitive::Equal, other),
        }
    }

    /// The word of the node that `find` gives for this word's node, unless the word is affine and not uniform.
    fn related(self, find: fn(&Graph, Id) -> Option<Id>) -> Option<Self> {
        let graph = self.builder.graph();
        let value = match self.value {
            Value::Varying(id) => Value::Varying(find(&graph, id)?),
            Value::Affine(_) => Value::Affine(Affine::uniform(find(&graph, self.as_uniform()?)?)),
        };
        Some(Self { value, ..self })
    }

    pub fn is_less(self, other: impl IntoWord<'a>, is_signed: bool) -> Self {
        self.apply(if is_signed { Primitive::LessSigned } else { Primitive::Less }, other)
    }

    pub fn shift_right(self, count: impl IntoWord<'a>, is_signed: bool) -> Self {
        self.apply(if is_signed { Primitive::ShrSigned } else { Primitive::Shr }, count)
    }

    /// The predicate that the top bit is set.
    pub fn is_negative(self) -> Self {
        self.shift_right(31, true)
    }

    /// The low `bits` bits, extended to a word.
    pub fn extended(self, bits: u32, is_signed: bool) -> Self {
        if is_signed {
            (self << (32 - bits)).shift_right(32 - bits, true)
        } else {
            self & (u32::MAX >> (32 - bits))
        }
    }

    /// For a predicate: `if_set` where it holds, and `otherwise` elsewhere.
    pub fn select(self, if_set: impl IntoWord<'a>, otherwise: impl IntoWord<'a>) -> Self {
        let builder = self.builder;
        let (if_set, otherwise) = (if_set.into_word(builder), otherwise.into_word(builder));
        if let Some(complement) = self.related(Graph::complement_of) {
            return complement.select(otherwise, if_set);
        }
        let pick = |predicate: u32| if predicate != 0 { if_set } else { otherwise };
        match (self.as_uniform(), if_set.as_affine(), otherwise.as_affine()) {
            _ if if_set.value == otherwise.value => if_set,
            _ if self.as_constant().is_some() => pick(self.sample()),
            (Some(predicate), Some(a), Some(b)) if a.stride == b.stride => {
                let picked = if self.sample() != 0 { a } else { b };
                let sample = builder.graph().sample(picked.base);
                let base = builder.graph().sampled(Node::Choose(predicate, a.base, b.base), sample);
                builder.affine(base, a.stride)
            }
            (Some(_), Some(_), Some(_)) if builder.speculates => {
                self.assume_equal(self.sample());
                pick(self.sample())
            }
            _ if otherwise.as_constant() == Some(0) => self & if_set,
            _ => builder.packed(VEX_Vblendvps_ymm_ymm_ymmm256_ymm, &[otherwise, if_set, self], None),
        }
    }

    /// [`select`](Self::select) for both words of a pair.
    pub fn select_pair(self, if_set: Pair<'a>, otherwise: Pair<'a>) -> Pair<'a> {
        [0, 1].map(|word| self.select(if_set[word], otherwise[word]))
    }

    /// The result of `popcnt`, `lzcnt` or `tzcnt`, if the word is uniform.
    pub fn count_bits(self, code: Code) -> Option<Self> {
        let (word, sample) = (self.as_uniform()?, self.sample());
        let count = match code {
            Popcnt_r32_rm32 => sample.count_ones(),
            Lzcnt_r32_rm32 => sample.leading_zeros(),
            _ => sample.trailing_zeros(),
        };
        if self.as_constant().is_some() {
            return Some(self.builder.constant(count));
        }
        let id = self.builder.graph().sampled(Node::CountBits(code, word), count);
        Some(self.builder.affine(id, 0))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $primitive:ident),*) => {$(
        impl<'a, T: IntoWord<'a>> ops::$trait<T> for Word<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.apply(Primitive::$primitive, other)
            }
        }
    )*};
}

operators!(
    Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr
);

impl ops::Not for Word<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.related(Graph::complement_of).unwrap_or_else(|| self ^ u32::MAX)
    }
}
