//! Emits a segment as x86-64 code with AVX2.
//!
//! Segments jump to each other, and keep nothing on the host's stack. `rax`, `rcx`, `rdx` and `ymm15` are free for any
//! node to use, and `esi` holds the step that a jump leads to.

mod allocator;
mod assembler;
mod lanewise;
mod linkage;
mod scalar;

use iced_x86::Code::*;
use iced_x86::Register::{self, EAX, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RDI, RSI};

use allocator::{Allocator, Home};
use assembler::{Assembler, Label, Memory, emit};
pub(super) use linkage::{Links, Trampoline};

use super::frame::{Place, SCRATCH_BYTES, place};
use super::graph::{Graph, Id, Node};
use super::schedule::{LoopItem, Schedule, saved_in_place, schedule};
use super::segment::{Segment, Update};

const FRAME: Register = RBX;
const WAVE: Register = RBP;
const VREGS: Register = R12;
const SHAPES: Register = R13;
/// In a loop, the first of the eight lanes that are being computed, and the last active lane.
const LANE: Register = R14;
const LAST_LANE: Register = R15;
/// The registers for scalar values.
const GENERAL: [Register; 6] = [RSI, RDI, R8, R9, R10, R11];

/// The low half of a general register. Any other register stays as it is.
fn word_register(register: Register) -> Register {
    if register.is_gpr64() { EAX + (register as u32 - RAX as u32) } else { register }
}

fn memory_of(place: Place) -> Memory {
    match place {
        Place::Frame(offset) => Memory::at(FRAME, offset as i64),
        Place::Wave(offset) => Memory::at(WAVE, offset as i64),
        Place::Shapes(offset) => Memory::at(SHAPES, offset as i64),
    }
}

struct Emitter<'a> {
    assembler: Assembler,
    graph: &'a Graph,
    segment: &'a Segment,
    lanes: u32,
    allocator: Allocator,
    homes: Vec<Home>,
    /// The node that is being emitted.
    current: Id,
    scratch_bytes: usize,
    /// Where a wave goes that fails a guard.
    failure: Label,
    /// Where a wave goes that fails the guard of an extent, with its address in `rdx`, and the extent's index.
    refills: Vec<(Label, usize)>,
}

/// The code of a segment after so many vectors of `padding`, and the offset of its entry. Returns `None` if the segment
/// needs more scratch space than a frame has.
pub(super) fn emit(
    graph: &Graph,
    segment: &Segment,
    lanes: u32,
    links: &Links,
    padding: usize,
) -> Option<(Vec<u8>, usize)> {
    let (schedule, mut assembler) = (schedule(graph, segment), Assembler::new());
    let mut emitter = Emitter {
        failure: assembler.label(),
        assembler,
        graph,
        segment,
        lanes,
        allocator: Allocator::new(GENERAL.into_iter(), scalar_uses(graph, segment, &schedule)),
        homes: vec![Home::None; graph.nodes.len()],
        current: 0,
        scratch_bytes: 0,
        refills: Vec::new(),
    };
    (0..graph.nodes.len()).for_each(|id| emitter.homes[id] = emitter.first_home(id));
    emitter.with_entry_and_exits(links, |emitter| emitter.body(&schedule));
    (emitter.scratch_bytes <= SCRATCH_BYTES).then(|| emitter.assembler.finish(padding))
}

/// For each scalar, the positions at which it is used. Each scalar node, loop and update has a position, and the edges
/// share the last.
fn scalar_uses(graph: &Graph, segment: &Segment, schedule: &Schedule) -> Vec<Vec<usize>> {
    let (mut uses, mut position) = (vec![Vec::new(); graph.nodes.len()], 0);
    for stage in &schedule.stages {
        for &id in &stage.scalars {
            graph.nodes[id].visit_operands(|operand| uses[operand].push(position));
            if let Node::Gather { .. } | Node::Scatter { .. } | Node::StoreDense { .. } = graph.nodes[id] {
                segment.mask.into_iter().for_each(|mask| uses[mask].push(position));
            }
            position += 1;
        }
        let mut add_use = |operand: Id| match graph.nodes[operand] {
            Node::Splat(scalar) => uses[scalar].push(position),
            _ => uses[operand].push(position),
        };
        for &item in &stage.lanewise {
            segment.mask.into_iter().for_each(&mut add_use);
            match item {
                LoopItem::Compute(id) => graph.nodes[id].visit_operands(&mut add_use),
                LoopItem::Write(_, id) => add_use(id),
            }
        }
        position += 1;
    }
    (position..).zip(&segment.updates).for_each(|(position, update)| uses[update.value()].push(position));
    let conditions = segment.edges.iter().filter_map(|edge| edge.condition);
    conditions.for_each(|id| uses[id].push(position + segment.updates.len()));
    uses
}

impl Emitter<'_> {
    /// Where a value is at the start of the segment.
    fn first_home(&self, id: Id) -> Home {
        let in_loop = |memory: Memory| Home::Vector(memory.indexed(LANE, 4));
        match self.graph.nodes[id] {
            Node::Constant(value) => Home::Constant(value),
            Node::Read(place) => Home::Word(memory_of(place)),
            Node::ReadPointer(place) => Home::Quad(memory_of(place)),
            Node::Vreg(vreg) => in_loop(self.vreg(vreg)),
            Node::LaneNumbers => in_loop(memory_of(place!(frame.lane_numbers))),
            _ => saved_in_place(self.graph, self.segment, id)
                .map_or(Home::None, |vreg| Home::Vector(self.vreg(vreg))),
        }
    }

    fn vreg(&self, vreg: u16) -> Memory {
        Memory::at(VREGS, 4 * i64::from(self.lanes) * i64::from(vreg))
    }

    /// A new place in the frame's scratch space.
    fn scratch(&mut self, bytes: usize) -> Memory {
        let offset = self.scratch_bytes.next_multiple_of(bytes.min(assembler::VECTOR_BYTES));
        self.scratch_bytes = offset + bytes;
        memory_of(place!(frame.scratch)).plus(offset)
    }

    /// The first lane of a saved vector, or of what a gather has loaded.
    fn saved(&self, id: Id) -> Memory {
        let Home::Vector(memory) = self.homes[id] else { unreachable!("the vector has not been saved") };
        memory
    }

    fn body(&mut self, schedule: &Schedule) {
        for stage in &schedule.stages {
            for &id in &stage.scalars {
                self.current = id;
                self.scalar(self.graph.nodes[id]);
                self.allocator.now += 1;
            }
            if !stage.lanewise.is_empty() {
                self.lanewise(&stage.lanewise, &schedule.outlives_loop);
            }
            self.allocator.now += 1;
        }
        for &update in &self.segment.updates {
            self.update(update);
            self.allocator.now += 1;
        }
    }

    fn update(&mut self, update: Update) {
        let (place, [with_constant, with_register]) = match update {
            Update::SetWord(place, value) if self.graph.nodes[value] == Node::Read(place) => return,
            Update::SetWord(place, _) => (place, [Mov_rm32_imm32, Mov_rm32_r32]),
            Update::SetPair(place, _) => (place, [Mov_rm64_imm32, Mov_rm64_r64]),
            Update::Add(place, _) => (place, [Add_rm64_imm32, Add_rm64_r64]),
        };
        self.vacate(self.graph.find(Node::Read(place)));
        if let (Update::SetPair(..), Place::Wave(offset)) = (update, place) {
            self.vacate(self.graph.find(Node::Read(Place::Wave(offset + 4))));
        }
        let (to, is_word) = (memory_of(place), matches!(update, Update::SetWord(..)));
        match self.homes[update.value()] {
            Home::Constant(value) if is_word => emit!(self.assembler, with_constant, to, value),
            Home::Constant(value @ ..0x8000_0000) => emit!(self.assembler, with_constant, to, value as i32),
            _ => {
                let value = self.register(update.value());
                emit!(self.assembler, with_register, to, if is_word { word_register(value) } else { value });
            }
        }
    }
}
