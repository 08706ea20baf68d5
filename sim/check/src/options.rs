//! Which checks are on.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// What to look for beyond the faults that would stop a GPU. By default, nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checks {
    /// Accesses beyond the bytes that were allocated, or after they are freed. This check costs next to nothing.
    pub bounds: bool,
    /// All that `bounds` finds, and misaligned accesses on GPUs that allow them.
    pub memory: bool,
    /// Uses of device memory or LDS that nothing wrote.
    pub uninit: bool,
    /// Data races.
    pub race: bool,
    /// Reads of one copy of mapped data, on the host or on a device, after a write to the other copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    /// Runs teams and waves in a random order that is drawn from this seed.
    pub schedule_seed: Option<u64>,
    /// A launch that is still running at this time is a hang.
    pub deadline: Option<SystemTime>,
}

impl Checks {
    /// The names of the checks that are on, as `--check` takes them.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let Self { bounds, memory, uninit, race, stale, .. } = *self;
        let all =
            [("bounds", bounds), ("memory", memory), ("uninit", uninit), ("race", race), ("stale", stale)];
        all.into_iter().filter_map(|(name, is_on)| is_on.then_some(name))
    }

    /// The names of the checks that are on, and that find less in a kernel with no site table.
    pub fn that_use_site_table(&self) -> impl Iterator<Item = &'static str> + use<> {
        Self { bounds: false, stale: false, ..*self }.names()
    }

    /// Whether accesses are held to the exact bounds of their allocations.
    pub fn has_bounds(&self) -> bool {
        self.bounds || self.memory
    }

    /// Whether a check is on that must see every step of every wave.
    pub fn inspects(&self) -> bool {
        self.memory || self.uninit || self.race || self.stale
    }
}
