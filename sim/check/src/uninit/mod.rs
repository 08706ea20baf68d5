//! The check for uses of uninitialised memory.
//!
//! Loading bytes that nothing wrote is no bug, since programs copy padding and compilers load speculatively. The loaded
//! bits are *tainted* instead, and the taint is propagated through registers, the stack and shadow memory. The load is
//! reported once tainted bits decide a branch, form an address, are printed, or give a result that is stored.
//!
//! Loads of [stale](crate::stale) bytes are tainted in the same way, so that they too count only if their values are used.

mod access;
mod compute;
mod control;
mod origin;
mod shadow;
mod taint;

pub(crate) use access::{LoadedTaint, check_printed_memory};
pub(crate) use shadow::may_be_unwritten;
pub(crate) use taint::WaveTaint;
