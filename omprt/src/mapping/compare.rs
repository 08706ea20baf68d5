//! Compares a page of the host's with its copies on the devices, and marks the bytes of each side that lack a write of
//! the other's.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use wavesim_sim::memory::{ByteState, Memory, MemoryRegion, PAGE, Purpose, Write, WriteId, WriteLog};

use super::table::{Mapping, intersection};
use crate::host_memory::shadow::{Mark, Shadow};
use crate::host_memory::{self, stack};

pub(super) type PageBytes = [u8; PAGE as usize];

/// Why a page is compared.
#[derive(Clone)]
pub(super) enum Occasion {
    /// Either side may have written it.
    Writes,
    /// A kernel has run the constructors of `declare target` variables, as the host does for its own copies.
    Constructors,
    /// These bytes of a device are being copied to or from the host, after which neither side lacks a write.
    Copy(Range<u64>),
    /// These bytes of a device are being copied from the host, which may lack a kernel's write to another copy.
    CopyOfStale(Range<u64>),
}

/// The comparison of one page.
pub(super) struct Comparison<'a> {
    memory: &'a Memory,
    shadow: &'a Shadow,
    page: u64,
    host: PageBytes,
    /// The host's bytes as they were at the last comparison. A change shows a write by code that is not instrumented.
    snapshot: &'a mut PageBytes,
    old_marks: Vec<Mark>,
    new_marks: Vec<Mark>,
    /// The offsets that have been compared with some device.
    compared: Vec<Range<usize>>,
}

impl<'a> Comparison<'a> {
    /// Gives `None` if the host no longer has the page.
    pub fn new(
        memory: &'a Memory,
        shadow: &'a Shadow,
        page: u64,
        snapshot: &'a mut PageBytes,
    ) -> Option<Self> {
        // A write is marked before it is made, so the marks are read first.
        let (old_marks, mut host) = (shadow.marks(page..page + PAGE), [0; PAGE as usize]);
        let (new_marks, compared) = (old_marks.clone(), Vec::new());
        host_memory::read(page, &mut host).then_some(Self {
            memory,
            shadow,
            page,
            host,
            snapshot,
            old_marks,
            new_marks,
            compared,
        })
    }

    /// Compares the page with one device's copy. Gives whether any of the host's bytes have become stale.
    pub fn with(&mut self, mapping: &Mapping, occasion: &Occasion) -> bool {
        let part = intersection(&mapping.host, &(self.page..self.page + PAGE));
        let (first, copy) = ((part.start - self.page) as usize, mapping.copy_of(part.start));
        let length = (part.end - part.start) as usize;
        let Some(region) = self.memory.region(copy) else { return false };
        let (Some(states), Some(writes)) = (region.states(copy), region.last_writes()) else { return false };
        let ids = writes.ids(copy..copy + length as u64);
        if mapping.is_released.load(Relaxed) {
            return false;
        }
        self.compared.push(first..first + length);

        let (mut device, mut old_states) = (vec![0; length], vec![0; length]);
        region.bytes(copy).read_bytes(0, &mut device);
        states.read_bytes(0, &mut old_states);
        let copied = if let Occasion::Copy(bytes) | Occasion::CopyOfStale(bytes) = occasion {
            bytes.clone()
        } else {
            0..0
        };
        let host_stays_stale = matches!(occasion, Occasion::CopyOfStale(_));
        let is_all_copied = !host_stays_stale && copied.start <= copy && copy + length as u64 <= copied.end;
        if is_all_copied && ids.iter().fold(0, |any, id| any | id.load(Relaxed)) == 0 {
            // No byte of the device's is stale, since that would have the number of a write.
            let marks = self.new_marks.iter_mut().zip(&self.old_marks).skip(first).take(length);
            marks.for_each(|(new, old)| *new = if new == old { Mark::NONE } else { *new });
            return false;
        }
        let has_initial_values = region.allocation.purpose == Purpose::Module;
        let (mut has_staled_host, mut last_writer, mut last_word) = (false, None, (u64::MAX, false));
        for (index, id) in ids.iter().enumerate() {
            let (at, address) = (first + index, copy + index as u64);
            let (mark, is_stale) = (self.old_marks[at], old_states[index] == ByteState::Stale as u8);
            let kernel_write = WriteId::new(id.load(Relaxed)).filter(|_| !is_stale);
            let has_host_written = mark.is_written() || self.host[at] != self.snapshot[at];
            let is_copied = copied.contains(&address);
            if !is_copied && !has_host_written && kernel_write.is_none() {
                continue;
            }
            let has_value = has_initial_values || old_states[index] != ByteState::Unwritten as u8;
            let mut is_device_pointer = || {
                if last_word.0 != address / 8 {
                    last_word = (address / 8, self.is_device_pointer(&region, address));
                }
                last_word.1
            };
            let differs = !is_copied && has_value && device[index] != self.host[at] && !is_device_pointer();
            // If both sides have written, either they race, or the host wrote first and the kernel did not read that.
            let host_lacks = kernel_write
                .filter(|_| differs && !mark.is_written() && !matches!(occasion, Occasion::Constructors));
            let device_lacks = (differs && kernel_write.is_none()).then(|| match last_writer {
                Some((known, id)) if known == mark => id,
                _ => last_writer.insert((mark, self.host_write(mark))).1,
            });
            let keeps_mark = host_stays_stale && !has_host_written;
            if self.new_marks[at] == mark && !keeps_mark || host_lacks.is_some() {
                self.new_marks[at] = host_lacks.map_or(Mark::NONE, Mark::stale);
            }
            has_staled_host |= host_lacks.is_some();
            if is_stale || kernel_write.is_some() || device_lacks.is_some() {
                id.store(device_lacks.map_or(0, WriteId::get), Relaxed);
            }
            if is_stale != device_lacks.is_some() {
                states.write(index, [if is_stale { ByteState::Written } else { ByteState::Stale } as u8]);
            }
        }
        has_staled_host
    }

    /// Whether a byte is part of a pointer to device memory, such as an attached one. The host's pointer rightly differs.
    fn is_device_pointer(&self, region: &MemoryRegion, address: u64) -> bool {
        // The pointer for a section with a lower bound points before the section's allocation.
        const MOST_BIAS: u64 = 1 << 30;
        let word = u64::from_le_bytes(region.bytes(address & !7).read(0));
        Memory::is_device_address(word) && self.memory.has_allocation_in(word - 1..word + MOST_BIAS)
    }

    /// The number of the host's write that has left a mark.
    fn host_write(&self, mark: Mark) -> WriteId {
        self.shadow.writer(mark).map_or(WriteLog::UNKNOWN, |code| {
            let describe = || Write { line: stack::line_of_call(code).map(|at| (at.file, at.line)) };
            self.memory.write_log().number((code as usize, Vec::new()), describe)
        })
    }

    /// Stores the new marks and the new snapshot, once the page has been compared with every device.
    pub fn finish(self) {
        self.shadow.replace(self.page..self.page + PAGE, &self.old_marks, &self.new_marks);
        for offsets in self.compared {
            self.snapshot[offsets.clone()].copy_from_slice(&self.host[offsets]);
        }
    }
}
