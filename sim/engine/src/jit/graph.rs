//! What a segment computes, as a graph in which each value is defined once.
//!
//! A *scalar* node is computed once for the wave, in a general register of the host. A *vector* node has a word for each
//! lane, and is computed eight lanes at a time. A node's operands always come before it.

use iced_x86::Code;
use rustc_hash::FxHashMap;
use wavesim_ir::shape::{Expressions, Guard, Primitive};

use super::frame::Place;

/// The index of a node.
pub(super) type Id = usize;

/// How many bytes of memory a lane or a scalar accesses, and whether one or two are extended by their sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Size {
    pub bytes: u8,
    pub is_signed: bool,
}

impl Size {
    pub const fn of(bytes: u8) -> Self {
        Self { bytes, is_signed: false }
    }
}

/// An address of the host: a node, plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pointer {
    pub node: Id,
    pub offset: i32,
}

impl Pointer {
    #[must_use]
    pub fn plus(self, bytes: u32) -> Self {
        Self { offset: self.offset + bytes as i32, ..self }
    }
}

/// The cached extent that a guard tests, and an address whose own extent may pass where that one has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Refill {
    pub index: usize,
    pub address: Id,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    // Scalars of 32 bits.
    Constant(u32),
    Read(Place),
    Binary(Primitive, Id, Id),
    /// The second operand if the first is not zero, and otherwise the third.
    Choose(Id, Id, Id),
    /// `popcnt`, `lzcnt` or `tzcnt`.
    CountBits(Code, Id),
    /// The low or the high word of a scalar of 64 bits.
    Half {
        of: Id,
        is_high: bool,
    },
    /// One lane of a saved vector.
    Lane {
        saved: Id,
        lane: Id,
    },
    /// The word that all lanes of a saved vector hold. It is also a guard, which fails if they differ.
    Common(Id),

    // Scalars of 64 bits.
    ReadPointer(Place),
    Join {
        low: Id,
        high: Id,
    },
    /// A pointer plus a word, which must not be used until a guard has shown it to be in bounds.
    Offset {
        pointer: Id,
        offset: Id,
        guard: Option<Id>,
    },
    /// Up to eight bytes of memory.
    Load(Pointer, Size),
    /// The sign bits of a vector. Those of inactive lanes are undefined.
    Signs(Id),

    // Work for the wave that has no scalar result.
    Guard(Guard<Id>, Option<Refill>),
    /// Loads from a saved vector of offsets, for one active lane after another.
    Gather {
        pointer: Pointer,
        offsets: Id,
        size: Size,
    },
    Store {
        pointer: Pointer,
        value: Id,
        bytes: u8,
    },
    /// Stores saved vectors at a saved vector of offsets, for one active lane after another.
    Scatter {
        pointer: Pointer,
        offsets: Id,
        words: [Option<Id>; 4],
        bytes: u8,
    },
    /// Stores one or two saved vectors to consecutive elements. Only one word can be stored under a partial mask.
    StoreDense {
        pointer: Pointer,
        low: Id,
        high: Option<Id>,
    },

    /// Has the host prefetch what the same lanes would access if their loop stepped by the whole grid.
    Prefetch {
        pointer: Pointer,
        bytes: u8,
    },

    // Vectors.
    /// A vector register, as it is when the segment starts.
    Vreg(u16),
    LaneNumbers,
    Splat(Id),
    /// All ones in the lanes whose bit is set in a scalar.
    ExpandMask(Id),
    /// An instruction of the host, with its sources and its immediate.
    Packed(Code, [Option<Id>; 3], Option<u8>),
    /// A load instruction of the host, at `pointer` plus `stride` times the first of the eight lanes.
    LoadDense {
        code: Code,
        pointer: Pointer,
        stride: u8,
    },
    /// A word of what a [`Gather`](Self::Gather) has loaded.
    Gathered {
        gather: Id,
        word: u8,
    },
    /// For each lane, the lane of a saved vector that `lanes` names.
    Permute {
        saved: Id,
        lanes: Id,
    },
    /// The same, for the lanes that read from the same eight lanes as the first of `near` names.
    PermuteNear {
        saved: Id,
        lanes: Id,
        near: Id,
    },
    /// A vector in memory, where other lanes and scalar code can read it.
    Saved(Id),
}

impl Node {
    /// Calls `visit` with each operand.
    pub fn visit_operands(self, visit: impl FnMut(Id)) {
        use Node::*;
        let operands: &[Option<Id>] = match self {
            Constant(_) | Read(_) | ReadPointer(_) | Vreg(_) | LaneNumbers => &[],
            CountBits(_, a)
            | Half { of: a, .. }
            | Common(a)
            | Signs(a)
            | Splat(a)
            | ExpandMask(a)
            | Saved(a) => &[Some(a)],
            Gathered { gather, .. } => &[Some(gather)],
            Load(pointer, _) | LoadDense { pointer, .. } | Prefetch { pointer, .. } => &[Some(pointer.node)],
            Binary(_, a, b)
            | Lane { saved: a, lane: b }
            | Join { low: a, high: b }
            | Permute { saved: a, lanes: b } => &[Some(a), Some(b)],
            Gather { pointer, offsets: a, .. } | Store { pointer, value: a, .. } => {
                &[Some(pointer.node), Some(a)]
            }
            Choose(a, b, c) | PermuteNear { saved: a, lanes: b, near: c } => &[Some(a), Some(b), Some(c)],
            Offset { pointer, offset, guard } => &[Some(pointer), Some(offset), guard],
            Guard(self::Guard::Equal(a, b) | self::Guard::AtMost(a, b), refill) => {
                &[Some(a), Some(b), refill.map(|it| it.address)]
            }
            Scatter { pointer, offsets, words: [a, b, c, d], .. } => {
                &[Some(pointer.node), Some(offsets), a, b, c, d]
            }
            StoreDense { pointer, low, high } => &[Some(pointer.node), Some(low), high],
            Packed(_, [a, b, c], _) => &[a, b, c],
        };
        operands.iter().copied().flatten().for_each(visit);
    }

    /// Whether the node belongs in a loop over the lanes.
    pub fn is_lanewise(self) -> bool {
        use Node::*;
        matches!(
            self,
            Signs(_)
                | Vreg(_)
                | LaneNumbers
                | Splat(_)
                | ExpandMask(_)
                | Packed(..)
                | LoadDense { .. }
                | Gathered { .. }
                | Permute { .. }
                | PermuteNear { .. }
                | Saved(_)
        )
    }
}

/// What a node's value depends on, at most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    /// The lane's number, so that every wave has the same value.
    Lane,
    /// That and uniform values, as an index does.
    Index,
    Data,
}

/// The nodes of a segment.
#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    /// The guards that the segment depends on.
    pub guards: Vec<Id>,
    /// For each scalar word, its value in the sample wave.
    samples: Vec<u32>,
    origins: Vec<Origin>,
    /// For each node, whether it is all ones or zero in each lane.
    is_predicate: Vec<bool>,
    known: FxHashMap<Node, Id>,
}

impl Graph {
    /// The id of a node, which is added unless there is one like it.
    pub fn node(&mut self, node: Node) -> Id {
        self.find(node).unwrap_or_else(|| {
            self.known.insert(node, self.nodes.len());
            self.push(node)
        })
    }

    /// The id of a node, if there is one like it.
    pub fn find(&self, node: Node) -> Option<Id> {
        self.known.get(&node).copied()
    }

    /// Adds a node even if there is one like it, as a store needs.
    pub fn push(&mut self, node: Node) -> Id {
        let mut origin = match node {
            Node::Constant(_) | Node::LaneNumbers | Node::Splat(_) | Node::Packed(..) => Origin::Lane,
            _ if node.is_lanewise() => Origin::Data,
            _ => Origin::Index,
        };
        if origin == Origin::Lane {
            node.visit_operands(|operand| origin = origin.max(self.origins[operand]));
        }
        self.is_predicate.push(self.gives_predicate(node));
        self.nodes.push(node);
        self.samples.push(0);
        self.origins.push(origin);
        self.nodes.len() - 1
    }

    fn gives_predicate(&self, node: Node) -> bool {
        use Code::*;
        use Primitive::{And, Equal, Less, LessSigned, Or, Xor};
        match node {
            Node::Constant(0 | u32::MAX)
            | Node::Binary(Equal | Less | LessSigned, ..)
            | Node::ExpandMask(_) => true,
            Node::Packed(
                VEX_Vpcmpeqd_ymm_ymm_ymmm256 | VEX_Vpcmpgtd_ymm_ymm_ymmm256 | VEX_Vcmpps_ymm_ymm_ymmm256_imm8,
                ..,
            ) => true,
            Node::Splat(_)
            | Node::Binary(And | Or | Xor, ..)
            | Node::Packed(
                VEX_Vpand_ymm_ymm_ymmm256 | VEX_Vpor_ymm_ymm_ymmm256 | VEX_Vpxor_ymm_ymm_ymmm256,
                ..,
            ) => {
                let mut are_all = true;
                node.visit_operands(|operand| are_all &= self.is_predicate[operand]);
                are_all
            }
            _ => false,
        }
    }

    /// The predicate that a node is not zero, if the node is that predicate or its lowest bit.
    pub fn as_predicate(&self, id: Id) -> Option<Id> {
        let whole = match self.nodes[id] {
            Node::Binary(Primitive::And, whole, bit) if self.as_constant(bit) == Some(1) => whole,
            _ => id,
        };
        self.is_predicate[whole].then_some(whole)
    }

    /// The node whose complement a node is, if it is one.
    pub fn complement_of(&self, id: Id) -> Option<Id> {
        let (of, ones) = match self.nodes[id] {
            Node::Binary(Primitive::Xor, of, ones) => (of, ones),
            Node::Packed(Code::VEX_Vpxor_ymm_ymm_ymmm256, [Some(of), Some(ones), _], _) => {
                match self.nodes[ones] {
                    Node::Splat(ones) => (of, ones),
                    _ => return None,
                }
            }
            _ => return None,
        };
        (self.as_constant(ones) == Some(u32::MAX)).then_some(of)
    }

    /// A scalar node, with its value in the sample wave.
    pub fn sampled(&mut self, node: Node, sample: u32) -> Id {
        let id = self.node(node);
        self.samples[id] = sample;
        id
    }

    /// Records a scalar's value in the sample wave, once the interpreter has computed it.
    pub fn set_sample(&mut self, id: Id, sample: u32) {
        if !self.is_constant(id) {
            self.samples[id] = sample;
        }
    }

    pub fn origin(&self, id: Id) -> Origin {
        self.origins[id]
    }

    pub fn as_constant(&self, id: Id) -> Option<u32> {
        if let Node::Constant(value) = self.nodes[id] { Some(value) } else { None }
    }

    pub fn guard(&mut self, guard: Guard<Id>, refill: Option<Refill>) -> Id {
        let id = self.node(Node::Guard(guard, refill));
        self.guards.push(id);
        id
    }

    /// Two words as one scalar.
    pub fn join(&mut self, low: Id, high: Id) -> Id {
        match (self.nodes[low], self.nodes[high]) {
            (_, Node::Constant(0)) => low,
            (Node::Half { of, is_high: false }, other) if other == (Node::Half { of, is_high: true }) => of,
            _ => self.node(Node::Join { low, high }),
        }
    }
}

/// What an operation with a constant second operand amounts to, if that is simpler.
pub(super) enum Simplified {
    First,
    Constant(u32),
    Other(Primitive, u32),
}

pub(super) fn simplify(op: Primitive, constant: u32) -> Option<Simplified> {
    use Primitive::*;
    Some(match (op, constant) {
        (Add | Sub | Or | Xor, 0) | (Mul | Divide, 1) | (And, u32::MAX) => Simplified::First,
        (Shl | Shr | ShrSigned, _) if constant.is_multiple_of(32) => Simplified::First,
        (Mul | MulHigh | MulHighSigned | And | Less, 0) | (MulHigh, 1) => Simplified::Constant(0),
        (Or, u32::MAX) => Simplified::Constant(u32::MAX),
        (Mul, _) if constant.is_power_of_two() => Simplified::Other(Shl, constant.ilog2()),
        (MulHigh, _) if constant.is_power_of_two() => Simplified::Other(Shr, 32 - constant.ilog2()),
        _ => return None,
    })
}

impl Expressions for Graph {
    type Word = Id;

    fn constant(&mut self, value: u32) -> Id {
        self.sampled(Node::Constant(value), value)
    }

    fn apply(&mut self, op: Primitive, a: Id, b: Id) -> Id {
        let sample = op.apply(self.samples[a], self.samples[b]);
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(_), Some(_)) => return self.constant(sample),
            (Some(_), None) if op.commutes() => return self.apply(op, b, a),
            (_, Some(constant)) => match (simplify(op, constant), self.nodes[a]) {
                (Some(Simplified::First), _) => return a,
                (Some(Simplified::Constant(value)), _) => return self.constant(value),
                (_, Node::Binary(first, inner, other))
                    if first == op
                        && matches!(op, Primitive::Add | Primitive::Xor)
                        && self.is_constant(other) =>
                {
                    let both = self.apply(op, other, b);
                    return self.apply(op, inner, both);
                }
                _ => {}
            },
            _ => {}
        }
        self.sampled(Node::Binary(op, a, b), sample)
    }

    fn sample(&self, word: Id) -> u32 {
        self.samples[word]
    }

    fn is_constant(&self, word: Id) -> bool {
        self.as_constant(word).is_some()
    }
}
