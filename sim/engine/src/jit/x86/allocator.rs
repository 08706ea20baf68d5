//! Keeps values in the host's registers. When those run out, the value whose next use is furthest away goes to memory.

use iced_x86::Code::*;
use iced_x86::Register;

use super::assembler::{Argument, Memory, emit};
use super::{Emitter, word_register};
use crate::jit::graph::Id;

/// Where a value is when it is in no register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    None,
    Constant(u32),
    Word(Memory),
    Quad(Memory),
    Vector(Memory),
    /// A vector whose lanes all have the word there.
    Broadcast(Memory),
}

/// The general registers, or the vector registers, in a straight run of code.
pub(super) struct Allocator {
    held: Vec<(Register, Option<Id>)>,
    /// For each value, the positions in the code at which it is used, in order.
    uses: Vec<Vec<usize>>,
    /// The position of the node that is being emitted.
    pub now: usize,
}

impl Allocator {
    pub fn new(registers: impl Iterator<Item = Register>, uses: Vec<Vec<usize>>) -> Self {
        Self { held: registers.map(|register| (register, None)).collect(), uses, now: 0 }
    }

    /// The first use of a value at or after a position.
    fn next_use(&self, id: Id, from: usize) -> Option<usize> {
        self.uses[id].get(self.uses[id].partition_point(|&position| position < from)).copied()
    }

    pub fn is_used_later(&self, id: Id) -> bool {
        self.next_use(id, self.now + 1).is_some()
    }

    fn register_of(&self, id: Id) -> Option<Register> {
        self.held.iter().find(|held| held.1 == Some(id)).map(|held| held.0)
    }

    fn assign(&mut self, register: Register, id: Id) {
        self.held.iter_mut().filter(|held| held.0 == register).for_each(|held| held.1 = Some(id));
    }
}

impl Emitter<'_> {
    /// Frees a register, keeping whatever is used at or after position `from`.
    fn free_register(&mut self, from: usize) -> Register {
        let allocator = &self.allocator;
        let next_use =
            |held: Option<Id>| held.and_then(|id| allocator.next_use(id, from)).unwrap_or(usize::MAX);
        let &(register, held) =
            allocator.held.iter().rev().max_by_key(|it| next_use(it.1)).expect("there are registers");
        if let Some(held) = held.filter(|_| next_use(held) != usize::MAX) {
            self.spill(held, register);
        }
        register
    }

    /// Makes sure that a value in a register is in memory too.
    fn spill(&mut self, id: Id, register: Register) {
        if self.homes[id] == Home::None {
            let (code, bytes) =
                if register.is_ymm() { (VEX_Vmovups_ymmm256_ymm, 32) } else { (Mov_rm64_r64, 8) };
            let slot = self.scratch(bytes);
            emit!(self.assembler, code, slot, register);
            self.homes[id] = if register.is_ymm() { Home::Vector(slot) } else { Home::Quad(slot) };
        }
    }

    /// Empties all registers, keeping in memory whatever is used from now on.
    pub(super) fn spill_all(&mut self) {
        for index in 0..self.allocator.held.len() {
            let (register, held) = (self.allocator.held[index].0, self.allocator.held[index].1.take());
            if let Some(id) = held.filter(|&id| self.allocator.next_use(id, self.allocator.now).is_some()) {
                self.spill(id, register);
            }
        }
    }

    /// Copies a value to a register.
    pub(super) fn copy(&mut self, to: Register, id: Id) {
        match (self.allocator.register_of(id), self.homes[id]) {
            (Some(from), _) if to.is_ymm() => emit!(self.assembler, VEX_Vmovups_ymm_ymmm256, to, from),
            (Some(from), _) => emit!(self.assembler, Mov_r64_rm64, to, from),
            (_, Home::Constant(value)) => emit!(self.assembler, Mov_r32_imm32, word_register(to), value),
            (_, Home::Word(from)) => emit!(self.assembler, Mov_r32_rm32, word_register(to), from),
            (_, Home::Quad(from)) => emit!(self.assembler, Mov_r64_rm64, to, from),
            (_, Home::Vector(from)) => emit!(self.assembler, VEX_Vmovups_ymm_ymmm256, to, from),
            (_, Home::Broadcast(from)) => emit!(self.assembler, VEX_Vbroadcastss_ymm_m32, to, from),
            (_, Home::None) => unreachable!("{:?} is used before it is computed", self.graph.nodes[id]),
        }
    }

    /// A register that holds an operand of the current node.
    pub(super) fn register(&mut self, id: Id) -> Register {
        self.allocator.register_of(id).unwrap_or_else(|| {
            let register = self.free_register(self.allocator.now);
            self.copy(register, id);
            self.allocator.assign(register, id);
            register
        })
    }

    /// A register or a place in memory that holds an operand of the current node. A general register is one of 32 bits.
    pub(super) fn operand(&mut self, id: Id) -> Argument {
        match (self.allocator.register_of(id), self.homes[id]) {
            (None, Home::Word(memory) | Home::Quad(memory) | Home::Vector(memory)) => memory.into(),
            _ => word_register(self.register(id)).into(),
        }
    }

    /// The register for the current node's result, which may be that of an operand.
    pub(super) fn result(&mut self) -> Register {
        let register = self.free_register(self.allocator.now + 1);
        self.allocator.assign(register, self.current);
        register
    }

    /// The register for the current node's result, which is not that of an operand.
    pub(super) fn separate_result(&mut self) -> Register {
        let register = self.free_register(self.allocator.now);
        self.allocator.assign(register, self.current);
        register
    }

    /// The register for the current node's result, which starts as an operand. The other operands must be in place.
    pub(super) fn result_from(&mut self, id: Id) -> Register {
        match self.allocator.register_of(id).filter(|_| !self.allocator.is_used_later(id)) {
            Some(register) => {
                self.allocator.assign(register, self.current);
                register
            }
            None => {
                let register = self.separate_result();
                self.copy(register, id);
                register
            }
        }
    }

    /// Moves the value whose home is about to be overwritten to a register, if it is used later.
    pub(super) fn vacate(&mut self, id: Option<Id>) {
        if let Some(id) = id.filter(|&id| self.allocator.is_used_later(id)) {
            self.register(id);
            self.homes[id] = Home::None;
        }
    }
}
