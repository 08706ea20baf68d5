//! An allocation with its bytes, its sections, and the shadow memory in which the checks keep each byte's state.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::mapping::Mapping;
use crate::{Allocation, LastWrites, Purpose, Section, Span};

/// Fills shadowed memory that the host can write through a pointer, so that such writes show. As a float, or as half of
/// a double, this word is a NaN.
const POISON: u32 = 0xfff7_a5c3;

/// Poisoning touches every page, so larger host-visible allocations get neither poison nor a shadow.
const MAX_POISONED_BYTES: u64 = 256 << 20;

/// The state of a byte, as shadow memory holds it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum ByteState {
    /// Nothing has written the byte.
    Unwritten = 0,
    /// The byte has a value.
    Written,
    /// The byte is in the redzone after a block of the device's heap.
    Redzone,
    /// The byte was in a block of the device's heap that has been freed.
    Freed,
    /// The byte is a copy of one that the host has changed since.
    Stale,
}

/// An allocation with its bytes and their shadow. Clones keep both mapped, so freeing memory under a running kernel is
/// harmless to the host.
#[derive(Clone)]
pub struct MemoryRegion {
    /// What was allocated.
    pub allocation: Allocation,
    /// The physical address of the first byte.
    pub(crate) physical: u64,
    pub(crate) bytes: Arc<Mapping>,
    /// The shadow memory: a [`ByteState`] for each byte.
    states: Option<Arc<Mapping>>,
    /// Set once the allocation holds mapped data that the check for stale data follows.
    last_writes: Arc<OnceLock<Option<LastWrites>>>,
    /// The parts that are in bounds, in order, if a runtime has packed several objects into the allocation.
    sections: Option<Arc<[Section]>>,
    /// Whether this is the heap that `malloc` on the device takes blocks from.
    pub is_heap: bool,
    /// How many allocations were made before this one, which tells it from earlier ones at its address.
    pub number: u64,
}

/// What shadow memory an allocation gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shadowing {
    /// No shadow.
    None,
    /// A shadow that says which bytes have been written.
    Bytes,
    /// A shadow that also marks the redzones and the freed blocks of the device's heap.
    HeapBlocks,
}

impl MemoryRegion {
    /// Gives nothing if the host has no room for the shadow.
    pub(crate) fn new(
        allocation: Allocation,
        physical: u64,
        bytes: Mapping,
        shadowing: Shadowing,
    ) -> Option<Self> {
        // A module's variables have values from the start.
        let needs_poison = allocation.host_visible && allocation.purpose != Purpose::Module;
        let is_shadowed =
            shadowing != Shadowing::None && (!needs_poison || bytes.size() <= MAX_POISONED_BYTES);
        if is_shadowed && needs_poison {
            bytes.span(0).fill_words(POISON);
        }
        let states = if is_shadowed { Some(Arc::new(bytes.of_same_size()?)) } else { None };
        let is_heap = shadowing == Shadowing::HeapBlocks;
        let (bytes, last_writes) = (Arc::new(bytes), Arc::default());
        Some(Self { allocation, physical, bytes, states, last_writes, sections: None, is_heap, number: 0 })
    }

    /// The same allocation and bytes, with nothing that the checks keep.
    pub(crate) fn without_shadow(&self) -> Self {
        Self { states: None, last_writes: Arc::default(), is_heap: false, ..self.clone() }
    }

    pub(crate) fn divide(&mut self, sections: impl IntoIterator<Item = Section>) {
        let sections: Arc<[Section]> = sections.into_iter().filter(|it| !it.bytes.is_empty()).collect();
        let Allocation { base, size, .. } = self.allocation;
        let edges = sections.iter().flat_map(|it| [it.bytes.start, it.bytes.end]);
        assert!(
            [base].into_iter().chain(edges).chain([base + size]).is_sorted(),
            "a section is out of place"
        );
        self.sections = Some(sections);
    }

    /// The last section that starts at or before `address`, and the address at which the next section starts or the
    /// pages end. An empty section stands before the first, and an undivided allocation is one section.
    pub(crate) fn section(&self, address: u64) -> (Section, u64) {
        let Allocation { base, size, purpose, .. } = self.allocation;
        let first = |size| Section { bytes: base..base + size, purpose, gap_bytes: 0 };
        let Some(sections) = &self.sections else { return (first(size), self.end()) };
        let (before, after) = sections.split_at(sections.partition_point(|it| it.bytes.start <= address));
        (before.last().cloned().unwrap_or(first(0)), after.first().map_or(self.end(), |it| it.bytes.start))
    }

    /// Whether the allocation is divided, and no one section holds all these bytes.
    #[inline]
    pub fn leaves_section(&self, bytes: Range<u64>) -> bool {
        self.sections.is_some() && bytes.end > self.section(bytes.start).0.bytes.end
    }

    /// The section that an access at `address` was most likely meant for. For an address outside the allocation, that
    /// is known only if there is just one section, and otherwise this gives the whole allocation.
    pub(crate) fn nearest_section(&self, address: u64) -> Allocation {
        let data = || self.sections.iter().flat_map(|it| it.iter()).filter(|it| it.purpose == Purpose::Data);
        let is_known = self.allocation.distance(address) == 0 || data().count() == 1;
        let part = |Section { bytes, .. }: &Section| Allocation {
            base: bytes.start,
            size: bytes.end - bytes.start,
            ..self.allocation
        };
        data().filter(|_| is_known).map(part).min_by_key(|it| it.distance(address)).unwrap_or(self.allocation)
    }

    /// The address at which the allocation's last page ends.
    pub fn end(&self) -> u64 {
        self.allocation.base + self.bytes.size()
    }

    /// Whether `address` is in the allocation's pages.
    pub fn holds(&self, address: u64) -> bool {
        (self.allocation.base..self.end()).contains(&address)
    }

    /// A [`ByteState`] for each byte from `address` on, if the allocation has a shadow.
    #[inline]
    pub fn states(&self, address: u64) -> Option<Span<'_>> {
        Some(self.states.as_ref()?.span(address - self.allocation.base))
    }

    /// The allocation's bytes from `address` on.
    pub fn bytes(&self, address: u64) -> Span<'_> {
        self.bytes.span(address - self.allocation.base)
    }

    /// Has kernels record their writes to the allocation from now on. Gives false if it has no shadow for that.
    pub fn record_writes(&self) -> bool {
        let new = || self.states.as_ref().and_then(|_| LastWrites::new(self.allocation.base..self.end()));
        self.last_writes.get_or_init(new).is_some()
    }

    /// The last write of each byte, if [writes are recorded](Self::record_writes).
    #[inline]
    pub fn last_writes(&self) -> Option<&LastWrites> {
        self.last_writes.get()?.as_ref()
    }

    /// The host's address of the state of the byte at `address`, if the allocation has a shadow.
    pub(crate) fn address_of_state(&self, address: u64) -> Option<usize> {
        Some(self.states.as_ref()?.start().expose_provenance() + (address - self.allocation.base) as usize)
    }

    /// Whether the byte at `address` is in bounds: the program asked for it, and has not freed it from the heap.
    pub fn is_in_use(&self, address: u64) -> bool {
        address < self.section(address).0.bytes.end
            && !self.is_in_state(address, ByteState::Redzone)
            && !self.is_in_state(address, ByteState::Freed)
    }

    /// Whether any of the `bytes` bytes from `address` [is in use](Self::is_in_use).
    pub fn is_any_in_use(&self, address: u64, bytes: u8) -> bool {
        (address..address + u64::from(bytes)).any(|byte| self.is_in_use(byte))
    }

    /// Whether the byte at `address` has a shadow, and is in this state.
    pub fn is_in_state(&self, address: u64, state: ByteState) -> bool {
        self.states(address).is_some_and(|states| states.read(0) == [state as u8])
    }

    /// Whether the host has written through a pointer to the word that holds `address`.
    pub fn is_written_by_host(&self, address: u64) -> bool {
        self.allocation.host_visible
            && self.bytes.span((address - self.allocation.base) & !3).read(0) != POISON.to_le_bytes()
    }

    /// Sets the state of `size` bytes, if they have a shadow.
    pub(crate) fn mark(&self, address: u64, size: usize, state: ByteState) {
        self.states(address).into_iter().for_each(|states| states.fill(0, size, state as u8));
        self.last_writes().inspect(|writes| writes.clear(address..address + size as u64));
    }

    /// Updates the shadow for a copy. Copies of unwritten bytes are unwritten too.
    pub(crate) fn mark_copy(&self, to: u64, size: usize, source: Option<&Self>, from: u64) {
        self.last_writes().inspect(|writes| writes.clear(to..to + size as u64));
        let knows_unwritten =
            |it: &&Self| !it.allocation.host_visible && it.allocation.purpose != Purpose::Module;
        let source_states = source.filter(knows_unwritten).and_then(|it| it.states(from));
        match (self.states(to), source_states) {
            (Some(states), Some(source_states)) => states.copy_from(&source_states.first(size)),
            _ => self.mark(to, size, ByteState::Written),
        }
    }
}
