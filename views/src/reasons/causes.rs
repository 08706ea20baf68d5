//! Sets the diagnoses of one run against those of a faster run.
//!
//! A limit explains a gap only as far as the gap would close if both runs were rid of that limit. So a limit that costs
//! both the same factor explains nothing, however large that factor is.

use std::fmt;

use wavesim_report::{self as report, Diagnosis, KernelTotals};

use super::{FAIR_SHARE, SIGNIFICANT_RATIO};
use crate::Figures;

/// Limits overlap, so a long list would count the same time several times over.
const MOST_CAUSES: usize = 2;

/// A limit that accounts for a fair part of the gap between two runs.
pub(crate) struct Cause {
    /// The limit in the slower run. Its gain is that of all the run's kernels together.
    pub diagnosis: Diagnosis,
    /// The same in the faster run, if that has the limit too.
    in_faster: Option<Diagnosis>,
}

impl Cause {
    /// The factor by which the ratio of the runs' times would shrink without the limit.
    fn factor(&self) -> f64 {
        self.diagnosis.speedup / self.in_faster.as_ref().map_or(1.0, |it| it.speedup)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { diagnosis, in_faster } = self;
        let place = diagnosis.place().map_or(String::new(), |place| format!(" at {place}"));
        let other = in_faster.as_ref().map_or(String::new(), |it| format!(", against {}", it.gain()));
        write!(
            f,
            "{}{place} ({} to gain{other}): {}",
            diagnosis.cause.name(),
            diagnosis.gain(),
            diagnosis.message
        )
    }
}

/// The causes of a gap, of which the kernels' own times make `share_of_kernels`.
pub(super) fn of([slower, faster]: [&Figures; 2], share_of_kernels: f64) -> Vec<Cause> {
    let ratio = slower.timing.time_ns as f64 / faster.timing.time_ns.max(1) as f64;
    let mut causes = Vec::<Cause>::new();
    for kind in slower.kernels.iter().flat_map(KernelTotals::diagnoses).map(|it| it.cause) {
        if causes.iter().all(|it| it.diagnosis.cause != kind) {
            let in_faster = in_whole_run(faster, kind);
            causes.extend(in_whole_run(slower, kind).map(|diagnosis| Cause { diagnosis, in_faster }));
        }
    }
    // Gains multiply, so a limit's part of the kernels' ratio is taken on a logarithmic scale.
    let share = |cause: &Cause| share_of_kernels * (cause.factor().ln() / ratio.ln()).min(1.0);
    causes.retain(|it| ratio > 1.0 && it.factor() >= SIGNIFICANT_RATIO && share(it) >= FAIR_SHARE);
    // A limit of the hardware is often the symptom of a cause that the user can act on.
    if causes.iter().any(|it| !it.diagnosis.cause.is_hardware_limit()) {
        causes.retain(|it| !it.diagnosis.cause.is_hardware_limit());
    }
    causes.sort_by(|a, b| b.factor().total_cmp(&a.factor()));
    causes.truncate(MOST_CAUSES);
    causes
}

/// The diagnosis of the kernel that loses most time to a limit, with the gain of ridding every kernel of it.
fn in_whole_run(run: &Figures, kind: report::Cause) -> Option<Diagnosis> {
    let losses = run.kernels.iter().filter_map(|kernel| {
        let diagnosis = kernel.diagnoses().iter().find(|it| it.cause == kind)?;
        Some((diagnosis, kernel.timing.time_ns as f64 * (1.0 - 1.0 / diagnosis.speedup.max(1.0))))
    });
    let (worst, _) = losses.clone().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let estimated = losses.clone().any(|(diagnosis, _)| diagnosis.estimated);
    let (all_ns, lost_ns) = (run.timing.time_ns as f64, losses.map(|(_, lost)| lost).sum::<f64>());
    Some(Diagnosis { speedup: all_ns / (all_ns - lost_ns).max(1.0), estimated, ..worst.clone() })
}
