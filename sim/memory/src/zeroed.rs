//! Large tables of atomic numbers, which cost memory only where they are written.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::{AtomicU8, AtomicU16};

use crate::mapping::Mapping;

/// An array of atomic numbers that start as zero. It lies at addresses that the program has no use for.
pub struct Zeroed<T> {
    pages: Mapping,
    element: PhantomData<T>,
}

macro_rules! zeroed {
    ($($atomic:ty),*) => {$(
        impl Zeroed<$atomic> {
            /// An array of `length` numbers, unless the host has no room for it.
            pub fn new(length: u64) -> Option<Self> {
                let pages = Mapping::new(length * size_of::<$atomic>() as u64, None, false)?;
                Some(Self { pages, element: PhantomData })
            }
        }

        impl Deref for Zeroed<$atomic> {
            type Target = [$atomic];

            #[inline]
            fn deref(&self) -> &[$atomic] {
                let length = self.pages.size() as usize / size_of::<$atomic>();
                // SAFETY: the pages are aligned and last as long as `self`, and any bits are a valid atomic number.
                unsafe { std::slice::from_raw_parts(self.pages.start().cast(), length) }
            }
        }
    )*};
}

zeroed!(AtomicU8, AtomicU16);
