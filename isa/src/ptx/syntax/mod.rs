//! The syntax of PTX. The parser knows the shape of an instruction, but no opcode.

mod declaration;
mod expression;
mod lexer;
mod parser;

use std::collections::HashMap;

pub use lexer::unescaped;
pub(super) use parser::parse;

use super::types::{StateSpace, Type};

/// One parsed text of PTX.
#[derive(Default)]
pub(super) struct Unit<'a> {
    /// The compute capability that the text was written for.
    pub capability: u32,
    /// The variables in global, constant and shared memory, including those declared inside functions.
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
    /// Each `.alias`, with the name of the function that it stands for.
    pub aliases: Vec<(&'a str, &'a str)>,
    /// Source files by their number.
    pub files: HashMap<u64, String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Linkage {
    #[default]
    Internal,
    External,
    Visible,
    Weak,
}

#[derive(Clone)]
pub(super) struct Variable<'a> {
    pub name: &'a str,
    pub line: u32,
    pub linkage: Linkage,
    pub space: StateSpace,
    pub element: Type,
    /// The number of elements of a vector; one for a scalar.
    pub vector_length: u32,
    /// For a declaration such as `%r<N>`, the number of names declared.
    pub numbered: Option<u64>,
    pub bytes: u64,
    pub alignment: u64,
    pub is_managed: bool,
    /// Whether the variable is visible only in the function that declares it.
    pub is_scoped: bool,
    /// The initial value of the variable's first bytes. The other bytes are zero.
    pub initial: Vec<u8>,
    pub addresses: Vec<Address<'a>>,
}

/// A part of an initial value that holds a symbol's address.
#[derive(Clone)]
pub(super) struct Address<'a> {
    /// The offset in the variable.
    pub place: usize,
    /// Which bytes of the address are stored.
    pub bytes: std::ops::Range<usize>,
    pub name: Name<'a>,
}

#[derive(Default)]
pub(super) struct Signature<'a> {
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
}

#[derive(Default)]
pub(super) struct Function<'a> {
    pub name: &'a str,
    pub line: u32,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub signature: Signature<'a>,
    pub most_threads: Option<u32>,
    pub required_shape: Option<[u32; 3]>,
    /// How many teams a compute unit must be able to hold.
    pub fewest_teams: Option<u32>,
    pub most_registers: Option<u32>,
    pub needs_clusters: bool,
    /// Absent in a declaration.
    pub body: Option<Vec<Statement<'a>>>,
}

pub(super) enum Statement<'a> {
    Open,
    Close,
    Label(&'a str),
    /// A register, a parameter or a local variable.
    Declare(Box<Variable<'a>>),
    /// One of [`Unit::variables`].
    Static(usize),
    Prototype(&'a str, Box<Signature<'a>>),
    /// The labels that an indexed branch, or the functions that a call, may lead to.
    Targets(&'a str, Vec<&'a str>),
    Instruction(Instruction<'a>),
}

pub(super) struct Instruction<'a> {
    pub text: &'a str,
    pub line: u32,
    /// The number of the instruction's source file, and the line and the column in that file.
    pub source: Option<(u64, u32, u32)>,
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    /// The modifiers, without their dots.
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Name<'a> {
    pub text: &'a str,
    /// The selector of a vector's element or of a part of a word, without its dot. It is empty if there is none.
    pub selector: &'a str,
    pub offset: i64,
    /// Whether the name is written within `generic()`.
    pub is_generic: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Operand<'a> {
    Name(Name<'a>),
    Integer(i64),
    Double(f64),
    /// The exact bits of a 32-bit float.
    Single(u32),
    /// `!p`
    Not(Box<Self>),
    /// `-r`
    Negated(Box<Self>),
    /// `[a]`, or `[a, b]` in a texture instruction.
    Address(Vec<Self>),
    /// `{a, b}`
    Vector(Vec<Self>),
    /// `(a, b)`
    List(Vec<Self>),
    /// `a|b`
    Pair(Box<[Self; 2]>),
}

impl<'a> Operand<'a> {
    /// Calls `visit` with each name in the operand.
    pub fn names(&self, visit: &mut impl FnMut(&'a str)) {
        match self {
            Self::Name(name) => visit(name.text),
            Self::Not(inner) | Self::Negated(inner) => inner.names(visit),
            Self::Address(parts) | Self::Vector(parts) | Self::List(parts) => {
                parts.iter().for_each(|part| part.names(visit));
            }
            Self::Pair(parts) => parts.iter().for_each(|part| part.names(visit)),
            Self::Integer(_) | Self::Double(_) | Self::Single(_) => {}
        }
    }

    /// The bits of a constant operand, converted to the given type.
    pub fn bits(&self, ty: Type) -> Option<u64> {
        use wavesim_ir::FloatType::{Bf16, F16, F32, F64};
        let number = match (self, ty.float().filter(|_| ty.count == 1)) {
            (&Self::Integer(value), None | Some(F16 | Bf16)) => return Some(value as u64),
            (&Self::Single(bits), None | Some(F32)) => return Some(bits.into()),
            (&Self::Integer(value), _) => value as f64,
            (&Self::Single(bits), _) => f32::from_bits(bits).into(),
            (&Self::Double(value), _) => value,
            _ => return None,
        };
        Some(match (ty.float(), ty.bits) {
            (Some(F16), _) => half::f16::from_f64(number).to_bits().into(),
            (Some(Bf16), _) => half::bf16::from_f64(number).to_bits().into(),
            (Some(F64), _) | (_, 64) => number.to_bits(),
            _ => (number as f32).to_bits().into(),
        })
    }
}

impl<'a> Function<'a> {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.body.iter().flatten().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        })
    }
}
