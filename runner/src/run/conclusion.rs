//! How a run went.

use serde::{Deserialize, Serialize};
use wavesim_report::Finding;

/// The exit status that a run deserves.
#[derive(Clone, Copy)]
pub struct Verdict {
    /// The program's exit status, but at least 1 if wavesim found something wrong.
    pub code: u8,
    /// Whether the program chose this status, and wavesim found nothing wrong but what follows from the status.
    pub is_programs_own: bool,
}

/// What a child `wavesim` tells its parent of a run.
#[derive(Serialize, Deserialize)]
pub struct Conclusion {
    /// The program's whole exit status, if the program started.
    pub exit_status: Option<i32>,
    pub launches: u64,
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub suppressed: Vec<Finding>,
    /// The reasons for failure that are not findings.
    pub errors: Vec<String>,
    /// Whether the only finding is that no kernel ran, and the cause is that the program failed first.
    pub failed_before_launch: bool,
    /// The text that `wavesim run` would print.
    pub summary: String,
}

impl Conclusion {
    /// The summary's first line that reports a finding or an error.
    pub fn first_error(&self) -> Option<String> {
        let finding = self.findings.first().map(Finding::to_string);
        let text = finding.or_else(|| Some(format!("wavesim: error: {}", self.errors.first()?)))?;
        text.lines().next().map(|line| line.trim().into())
    }
}
