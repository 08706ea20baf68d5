//! The report of a whole run.

use serde::{Deserialize, Serialize};

use crate::{Finding, KernelReport, Launch, Provenance, Transfer, WastedTransfer};

/// The version of the JSON report. Adding a field does not change it.
pub const SCHEMA: u32 = 1;

/// What a simulation models.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Results, and the cycles that they take.
    #[default]
    Timed,
    /// Results alone, many times faster.
    Functional,
}

impl Mode {
    /// The mode's name in options and reports.
    pub fn name(self) -> &'static str {
        ["timed", "functional"][self as usize]
    }
}

/// Everything that one run of a program did on the device. It displays as a table with a row for each kernel.
///
/// A program may make more launches than fit in memory, so each list may be of any type that serialises as a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report<Launches = Vec<Launch>, Transfers = Vec<Transfer>> {
    /// The version of the format, which is [`SCHEMA`] in a new report.
    pub schema: u32,
    /// The name of the GPU.
    pub gpu: String,
    /// Whether the run was timed or functional.
    pub mode: Mode,
    /// What the run was made with, and how it ended.
    #[serde(flatten)]
    pub provenance: Provenance,
    /// The kernels, in order of first launch.
    #[serde(default)]
    pub kernels: Vec<KernelReport>,
    /// The launches, in the order that they finished.
    pub launches: Launches,
    /// The copies and fills, in the order that they finished. Functional mode has none.
    #[serde(default)]
    pub transfers: Transfers,
    /// With `--explain`, the transfers that the program could have done without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wasted_transfers: Vec<WastedTransfer>,
    /// The bytes that all copies and fills moved, in either mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copied_bytes: Option<u64>,
    /// When the last launch or transfer ended, on the run's timeline. Absent in functional mode.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_ns: Option<u64>,
    /// What went wrong.
    pub findings: Vec<Finding>,
    /// The findings that a rule for a runtime, or a line of a suppression file, keeps from failing the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suppressed: Vec<Finding>,
    /// The checks that could find less than usual, because the program was not built for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub weaker_checks: Vec<String>,
}

impl Report {
    /// An empty report.
    pub fn new(gpu: impl Into<String>, mode: Mode) -> Self {
        Self {
            schema: SCHEMA,
            gpu: gpu.into(),
            mode,
            provenance: Provenance::default(),
            kernels: Vec::new(),
            launches: Vec::new(),
            transfers: Vec::new(),
            wasted_transfers: Vec::new(),
            copied_bytes: None,
            total_ns: None,
            findings: Vec::new(),
            suppressed: Vec::new(),
            weaker_checks: Vec::new(),
        }
    }
}
