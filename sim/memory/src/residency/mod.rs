//! Which pages of unified and managed memory are on a device.
//!
//! The bytes themselves never move, so this table affects only timing. A page here is what one fault migrates, and is
//! usually many of the host's pages. A page that is not in the table is on the host.

mod accessed;
mod advice;
mod host_touches;

use std::collections::BTreeMap;
use std::ops::Range;

pub use advice::{Advice, Policy};
use advice::{Policies, overlap, whole_pages};
pub use host_touches::HostFault;

use crate::{Allocation, Memory, Owner, PAGE, Purpose, host};

/// What is behind the pages of an [`Area`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Backing {
    Managed,
    Anonymous,
    File,
}

/// Memory that can migrate: a managed allocation, or one of the host's mappings. No page crosses its ends.
#[derive(Clone)]
pub struct Area {
    range: Range<u64>,
    backing: Backing,
}

impl Area {
    /// The area of an allocation, if the allocation is managed.
    pub fn managed(Allocation { base, size, owner, purpose, host_visible }: Allocation) -> Option<Self> {
        (host_visible && purpose == Purpose::Data && owner != Owner::Host)
            .then(|| Self { range: whole_pages(base..base + size.max(1)), backing: Backing::Managed })
    }

    /// The host's mappings that hold any of `range`.
    pub fn on_host(range: Range<u64>) -> impl Iterator<Item = Self> {
        let mappings = host::mappings().into_iter();
        mappings.filter(move |it| it.is_readable && !overlap(&it.range, &range).is_empty()).map(|it| Self {
            range: it.range,
            backing: if it.is_anonymous { Backing::Anonymous } else { Backing::File },
        })
    }

    /// The aligned block of `page_bytes` that holds `address`. An allocation's blocks are counted from its start.
    fn block(&self, address: u64, page_bytes: u64) -> Range<u64> {
        let origin = if self.backing == Backing::Managed { self.range.start } else { 0 };
        let page_bytes = page_bytes.max(PAGE);
        let start = address - (address - origin) % page_bytes;
        overlap(&(start..start + page_bytes), &self.range)
    }
}

#[derive(Clone)]
struct Page {
    end: u64,
    backing: Backing,
    /// A bit for each device that has the page. Devices do not take pages from each other.
    devices: u32,
    /// The host's pages from the first to the last that a device has used. Only these are watched for the host's
    /// touches, since the rest may belong to something else, such as a thread of the driver.
    used: Range<u64>,
    /// Whether a device has used the page since the accessed bits were cleared, so that they say nothing of the host.
    is_used_by_device: bool,
    /// Whether the host has a valid copy too, as it can of read-mostly data.
    is_duplicated: bool,
    /// For read-mostly data, a hash by which the host's writes are told from its reads.
    checksum: Option<u64>,
}

/// What a device's access finds.
#[derive(Debug, PartialEq, Eq)]
pub enum Presence {
    /// The device has the page that starts at this address.
    Present(u64),
    /// The device has the page, but its write first takes a fault that discards the host's copy.
    Duplicated(u64),
    /// The device lacks the page.
    Absent,
}

/// The pages that devices have, and the program's advice on where pages should be.
#[derive(Clone, Default)]
pub struct Residency {
    /// By their first addresses.
    pages: BTreeMap<u64, Page>,
    policies: Policies,
}

impl Residency {
    /// Whether no page is on a device.
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Whether any of `range` is on a device, or has advice.
    pub fn knows(&self, range: &Range<u64>) -> bool {
        !self.starts_in(range).is_empty() || self.policies.any_in(range)
    }

    /// The advice that holds for `address`.
    pub fn policy(&self, address: u64) -> Policy {
        self.policies.at(address).1
    }

    /// Records advice for the host's pages that hold `range`.
    pub fn advise(&mut self, range: Range<u64>, advice: Advice) {
        self.policies.advise(range, advice);
    }

    /// Records a device's access, and says whether the device has the page.
    #[inline]
    pub fn access(&mut self, device: u32, address: u64, writes: bool) -> Presence {
        let found = self.pages.range_mut(..=address).next_back().filter(|(_, page)| address < page.end);
        let Some((&start, page)) = found else { return Presence::Absent };
        page.note_use(whole_pages(address..address + 1));
        if page.devices & 1 << device == 0 {
            return Presence::Absent;
        }
        if writes {
            page.checksum = None;
            if std::mem::take(&mut page.is_duplicated) {
                return Presence::Duplicated(start);
            }
        }
        Presence::Present(start)
    }

    /// The addresses that a fault at `address` migrates. A page ends early at another page, or where advice changes.
    pub fn page_at(&self, area: &Area, address: u64, page_bytes: u64) -> Range<u64> {
        let free_from = match self.pages.range(..=address).next_back() {
            Some((&start, page)) if address < page.end => return start..page.end,
            before => before.map_or(0, |(_, page)| page.end),
        };
        let free = free_from..self.pages.range(address..).next().map_or(u64::MAX, |(&start, _)| start);
        overlap(&overlap(&area.block(address, page_bytes), &free), &self.policies.at(address).0)
    }

    /// Gives a device the page at `address`, as a fault does. Returns the page's addresses.
    pub fn migrate(
        &mut self,
        device: u32,
        area: &Area,
        address: u64,
        writes: bool,
        page_bytes: u64,
    ) -> Range<u64> {
        let range = self.page_at(area, address, page_bytes);
        let is_duplicated = self.policy(address).is_read_mostly;
        let page = self.pages.entry(range.start).or_insert(Page {
            end: range.end,
            backing: area.backing,
            devices: 0,
            used: whole_pages(address..address + 1),
            is_used_by_device: true,
            is_duplicated,
            checksum: None,
        });
        page.devices |= 1 << device;
        self.access(device, address, writes);
        range
    }

    /// Gives a device the part of `range` that is in `area`. Returns how many of those bytes the device lacked.
    pub fn move_to_device(
        &mut self,
        device: u32,
        area: &Area,
        range: Range<u64>,
        writes: bool,
        page_bytes: u64,
    ) -> u64 {
        let range = overlap(&whole_pages(range), &area.range);
        let (mut address, mut bytes) = (range.start, 0);
        while address < range.end {
            let is_absent = self.access(device, address, writes) == Presence::Absent;
            let page = self.migrate(device, area, address, writes, page_bytes);
            self.pages.entry(page.start).and_modify(|it| it.note_use(overlap(&page, &range)));
            bytes += if is_absent { page.end - page.start } else { 0 };
            address = page.end;
        }
        bytes
    }

    /// Gives the host the pages that hold any of `range`. Returns a device that had one, and how many bytes the host
    /// lacked.
    pub fn move_to_host(&mut self, range: Range<u64>) -> Option<(u32, u64)> {
        let faults = self.starts_in(&range).into_iter().filter_map(|start| self.give_to_host(start, false));
        faults.map(|it| (it.device, it.bytes)).reduce(|(device, sum), (_, bytes)| (device, sum + bytes))
    }

    /// Records that a device's copy engine reads `range`, which moves nothing.
    pub fn note_device_read(&mut self, range: Range<u64>) {
        for start in self.starts_in(&range) {
            self.pages.entry(start).and_modify(|page| page.is_used_by_device = true);
        }
    }

    /// Drops the pages and the advice of memory that is gone. `range` must be whole pages of the host's.
    pub fn forget(&mut self, range: Range<u64>) {
        self.policies.forget(range.clone());
        for start in self.starts_in(&range) {
            let Some(page) = self.pages.remove(&start) else { continue };
            for rest in [start..range.start, range.end..page.end] {
                let used = overlap(&page.used, &rest);
                if !used.is_empty() {
                    self.pages
                        .insert(rest.start, Page { end: rest.end, used, checksum: None, ..page.clone() });
                }
            }
        }
    }

    /// The first addresses of the pages that hold any of `range`.
    fn starts_in(&self, range: &Range<u64>) -> Vec<u64> {
        let before_end = self.pages.range(..range.end).rev();
        before_end.take_while(|(_, page)| page.end > range.start).map(|(&start, _)| start).collect()
    }
}

impl Page {
    fn note_use(&mut self, range: Range<u64>) {
        self.used = self.used.start.min(range.start)..self.used.end.max(range.end);
        self.is_used_by_device = true;
    }
}

impl Memory {
    /// Which pages of unified and managed memory are on a device.
    pub fn residency(&self) -> parking_lot::MutexGuard<'_, Residency> {
        self.residency.lock()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: u64 = 16 * PAGE;
    const AREA: Area = Area { range: BLOCK + PAGE..4 * BLOCK, backing: Backing::Anonymous };

    #[test]
    fn a_page_ends_at_its_area_at_advice_and_at_what_is_left_of_another_page() {
        let mut residency = Residency::default();
        assert_eq!(residency.migrate(0, &AREA, BLOCK + 5000, false, BLOCK), BLOCK + PAGE..2 * BLOCK);
        residency.advise(2 * BLOCK + PAGE + 1..3 * BLOCK, Advice::ReadMostly(true));
        assert_eq!(residency.page_at(&AREA, 2 * BLOCK, BLOCK), 2 * BLOCK..2 * BLOCK + PAGE);
        residency.forget(BLOCK + 2 * PAGE..2 * BLOCK);
        assert_eq!(residency.page_at(&AREA, 2 * BLOCK - 1, BLOCK), BLOCK + 2 * PAGE..2 * BLOCK);
        let found = [0, 1].map(|device| residency.access(device, BLOCK + PAGE, true));
        assert_eq!(found, [Presence::Present(BLOCK + PAGE), Presence::Absent]);
    }

    #[test]
    fn a_prefetch_moves_only_what_is_missing_and_read_mostly_data_stays_on_both_sides() {
        let mut residency = Residency::default();
        residency.advise(3 * BLOCK..4 * BLOCK, Advice::ReadMostly(true));
        residency.migrate(1, &AREA, BLOCK + PAGE, false, BLOCK);
        assert_eq!(residency.move_to_device(1, &AREA, 0..u64::MAX, false, BLOCK), 2 * BLOCK);
        assert_eq!(residency.move_to_host(2 * BLOCK..4 * BLOCK), Some((1, BLOCK)));
        assert_eq!(residency.access(1, 2 * BLOCK, false), Presence::Absent);
        let found = [false, true, true].map(|writes| residency.access(1, 3 * BLOCK, writes));
        assert_eq!(
            found,
            [Presence::Present, Presence::Duplicated, Presence::Present].map(|it| it(3 * BLOCK))
        );
    }
}
