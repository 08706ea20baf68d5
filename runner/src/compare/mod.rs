//! Compares two JSON reports, and judges whether the second run is a regression.

mod comparable;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use wavesim_report::units::counted;
use wavesim_views::compare::Comparison;

use crate::files::reports;

/// The reports of two runs, before and after a change.
pub struct Runs {
    /// The costs of both runs, kernel by kernel.
    pub comparison: Comparison,
    /// Differences that a reader should know of, but that leave the comparison valid.
    pub notes: Vec<String>,
    /// The reasons that a change in cost would not mean that the code is faster or slower.
    pub objections: Vec<String>,
    /// The first run's report.
    baseline: PathBuf,
}

impl Runs {
    /// Reads both reports, and compares them.
    pub fn read(before: &Path, after: &Path) -> Result<Self> {
        let runs = [reports::read_by_region(before)?, reports::read_by_region(after)?];
        let comparison = Comparison::new(&runs[0].totals, &runs[1].totals);
        let notes = comparable::notes(&runs, &comparison);
        let objections = comparable::objections([before, after], &runs, &comparison);
        Ok(Self { comparison, notes, objections, baseline: before.into() })
    }

    /// A sentence for each cost that rose by more than `threshold` percent.
    pub fn regressions(&self, threshold: f64) -> Result<Vec<String>> {
        let in_total = self.comparison.rows().filter_map(|row| excess(&row.name, row.percent()?, threshold));
        Ok(in_total.chain(self.regressions_per_launch(threshold)?).collect())
    }

    /// Judges the kernels that are launched fewer times than before, which must not hide that each launch is slower.
    /// Launches are matched in order, since the first ones find the caches cold. That takes a second pass over the
    /// baseline, because a cost kept for each launch would make memory grow with the report.
    fn regressions_per_launch(&self, threshold: f64) -> Result<Vec<String>> {
        let rows = self.comparison.kernels.iter().filter(|row| (1..row.counted[0]).contains(&row.counted[1]));
        let rows: Vec<_> = rows.filter_map(|row| Some((&row.main[0].as_ref()?.kernel[..], row))).collect();
        // For each region, how many launches are still to be matched, and the cost of those that have been.
        let mut matched: HashMap<_, _> =
            rows.iter().map(|&(region, row)| (region, (row.counted[1], 0u64))).collect();
        if !rows.is_empty() {
            reports::for_each_launch(&self.baseline, |launch| {
                let time_ns = launch.timing.as_ref().map(|timing| timing.time_ns);
                let cost = if self.comparison.is_timed { time_ns } else { Some(launch.wave_instructions) };
                if let (Some((left @ 1.., sum)), Some(cost)) = (matched.get_mut(launch.region()), cost) {
                    (*left, *sum) = (*left - 1, sum.saturating_add(cost));
                }
            })?;
        }
        let sentences = rows.iter().filter_map(|&(region, row)| {
            let percent = 100.0 * (row.costs[1]? as f64 / matched[region].1.max(1) as f64 - 1.0);
            let launches = counted(row.counted[1], "launch", "launches");
            excess(&format!("the first {launches} of {}", row.name), percent, threshold)
        });
        Ok(sentences.collect())
    }
}

/// The sentence for a cost that rose by `percent`, if that is over the threshold.
fn excess(name: &str, percent: f64, threshold: f64) -> Option<String> {
    (percent > threshold)
        .then(|| format!("{name}: up {percent:.1}%, which is over the threshold of {threshold}%"))
}
