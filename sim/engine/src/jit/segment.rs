//! A segment: a straight run of steps that is compiled as a whole.
//!
//! It checks all its guards before it changes anything, so a wave that fails one is still at the segment's first step.
//! All its vector operations run under the mask that it starts with, and none of its loads follows one of its stores.

use super::frame::Place;
use super::graph::Id;

/// The masks that a segment accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mask {
    #[default]
    Empty,
    Full,
    /// Neither empty nor full.
    Partial,
    /// Any but the empty one.
    NotEmpty,
}

/// What must be true of a wave for it to enter a segment.
#[derive(Default)]
pub(super) struct Entry {
    pub mask: Mask,
    /// Words that must have these values: the strides of vector registers, and the floating-point mode.
    pub expected: Vec<(Place, u32)>,
    /// The vector registers that are expanded first, if they are held as shapes.
    pub expanded: Vec<u16>,
    /// For a diverged wave, the last step before which the wave must not be due to switch paths.
    pub last_step: Option<usize>,
}

/// A change to a scalar of the wave or the frame.
#[derive(Clone, Copy)]
pub(super) enum Update {
    SetWord(Place, Id),
    SetPair(Place, Id),
    /// Adds to a count of 64 bits.
    Add(Place, Id),
}

/// How a wave goes on after a segment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    Run,
    /// After a backward branch, where the wave yields if it has used its budget.
    Loop,
    Interpret,
    /// The paths of the wave are to be updated for the branch at the edge's step.
    Branch,
    Yield,
    Barrier,
}

/// One way out of a segment.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    /// The edge is taken if this word is not zero, and no earlier edge has been taken.
    pub condition: Option<Id>,
    pub next: Next,
    pub to: usize,
    /// The step after the last one that has run, and how many instructions have ended.
    pub end: usize,
    pub instructions: u32,
}

/// What a segment does with the values of its graph.
#[derive(Default)]
pub(super) struct Segment {
    pub start: usize,
    pub entry: Entry,
    /// The mask of the active lanes as a scalar, unless it is full.
    pub mask: Option<Id>,
    /// The vector registers that are written, and their values.
    pub vregs: Vec<(u16, Id)>,
    /// The stores to memory and the prefetches.
    pub stores: Vec<Id>,
    pub updates: Vec<Update>,
    pub edges: Vec<Edge>,
}
