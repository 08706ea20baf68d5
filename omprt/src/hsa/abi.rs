//! The pointer types of the C interface. Only C can make one, and in doing so vouches for what it points at.

use std::ffi::{CStr, c_char, c_void};

use super::{Error, Result};

/// Where the caller wants a result.
#[repr(transparent)]
pub(super) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Result {
        if self.0.is_null() {
            return Err(Error::InvalidArgument);
        }
        // SAFETY: the caller passed room for a `T`.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// The same, for a result that the caller may not want.
    pub fn offer(&self, value: T) {
        self.set(value).ok();
    }
}

/// Where the caller wants an attribute, whose type depends on which one it asked for.
#[repr(transparent)]
pub(super) struct Info(*mut c_void);

impl Info {
    /// `T` must be the type that the specification gives the attribute.
    pub fn set<T: Copy>(&self, value: T) -> Result {
        Out(self.0.cast()).set(value)
    }

    pub fn set_slice<T: Copy>(&self, values: &[T]) -> Result {
        values
            .iter()
            .enumerate()
            .try_for_each(|(index, &value)| Out(self.first::<T>()?.wrapping_add(index)).set(value))
    }

    /// Fills an array of `size` characters, which always ends in a NUL.
    pub fn set_text(&self, text: &str, size: usize) -> Result {
        let mut bytes: Vec<_> = text.bytes().take(size - 1).collect();
        bytes.resize(size, 0);
        self.set_slice(&bytes)
    }

    /// What the caller put there beforehand.
    pub fn get<T: Copy>(&self) -> Result<T> {
        // SAFETY: the caller passed an initialised `T`.
        Ok(unsafe { self.first::<T>()?.read_unaligned() })
    }

    fn first<T>(&self) -> Result<*mut T> {
        if self.0.is_null() { Err(Error::InvalidArgument) } else { Ok(self.0.cast()) }
    }
}

/// Values that the caller passes by pointer.
#[repr(transparent)]
pub(super) struct In<T>(*const T);

impl<T> In<T> {
    /// `count` must be the length that the caller gave with them.
    pub fn slice(&self, count: usize) -> Result<&[T]> {
        match (count, self.0.is_null()) {
            (0, _) => Ok(&[]),
            (_, true) => Err(Error::InvalidArgument),
            // SAFETY: the caller passed so many values.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, count) }),
        }
    }
}

impl In<c_char> {
    pub fn text(&self) -> Result<&[u8]> {
        self.slice(1)?;
        // SAFETY: the caller passed a C string.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }
}

/// What the caller wants passed to its callback, on whichever thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Data(usize);

/// A callback that is given each handle of some kind.
#[repr(transparent)]
pub(super) struct Visitor(Option<extern "C" fn(u64, Data) -> u32>);

impl Visitor {
    pub fn visit(&self, handles: impl IntoIterator<Item = u64>, data: Data) -> Result {
        let callback = self.0.ok_or(Error::InvalidArgument)?;
        handles.into_iter().try_for_each(|handle| continues(callback(handle, data)))
    }
}

/// Any status but success stops an iteration, and becomes its result.
pub(super) fn continues(status: u32) -> Result {
    if status == 0 { Ok(()) } else { Err(Error::Callback(status)) }
}
