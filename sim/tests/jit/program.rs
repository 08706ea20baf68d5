//! Writes programs in the program form, and fixes which registers and buffers they use.

use std::ops::Range;

use rand::prelude::*;
use wavesim_ir::{Class, Effect, Instruction, Operand, OperandRole, Operation, Program, Space, Usage};

/// How a program's lanes diverge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// The code manages the mask, as on CDNA.
    Masks,
    /// Each lane branches for itself, as in PTX.
    Paths,
}

/// The registers that statements compute on. `v0` is the position in the team, and `s0` the team's number.
pub const VREGS: Range<u16> = 8..20;
pub const SCALARS: Range<u8> = 16..28;
/// The thread's number in its team and in the grid. `v3` to `v7` are temporaries, and so are `s8` to `s15`.
pub const THREAD: u16 = 1;
pub const GLOBAL_THREAD: u16 = 2;
/// The scalar pairs with the addresses of the buffers: one that is only read, one that is read and written at random,
/// and one with a row of a word for each thread for each value that is recorded.
pub const INPUT: u8 = 2;
pub const WORK: u8 = 4;
pub const RECORD: u8 = 6;
/// From here on, each nested `if` or loop has a vector register and four scalar ones.
pub const NESTED_VREGS: u16 = 20;
pub const NESTED_SCALARS: u8 = 32;
pub const ALL_VREGS: u16 = 32;

pub const TEAMS: u32 = 6;
pub const THREADS: u32 = 160;
pub const BUFFER_BYTES: u32 = 16 << 10;
pub const LDS_BYTES: u32 = 2048;
pub const STACK_BYTES: u32 = 64;

pub struct Writer {
    pub style: Style,
    pub seed: u64,
    /// The floating-point mode that waves start with.
    pub mode: u32,
    pub random: StdRng,
    /// How many rows of the record are used.
    pub rows: u32,
    instructions: Vec<Vec<Operation>>,
}

impl Writer {
    pub fn new(style: Style, seed: u64, mode: u32) -> Self {
        let mut writer = Self {
            style,
            seed,
            mode,
            random: StdRng::seed_from_u64(seed),
            rows: 0,
            instructions: Vec::new(),
        };
        writer.write(match style {
            Style::Masks => "v1 = vector and.u32 v0, 0x3ff",
            Style::Paths => "v1 = position {axis=0}",
        });
        writer.write(&format!("v2 = vector mul_add.u32 s0, {THREADS}, v1"));
        writer
    }

    /// The address of the next instruction.
    pub fn here(&self) -> u64 {
        self.instructions.len() as u64
    }

    /// Adds an instruction, whose operations have a `|` between them.
    pub fn write(&mut self, text: &str) {
        self.push(
            text.split('|')
                .map(|it| it.trim().parse().unwrap_or_else(|error| panic!("{it}: {error}")))
                .collect(),
        );
    }

    pub fn push(&mut self, operations: Vec<Operation>) {
        self.instructions.push(operations);
    }

    /// Has the branch at `address` lead to the next instruction.
    pub fn bind(&mut self, address: u64) {
        let here = self.here();
        match &mut self.instructions[address as usize][0] {
            Operation::Branch { target, .. } | Operation::DivergentBranch { target, .. } => *target = here,
            other => panic!("{other} is no branch"),
        }
    }

    /// Stores a word of each active lane in a new row of the record.
    pub fn record(&mut self, word: Operand) {
        let from = match word {
            Operand::Scalar(register) => format!("s{register}"),
            Operand::Vreg(vreg) => format!("v{vreg}"),
            Operand::Constant(value) => value.to_string(),
        };
        let offset = 4 * TEAMS * THREADS * self.rows;
        self.rows += 1;
        self.write(&format!("v3 = vector shl.u32 v{GLOBAL_THREAD}, 2"));
        self.write(&format!(
            "store global s[{RECORD}:{}], v3, {from} {{bytes=4 offset={offset}}}",
            RECORD + 1
        ));
    }

    pub fn program(&self) -> Program {
        let mut program = Program::default();
        for (operations, address) in self.instructions.iter().chain([&vec![Operation::Exit]]).zip(0..) {
            let mut usage = Usage { reads: 0, writes: 0, issues: operations.len() as u8, depth: 1 };
            operations.iter().for_each(|operation| {
                operation.visit_operands(|it| {
                    let Operand::Vreg(vreg) = it.operand else { return };
                    let set = if let OperandRole::Result(_) = it.role {
                        &mut usage.writes
                    } else {
                        &mut usage.reads
                    };
                    *set |= ((1 << it.words) - 1) << vreg;
                })
            });
            let first = program.operations.len();
            program.operations.extend(operations.iter().cloned());
            program.instructions.push(Instruction {
                address,
                class: class_of(&operations[operations.len() - 1], address),
                operations: first..program.operations.len(),
                vregs: ALL_VREGS,
                usage: (self.style == Style::Paths).then_some(usage),
            });
        }
        program
    }
}

fn class_of(operation: &Operation, address: u64) -> Class {
    match operation {
        Operation::Memory(access) => match (access.effect, access.space) {
            (Effect::Load { to: Operand::Scalar(_), .. }, _) => Class::ScalarMemory,
            (_, Space::Shared) => Class::Lds,
            (_, Space::Generic) => Class::GenericMemory,
            _ => Class::VectorMemory,
        },
        Operation::Vector(_) => [Class::Vector, Class::Integer, Class::Vector, Class::Double, Class::Convert]
            [address as usize % 5],
        Operation::Scalar(_) => Class::Scalar,
        Operation::CrossLane(_) | Operation::Collective(_) => Class::Lds,
        Operation::Branch { .. } | Operation::DivergentBranch { .. } => Class::Branch,
        _ => Class::Internal,
    }
}
