//! What compiled code shares with the interpreter that calls it.

use std::mem::offset_of;

use bytemuck::Zeroable;
use wavesim_ir::LANES;
use wavesim_ir::shape::Affine;

use crate::{Vreg, Wave};

/// The room for the values that a segment keeps in memory.
pub(super) const SCRATCH_BYTES: usize = 32 << 10;

/// Why compiled code has returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Exit {
    /// No compiled segment at the wave's step suits the wave.
    Miss,
    /// The wave's step is for the interpreter.
    Interpret,
    /// The wave yields, since it has used its budget or waits for memory.
    Yield,
    /// The wave can go on, once any observer has been told of the segment that has ended.
    Continue,
    /// The wave's step is a branch that the frame's `taking` lanes take, and that splits the wave or loops while it is split.
    Branch,
    /// The whole wave has come to the barrier that waits for its team.
    Barrier,
}

/// The most loads from global memory that a segment has under an inspector.
pub(super) const MOST_LOGGED_LOADS: usize = 16;

/// A load that compiled code has made, for an inspector to see afterwards.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub(super) struct LoggedLoad {
    /// The address of lane 0, active or not, and the distance to that of the next lane: zero, or the size of the load.
    pub address: u64,
    pub stride: u32,
    pub step: u32,
}

/// The arguments, results and scratch space of compiled code. Addresses are those of the host.
#[derive(Zeroable)]
#[repr(C)]
pub(crate) struct Frame {
    /// The three [counts](crate::Counts) lie apart. Side by side, Rust's compiler would read two with one load, which stalls.
    pub(super) instructions: u64,
    /// The wave yields at the first backward branch after so many instructions.
    pub(super) budget: u64,
    pub(super) vector_instructions: u64,
    /// Not zero if the wave yields when it waits for memory.
    pub(super) yields_on_wait: u32,
    /// The step at which the wave goes on.
    pub(super) pc: u32,
    /// The step after the last one that has run, in code that an observer sees.
    pub(super) end: u32,
    pub(super) taking: u32,
    /// How many bytes of LDS, and of each lane's stack, are in bounds and have been allocated.
    pub(super) lds_bytes: u32,
    pub(super) stack_bytes: u32,
    pub(super) lanes: u64,
    pub(super) lds: usize,
    pub(super) stack: usize,
    /// The wave's vector registers and their shapes, from the start of its window.
    pub(super) vregs: usize,
    pub(super) shapes: usize,
    /// The vector register with each thread's position in its team.
    pub(super) positions: usize,
    /// The thread's `View`, and that view's cached extents.
    pub(super) view: usize,
    pub(super) extents: usize,
    /// The table that expands a byte of a mask to eight words.
    pub(super) expanded_masks: usize,
    /// The threads of the grid, by which an OpenMP loop steps.
    pub(super) grid_threads: u64,
    /// The loads of the segment that has just run under an inspector.
    pub(super) logged_count: u32,
    pub(super) logged_loads: [LoggedLoad; MOST_LOGGED_LOADS],
    pub(super) lane_numbers: Vreg,
    pub(super) scratch: [Vreg; SCRATCH_BYTES / (4 * LANES)],
}

/// Where a scalar is kept between segments, as an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Frame(usize),
    Wave(usize),
    Shapes(usize),
}

impl Place {
    pub fn scalar(register: u8) -> Self {
        Self::Wave(offset_of!(Wave, scalars) + 4 * usize::from(register))
    }

    /// A field, given by its offset, of one of the frame's logged loads.
    pub fn logged_load(index: usize, field: usize) -> Self {
        Self::Frame(offset_of!(Frame, logged_loads) + index * size_of::<LoggedLoad>() + field)
    }

    pub fn base(vreg: u16) -> Self {
        Self::Shapes(size_of::<Affine>() * usize::from(vreg) + offset_of!(Affine, base))
    }

    pub fn stride(vreg: u16) -> Self {
        Self::Shapes(size_of::<Affine>() * usize::from(vreg) + offset_of!(Affine, stride))
    }
}

/// The [`Place`] of a field of the frame, or of the wave.
macro_rules! place {
    (frame . $($field:ident).+) => {
        $crate::jit::frame::Place::Frame(std::mem::offset_of!($crate::jit::frame::Frame, $($field).+))
    };
    (wave . $($field:ident).+) => {
        $crate::jit::frame::Place::Wave(std::mem::offset_of!($crate::Wave, $($field).+))
    };
}

pub(super) use place;
