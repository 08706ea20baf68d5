//! Emits the ways into a segment and out of it.

use iced_x86::Code::*;
use iced_x86::Register::{EAX, ECX, ESI, RAX, RDI, RDX, RSI, RSP, YMM0, YMM1, YMM2};
use wavesim_ir::MASK;
use wavesim_memory::Executable;

use super::assembler::{Assembler, Label, Memory, VECTOR_BYTES, emit};
use super::{Emitter, FRAME, LANE, LAST_LANE, SHAPES, VREGS, WAVE, memory_of};
use crate::jit::frame::{Exit, Place, place};
use crate::jit::segment::{Edge, Mask, Next};
use crate::register_file::VARYING;

/// The code through which Rust enters segments, and through which they return.
pub(in crate::jit) struct Trampoline {
    /// A function of the frame, the wave, a segment's entry and its step, which returns an [`Exit`].
    pub enter: usize,
    /// For each [`Exit`], the code that returns it.
    exits: [usize; 6],
    _code: Executable,
}

impl Trampoline {
    /// Returns `None` if the system forbids generated code.
    pub fn new() -> Option<Self> {
        let (mut assembler, saved) = (Assembler::new(), [FRAME, WAVE, VREGS, SHAPES, LANE, LAST_LANE]);
        saved.into_iter().for_each(|register| emit!(assembler, Push_r64, register));
        // The stack stays aligned for calls.
        emit!(assembler, Sub_rm64_imm32, RSP, 8i32);
        emit!(assembler, Mov_r64_rm64, FRAME, RDI);
        emit!(assembler, Mov_r64_rm64, WAVE, RSI);
        emit!(assembler, Mov_r64_rm64, VREGS, memory_of(place!(frame.vregs)));
        emit!(assembler, Mov_r64_rm64, SHAPES, memory_of(place!(frame.shapes)));
        emit!(assembler, Mov_r32_rm32, ESI, ECX);
        emit!(assembler, Jmp_rm64, RDX);
        let exits = [Exit::Miss, Exit::Interpret, Exit::Yield, Exit::Continue, Exit::Branch, Exit::Barrier]
            .map(|exit| {
                let position = assembler.position();
                emit!(assembler, Mov_r32_imm32, EAX, exit as u32);
                emit!(assembler, Mov_rm32_r32, memory_of(place!(frame.pc)), ESI);
                emit!(assembler, Add_rm64_imm32, RSP, 8i32);
                saved.into_iter().rev().for_each(|register| emit!(assembler, Pop_r64, register));
                assembler.encode(VEX_Vzeroupper, &[]);
                assembler.encode(Retnq, &[]);
                position
            });
        let code = Executable::new(&assembler.finish(0).0)?;
        Some(Self { enter: code.address(), exits: exits.map(|offset| code.address() + offset), _code: code })
    }

    /// The address of the code that returns `exit`.
    #[inline(always)]
    pub fn exit(&self, exit: Exit) -> usize {
        self.exits[exit as usize]
    }
}

/// The addresses that a segment's code refers to.
pub(in crate::jit) struct Links<'a> {
    pub trampoline: &'a Trampoline,
    /// The table of each step's entry, unless the segment returns to its observer.
    pub entries: Option<usize>,
    /// The word with the entry of the next version of the segment.
    pub next_version: usize,
    /// A function of the frame, an index and an address, which caches an extent and returns whether that was new.
    pub cache_extent: usize,
}

impl Emitter<'_> {
    /// Emits a segment's checks, its `body` and its edges, and then the code for the rare cases.
    pub(super) fn with_entry_and_exits(&mut self, links: &Links, body: impl FnOnce(&mut Self)) {
        let (segment, start, is_due) = (self.segment, self.assembler.here(), self.assembler.label());
        self.check_mask();
        if let Some(last_step) = segment.entry.last_step {
            emit!(
                self.assembler,
                Cmp_rm64_imm32,
                memory_of(place!(wave.paths.reschedule_pc)),
                last_step as i32
            );
            self.assembler.branch(Jbe_rel32_64, is_due);
        }
        for &(place, value) in &segment.entry.expected {
            emit!(self.assembler, Cmp_rm32_imm32, memory_of(place), value);
            self.assembler.branch(Jne_rel32_64, self.failure);
        }
        let expansions = segment.entry.expanded.iter().map(|&vreg| {
            let label = self.assembler.label();
            emit!(self.assembler, Cmp_rm32_imm32, memory_of(Place::stride(vreg)), VARYING as u32);
            self.assembler.branch(Jne_rel32_64, label);
            (vreg, label, self.assembler.here())
        });
        let expansions: Vec<_> = expansions.collect();
        body(self);
        self.edges(links);

        for (vreg, label, back) in expansions {
            self.assembler.bind(label);
            self.expand(vreg);
            self.assembler.branch(Jmp_rel32_64, back);
        }
        self.refill_extents(links, start);
        self.assembler.bind(self.failure);
        self.jump_through(segment.start, links.next_version);
        self.assembler.bind(is_due);
        self.leave(segment.start, links, Exit::Interpret);
    }

    fn check_mask(&mut self) {
        let (mask, kind) = (memory_of(Place::scalar(MASK)), self.segment.entry.mask);
        emit!(self.assembler, Mov_r64_imm64, RAX, u64::MAX >> (64 - self.lanes));
        if kind != Mask::Empty {
            let fails = match kind {
                Mask::Full => Jne_rel32_64,
                Mask::Partial => Jae_rel32_64,
                _ => Ja_rel32_64,
            };
            emit!(self.assembler, Cmp_rm64_r64, mask, RAX);
            self.assembler.branch(fails, self.failure);
        }
        if kind != Mask::Full {
            emit!(self.assembler, Cmp_rm64_imm32, mask, 0i32);
            self.assembler.branch(if kind == Mask::Empty { Jne_rel32_64 } else { Je_rel32_64 }, self.failure);
        }
    }

    /// Writes out the lanes of a vector register that is held as a shape.
    fn expand(&mut self, vreg: u16) {
        let stride = memory_of(Place::stride(vreg));
        emit!(self.assembler, VEX_Vbroadcastss_ymm_m32, YMM0, memory_of(Place::base(vreg)));
        emit!(self.assembler, VEX_Vbroadcastss_ymm_m32, YMM1, stride);
        emit!(self.assembler, VEX_Vpmulld_ymm_ymm_ymmm256, YMM2, YMM1, memory_of(place!(frame.lane_numbers)));
        emit!(self.assembler, VEX_Vpslld_ymm_ymm_imm8, YMM1, YMM1, 3u8);
        for offset in (0..4 * self.lanes as usize).step_by(VECTOR_BYTES) {
            emit!(
                self.assembler,
                VEX_Vpaddd_ymm_ymm_ymmm256,
                YMM0,
                YMM0,
                if offset == 0 { YMM2 } else { YMM1 }
            );
            emit!(self.assembler, VEX_Vmovups_ymmm256_ymm, self.vreg(vreg).plus(offset), YMM0);
        }
        emit!(self.assembler, Mov_rm32_imm32, stride, VARYING as u32);
    }

    /// Emits the code that starts the segment again with another extent, if there is one for an access that failed.
    fn refill_extents(&mut self, links: &Links, start: Label) {
        if self.refills.is_empty() {
            return;
        }
        let call = self.assembler.label();
        for (label, index) in std::mem::take(&mut self.refills) {
            self.assembler.bind(label);
            emit!(self.assembler, Mov_r32_imm32, ESI, index as u32);
            self.assembler.branch(Jmp_rel32_64, call);
        }
        self.assembler.bind(call);
        self.assembler.encode(VEX_Vzeroupper, &[]);
        emit!(self.assembler, Mov_r64_rm64, RDI, FRAME);
        emit!(self.assembler, Mov_r64_imm64, RAX, links.cache_extent as u64);
        emit!(self.assembler, Call_rm64, RAX);
        emit!(self.assembler, Test_rm32_r32, EAX, EAX);
        self.assembler.branch(Jne_rel32_64, start);
    }

    fn edges(&mut self, links: &Links) {
        let mut others = Vec::new();
        for &edge in &self.segment.edges {
            let Some(condition) = edge.condition else {
                self.edge(edge, links);
                break;
            };
            let label = self.assembler.label();
            emit!(self.assembler, Cmp_rm32_imm32, self.operand(condition), 0u32);
            self.assembler.branch(Jne_rel32_64, label);
            others.push((label, edge));
        }
        for (label, edge) in others {
            self.assembler.bind(label);
            self.edge(edge, links);
        }
    }

    fn edge(&mut self, Edge { next, to, end, instructions, .. }: Edge, links: &Links) {
        let count = memory_of(place!(frame.instructions));
        emit!(self.assembler, Add_rm64_imm32, count, instructions as i32);
        if links.entries.is_none() {
            emit!(self.assembler, Mov_rm32_imm32, memory_of(place!(frame.end)), end as u32);
        }
        let yields = self.assembler.label();
        if next == Next::Loop {
            emit!(self.assembler, Mov_r64_rm64, RAX, count);
            emit!(self.assembler, Cmp_r64_rm64, RAX, memory_of(place!(frame.budget)));
            self.assembler.branch(Jae_rel32_64, yields);
        }
        match (next, links.entries) {
            (Next::Yield, _) => {}
            (Next::Interpret, _) => self.leave(to, links, Exit::Interpret),
            (Next::Branch, _) => self.leave(to, links, Exit::Branch),
            (Next::Barrier, _) => self.leave(to, links, Exit::Barrier),
            (_, Some(entries)) => self.jump_through(to, entries + to * size_of::<usize>()),
            (_, None) => self.leave(to, links, Exit::Continue),
        }
        if matches!(next, Next::Loop | Next::Yield) {
            self.assembler.bind(yields);
            self.leave(to, links, Exit::Yield);
        }
    }

    /// Goes on at `step`, in the code whose address is in the word at `entry`.
    fn jump_through(&mut self, step: usize, entry: usize) {
        emit!(self.assembler, Mov_r32_imm32, ESI, step as u32);
        emit!(self.assembler, Mov_r64_imm64, RAX, entry as u64);
        emit!(self.assembler, Jmp_rm64, Memory::at(RAX, 0));
    }

    /// Returns to Rust, to go on at `step`.
    fn leave(&mut self, step: usize, links: &Links, exit: Exit) {
        emit!(self.assembler, Mov_r32_imm32, ESI, step as u32);
        emit!(self.assembler, Mov_r64_imm64, RAX, links.trampoline.exit(exit) as u64);
        emit!(self.assembler, Jmp_rm64, RAX);
    }
}
