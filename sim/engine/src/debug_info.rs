//! Maps the program form back to what the user wrote, for findings and profiles.

use wavesim_ir::{BarrierBlock, PointedVariable, SiteInfo};

/// What a kernel's module knows of its instructions and symbols. An instruction is identified by its address.
pub trait DebugInfo: Send + Sync {
    /// The source line of an instruction.
    fn source_line(&self, address: u64) -> Option<SourceLine>;

    /// An instruction as its own instruction set writes it.
    fn listing(&self, address: u64) -> Listing<'_>;

    /// The global variables of the module.
    fn variables(&self) -> Vec<Variable<'_>>;

    /// The names of the module's functions, if it is machine code.
    fn machine_functions(&self) -> Vec<&str>;

    /// The functions that an instruction was inlined through, innermost first, as far as they are known.
    fn frames(&self, _address: u64) -> Vec<Frame> {
        Vec::new()
    }

    /// Whether the instruction with this index in the module is the OpenMP runtime's, or the compiler's for a directive.
    fn is_runtime(&self, _index: u32) -> bool {
        false
    }

    /// Whether a line is that of a directive at which a runtime may be inlined.
    fn is_directive(&self, _line: &SourceLine) -> bool {
        false
    }

    /// A symbol's name as its source has it.
    fn demangled(&self, name: &str) -> String {
        name.into()
    }

    /// What the compiler has said of an instruction.
    fn site(&self, _address: u64) -> Option<SiteInfo> {
        None
    }

    /// The blocks that [`SiteInfo::block`] counts.
    fn barrier_blocks(&self) -> &[BarrierBlock] {
        &[]
    }

    /// The kernel's variables in LDS, as far as they are known.
    fn lds_variables(&self) -> &[PointedVariable] {
        &[]
    }
}

/// Stands for the debug information of a program that comes from no module.
pub struct NoDebugInfo;

impl DebugInfo for NoDebugInfo {
    fn source_line(&self, _: u64) -> Option<SourceLine> {
        None
    }

    fn listing(&self, address: u64) -> Listing<'_> {
        Listing { address, place: String::new(), text: String::new(), function: None }
    }

    fn variables(&self) -> Vec<Variable<'_>> {
        Vec::new()
    }

    fn machine_functions(&self) -> Vec<&str> {
        Vec::new()
    }
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The file's path.
    pub file: String,
    /// The line's number, from 1.
    pub line: u32,
    /// Whether the file is a header or a library of the compiler or the system, which the user did not write.
    pub is_system: bool,
}

/// A function, which may be inlined, and the line that it is at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The function's name, demangled.
    pub function: String,
    /// The line, if it is known.
    pub line: Option<SourceLine>,
}

/// An instruction as a person would look it up.
pub struct Listing<'a> {
    /// The instruction's offset in a code object, or its line in a text.
    pub address: u64,
    /// `address` in words.
    pub place: String,
    /// The instruction's assembly.
    pub text: String,
    /// The function that the instruction is in.
    pub function: Option<&'a str>,
}

/// A global variable of a module.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'a> {
    /// The linkage name.
    pub name: &'a str,
    /// The address in device memory.
    pub address: u64,
    /// The size in bytes.
    pub size: u64,
}
