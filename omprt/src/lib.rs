//! The driver library that a program's OpenMP runtime loads in place of the GPU vendor's.
//!
//! `platform` is the core: the simulated devices, their memory, and the launches and transfers on them. `hsa`, `cuda`
//! and `level_zero` are the vendors' C interfaces to the core, and declare their entry points with the macro in
//! `exports`. `scheduler` carries out queued work, `timeline` says when it happens, and [`clock`] shows that time to the
//! program. The library lives in the simulated program's process, and talks to the `wavesim` command through the
//! files of [`channel`].

#[macro_use]
mod exports;
#[macro_use]
mod interpose;

mod abi;
mod boundary;
mod call_stack;
pub mod channel;
pub mod clock;
mod console;
mod cuda;
mod exit;
mod fork;
mod gomp;
mod host_addresses;
mod host_check;
mod host_fault;
mod host_memory;
mod hsa;
mod journal;
mod level_zero;
mod lookup;
mod main_thread;
mod mapping;
mod overlap;
mod platform;
mod progress;
mod registry;
mod route;
mod scheduler;
mod startup;
mod target_tasks;
mod threads;
mod timeline;
mod unmapping;
mod waste;
mod worker;

pub use level_zero::native_xe_code;
pub use lookup::DRIVER_NAMES;
pub use platform::is_xnack_enabled;
