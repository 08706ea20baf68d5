//! The pairs of host and device memory that the check for stale data follows.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::label::Description;
use crate::host_memory::stack::CallIdentity;

/// Some of the host's bytes, and their copy on one device.
pub(super) struct Mapping {
    pub host: Range<u64>,
    /// The number of the device.
    pub device: u32,
    /// The address of the copy.
    pub copy: u64,
    pub description: Arc<Description>,
    /// The call in whose frame the host's bytes are, if they are known to be on a stack.
    pub owner: Option<CallIdentity>,
    /// Whether the host's bytes have been freed or have gone out of scope, and no construct has named them since.
    pub is_released: AtomicBool,
}

impl Mapping {
    pub fn copy_of(&self, host: u64) -> u64 {
        self.copy + (host - self.host.start)
    }

    pub fn copy_bytes(&self) -> Range<u64> {
        self.copy..self.copy_of(self.host.end)
    }

    /// The host's bytes whose copies are among the device's `bytes`.
    pub fn host_part(&self, bytes: &Range<u64>) -> Range<u64> {
        let Range { start, end } = intersection(bytes, &self.copy_bytes());
        self.host.start + (start - self.copy)..self.host.start + (end - self.copy)
    }
}

/// The common part of two ranges, which may be empty.
pub(super) fn intersection(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    let start = one.start.max(other.start);
    start..one.end.min(other.end).max(start)
}

/// The live mappings. Those of one device do not overlap.
#[derive(Default)]
pub(super) struct Table {
    /// For each device, its mappings by their first addresses on the host.
    by_host: BTreeMap<u32, BTreeMap<u64, Arc<Mapping>>>,
    by_copy: BTreeMap<u64, Arc<Mapping>>,
}

impl Table {
    /// The mappings, on any device, that have some of the host's `bytes`.
    pub fn on_host(&self, bytes: &Range<u64>) -> Vec<Arc<Mapping>> {
        let before_end = self.by_host.values().map(|it| it.range(..bytes.end).rev().map(|(_, it)| it));
        before_end.flat_map(|it| it.take_while(|it| it.host.end > bytes.start)).cloned().collect()
    }

    /// The mappings whose copies have some of the device's `bytes`.
    pub fn on_device(&self, bytes: &Range<u64>) -> Vec<Arc<Mapping>> {
        let before_end = self.by_copy.range(..bytes.end).rev().map(|(_, it)| it);
        before_end.take_while(|it| it.copy_bytes().end > bytes.start).cloned().collect()
    }

    pub fn has(&self, mapping: &Arc<Mapping>) -> bool {
        self.by_copy.get(&mapping.copy).is_some_and(|it| Arc::ptr_eq(it, mapping))
    }

    /// Adds a mapping in place of those that it overlaps. A runtime that packs variables may have ended those unseen.
    pub fn insert(&mut self, mapping: Arc<Mapping>) {
        let on_host = self.on_host(&mapping.host).into_iter().filter(|it| it.device == mapping.device);
        for old in on_host.chain(self.on_device(&mapping.copy_bytes())) {
            self.remove(&old);
        }
        self.by_copy.insert(mapping.copy, Arc::clone(&mapping));
        self.by_host.entry(mapping.device).or_default().insert(mapping.host.start, mapping);
    }

    pub fn remove(&mut self, mapping: &Mapping) {
        self.by_copy.remove(&mapping.copy);
        self.by_host.entry(mapping.device).or_default().remove(&mapping.host.start);
    }
}
