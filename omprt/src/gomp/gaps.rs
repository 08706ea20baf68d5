//! Puts gaps between the variables of a `target` or `target data` construct.
//!
//! A gap is an extra `map(alloc)` entry in the construct's map list, for host addresses that no memory has. libgomp
//! allocates the gap between its neighbours, and reports its device address. Only the gap and the padding after it
//! become out of bounds. So a wrong guess at what libgomp allocates can hide an overrun, but cannot cause a false
//! finding.

use wavesim_sim::memory::{Memory, Purpose, Section};

use super::api::*;
use super::entry::{Entry, Variable};
use super::fake_address::{FAKE_BYTES, unused_host_address};
use super::library::Device;
use super::mappings;
use crate::mapping::Directive;

/// The usual size of a gap. It is whole cache lines, so each variable keeps its alignment. libgomp copies small
/// neighbours to the device in one transfer, and a much wider gap would stop that.
const NARROW_GAP: u64 = 256;

/// The size of a gap beside a variable that is too large to be copied with its neighbours.
const WIDE_GAP: u64 = FAKE_BYTES;
const LARGEST_COALESCED: u64 = 32 << 10;

struct Gap {
    /// The index of the gap's entry in the new list.
    position: usize,
    /// The index of the entry that has the next variable's first byte, and that variable's alignment.
    next: Option<(usize, u64)>,
}

/// A construct's map list with gaps added.
pub(super) struct ListWithGaps {
    pub entries: Vec<Entry>,
    gaps: Vec<Gap>,
    /// The variables that the construct allocates. Their indices are those of the original entries.
    allocated: Vec<Variable>,
    /// The index of each original entry in the new list.
    positions: Vec<usize>,
    /// How many bytes the added entries take in the table of addresses, if there is one.
    table_growth: u64,
}

impl ListWithGaps {
    /// Gives `None` if the construct allocates nothing.
    pub fn new(device: &Device, original: &[Entry]) -> Option<Self> {
        let variables = Variable::all(original)?;
        let mut variables = variables.iter().zip(device.needs_allocation(&variables)).peekable();
        let mut with_gaps = Self {
            entries: Vec::new(),
            gaps: Vec::new(),
            allocated: Vec::new(),
            positions: Vec::new(),
            table_growth: 0,
        };
        // The size of the previous variable, if libgomp allocates that variable.
        let mut before = None;
        for (position, &entry) in original.iter().enumerate() {
            if let Some((variable, is_allocated)) = variables.next_if(|(it, _)| it.position == position) {
                let size = is_allocated.then(|| variable.size());
                with_gaps.allocated.extend(is_allocated.then(|| variable.clone()));
                if let Some(largest) = std::mem::replace(&mut before, size).max(size) {
                    let first_byte = with_gaps.entries.len() + 1 + variable.first_byte - position;
                    with_gaps
                        .add_gap(largest, (variable.size() > 0).then_some((first_byte, variable.alignment)));
                }
            }
            with_gaps.positions.push(with_gaps.entries.len());
            with_gaps.entries.push(entry);
        }
        with_gaps.gaps.first()?;
        with_gaps.add_gap(before.unwrap_or(0), None);
        Some(with_gaps)
    }

    /// Like [`Self::new`] for a `target` construct, whose allocation starts with a table of its entries' device
    /// addresses.
    pub fn for_target(device: &Device, original: &[Entry]) -> Option<Self> {
        let mut with_gaps = Self::new(device, original)?;
        // libgomp copies this unique value into the table unchanged, which lets `is_own_table` recognise the table.
        with_gaps.entries.push(Entry {
            host: unused_host_address(),
            size: 0,
            kind: GOMP_MAP_FIRSTPRIVATE_INT,
        });
        let growth = 8 * (with_gaps.entries.len() - original.len()) as u64;
        // Widen the first gap, so that together with the table's growth it is whole cache lines.
        with_gaps.entries[with_gaps.gaps[0].position].size += growth.next_multiple_of(NARROW_GAP) - growth;
        Some(Self { table_growth: growth, ..with_gaps })
    }

    fn add_gap(&mut self, largest_neighbour: u64, next: Option<(usize, u64)>) {
        let size = if largest_neighbour > LARGEST_COALESCED { WIDE_GAP } else { NARROW_GAP };
        self.gaps.push(Gap { position: self.entries.len(), next });
        self.entries.push(Entry { host: unused_host_address(), size, kind: GOMP_MAP_ALLOC });
    }

    pub fn is_own_table(&self, addresses: &[u64]) -> bool {
        addresses.last() == self.entries.last().map(|entry| &entry.host)
    }

    /// Takes a value for each entry, and gives the values of the original entries.
    pub fn original(&self, values: &[u64]) -> impl Iterator<Item = u64> {
        self.positions.iter().map(|&position| values[position])
    }

    /// Tells the checks of the new variables, given each entry's device address.
    pub fn report_allocations(&self, memory: &Memory, directive: Directive, addresses: &[u64]) {
        let original = Vec::from_iter(self.positions.iter().map(|&position| self.entries[position]));
        let variables = self.allocated.iter().map(|it| (it, addresses[self.positions[it.first_byte]]));
        // A task that the construct has waited for may have mapped a variable in the meantime.
        let own = memory.allocation(addresses[self.gaps[0].position]);
        let variables = variables.filter(|&(_, address)| memory.allocation(address) == own);
        mappings::allocated(memory, directive, &original, variables);
    }

    /// Marks the gaps as out of bounds, given each entry's device address. The bytes before the first gap get the
    /// purpose `head`.
    pub fn divide(&self, memory: &Memory, addresses: &[u64], head: Purpose) {
        let Some(allocation) = memory.allocation(addresses[self.gaps[0].position]) else { return };
        let (mut start, mut purpose, mut gap_bytes) = (allocation.base, head, 0);
        let mut added = self.table_growth;
        let sections = self.gaps.iter().map(|gap| {
            let section = Section { bytes: start..addresses[gap.position], purpose, gap_bytes };
            let size = self.entries[gap.position].size;
            let end = addresses[gap.position] + size;
            let aligned = gap.next.filter(|&(next, alignment)| addresses[next].wrapping_sub(end) < alignment);
            added += size;
            (start, purpose, gap_bytes) =
                (aligned.map_or(end, |(next, _)| addresses[next]), Purpose::Data, added);
            section
        });
        memory.divide(allocation.base, sections);
    }
}
