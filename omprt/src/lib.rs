//! The driver library that a program's OpenMP runtime loads in place of the GPU vendor's.
//!
//! `platform` holds the devices, and `hsa` and `cuda` are the C interfaces to them. The `wavesim` command talks to the
//! library, which lives in the simulated program's process, through the files of [`channel`].

mod abi;
pub mod channel;
mod cuda;
mod hsa;
mod platform;
mod registry;

pub use platform::is_xnack_enabled;

/// A C file that makes up for a gap in a compiler's device runtime. Its opening comment says which.
#[derive(Hash)]
pub struct Support {
    /// Its name.
    pub name: &'static str,
    /// Its text.
    pub source: &'static str,
}

impl Support {
    /// `printf` and a little more of a C library, for LLVM 19 on AMD GPUs.
    pub const LIBC: Self = Self { name: "libc.c", source: include_str!("../device/libc.c") };
    /// Loop schedules that work in LLVM 19's generic mode on AMD GPUs.
    pub const SCHEDULE: Self = Self { name: "schedule.c", source: include_str!("../device/schedule.c") };
}
