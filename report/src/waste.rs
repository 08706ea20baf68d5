//! Transfers that a program could have done without.

use serde::{Deserialize, Serialize};

/// Needless transfers of one kind at one directive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WastedTransfer {
    /// The directive's source file, if it is known.
    pub file: Option<String>,
    /// The directive's line, if it is known.
    pub line: Option<u32>,
    /// How long the transfers took.
    pub time_ns: u64,
}

impl WastedTransfer {
    /// Adds these transfers to a run's list.
    pub fn join(self, list: &mut Vec<Self>) {
        list.push(self);
    }

    /// The lines that the summary has on a run's list.
    pub fn summary(list: &[Self]) -> String {
        list.iter().map(|it| format!("wavesim: {} ns of transfers were needless\n", it.time_ns)).collect()
    }
}
