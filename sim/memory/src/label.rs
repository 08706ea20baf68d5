//! What device memory holds, in the program's own terms.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

/// How many labels of freed memory are remembered, to explain stale pointers.
const MAX_FREED: usize = 4096;

/// A fault on which a [`Label`] can give advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misuse {
    /// An access beyond the labelled bytes.
    Overrun,
    /// A kernel's read of bytes that nothing wrote.
    Unwritten,
    /// A kernel's read of bytes that the host has changed since they were copied.
    Stale,
}

/// Describes some device memory: the variable that it is a copy of, and the clause or the call that allocated it.
pub trait Label: Send + Sync {
    /// A sentence on the address that is `offset` bytes from the first labelled byte. It may be out of bounds.
    fn describe(&self, offset: i64) -> String;

    /// A sentence on how to mend a fault, in the program's language.
    fn advice(&self, misuse: Misuse) -> Option<String>;
}

/// A label, with the addresses that it is for.
pub(crate) type Labelled = (Range<u64>, Arc<dyn Label>);

#[derive(Default)]
pub(crate) struct Labels {
    /// By their first addresses.
    live: BTreeMap<u64, Labelled>,
    /// The oldest first.
    freed: VecDeque<Labelled>,
}

impl Labels {
    /// Replaces the labels that start within `bytes`, or whose bytes hold its start.
    pub fn insert(&mut self, bytes: Range<u64>, label: Arc<dyn Label>) {
        let before = self.live.range(..bytes.start).next_back().filter(|(_, it)| it.0.end > bytes.start);
        let start = before.map_or(bytes.start, |(&start, _)| start);
        self.remove(start..bytes.end);
        self.live.insert(bytes.start, (bytes, label));
    }

    fn remove(&mut self, bytes: Range<u64>) -> Vec<Labelled> {
        let starts = Vec::from_iter(self.live.range(bytes).map(|(&start, _)| start));
        starts.iter().filter_map(|start| self.live.remove(start)).collect()
    }

    pub fn free(&mut self, bytes: Range<u64>) {
        let removed = self.remove(bytes);
        self.freed.extend(removed);
        self.freed.drain(..self.freed.len().saturating_sub(MAX_FREED));
    }

    /// The label closest to `address`, of those that start within `bytes`.
    pub fn nearest(&self, bytes: Range<u64>, address: u64) -> Option<Labelled> {
        closest(self.live.range(bytes).map(|(_, it)| it), address)
    }

    /// Whether more than one label starts within `bytes`.
    pub fn are_several(&self, bytes: Range<u64>) -> bool {
        self.live.range(bytes).nth(1).is_some()
    }

    /// Does what [`nearest`](Self::nearest) does, for memory that has been freed.
    pub fn nearest_freed(&self, bytes: Range<u64>, address: u64) -> Option<Labelled> {
        closest(self.freed.iter().rev().filter(|(it, _)| bytes.contains(&it.start)), address)
    }
}

fn closest<'a>(labels: impl Iterator<Item = &'a Labelled>, address: u64) -> Option<Labelled> {
    let distance = |it: &Range<u64>| {
        it.start.saturating_sub(address).max(address.saturating_add(1).saturating_sub(it.end))
    };
    labels.min_by_key(|(bytes, _)| distance(bytes)).cloned()
}
