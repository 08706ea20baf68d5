//! The driver library that a program's OpenMP runtime loads in place of the GPU vendor's.
//!
//! [`platform`] holds the devices, and `hsa` is the C interface to them. The `wavesim` command talks to the
//! library, which lives in the simulated program's process, through the files of [`channel`].

pub mod channel;
mod hsa;
mod platform;

/// The C source that gives LLVM 19's device runtime its `printf` on AMD GPUs.
pub const PRINT_SOURCE: &str = include_str!("../device/print.c");
