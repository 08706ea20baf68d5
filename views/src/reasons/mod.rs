//! Why one run cost more than another.
//!
//! A reason is either one of the `causes` that `--explain` measured in both runs, or plain `accounting` of where the
//! time went. Any other figure is only one of the runs' `differences`, and is never given as a reason.

mod accounting;
mod causes;
mod differences;
#[cfg(test)]
mod tests;

use crate::{Figures, Measure};
pub(crate) use causes::Cause;

/// Two times count as different only if one is at least this many times the other.
pub const SIGNIFICANT_RATIO: f64 = 1.02;

/// The least share of the gap between two runs that a reason must account for.
const FAIR_SHARE: f64 = 0.25;

/// The most differences that are given in a line.
const MOST_DIFFERENCES: usize = 3;

/// What is known of why a run is behind a better one. Each sentence has that run's figure first.
#[derive(Default)]
pub struct Reasons {
    /// Where the further time went, with the largest part first.
    pub(crate) accounting: Vec<String>,
    /// The limits that cost the run more than they cost the better one, with the largest part of the gap first.
    pub(crate) causes: Vec<Cause>,
    /// The figures that differ, whether or not they matter.
    pub(crate) differences: Vec<String>,
    /// Whether kernels make a fair part of the gap, and a run has no replay that could say why.
    pub(crate) needs_replays: bool,
}

impl Reasons {
    /// Why `worse` costs more than `better`. There is nothing to say unless it costs significantly more.
    pub fn new(worse: &Figures, better: &Figures, measure: Measure) -> Self {
        let runs = [worse, better];
        let [Some(more), Some(less)] = runs.map(|it| measure.of(it)) else { return Self::default() };
        if (more as f64) < SIGNIFICANT_RATIO * less.max(1) as f64 {
            return Self::default();
        }
        let differences = differences::between(runs, measure);
        if measure == Measure::Instructions {
            return Self { differences, ..Self::default() };
        }
        let gap = (more - less) as f64;
        // Kernels that overlap slow each other, so their times may add up to more without the run being longer.
        let share =
            |nanoseconds: fn(&Figures) -> u64| (nanoseconds(worse) as f64 - nanoseconds(better) as f64) / gap;
        let share_of_kernels =
            share(|it| it.timing.time_ns).min(share(|it| it.kernel_ns.unwrap_or(0))).min(1.0);
        let are_replayed = runs.iter().all(|it| it.is_replayed());
        Self {
            accounting: accounting::of(runs, measure, gap, share_of_kernels),
            causes: if are_replayed { causes::of(runs, share_of_kernels) } else { Vec::new() },
            differences,
            needs_replays: !are_replayed && share_of_kernels >= FAIR_SHARE,
        }
    }

    /// The causes and the accounting, without the differences.
    pub(crate) fn sentences(&self) -> Vec<String> {
        self.causes.iter().map(Cause::to_string).chain(self.accounting.iter().cloned()).collect()
    }

    /// All in one line. The main differences stand in where no cause is known.
    pub fn line(&self) -> String {
        let mut parts = self.sentences();
        if self.causes.is_empty() && !self.differences.is_empty() {
            let shown = &self.differences[..self.differences.len().min(MOST_DIFFERENCES)];
            parts.push(format!("differs in: {}", shown.join(", ")));
        }
        if parts.is_empty() { "no cause was found".into() } else { parts.join("; ") }
    }
}
