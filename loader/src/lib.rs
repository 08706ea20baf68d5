//! Containers: host binaries, and the code objects that they carry.
//!
//! Input is untrusted. Every offset is checked, and what does not add up is an [`Error`] that names it.

pub mod amdgpu;
pub mod host;
mod source;

pub use source::{Location, Region, SourceMap};

/// Why a file cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is some other kind of file.
    #[error("not {0}")]
    WrongKind(&'static str),
    /// It is the right kind, but its contents contradict each other.
    #[error("damaged code object: {0}")]
    Damaged(String),
    /// It is well formed, but uses something that the loader does not handle.
    #[error("unsupported code object: {0}")]
    Unsupported(String),
    /// It refers to a symbol that it does not define.
    #[error("the code object needs the symbol `{0}`, which nothing defines")]
    Undefined(String),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// `size` bytes of `data` from `offset`, if it has them.
fn slice(data: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    data.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
}
