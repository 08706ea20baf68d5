//! Shadow memory for the host's copies of mapped data. It says of each byte which copy has had the last write, until
//! the two are compared or copied.
//!
//! Only *watched* pages have a shadow, so that any other access costs two look-ups. The program's threads use it
//! without locks.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rangemap::RangeSet;
use wavesim_sim::memory::{PAGE, WriteId, WriteLog, Zeroed};

use crate::fork;

/// No address of the host's has more bits.
const ADDRESS_BITS: u32 = 47;

/// The shadow is allocated in chunks, each for this many addresses.
const CHUNK_BYTES: u64 = 64 << 20;

/// How many chunks there can be.
const MOST_CHUNKS: usize = u16::MAX as usize;

/// The page has mapped data, or bytes that are stale.
const WATCHED: u8 = 1;
/// The page is in the list of those that the host has written.
const LISTED: u8 = 2;
/// Some byte of the page may have a mark.
const MARKED: u8 = 4;
/// Some byte of the page may be stale.
const STALE: u8 = 8;

/// What the shadow says of a byte.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark(u16);

impl Mark {
    pub const NONE: Self = Self(0);
    const BY_KERNEL: u16 = WriteLog::MOST_WRITES + 1;

    /// The mark of a byte that lacks a kernel's write.
    pub fn stale(missed: WriteId) -> Self {
        Self(Self::BY_KERNEL | missed.get())
    }

    /// The kernel's write that the byte lacks, if the byte is stale.
    pub fn missed_write(self) -> Option<WriteId> {
        self.0.checked_sub(Self::BY_KERNEL).and_then(WriteId::new)
    }

    /// Whether the host has written the byte since it was last compared with the devices' copies.
    pub fn is_written(self) -> bool {
        (1..Self::BY_KERNEL).contains(&self.0)
    }
}

struct Chunk {
    /// The flags of each page.
    flags: Zeroed<AtomicU8>,
    /// The [`Mark`] of each byte.
    marks: Zeroed<AtomicU16>,
}

/// The part of a range that lies in one page.
struct Piece<'a> {
    page: u64,
    flags: &'a AtomicU8,
    marks: &'a [AtomicU16],
}

pub(crate) struct Shadow {
    /// For each span of [`CHUNK_BYTES`], the index of its chunk, or zero.
    indices: Zeroed<AtomicU16>,
    chunks: Box<[OnceLock<Chunk>]>,
    chunk_count: Mutex<u16>,
    /// A hash table of the return addresses of the host's writes. A write's mark is its index here.
    writers: Box<[AtomicU64]>,
    written_pages: Mutex<Vec<u64>>,
    /// The watched memory that has been freed or has gone out of scope.
    released: Mutex<RangeSet<u64>>,
}

static SHADOW: OnceLock<Shadow> = OnceLock::new();

/// Sets the shadow up, unless the host has no room for it.
pub(super) fn start() {
    let Some(indices) = Zeroed::<AtomicU16>::new((1 << ADDRESS_BITS) / CHUNK_BYTES) else { return };
    let (chunk_count, written_pages, released) = Default::default();
    let chunks = (0..=MOST_CHUNKS).map(|_| OnceLock::new()).collect();
    let writers = (0..=WriteLog::MOST_WRITES).map(|_| AtomicU64::new(0)).collect();
    SHADOW.get_or_init(|| Shadow { indices, chunks, chunk_count, writers, written_pages, released });
}

/// The first address of each page that has some of `bytes`.
pub(crate) fn pages(bytes: &Range<u64>) -> impl Iterator<Item = u64> + use<> {
    let end = if bytes.is_empty() { 0 } else { bytes.end.min(1 << ADDRESS_BITS) };
    (bytes.start / PAGE..end.div_ceil(PAGE)).map(|number| number * PAGE)
}

impl Shadow {
    /// The shadow, if the check for stale data is on and the program was built for it.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        SHADOW.get()
    }

    #[inline]
    fn chunk(&self, address: u64) -> Option<&Chunk> {
        match self.indices.get((address / CHUNK_BYTES) as usize)?.load(Relaxed) {
            0 => None,
            index => self.chunks[usize::from(index)].get(),
        }
    }

    /// Whether a range may have bytes in a page with any of the flags `wanted`. Nearly every access stops here.
    #[inline]
    fn may_have(&self, bytes: &Range<u64>, wanted: u8) -> bool {
        let has_flags = |chunk: &Chunk| {
            chunk.flags[(bytes.start % CHUNK_BYTES / PAGE) as usize].load(Relaxed) & wanted != 0
        };
        bytes.end > (bytes.start | (PAGE - 1)).wrapping_add(1)
            || self.chunk(bytes.start).is_some_and(has_flags)
    }

    /// The pieces of a range that are in pages with any of the flags `wanted`.
    #[inline]
    fn pieces(&self, bytes: Range<u64>, wanted: u8) -> impl Iterator<Item = Piece<'_>> {
        pages(&bytes).filter_map(move |page| {
            let (chunk, base) = (self.chunk(page)?, page - page % CHUNK_BYTES);
            let flags = Some(&chunk.flags[((page - base) / PAGE) as usize])
                .filter(|it| it.load(Relaxed) & wanted != 0)?;
            let (start, end) = (bytes.start.max(page) - base, bytes.end.min(page + PAGE) - base);
            Some(Piece { page, flags, marks: &chunk.marks[start as usize..end as usize] })
        })
    }

    /// Starts to record the host's writes to the pages of a range. Earlier marks there are listed for comparison.
    pub fn watch(&self, bytes: &Range<u64>) {
        let mut count = self.chunk_count.lock();
        for page in pages(bytes) {
            if self.chunk(page).is_none() {
                let chunk =
                    Zeroed::<AtomicU8>::new(CHUNK_BYTES / PAGE).zip(Zeroed::<AtomicU16>::new(CHUNK_BYTES));
                let Some(((flags, marks), index)) = chunk.zip(count.checked_add(1)) else { return };
                self.chunks[usize::from(index)].get_or_init(|| Chunk { flags, marks });
                self.indices[(page / CHUNK_BYTES) as usize].store(index, Relaxed);
                *count = index;
            }
            let Some(chunk) = self.chunk(page) else { return };
            let flags = &chunk.flags[(page % CHUNK_BYTES / PAGE) as usize];
            if flags.fetch_or(WATCHED, Relaxed) & MARKED != 0 {
                self.list(page, flags);
            }
        }
    }

    /// Stops watching a page, unless it has stale bytes. Gives whether the page is now unwatched.
    pub fn unwatch(&self, page: u64) -> bool {
        self.pieces(page..page + PAGE, WATCHED).all(|Piece { flags, marks, .. }| {
            let had = flags.load(Relaxed);
            let is_stale = had & STALE != 0 && any_stale(marks);
            if !is_stale {
                flags.store(0, Relaxed);
                clear(if had & MARKED == 0 { &[] } else { marks });
            }
            !is_stale
        })
    }

    #[inline]
    fn list(&self, page: u64, flags: &AtomicU8) {
        if flags.load(Relaxed) & LISTED == 0
            && flags.fetch_or(LISTED | MARKED, Relaxed) & LISTED == 0
            && !fork::is_forked()
        {
            self.written_pages.lock().push(page);
        }
    }

    #[inline]
    pub fn has_stale_bytes(&self, bytes: Range<u64>) -> bool {
        self.may_have(&bytes, STALE) && self.has_stale_marks(bytes)
    }

    #[inline(never)]
    fn has_stale_marks(&self, bytes: Range<u64>) -> bool {
        self.pieces(bytes, STALE).any(|piece| any_stale(piece.marks))
    }

    /// Records a write by the call that returns to `code`.
    #[inline]
    pub(super) fn record_write(&self, bytes: Range<u64>, code: u64) {
        if self.may_have(&bytes, WATCHED) {
            self.mark_write(bytes, code);
        }
    }

    #[inline(never)]
    fn mark_write(&self, bytes: Range<u64>, code: u64) {
        for piece in self.pieces(bytes, WATCHED) {
            let Mark(mark) = self.mark_of_writer(code);
            piece.marks.iter().for_each(|it| it.store(mark, Relaxed));
            self.list(piece.page, piece.flags);
        }
    }

    #[inline]
    fn mark_of_writer(&self, code: u64) -> Mark {
        const MOST_PROBES: u64 = 32;
        // Index zero stands for no write, and the last index for one that found no room.
        let indices = (code..code + MOST_PROBES).map(|key| 1 + key % u64::from(WriteLog::MOST_WRITES - 1));
        let mut indices = indices.filter(|&index| {
            let slot = &self.writers[index as usize];
            if slot.load(Relaxed) == 0 {
                slot.compare_exchange(0, code, Relaxed, Relaxed).ok();
            }
            slot.load(Relaxed) == code
        });
        Mark(indices.next().map_or(WriteLog::MOST_WRITES, |index| index as u16))
    }

    /// The return address of the call that reported the host's write with this mark, if that is known.
    pub fn writer(&self, mark: Mark) -> Option<u64> {
        Some(self.writers.get(usize::from(mark.0))?.load(Relaxed)).filter(|&code| code != 0)
    }

    /// Forgets the marks of memory that no longer holds what it held.
    #[inline]
    pub(super) fn release(&self, bytes: Range<u64>) {
        if self.may_have(&bytes, WATCHED)
            && self.pieces(bytes.clone(), WATCHED).next().is_some()
            && !fork::is_forked()
        {
            self.pieces(bytes.clone(), MARKED).for_each(|piece| clear(piece.marks));
            self.released.lock().insert(bytes);
        }
    }

    /// Has the bytes of a range no longer count as stale.
    pub fn clear_stale(&self, bytes: Range<u64>) {
        let marks = self.pieces(bytes, STALE).flat_map(|piece| piece.marks);
        marks.filter(|mark| mark.load(Relaxed) >= Mark::BY_KERNEL).for_each(|mark| mark.store(0, Relaxed));
    }

    /// The marks of a range within one page.
    pub fn marks(&self, bytes: Range<u64>) -> Vec<Mark> {
        let length = (bytes.end - bytes.start) as usize;
        let piece = self.pieces(bytes, MARKED).next();
        piece
            .map_or(vec![Mark::NONE; length], |it| it.marks.iter().map(|it| Mark(it.load(Relaxed))).collect())
    }

    /// Changes the marks of a range within one page from `old` to `new`. A byte that the host has written in the meantime
    /// keeps the mark of that write.
    pub fn replace(&self, bytes: Range<u64>, old: &[Mark], new: &[Mark]) {
        for Piece { flags, marks, .. } in self.pieces(bytes, WATCHED).filter(|_| old != new) {
            if new.iter().any(|it| it.missed_write().is_some()) {
                flags.fetch_or(MARKED | STALE, Relaxed);
            }
            for ((mark, old), new) in marks.iter().zip(old).zip(new) {
                if old != new && mark.load(Relaxed) == old.0 {
                    mark.store(new.0, Relaxed);
                }
            }
        }
    }

    /// Removes and returns the pages that the host has written.
    pub fn take_written_pages(&self) -> Vec<u64> {
        let written = std::mem::take(&mut *self.written_pages.lock());
        for piece in written.iter().flat_map(|&page| self.pieces(page..page + 1, LISTED)) {
            piece.flags.fetch_and(!LISTED, Relaxed);
        }
        written
    }

    /// Removes and returns the ranges that have been released.
    pub fn take_released(&self) -> RangeSet<u64> {
        std::mem::take(&mut self.released.lock())
    }
}

#[inline]
fn any_stale(marks: &[AtomicU16]) -> bool {
    marks.iter().any(|mark| mark.load(Relaxed) >= Mark::BY_KERNEL)
}

/// Leaves untouched the shadow that has never been used.
fn clear(marks: &[AtomicU16]) {
    marks.iter().filter(|mark| mark.load(Relaxed) != 0).for_each(|mark| mark.store(0, Relaxed));
}
