//! Which write gave each byte of mapped data its value. The check for stale data names that write in its findings.

use std::collections::HashMap;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU16, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};

use crate::{PAGE, Zeroed};

/// The number of a [`Write`]. It is at most [`WriteLog::MOST_WRITES`].
pub type WriteId = NonZero<u16>;

/// A place in a program that writes to memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Write {
    /// The source file and line, if they are known.
    pub line: Option<(String, u32)>,
}

/// The writes that shadow memory refers to, and the pages that kernels have written.
#[derive(Default)]
pub struct WriteLog {
    writes: RwLock<Writes>,
    /// The address of each page of mapped data that kernels have written since [`take_pages`](Self::take_pages).
    pages: Mutex<Vec<u64>>,
}

#[derive(Default)]
struct Writes {
    list: Vec<Write>,
    by_code: HashMap<(usize, Vec<usize>), WriteId>,
}

impl WriteLog {
    /// The highest number of a write.
    pub const MOST_WRITES: u16 = 0x7fff;

    /// Stands for a write whose place is not known, and for any write that comes after the numbers have run out.
    pub const UNKNOWN: WriteId = NonZero::new(Self::MOST_WRITES).unwrap();

    /// The number of the write that `code` identifies: a body of code, and a call stack in it. `describe` is called only
    /// for a new one.
    pub fn number(&self, code: (usize, Vec<usize>), describe: impl FnOnce() -> Write) -> WriteId {
        if let Some(&id) = self.writes.read().by_code.get(&code) {
            return id;
        }
        let write = describe();
        let Writes { list, by_code } = &mut *self.writes.write();
        *by_code.entry(code).or_insert_with(|| match WriteId::MIN.saturating_add(list.len() as u16) {
            Self::UNKNOWN => Self::UNKNOWN,
            id => {
                list.push(write);
                id
            }
        })
    }

    /// The write with a number.
    pub fn get(&self, id: WriteId) -> Write {
        self.writes.read().list.get(usize::from(id.get() - 1)).cloned().unwrap_or_default()
    }

    /// Removes and returns the addresses of the pages that kernels have written. Each stays off the list until it is
    /// [rearmed](LastWrites::rearm).
    pub fn take_pages(&self) -> Vec<u64> {
        std::mem::take(&mut self.pages.lock())
    }
}

/// The shadow memory that holds a [`WriteId`], or none, for each byte of an allocation. For a byte that is
/// [stale](crate::ByteState::Stale), it is the host's write that the byte lacks. For any other byte, it is a kernel's
/// write that the driver has yet to compare with the host's copy.
pub struct LastWrites {
    base: u64,
    ids: Zeroed<AtomicU16>,
    /// For each page, whether it is in the log's list.
    is_listed: Zeroed<AtomicU8>,
}

impl LastWrites {
    pub(crate) fn new(pages: Range<u64>) -> Option<Self> {
        let size = pages.end - pages.start;
        let (ids, is_listed) = (Zeroed::<AtomicU16>::new(size)?, Zeroed::<AtomicU8>::new(size / PAGE)?);
        Some(Self { base: pages.start, ids, is_listed })
    }

    /// The numbers for a range of addresses, with zero for none.
    #[inline]
    pub fn ids(&self, bytes: Range<u64>) -> &[AtomicU16] {
        &self.ids[(bytes.start - self.base) as usize..(bytes.end - self.base) as usize]
    }

    /// The write of the byte at `address`.
    pub fn get(&self, address: u64) -> Option<WriteId> {
        WriteId::new(self.ids[(address - self.base) as usize].load(Relaxed))
    }

    /// Records a kernel's write to bytes that lie in at most two pages.
    #[inline]
    pub fn record(&self, bytes: Range<u64>, id: WriteId, log: &WriteLog) {
        self.ids(bytes.clone()).iter().for_each(|it| it.store(id.get(), Relaxed));
        for page in [bytes.start, bytes.end - 1].map(|address| (address - self.base) / PAGE) {
            let is_listed = &self.is_listed[page as usize];
            if is_listed.load(Relaxed) == 0 && is_listed.swap(1, Relaxed) == 0 {
                log.pages.lock().push(self.base + page * PAGE);
            }
        }
    }

    /// Has the next write to the page at `address` put the page in the log's list again.
    pub fn rearm(&self, address: u64) {
        self.is_listed[((address - self.base) / PAGE) as usize].store(0, Relaxed);
    }

    /// Forgets the writes of a range. Shadow memory that has never been used stays untouched.
    pub(crate) fn clear(&self, bytes: Range<u64>) {
        self.ids(bytes).iter().filter(|it| it.load(Relaxed) != 0).for_each(|it| it.store(0, Relaxed));
    }
}
