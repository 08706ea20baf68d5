//! Instruction sets in, one program form out.
//!
//! A front end, such as [`cdna`], knows one vendor's encodings, registers and calling convention. It
//! lowers them to a [`Program`](program::Program), which is all that the engine and the timing model see.

mod architecture;
pub mod cdna;
pub mod program;

pub use architecture::Architecture;
