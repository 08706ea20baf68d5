//! Emits the loops over the lanes, which take eight lanes at a time.

use iced_x86::Code::{self, *};
use iced_x86::Register::{self, AL, EAX, RAX, XMM0, YMM0, YMM15};

use super::allocator::{Allocator, Home};
use super::assembler::{Argument, Memory, emit};
use super::{Emitter, GENERAL, LANE, LAST_LANE, memory_of, word_register};
use crate::jit::frame::place;
use crate::jit::graph::{Id, Node};
use crate::jit::schedule::LoopItem;

/// How many lanes a vector of the host has.
const VECTOR_LANES: u32 = 8;

/// The low half of a vector register. Memory stays as it is.
fn low_half(argument: Argument) -> Argument {
    match argument {
        Argument::Register(register) => (XMM0 + (register as u32 - YMM0 as u32)).into(),
        memory => memory,
    }
}

impl Emitter<'_> {
    /// Emits a loop over the vectors from the one with the first active lane to the one with the last.
    pub(super) fn for_each_vector(&mut self, body: impl FnOnce(&mut Self)) {
        let lane = word_register(LANE);
        if let Some(mask) = self.segment.mask {
            self.copy(RAX, mask);
            emit!(self.assembler, Tzcnt_r64_rm64, LANE, RAX);
            emit!(self.assembler, And_rm32_imm32, lane, !(VECTOR_LANES - 1));
            emit!(self.assembler, Lzcnt_r64_rm64, LAST_LANE, RAX);
            emit!(self.assembler, Xor_rm32_imm32, word_register(LAST_LANE), 63u32);
        } else {
            emit!(self.assembler, Xor_r32_rm32, lane, lane);
        }
        let next = self.assembler.here();
        body(self);
        emit!(self.assembler, Add_rm32_imm32, lane, VECTOR_LANES);
        match self.segment.mask.is_none() {
            true => emit!(self.assembler, Cmp_rm32_imm32, lane, self.lanes - 1),
            false => emit!(self.assembler, Cmp_r32_rm32, lane, word_register(LAST_LANE)),
        }
        self.assembler.branch(Jbe_rel32_64, next);
    }

    /// Sets the lanes of a vector register to all ones or to zero, by their bits in a scalar.
    pub(super) fn expand_mask(&mut self, to: Register, mask: Id) {
        self.copy(RAX, mask);
        emit!(self.assembler, VEX_Shrx_r64_rm64_r64, RAX, RAX, LANE);
        emit!(self.assembler, Movzx_r32_rm8, EAX, AL);
        emit!(self.assembler, Shl_rm32_imm8, EAX, 5u8);
        emit!(self.assembler, Add_r64_rm64, RAX, memory_of(place!(frame.expanded_masks)));
        emit!(self.assembler, VEX_Vmovups_ymm_ymmm256, to, Memory::at(RAX, 0));
    }

    /// Emits the loop of a stage. No scalar stays in a register across it.
    pub(super) fn lanewise(&mut self, items: &[LoopItem], outlives_loop: &[bool]) {
        self.spill_all();
        let (graph, mut uses) = (self.graph, vec![Vec::new(); self.graph.nodes.len()]);
        for (position, &item) in items.iter().enumerate() {
            let mut add_use = |id: Id| {
                uses[id].push(position);
                self.find_home(id);
            };
            match item {
                LoopItem::Compute(id) => graph.nodes[id].visit_operands(add_use),
                LoopItem::Write(_, id) => add_use(id),
            }
        }
        let scalars = std::mem::replace(
            &mut self.allocator,
            Allocator::new((0..15).map(|number: u32| YMM0 + number), uses),
        );

        // The first masks are gathered in registers, and any others in memory.
        let masks = items.iter().filter_map(|&item| match item {
            LoopItem::Compute(id) if matches!(self.graph.nodes[id], Node::Signs(_)) => Some(id),
            _ => None,
        });
        let masks: Vec<_> = masks.collect();
        let mut gathered = Vec::new();
        for (index, &id) in masks.iter().enumerate() {
            let slot = self.scratch(8);
            let mask = GENERAL.get(index).map_or(Argument::Memory(slot), |&register| register.into());
            emit!(self.assembler, Mov_rm64_imm32, mask, 0i32);
            self.homes[id] = Home::Quad(slot);
            gathered.push((id, mask, slot));
        }
        self.for_each_vector(|it| {
            for &item in items {
                match item {
                    LoopItem::Compute(id) => {
                        it.current = id;
                        it.vector(
                            gathered.iter().find(|mask| mask.0 == id).map(|mask| mask.1),
                            outlives_loop[id],
                        );
                    }
                    LoopItem::Write(vreg, value) => {
                        it.vacate(it.graph.find(Node::Vreg(vreg)));
                        emit!(
                            it.assembler,
                            VEX_Vmovups_ymmm256_ymm,
                            it.vreg(vreg).indexed(LANE, 4),
                            it.register(value)
                        );
                    }
                }
                it.allocator.now += 1;
            }
        });
        for (_, mask, slot) in gathered.into_iter().take(GENERAL.len()) {
            emit!(self.assembler, Mov_rm64_r64, slot, mask);
        }
        self.allocator = scalars;
    }

    /// Gives a home to a vector that is made of what scalar code has left in memory.
    fn find_home(&mut self, id: Id) {
        self.homes[id] = match self.graph.nodes[id] {
            Node::Splat(scalar) => match self.homes[scalar] {
                Home::Constant(word) => Home::Vector(self.assembler.constant(word)),
                Home::Word(memory) | Home::Quad(memory) => Home::Broadcast(memory),
                _ => unreachable!("a loop uses a scalar that is not in memory"),
            },
            Node::Gathered { gather, word } => Home::Vector(
                self.saved(gather).plus(4 * self.lanes as usize * usize::from(word)).indexed(LANE, 4),
            ),
            _ => return,
        };
    }

    /// Emits the current node for eight lanes. `mask` is where its signs are gathered.
    fn vector(&mut self, mask: Option<Argument>, outlives_loop: bool) {
        let result = match self.graph.nodes[self.current] {
            Node::Signs(vector) => {
                emit!(self.assembler, VEX_Vmovmskps_r32_ymm, EAX, self.register(vector));
                emit!(self.assembler, VEX_Shlx_r64_rm64_r64, RAX, RAX, LANE);
                return mask.into_iter().for_each(|mask| emit!(self.assembler, Or_rm64_r64, mask, RAX));
            }
            Node::Saved(vector) => {
                let vector = self.register(vector);
                self.homes[self.current] = Home::Vector(self.save(vector));
                return;
            }
            Node::ExpandMask(mask) => {
                let result = self.result();
                self.expand_mask(result, mask);
                result
            }
            Node::LoadDense { code, pointer, stride } => {
                let result = self.result();
                self.copy(RAX, pointer.node);
                emit!(
                    self.assembler,
                    code,
                    result,
                    Memory::at(RAX, pointer.offset.into()).indexed(LANE, stride.into())
                );
                result
            }
            Node::Permute { saved, lanes } => {
                let (from, result) =
                    (self.saved(saved).indexed(self.register(lanes), 4), self.separate_result());
                emit!(self.assembler, VEX_Vpcmpeqd_ymm_ymm_ymmm256, YMM15, YMM15, YMM15);
                // Clearing the result keeps the gather from waiting for the register's last value.
                emit!(self.assembler, VEX_Vpxor_ymm_ymm_ymmm256, result, result, result);
                emit!(self.assembler, VEX_Vpgatherdd_ymm_vm32y_ymm, result, from, YMM15);
                result
            }
            Node::PermuteNear { saved, lanes, near } => {
                let (lanes, near) = (self.register(lanes), self.register(near));
                emit!(self.assembler, VEX_Vmovd_rm32_xmm, EAX, low_half(near.into()));
                emit!(self.assembler, And_rm32_imm32, EAX, self.lanes - VECTOR_LANES);
                let (from, result) = (self.saved(saved).indexed(RAX, 4), self.result());
                emit!(self.assembler, VEX_Vpermd_ymm_ymm_ymmm256, result, lanes, from);
                result
            }
            Node::Packed(code, sources, immediate) => self.packed(code, sources, immediate),
            node => unreachable!("{node:?} is no work for a loop"),
        };
        if outlives_loop {
            self.homes[self.current] = Home::Vector(self.save(result).indexed(LANE, 4));
        }
    }

    /// Stores eight lanes to a new vector in memory, and gives its first lane.
    fn save(&mut self, vector: Register) -> Memory {
        let saved = self.scratch(4 * self.lanes as usize);
        emit!(self.assembler, VEX_Vmovups_ymmm256_ymm, saved.indexed(LANE, 4), vector);
        saved
    }

    fn packed(&mut self, code: Code, sources: [Option<Id>; 3], immediate: Option<u8>) -> Register {
        let is_fma = matches!(code, VEX_Vfmadd231ps_ymm_ymm_ymmm256 | VEX_Vfmadd231pd_ymm_ymm_ymmm256);
        let takes_only_registers = matches!(
            code,
            VEX_Vpslld_ymm_ymm_imm8
                | VEX_Vpsrld_ymm_ymm_imm8
                | VEX_Vpsrad_ymm_ymm_imm8
                | VEX_Vcvtps2ph_xmmm128_ymm_imm8
        );
        let (mut arguments, result): (Vec<Argument>, _) = match sources {
            [Some(a), Some(b), Some(c)] if is_fma => {
                (vec![self.register(a).into(), self.operand(b)], self.result_from(c))
            }
            [Some(a), Some(b), Some(c)] => {
                let (a, c) = (self.register(a), self.register(c));
                (vec![a.into(), self.operand(b), c.into()], self.result())
            }
            [Some(a), Some(b), None] => (vec![self.register(a).into(), self.operand(b)], self.result()),
            [Some(a), ..] if takes_only_registers => (vec![self.register(a).into()], self.result()),
            [Some(a), ..] => (vec![self.operand(a)], self.result()),
            [None, ..] => unreachable!("an instruction has no source"),
        };
        arguments.insert(0, result.into());
        let narrow = match code {
            VEX_Vcvtpd2ps_xmm_ymmm256 | VEX_Vcvtps2ph_xmmm128_ymm_imm8 => Some(0),
            VEX_Vcvtps2pd_ymm_xmmm128
            | VEX_Vcvtdq2pd_ymm_xmmm128
            | VEX_Vcvtph2ps_ymm_xmmm128
            | VEX_Vpbroadcastd_ymm_xmmm32
            | VEX_Vpmovzxwd_ymm_xmmm128 => Some(1),
            VEX_Vinsertf128_ymm_ymm_xmmm128_imm8 => Some(2),
            _ => None,
        };
        narrow.into_iter().for_each(|index| arguments[index] = low_half(arguments[index]));
        arguments.extend(immediate.map(Argument::Byte));
        self.assembler.encode(code, &arguments);
        result
    }
}
