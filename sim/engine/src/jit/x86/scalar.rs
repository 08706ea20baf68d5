//! Emits the nodes that run once for the wave.

use iced_x86::Code::{self, *};
use iced_x86::Register::{self, AL, EAX, ECX, EDX, RAX, RCX, RDX, YMM0, YMM1, YMM2, YMM3};
use wavesim_ir::shape::{Guard, Primitive};

use super::allocator::Home;
use super::assembler::{Memory, VECTOR_BYTES, emit};
use super::{Emitter, LANE, LAST_LANE, memory_of, word_register};
use crate::jit::frame::place;
use crate::jit::graph::{Id, Node, Pointer, Size};

/// The size of a cache line of the host.
const LINE_BYTES: usize = 64;

impl Emitter<'_> {
    pub(super) fn scalar(&mut self, node: Node) {
        match node {
            Node::Binary(op, a, b) => self.binary(op, a, b),
            Node::Choose(condition, if_set, otherwise) => {
                let (condition, if_set) = (word_register(self.register(condition)), self.operand(if_set));
                emit!(self.assembler, Test_rm32_r32, condition, condition);
                let result = word_register(self.result_from(otherwise));
                emit!(self.assembler, Cmovne_r32_rm32, result, if_set);
            }
            Node::CountBits(code, word) => {
                let word = self.operand(word);
                emit!(self.assembler, code, word_register(self.result()), word);
            }
            Node::Half { of, is_high: false } => {
                let whole = self.operand(of);
                emit!(self.assembler, Mov_r32_rm32, word_register(self.result()), whole);
            }
            Node::Half { of, is_high: true } => {
                emit!(self.assembler, Shr_rm64_imm8, self.result_from(of), 32u8)
            }
            Node::Join { low, high } => {
                self.copy(RAX, low);
                let result = self.result_from(high);
                emit!(self.assembler, Shl_rm64_imm8, result, 32u8);
                emit!(self.assembler, Or_r64_rm64, result, RAX);
            }
            Node::Offset { pointer, offset, .. } => {
                self.copy(RAX, offset);
                emit!(self.assembler, Add_r64_rm64, self.result_from(pointer), RAX);
            }
            Node::Lane { saved, lane } => {
                let from = self.saved(saved).indexed(self.register(lane), 4);
                emit!(self.assembler, Mov_r32_rm32, word_register(self.result()), from);
            }
            Node::Common(saved) => self.common(self.saved(saved)),
            Node::Load(pointer, size) => {
                let (from, result) = (self.address(pointer), self.result());
                self.load(result, from, size);
            }
            Node::Store { pointer, value, bytes } => {
                self.copy(RAX, value);
                let to = self.address(pointer);
                self.store(to, bytes);
            }
            Node::Guard(guard, refill) => {
                let (a, b, fails) = match guard {
                    Guard::Equal(a, b) => (a, b, Jne_rel32_64),
                    Guard::AtMost(a, b) => (a, b, Ja_rel32_64),
                };
                let mut failure = self.failure;
                if let Some(refill) = refill {
                    self.copy(RDX, refill.address);
                    failure = self.assembler.label();
                    self.refills.push((failure, refill.index));
                }
                self.compare(a, b);
                self.assembler.branch(fails, failure);
            }
            Node::Prefetch { pointer, bytes } => {
                let next = self.address(pointer).indexed(RAX, bytes.into());
                emit!(self.assembler, Mov_r64_rm64, RAX, memory_of(place!(frame.grid_threads)));
                for offset in (0..usize::from(bytes) * self.lanes as usize).step_by(LINE_BYTES) {
                    emit!(self.assembler, Prefetcht0_m8, next.plus(offset));
                }
            }
            Node::Gather { pointer, offsets, size } => self.gather(pointer, offsets, size),
            Node::Scatter { pointer, offsets, words, bytes } => self.scatter(pointer, offsets, words, bytes),
            Node::StoreDense { pointer, low, high } => self.store_dense(pointer, low, high),
            _ => unreachable!("{node:?} is no scalar work"),
        }
    }

    fn address(&mut self, pointer: Pointer) -> Memory {
        Memory::at(self.register(pointer.node), pointer.offset.into())
    }

    fn compare(&mut self, a: Id, b: Id) {
        match self.homes[b] {
            Home::Constant(b) => emit!(self.assembler, Cmp_rm32_imm32, self.operand(a), b),
            _ => emit!(self.assembler, Cmp_r32_rm32, word_register(self.register(a)), self.operand(b)),
        }
    }

    fn binary(&mut self, op: Primitive, a: Id, b: Id) {
        use Primitive::*;
        let constant = self.graph.as_constant(b);
        let mut in_place = |with_constant: Code, with_operand: Code| match constant {
            Some(b) => emit!(self.assembler, with_constant, word_register(self.result_from(a)), b),
            None => {
                let b = self.operand(b);
                emit!(self.assembler, with_operand, word_register(self.result_from(a)), b);
            }
        };
        match op {
            Add => in_place(Add_rm32_imm32, Add_r32_rm32),
            Sub => in_place(Sub_rm32_imm32, Sub_r32_rm32),
            And => in_place(And_rm32_imm32, And_r32_rm32),
            Or => in_place(Or_rm32_imm32, Or_r32_rm32),
            Xor => in_place(Xor_rm32_imm32, Xor_r32_rm32),
            Mul => {
                let b = self.operand(b);
                emit!(self.assembler, Imul_r32_rm32, word_register(self.result_from(a)), b);
            }
            Shl => self.shift(a, b, Shl_rm32_imm8, VEX_Shlx_r32_rm32_r32),
            Shr => self.shift(a, b, Shr_rm32_imm8, VEX_Shrx_r32_rm32_r32),
            ShrSigned => self.shift(a, b, Sar_rm32_imm8, VEX_Sarx_r32_rm32_r32),
            MulHigh | MulHighSigned => {
                self.copy(RAX, a);
                emit!(self.assembler, if op == MulHigh { Mul_rm32 } else { Imul_rm32 }, self.operand(b));
                emit!(self.assembler, Mov_r32_rm32, word_register(self.result()), EDX);
            }
            Divide => {
                let done = self.assembler.label();
                self.copy(RCX, b);
                self.copy(RDX, a);
                emit!(self.assembler, Mov_r32_imm32, EAX, u32::MAX);
                emit!(self.assembler, Test_rm32_r32, ECX, ECX);
                self.assembler.branch(Je_rel32_64, done);
                emit!(self.assembler, Mov_r32_rm32, EAX, EDX);
                emit!(self.assembler, Xor_r32_rm32, EDX, EDX);
                emit!(self.assembler, Div_rm32, ECX);
                self.assembler.bind(done);
                emit!(self.assembler, Mov_r32_rm32, word_register(self.result()), EAX);
            }
            Less => {
                self.compare(a, b);
                let result = word_register(self.result());
                emit!(self.assembler, Sbb_r32_rm32, result, result);
            }
            Equal | LessSigned => {
                self.compare(a, b);
                let result = word_register(self.result());
                emit!(self.assembler, if op == Equal { Sete_rm8 } else { Setl_rm8 }, AL);
                emit!(self.assembler, Movzx_r32_rm8, result, AL);
                emit!(self.assembler, Neg_rm32, result);
            }
        }
    }

    fn shift(&mut self, a: Id, count: Id, by_constant: Code, by_register: Code) {
        match self.graph.as_constant(count) {
            Some(count) => {
                emit!(self.assembler, by_constant, word_register(self.result_from(a)), count as u8 % 32)
            }
            None => {
                let (count, a) = (word_register(self.register(count)), self.operand(a));
                emit!(self.assembler, by_register, word_register(self.result()), a, count);
            }
        }
    }

    fn common(&mut self, saved: Memory) {
        emit!(self.assembler, VEX_Vbroadcastss_ymm_m32, YMM0, saved);
        emit!(self.assembler, VEX_Vpxor_ymm_ymm_ymmm256, YMM1, YMM0, saved);
        for offset in (VECTOR_BYTES..4 * self.lanes as usize).step_by(VECTOR_BYTES) {
            emit!(self.assembler, VEX_Vpxor_ymm_ymm_ymmm256, YMM2, YMM0, saved.plus(offset));
            emit!(self.assembler, VEX_Vpor_ymm_ymm_ymmm256, YMM1, YMM1, YMM2);
        }
        emit!(self.assembler, VEX_Vptest_ymm_ymmm256, YMM1, YMM1);
        self.assembler.branch(Jne_rel32_64, self.failure);
        emit!(self.assembler, Mov_r32_rm32, word_register(self.result()), saved);
    }

    fn load(&mut self, to: Register, from: Memory, size: Size) {
        let code = match (size.bytes, size.is_signed) {
            (1, false) => Movzx_r32_rm8,
            (1, true) => Movsx_r32_rm8,
            (2, false) => Movzx_r32_rm16,
            (2, true) => Movsx_r32_rm16,
            (4, _) => Mov_r32_rm32,
            _ => return emit!(self.assembler, Mov_r64_rm64, to, from),
        };
        emit!(self.assembler, code, word_register(to), from);
    }

    /// Stores so many bytes of `rax`.
    fn store(&mut self, to: Memory, bytes: u8) {
        let (code, from) = match bytes {
            1 => (Mov_rm8_r8, AL),
            2 => (Mov_rm16_r16, Register::AX),
            4 => (Mov_rm32_r32, EAX),
            _ => (Mov_rm64_r64, RAX),
        };
        emit!(self.assembler, code, to, from);
    }

    /// Emits a loop over the active lanes. `access` is given each piece of up to eight bytes that a lane accesses: its
    /// address, its first word and its size.
    fn for_each_lane(
        &mut self,
        pointer: Pointer,
        offsets: Id,
        bytes: u8,
        mut access: impl FnMut(&mut Self, Memory, usize, u8),
    ) {
        let address = self.address(pointer).indexed(RDX, 1);
        match self.segment.mask {
            Some(mask) => self.copy(RCX, mask),
            None => emit!(self.assembler, Mov_r64_imm64, RCX, u64::MAX >> (64 - self.lanes)),
        }
        let next = self.assembler.here();
        emit!(self.assembler, Tzcnt_r64_rm64, LANE, RCX);
        emit!(self.assembler, Mov_r32_rm32, EDX, self.saved(offsets).indexed(LANE, 4));
        for offset in (0..bytes).step_by(8) {
            access(self, address.plus(offset.into()), usize::from(offset / 4), (bytes - offset).min(8));
        }
        emit!(self.assembler, VEX_Blsr_r64_rm64, RCX, RCX);
        self.assembler.branch(Jne_rel32_64, next);
    }

    fn gather(&mut self, pointer: Pointer, offsets: Id, size: Size) {
        let vector_bytes = 4 * self.lanes as usize;
        let loaded = self.scratch(vector_bytes * usize::from(size.bytes.div_ceil(4)));
        self.homes[self.current] = Home::Vector(loaded);
        self.for_each_lane(pointer, offsets, size.bytes, |it, from, word, bytes| {
            let to = loaded.plus(word * vector_bytes).indexed(LANE, 4);
            it.load(RAX, from, Size { bytes, ..size });
            it.store(to, 4);
            if bytes == 8 {
                emit!(it.assembler, Shr_rm64_imm8, RAX, 32u8);
                it.store(to.plus(vector_bytes), 4);
            }
        });
    }

    fn scatter(&mut self, pointer: Pointer, offsets: Id, words: [Option<Id>; 4], bytes: u8) {
        let words = Vec::from_iter(words.into_iter().flatten().map(|id| self.saved(id).indexed(LANE, 4)));
        self.for_each_lane(pointer, offsets, bytes, |it, to, word, bytes| {
            it.load(RAX, words[word], Size::of(4));
            if bytes == 8 {
                it.load(LAST_LANE, words[word + 1], Size::of(4));
                emit!(it.assembler, Shl_rm64_imm8, LAST_LANE, 32u8);
                emit!(it.assembler, Or_r64_rm64, RAX, LAST_LANE);
            }
            it.store(to, bytes);
        });
    }

    fn store_dense(&mut self, pointer: Pointer, low: Id, high: Option<Id>) {
        let to = self.address(pointer);
        let [low, high] = [Some(low), high].map(|id| id.map(|id| self.saved(id).indexed(LANE, 4)));
        self.for_each_vector(|it| {
            low.into_iter().for_each(|low| emit!(it.assembler, VEX_Vmovups_ymm_ymmm256, YMM0, low));
            match high {
                Some(high) => {
                    emit!(it.assembler, VEX_Vunpcklps_ymm_ymm_ymmm256, YMM1, YMM0, high);
                    emit!(it.assembler, VEX_Vunpckhps_ymm_ymm_ymmm256, YMM2, YMM0, high);
                    for (offset, halves) in [(0, 0x20u8), (VECTOR_BYTES, 0x31)] {
                        emit!(it.assembler, VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, YMM3, YMM1, YMM2, halves);
                        emit!(it.assembler, VEX_Vmovups_ymmm256_ymm, to.plus(offset).indexed(LANE, 8), YMM3);
                    }
                }
                None => match it.segment.mask {
                    Some(mask) => {
                        it.expand_mask(YMM1, mask);
                        emit!(it.assembler, VEX_Vpmaskmovd_m256_ymm_ymm, to.indexed(LANE, 4), YMM1, YMM0);
                    }
                    None => emit!(it.assembler, VEX_Vmovups_ymmm256_ymm, to.indexed(LANE, 4), YMM0),
                },
            }
        });
    }
}
