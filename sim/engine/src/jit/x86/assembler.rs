//! Encodes instructions, with labels and a pool of constants. The code runs at any address that is a multiple of 32.

use iced_x86::{Code, Encoder, Instruction, OpKind, Register};

/// The address at which the code is taken to start. The constants lie before it.
const ORIGIN: u64 = 1 << 20;

/// The bytes of a vector of the host.
pub(super) const VECTOR_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Memory {
    base: Register,
    index: Register,
    scale: u32,
    displacement: i64,
}

impl Memory {
    pub fn at(base: Register, displacement: i64) -> Self {
        Self { base, index: Register::None, scale: 1, displacement }
    }

    #[must_use]
    pub fn indexed(self, index: Register, scale: u32) -> Self {
        Self { index, scale, ..self }
    }

    #[must_use]
    pub fn plus(self, bytes: usize) -> Self {
        Self { displacement: self.displacement + bytes as i64, ..self }
    }
}

/// An operand of an instruction. An immediate's Rust type is the size that it is encoded in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Argument {
    Register(Register),
    Memory(Memory),
    Byte(u8),
    Word(u32),
    /// A word that is extended to 64 bits by its sign.
    Signed(i32),
    Quad(u64),
}

macro_rules! arguments {
    ($($variant:ident($type:ty)),*) => {$(
        impl From<$type> for Argument {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

arguments!(Register(Register), Memory(Memory), Byte(u8), Word(u32), Signed(i32), Quad(u64));

/// Encodes an instruction whose operands convert to [`Argument`]s.
macro_rules! emit {
    ($assembler:expr, $code:expr $(, $argument:expr)*) => {{
        let arguments = [$($argument.into()),*];
        $assembler.encode($code, &arguments)
    }};
}

pub(super) use emit;

#[derive(Clone, Copy)]
pub(super) struct Label(usize);

pub(super) struct Assembler {
    encoder: Encoder,
    length: usize,
    /// The words that the pool has a vector of, from the code backwards.
    constants: Vec<u32>,
    labels: Vec<usize>,
    /// The end of each branch, and its target.
    branches: Vec<(usize, Label)>,
}

impl Assembler {
    pub fn new() -> Self {
        Self {
            encoder: Encoder::new(64),
            length: 0,
            constants: Vec::new(),
            labels: Vec::new(),
            branches: Vec::new(),
        }
    }

    /// How many bytes of code there are so far.
    pub fn position(&self) -> usize {
        self.length
    }

    pub fn encode(&mut self, code: Code, arguments: &[Argument]) {
        let mut instruction = Instruction::new();
        instruction.set_code(code);
        for (operand, &argument) in (0..).zip(arguments) {
            let (kind, immediate) = match argument {
                Argument::Register(register) => {
                    instruction.set_op_register(operand, register);
                    (OpKind::Register, None)
                }
                Argument::Memory(Memory { base, index, scale, displacement }) => {
                    instruction.set_memory_base(base);
                    instruction.set_memory_index(index);
                    instruction.set_memory_index_scale(scale);
                    instruction.set_memory_displacement64(displacement as u64);
                    // One byte stands for the shortest form.
                    instruction.set_memory_displ_size(if base == Register::RIP { 8 } else { 1 });
                    (OpKind::Memory, None)
                }
                Argument::Byte(value) => (OpKind::Immediate8, Some(value.into())),
                Argument::Word(value) => (OpKind::Immediate32, Some(value.into())),
                Argument::Signed(value) => (OpKind::Immediate32to64, Some(value as u64)),
                Argument::Quad(value) => (OpKind::Immediate64, Some(value)),
            };
            instruction.set_op_kind(operand, kind);
            immediate.into_iter().for_each(|value| instruction.set_immediate_u64(operand, value));
        }
        self.push(&instruction);
    }

    fn push(&mut self, instruction: &Instruction) {
        let encoded = self.encoder.encode(instruction, ORIGIN + self.length as u64);
        self.length +=
            encoded.unwrap_or_else(|error| panic!("cannot encode {:?}: {error}", instruction.code()));
    }

    /// A vector with `word` in every lane.
    pub fn constant(&mut self, word: u32) -> Memory {
        let index = self.constants.iter().position(|&it| it == word).unwrap_or_else(|| {
            self.constants.push(word);
            self.constants.len() - 1
        });
        Memory::at(Register::RIP, ORIGIN as i64 - (VECTOR_BYTES * (index + 1)) as i64)
    }

    /// A label that is still to be [bound](Self::bind).
    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = self.length;
    }

    /// A label for the next instruction.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    /// Encodes a jump whose `code` has a displacement of 32 bits.
    pub fn branch(&mut self, code: Code, target: Label) {
        self.push(&Instruction::with_branch(code, ORIGIN).expect("the code is that of a jump"));
        self.branches.push((self.length, target));
    }

    /// The bytes, after so many vectors of `padding`, and the offset of the first instruction in them.
    pub fn finish(mut self, padding: usize) -> (Vec<u8>, usize) {
        let mut code = self.encoder.take_buffer();
        for (end, Label(target)) in self.branches {
            code[end - 4..end].copy_from_slice(&(self.labels[target] as i32 - end as i32).to_le_bytes());
        }
        let words = std::iter::repeat_n(0, padding).chain(self.constants.into_iter().rev());
        let mut bytes: Vec<u8> =
            words.flat_map(|word| [u32::to_le_bytes(word); VECTOR_BYTES / 4]).flatten().collect();
        let start = bytes.len();
        bytes.append(&mut code);
        (bytes, start)
    }
}
