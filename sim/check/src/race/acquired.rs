//! The releases that a thread has acquired.
//!
//! A vector clock with an entry for every thread of a grid would not scale. Instead all releases are numbered in the order
//! in which they are simulated, and a thread keeps the number up to which it has acquired each of a few *sync objects*:
//! the addresses of its atomics. Beyond those few, it counts as having acquired every release up to some number. That
//! finds more order than there is, so it can miss a race but cannot make one up.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// The address of an atomic. Those in LDS are made unique to their team.
pub(super) type SyncObject = u64;

/// Stands for all sync objects at once.
pub(super) const ANY: SyncObject = 0;

/// How many sync objects a thread tells apart.
const OBJECTS: usize = 8;

/// The number of the process's last release.
static LAST_RELEASE: AtomicU64 = AtomicU64::new(0);

pub(super) fn last_release() -> u64 {
    LAST_RELEASE.load(SeqCst)
}

pub(super) fn number_new_release() -> u64 {
    LAST_RELEASE.fetch_add(1, SeqCst) + 1
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Acquired {
    /// Every release up to this number has been acquired.
    all_up_to: u64,
    /// Sync objects, each with the number up to which it has been acquired. An unused entry has zero.
    objects: [(SyncObject, u64); OBJECTS],
}

impl Acquired {
    /// Counts as coming after every access, whether or not that has been released.
    pub const EVERYTHING: Self = Self { all_up_to: u64::MAX, objects: [(ANY, 0); OBJECTS] };

    /// The releases of one object up to a number.
    pub fn of(object: SyncObject, up_to: u64) -> Self {
        let mut acquired = Self::default();
        acquired.add(object, up_to);
        acquired
    }

    pub fn is_everything(&self) -> bool {
        self.all_up_to == u64::MAX
    }

    /// The greatest number that has been acquired for any object.
    pub fn latest(&self) -> u64 {
        self.objects.iter().map(|it| it.1).fold(self.all_up_to, u64::max)
    }

    pub fn has(&self, object: SyncObject, release: u64) -> bool {
        release <= self.all_up_to
            || self.objects.iter().any(|it| (object == ANY || it.0 == object) && release <= it.1)
    }

    pub fn join(&mut self, other: &Self) {
        self.all_up_to = self.all_up_to.max(other.all_up_to);
        other.objects.iter().for_each(|&(object, up_to)| self.add(object, up_to));
    }

    fn add(&mut self, object: SyncObject, up_to: u64) {
        if object == ANY || up_to <= self.all_up_to {
            self.all_up_to = self.all_up_to.max(up_to);
        } else if let Some(known) = self.objects.iter_mut().find(|it| it.0 == object) {
            known.1 = known.1.max(up_to);
        } else if let Some(oldest) = self.objects.iter_mut().min_by_key(|it| it.1) {
            self.all_up_to = self.all_up_to.max(oldest.1.min(up_to));
            *oldest = if oldest.1 < up_to { (object, up_to) } else { *oldest };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_told_apart_and_none_is_ever_forgotten() {
        let mut acquired = Acquired::default();
        for count in 1..40 {
            acquired.join(&Acquired::of(4 * count, 100 + count * 7 % 40));
            assert!(
                (1..=count).all(|it| acquired.has(4 * it, 100 + it * 7 % 40) && !acquired.has(4 * it, 140))
            );
            assert_eq!(acquired.has(1000, 1), count > OBJECTS as u64);
        }
    }
}
