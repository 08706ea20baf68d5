//! Where allocations go.
//!
//! Each allocation has two addresses. The virtual one, which the program sees, is far from all others, so that an index
//! that is out of range leads to no other allocation. The physical one, which the caches and the TLB see, is close to
//! its neighbours, as on a GPU. The two differ only in their high 32 bits, so lanes coalesce alike in both.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{MAX_DEVICES, Owner, Purpose};

/// Allocations start at a multiple of this, and at least this much is left unmapped on both sides of each.
const SPACING: u64 = 64 << 10;

/// An allocation of at least this size starts at a multiple of it, as drivers arrange so that it can have large pages.
const LARGE_PAGE: u64 = 2 << 20;

/// The sizes of the unmapped gap on both sides of an allocation's virtual addresses. The widest that fits is used.
pub(crate) const GAPS: [u64; 3] = [32 << 30, 2 << 30, 16 << 20];

/// The most that an owner can hold. Its arena has this many physical addresses, followed by as many virtual ones.
pub(crate) const MAX_BYTES: u64 = 2 << 40;

/// How many of an arena's last virtual addresses are for modules. LLVM 19's `malloc` on AMD GPUs measures the end of
/// its heap from a variable of the module by mistake, and traps if the heap lies far above that variable.
const MODULE_BYTES: u64 = 256 << 30;

/// The addresses that an owner allocates from. All arenas lie below where Linux puts programs and their heaps.
fn arena(owner: Owner) -> Range<u64> {
    // Under `ulimit -s unlimited`, Linux maps libraries and large blocks in what would be arena 5.
    let index = match owner {
        Owner::Host => 3,
        Owner::Device(0) => 4,
        Owner::Device(device) => 5 + u64::from(device),
    };
    index * 2 * MAX_BYTES..(index + 1) * 2 * MAX_BYTES
}

/// The addresses at which the simulator maps the bytes that the program has no pointer to. They are far from the
/// program's own mappings, so that where Linux puts those does not depend on the simulator.
pub(crate) const HIDDEN: Range<u64> = 4 * MAX_BYTES..GENERATED_CODE.start;

/// The addresses at which it maps the machine code that it generates, for the same reason.
pub(crate) const GENERATED_CODE: Range<u64> = 6 * MAX_BYTES - (64 << 30)..6 * MAX_BYTES;

pub(crate) fn is_device_address(address: u64) -> bool {
    (0..MAX_DEVICES).any(|device| arena(Owner::Device(device)).contains(&address))
}

/// The first virtual address of an allocation, and its first physical one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placement {
    pub base: u64,
    pub physical: u64,
}

/// Ranges of addresses that are in use: the end of each, by its start.
#[derive(Clone, Default)]
struct UsedRanges(BTreeMap<u64, u64>);

impl UsedRanges {
    /// The first start in `within` that `round_up` allows, with `size` free bytes and a gap on both sides. The search
    /// begins at `next`, so that addresses are reused as late as possible, which exposes stale pointers.
    fn find_free(
        &self,
        within: Range<u64>,
        next: u64,
        [size, gap]: [u64; 2],
        round_up: impl Fn(u64) -> u64,
    ) -> Option<u64> {
        [next.max(within.start), within.start].into_iter().find_map(|from| {
            let mut start = round_up(from);
            while start + size + gap <= within.end {
                match self.0.range(..start + size + gap).next_back() {
                    Some((_, &end)) if end + gap > start => start = round_up(end + gap),
                    _ => return Some(start),
                }
            }
            None
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Layout {
    virtual_ranges: UsedRanges,
    physical_ranges: UsedRanges,
    /// The virtual address of each allocation, by its physical one.
    bases: BTreeMap<u64, u64>,
    /// Where each owner's last allocation ends.
    ends: BTreeMap<Owner, Placement>,
    /// How many live allocations each owner has.
    counts: BTreeMap<Owner, u64>,
}

impl Layout {
    /// Finds room for `virtual_size` bytes, of which `size` have physical addresses. Both are whole pages.
    pub fn choose(
        &mut self,
        owner: Owner,
        purpose: Purpose,
        virtual_size: u64,
        size: u64,
    ) -> Option<Placement> {
        let Range { start, end } = arena(owner);
        let (middle, count) = (start + MAX_BYTES, *self.counts.entry(owner).or_default());
        let last = self.ends.entry(owner).or_default();
        let aligned =
            |address: u64| address.next_multiple_of(if size < LARGE_PAGE { SPACING } else { LARGE_PAGE });
        let physical = self.physical_ranges.find_free(
            start..middle,
            last.physical + SPACING,
            [size, SPACING],
            aligned,
        )?;
        let with_same_low_word = |address: u64| address + u64::from(physical.wrapping_sub(address) as u32);
        let is_module = purpose == Purpose::Module;
        let (within, after) =
            if is_module { (end - MODULE_BYTES..end, 0) } else { (middle..end - MODULE_BYTES, last.base) };
        let spaced = GAPS.into_iter().filter(|gap| count * gap < MAX_BYTES).find_map(|gap| {
            self.virtual_ranges.find_free(
                within.start + gap..within.end,
                after + gap,
                [virtual_size, gap],
                with_same_low_word,
            )
        });
        if spaced.is_none() && size < virtual_size {
            return self.choose(owner, purpose, virtual_size, virtual_size);
        }
        // Nothing else can have a virtual address that is this allocation's physical one.
        let base = spaced.unwrap_or(physical);
        *last = Placement {
            base: if is_module { last.base } else { base + virtual_size },
            physical: physical + size,
        };
        Some(Placement { base, physical })
    }

    pub fn insert(
        &mut self,
        owner: Owner,
        Placement { base, physical }: Placement,
        virtual_size: u64,
        size: u64,
    ) {
        let size = if base == physical { virtual_size } else { size };
        self.virtual_ranges.0.insert(base, base + virtual_size);
        self.physical_ranges.0.insert(physical, physical + size);
        self.bases.insert(physical, base);
        *self.counts.entry(owner).or_default() += 1;
    }

    pub fn remove(&mut self, owner: Owner, Placement { base, physical }: Placement) {
        self.virtual_ranges.0.remove(&base);
        self.physical_ranges.0.remove(&physical);
        self.bases.remove(&physical);
        *self.counts.entry(owner).or_default() -= 1;
    }

    /// The allocation that holds a physical address.
    pub fn at_physical(&self, address: u64) -> Option<Placement> {
        let (&physical, &end) = self.physical_ranges.0.range(..=address).next_back()?;
        (address < end).then(|| Placement { base: self.bases[&physical], physical })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWNER: Owner = Owner::Device(0);

    fn allocate(layout: &mut Layout, size: u64) -> Placement {
        let place = layout.choose(OWNER, Purpose::Data, size, size).unwrap();
        layout.insert(OWNER, place, size, size);
        place
    }

    #[test]
    fn virtual_gaps_narrow_as_allocations_grow_in_number_and_physical_ones_stay() {
        for (count, gap) in [45, 400, 20_000].into_iter().zip(GAPS) {
            let mut layout = Layout::default();
            let mut places = Vec::from_iter((0..count).map(|_| allocate(&mut layout, 4096)));
            assert!(places.windows(2).all(|it| it[1].physical - it[0].physical == 2 * SPACING));
            assert!(places.iter().all(|it| it.base as u32 == it.physical as u32));
            places.sort_by_key(|it| it.base);
            assert!(places.windows(2).all(|it| it[1].base - it[0].base > gap), "{count}");

            let huge = allocate(&mut layout, 150 << 30);
            assert!(places.iter().all(|it| !(huge.base..huge.base + (150 << 30)).contains(&it.base)));
            assert_eq!(huge.physical % LARGE_PAGE, 0);
            assert_eq!(layout.at_physical(huge.physical + (100 << 30)).unwrap().base, huge.base);
        }
    }

    #[test]
    fn freed_addresses_do_not_come_back_soon() {
        let (mut layout, mut seen) = (Layout::default(), std::collections::BTreeSet::new());
        for _ in 0..20_000 {
            let place = allocate(&mut layout, 4096);
            layout.remove(OWNER, place);
            assert!(seen.insert(place.base));
        }
    }
}
