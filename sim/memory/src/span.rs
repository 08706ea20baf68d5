//! A bounds-checked range of bytes: device memory, LDS, or the shadow of either.
//!
//! Other host threads may use the same device memory at the same time, as teams do on a GPU. So it is never turned
//! into a Rust reference, and all its accesses go through [`racy`].

use std::marker::PhantomData;
use std::ptr;

use crate::prefetch::prefetch_bytes;
use crate::racy;

/// A range of bytes to read and write. Every method panics if asked to go beyond the range.
pub struct Span<'a> {
    start: *mut u8,
    size: usize,
    /// Whether no other thread can see the bytes, so that plain accesses will do.
    is_exclusive: bool,
    lifetime: PhantomData<&'a mut [u8]>,
}

impl<'a> Span<'a> {
    /// A span of bytes that only this thread can see, such as a team's LDS.
    #[inline(always)]
    pub fn exclusive(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), size: bytes.len(), is_exclusive: true, lifetime: PhantomData }
    }

    /// A span of bytes that other threads may use meanwhile.
    ///
    /// # Safety
    /// The pages of the bytes must stay mapped for `'a`, and be writable if the span is written.
    #[inline(always)]
    pub(crate) unsafe fn shared(start: *mut u8, size: usize) -> Self {
        Self { start, size, is_exclusive: false, lifetime: PhantomData }
    }

    /// A pointer to the `size` bytes at `offset`, which must be within the span.
    #[inline(always)]
    fn at(&self, offset: usize, size: usize) -> *mut u8 {
        assert!(size <= self.size && offset <= self.size - size, "access outside a span");
        self.start.wrapping_add(offset)
    }

    /// How many bytes the span has.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The span's first `size` bytes.
    pub(crate) fn first(self, size: usize) -> Self {
        Self { start: self.at(0, size), size, ..self }
    }

    /// Reads `N` bytes. `N` must be 1, 2, or a multiple of 4.
    #[inline(always)]
    pub fn read<const N: usize>(&self, offset: usize) -> [u8; N] {
        let from = self.at(offset, N);
        // SAFETY: `at` checked the bounds.
        unsafe {
            if self.is_exclusive { from.cast::<[u8; N]>().read() } else { racy::load(self.start, offset) }
        }
    }

    /// Writes `N` bytes. `N` must be 1, 2, or a multiple of 4.
    #[inline(always)]
    pub fn write<const N: usize>(&self, offset: usize, bytes: [u8; N]) {
        let to = self.at(offset, N);
        // SAFETY: `at` checked the bounds.
        unsafe {
            if self.is_exclusive {
                to.cast::<[u8; N]>().write(bytes)
            } else {
                racy::store(self.start, offset, bytes)
            }
        }
    }

    /// Reads 1, 2, 4 or 8 bytes as an unsigned number.
    #[inline]
    pub fn read_uint(&self, offset: usize, size: usize) -> u64 {
        match size {
            1 => u8::from_le_bytes(self.read(offset)).into(),
            2 => u16::from_le_bytes(self.read(offset)).into(),
            4 => u32::from_le_bytes(self.read(offset)).into(),
            _ => u64::from_le_bytes(self.read(offset)),
        }
    }

    /// Reads `N` consecutive bytes for each lane of a wave, from the start of the span.
    #[inline(always)]
    pub fn read_lanes<const N: usize, const LANES: usize>(&self, into: &mut [[u8; N]; LANES]) {
        let from = self.at(0, N * LANES);
        self.prefetch_next(N * LANES);
        // SAFETY: `at` checked the bounds.
        unsafe {
            match self.is_exclusive {
                true => *into = from.cast::<[[u8; N]; LANES]>().read(),
                false => racy::load_lanes(from, into),
            }
        }
    }

    /// Writes `N` consecutive bytes for each lane of a wave, from the start of the span.
    #[inline(always)]
    pub fn write_lanes<const N: usize, const LANES: usize>(&self, lanes: &[[u8; N]; LANES]) {
        let to = self.at(0, N * LANES);
        self.prefetch_next(N * LANES);
        // SAFETY: `at` checked the bounds.
        unsafe {
            match self.is_exclusive {
                true => to.cast::<[[u8; N]; LANES]>().write(*lanes),
                false => racy::store_lanes(to, lanes),
            }
        }
    }

    /// Prefetches the `size` bytes after the first `size`, which the next wave is likely to want. A team touches too
    /// little at a time to train the host's own prefetcher.
    #[inline(always)]
    fn prefetch_next(&self, size: usize) {
        if !self.is_exclusive {
            prefetch_bytes(self.start.wrapping_add(size), size);
        }
    }

    /// Reads as many bytes as `into` has room for.
    pub fn read_bytes(&self, offset: usize, into: &mut [u8]) {
        let from = self.at(offset, into.len());
        // SAFETY: `at` checked the bounds.
        unsafe {
            match self.is_exclusive {
                true => ptr::copy(from, into.as_mut_ptr(), into.len()),
                false => racy::load_slice(from, into),
            }
        }
    }

    /// Writes any number of bytes.
    pub(crate) fn write_bytes(&self, offset: usize, bytes: &[u8]) {
        let to = self.at(offset, bytes.len());
        // SAFETY: `at` checked the bounds.
        unsafe {
            match self.is_exclusive {
                true => ptr::copy(bytes.as_ptr(), to, bytes.len()),
                false => racy::store_slice(to, bytes),
            }
        }
    }

    /// Copies all of `source` to the start of this span. Both must be shared, and they may overlap.
    pub(crate) fn copy_from(&self, source: &Span) {
        assert!(!self.is_exclusive && !source.is_exclusive, "a copy of exclusive bytes");
        // SAFETY: `at` checked the bounds.
        unsafe { racy::copy(self.at(0, source.size), source.start, source.size) }
    }

    /// Sets `size` bytes to `byte`.
    #[inline]
    pub fn fill(&self, offset: usize, size: usize, byte: u8) {
        let to = self.at(offset, size);
        // SAFETY: `at` checked the bounds.
        unsafe { if self.is_exclusive { to.write_bytes(byte, size) } else { racy::fill(to, byte, size) } }
    }

    /// Fills the whole span with copies of `word`.
    pub(crate) fn fill_words(&self, word: u32) {
        let block = [word.to_le_bytes(); 1024];
        let block = block.as_flattened();
        for offset in (0..self.size).step_by(block.len()) {
            self.write_bytes(offset, &block[..block.len().min(self.size - offset)]);
        }
    }

    /// Whether each of `size` bytes is `byte`.
    #[inline(always)]
    pub fn is_all(&self, offset: usize, size: usize, byte: u8) -> bool {
        match size {
            4 => self.read(offset) == [byte; 4],
            8 => self.read(offset) == [byte; 8],
            _ if self.is_exclusive => {
                // SAFETY: `at` checked the bounds, and nothing else writes the bytes meanwhile.
                let bytes = unsafe { std::slice::from_raw_parts(self.at(offset, size), size) };
                bytes.iter().fold(0, |differences, other| differences | other ^ byte) == 0
            }
            ..8 => (offset..offset + size).all(|offset| self.read(offset) == [byte]),
            _ => {
                let (start, expected) = (self.at(offset, size), u64::from_le_bytes([byte; 8]));
                prefetch_bytes(start.wrapping_add(2 * size), size);
                // SAFETY: `at` checked the bounds, and no index is past `size - 8`.
                let differ = |index| u64::from_le_bytes(unsafe { racy::load(start, index) }) ^ expected;
                (0..size / 8).fold(differ(size - 8), |differences, word| differences | differ(8 * word)) == 0
            }
        }
    }

    /// Atomically replaces 1, 2, 4 or 8 aligned bytes with `change` of their value. Returns whether they changed.
    #[inline]
    pub fn update(&self, offset: usize, size: usize, mut change: impl FnMut(u64) -> u64) -> bool {
        let (place, mut old) = (self.at(offset, size), self.read_uint(offset, size));
        if self.is_exclusive {
            let new = change(old);
            self.write_bytes(offset, &new.to_le_bytes()[..size]);
            return new != old;
        }
        assert!(matches!(size, 1 | 2 | 4 | 8) && place.addr().is_multiple_of(size), "misaligned atomic");
        loop {
            // An update that changes nothing, such as a failed compare-and-swap, needs no write.
            let new = change(old);
            if new == old {
                return false;
            }
            // SAFETY: the place is in bounds and aligned.
            match unsafe { racy::compare_exchange(place, size, old, new) } {
                held if held == old => return true,
                held => old = held,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mapping::Mapping;

    /// Runs `test` on a zeroed span of each kind.
    fn on_both_kinds(test: impl Fn(&Span)) {
        test(&Span::exclusive(&mut [0; 5000]));
        test(&Mapping::new(5000, None, false).unwrap().span(0));
    }

    #[test]
    fn is_all_sees_every_byte_of_its_range_and_no_other() {
        on_both_kinds(|span| {
            for (size, odd) in (0..40).flat_map(|size| (0..45).map(move |odd| (size, odd))) {
                span.fill(0, 45, 7);
                span.write(odd, [6]);
                assert_eq!(span.is_all(3, size, 7), !(3..3 + size).contains(&odd), "{size} {odd}");
            }
        });
    }

    #[test]
    fn an_update_changes_just_its_bytes_and_says_whether_it_did() {
        on_both_kinds(|span| {
            for size in [1, 2, 4, 8] {
                span.fill_words(u32::MAX);
                assert!(!span.update(8, size, |old| old) && span.update(8, size, |_| 5));
                assert_eq!(span.read_uint(8, size), 5);
                assert!(span.is_all(0, 8, 0xff) && span.is_all(8 + size, 5000 - 8 - size, 0xff));
            }
        });
    }

    #[test]
    #[should_panic(expected = "outside a span")]
    fn a_wave_cannot_reach_past_the_end() {
        Mapping::new(4096, None, false).unwrap().span(4096 - 255).write_lanes(&[[0; 4]; 64]);
    }
}
