//! What a compiler knows of an access, a fence or a call, beyond what its instruction shows.

use std::ops::Range;

use crate::Space;

/// The compiler's description of one instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SiteInfo {
    /// Present for an atomic access and for a fence.
    pub order: Option<MemoryOrder>,
    /// The alignment that the language promises for each element of a load or a store.
    pub alignment: Option<u32>,
    /// The variable from which the access's pointer is derived.
    pub variable: Option<PointedVariable>,
    /// The instruction's [`BarrierBlock`], if its function has barriers that leave no instruction.
    pub block: Option<u32>,
}

/// What an atomic access or a fence orders. By default it is relaxed, and orders nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryOrder {
    /// Whether it is an acquire.
    pub acquires: bool,
    /// Whether it is a release.
    pub releases: bool,
    /// Whether it orders accesses only for the threads of one team.
    pub is_team_scope: bool,
}

impl MemoryOrder {
    /// An acquire and a release for the whole device.
    pub const ACQ_REL: Self = Self { acquires: true, releases: true, is_team_scope: false };
}

/// A variable in global memory or the LDS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PointedVariable {
    /// The linkage name, which may be empty.
    pub name: String,
    /// The space of `addresses`.
    pub space: Space,
    /// The variable's bytes.
    pub addresses: Range<u64>,
}

/// A basic block of the compiler's, which ends at the latest with a barrier or a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BarrierBlock {
    /// The first block of the same function.
    pub entry: u32,
    /// The blocks that may follow, in this function or another.
    pub successors: Vec<u32>,
    /// Whether the block ends in a barrier, or in a call or a return that may lead to one.
    pub ends_in_barrier: bool,
}
