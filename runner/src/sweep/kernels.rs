//! The record of each kernel of a point, in a sweep's results.

use std::slice;

use itertools::Itertools;
use serde::Serialize;
use wavesim_report::{Diagnosis, KernelTotals};
use wavesim_views::Figures;

/// The columns that say which kernel a row is of.
pub const IDENTITY_COLUMNS: [&str; 4] = ["symbol", "function", "file", "line"];

/// The columns of the diagnosis with the largest gain, and then one for the others.
pub const DIAGNOSIS_COLUMNS: [&str; 8] = [
    "cause",
    "speedup",
    "speedup_estimated",
    "cause_file",
    "cause_line",
    "evidence",
    "remedy",
    "other_causes",
];

/// All the launches of one kernel in one point.
#[derive(Serialize)]
pub struct Kernel<'a> {
    /// The kernel's linkage name.
    symbol: &'a str,
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    pub figures: Option<Figures>,
    diagnoses: &'a [Diagnosis],
}

impl<'a> Kernel<'a> {
    pub fn new(totals: &'a KernelTotals) -> Self {
        Self {
            symbol: &totals.main.kernel,
            function: totals.main.function.as_deref(),
            file: totals.main.file.as_deref(),
            line: totals.main.line,
            figures: Figures::of_kernels(slice::from_ref(totals)),
            diagnoses: totals.diagnoses(),
        }
    }

    /// The cells of [`IDENTITY_COLUMNS`].
    pub fn identity_cells(&self) -> [String; 4] {
        [self.symbol.into(), cell(self.function), cell(self.file), cell(self.line)]
    }

    /// The cells of [`DIAGNOSIS_COLUMNS`].
    pub fn diagnosis_cells(&self) -> [String; 8] {
        let Some((first, others)) = self.diagnoses.split_first() else { return Default::default() };
        [
            first.cause.name().into(),
            first.speedup.to_string(),
            first.estimated.to_string(),
            cell(first.file.as_ref()),
            cell(first.line),
            first.message.clone(),
            first.remedy.clone(),
            others.iter().map(|it| format!("{} {}", it.cause.name(), it.gain())).join("; "),
        ]
    }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or(String::new(), |it| it.to_string())
}
