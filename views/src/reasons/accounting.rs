//! Splits the gap between two runs by where their time went. That takes no experiment, since the parts add up.

use wavesim_report::WastedTransfer;
use wavesim_report::units::{grouped, time};

use super::FAIR_SHARE;
use crate::{Figures, Measure};

/// A sentence for each part of the time that makes a fair share of the `gap`, the largest first. The kernels' own times
/// make `share_of_kernels`.
pub(super) fn of(runs: [&Figures; 2], measure: Measure, gap: f64, share_of_kernels: f64) -> Vec<String> {
    // `sign` is 1 for time that is spent, and -1 for time that is saved.
    let part = |words: &str, sign: f64, nanoseconds: fn(&Figures) -> u64| {
        let [slower, faster] = runs.map(nanoseconds);
        let share = sign * (slower as f64 - faster as f64) / gap;
        (share, format!("{words} {}, not {}", time(slower), time(faster)))
    };
    let mut parts = vec![part("overlap of kernels with each other saves", -1.0, |it| {
        it.timing.time_ns.saturating_sub(it.kernel_ns.unwrap_or(0))
    })];
    if measure == Measure::Total {
        let (share, transfers) = part("transfers take", 1.0, |it| it.transfer_ns.unwrap_or(0));
        parts.extend([
            (share, transfers + &needless_transfers(runs[0]).unwrap_or_default()),
            part("overlap of copies and kernels saves", -1.0, |it| end_to_end(it).saturating_sub(total(it))),
            part("waits between launches and copies take", 1.0, |it| {
                total(it).saturating_sub(end_to_end(it))
            }),
        ]);
    }
    parts.extend(further_launches(runs).map(|(share, sentence)| (share * share_of_kernels, sentence)));
    parts.retain(|&(share, _)| share >= FAIR_SHARE);
    parts.sort_by(|a, b| b.0.total_cmp(&a.0));
    parts.into_iter().map(|(_, sentence)| sentence).collect()
}

/// How long a run would take if its kernels and its transfers followed each other with neither overlap nor wait.
fn end_to_end(run: &Figures) -> u64 {
    run.kernel_ns.unwrap_or(0).saturating_add(run.transfer_ns.unwrap_or(0))
}

fn total(run: &Figures) -> u64 {
    run.total_ns.unwrap_or(0)
}

/// A remark on the transfers that the run could have done without, if it was searched for them and has any.
fn needless_transfers(run: &Figures) -> Option<String> {
    let worst = run.wasted_transfers.iter().max_by_key(|it| it.time_ns)?;
    Some(format!(" ({}, most at {})", WastedTransfer::headline(&run.wasted_transfers), worst.place()))
}

/// The part of the kernels' gap that comes from launching more often. If the same work is only cut into more launches,
/// their number accounts for nothing.
fn further_launches([slower, faster]: [&Figures; 2]) -> Option<(f64, String)> {
    let growth = |figure: fn(&Figures) -> u64| (figure(slower) as f64 / figure(faster).max(1) as f64).ln();
    let (launches, cost) = (growth(|it| it.launches), growth(|it| it.timing.time_ns));
    let does_more_work = growth(|it| it.wave_instructions) >= 0.9 * launches;
    let sentence =
        format!("there are {} launches, not {}", grouped(slower.launches), grouped(faster.launches));
    (does_more_work && launches > 0.0 && cost > 0.0).then_some(((launches / cost).min(1.0), sentence))
}
