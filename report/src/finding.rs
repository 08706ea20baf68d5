//! Things that went wrong.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kind of a [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    /// A kernel touched memory that the device cannot reach.
    InvalidAccess,
    /// A kernel reached bits that are no instruction, or jumped outside its code.
    InvalidInstruction,
    /// A kernel reached an instruction that the simulator does not execute.
    UnsupportedInstruction,
    /// A kernel aborted, as a failed assertion does.
    Trap,
    /// A kernel is deadlocked, or passed its instruction limit.
    Hang,
    /// A launch asked for more than the GPU has.
    InvalidLaunch,
    /// A code object is damaged, or of a kind that cannot be loaded.
    InvalidCodeObject,
    /// The program was built for another GPU.
    WrongGpu,
    /// No kernel reached the device.
    NoKernel,
    /// The simulator itself failed.
    InternalError,
}

/// One thing that went wrong. It displays as a compiler's diagnostic does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What kind of thing.
    pub kind: FindingKind,
    /// The source file, if known.
    pub file: Option<String>,
    /// The line in it.
    pub line: Option<u32>,
    /// What happened.
    pub message: String,
    /// The kernel that was running.
    pub kernel: Option<String>,
    /// The team, counted through the grid from zero.
    pub team: Option<u64>,
    /// The wave within that team.
    pub wave: Option<u32>,
    /// The lane within that wave.
    pub lane: Option<u32>,
    /// The address that was accessed.
    pub address: Option<u64>,
    /// Context and likely causes.
    pub notes: Vec<String>,
}

impl Finding {
    /// A finding that has no place yet.
    pub fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            file: None,
            line: None,
            message: message.into(),
            kernel: None,
            team: None,
            wave: None,
            lane: None,
            address: None,
            notes: Vec::new(),
        }
    }

    /// The same, with one more note.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: error: {}", self.message)?,
            _ => write!(f, "wavesim: error: {}", self.message)?,
        }
        if let Some(kernel) = &self.kernel {
            write!(f, "\n  in kernel {kernel}")?;
        }
        for (name, number) in
            [("team", self.team), ("wave", self.wave.map(u64::from)), ("lane", self.lane.map(u64::from))]
        {
            if let Some(number) = number {
                write!(f, ", {name} {number}")?;
            }
        }
        self.notes.iter().try_for_each(|note| write!(f, "\n  note: {note}"))
    }
}

impl std::error::Error for Finding {}
