//! What the user is told after a run.

use std::collections::BTreeMap;

use itertools::Itertools;
use wavesim_report::Mode;

use super::record::Record;

/// `rank` is the MPI rank of this process, and `ranks` are the records of the ranks that the program started.
pub fn text(
    record: &Record,
    rank: Option<u32>,
    ranks: &[(u32, Record)],
    has_default_clock: bool,
    shows_suppressed: bool,
) -> String {
    let table = |rank: Option<u32>, record: &Record| {
        rank.map_or(String::new(), |rank| format!("wavesim: rank {rank}\n")) + &record.totals.to_string()
    };
    let mut text = match ranks {
        [] => table(rank, record),
        _ => ranks.iter().map(|(rank, record)| table(Some(*rank), record)).collect(),
    };
    let clock = (record.has_timed_itself && has_default_clock).then_some(match record.totals.mode {
        Mode::Functional => {
            "the program read a clock around a launch, so any time or rate that it printed is the simulator's; \
             --mode timed shows it the GPU's"
        }
        Mode::Timed => "the program read a clock around a launch that was not timed, so its own figures leave that out",
    });
    text.extend(clock.map(|remark| format!("wavesim: {remark}\n")));
    text.extend(record.suppressed.iter().filter(|_| shows_suppressed).map(|finding| format!("{finding}\n")));
    text.extend(record.findings.iter().map(|finding| format!("{finding}\n")));
    text.extend(record.errors.iter().map(|error| format!("wavesim: error: {error}\n")));
    text.extend(suppressed_counts(record, shows_suppressed));
    text.extend(weaker_checks(record));
    text.extend(record.remarks.iter().map(|remark| format!("wavesim: {remark}\n")));
    text
}

/// The remark on the checks that lacked what the compiler can add for them, if any did.
fn weaker_checks(record: &Record) -> Option<String> {
    let names = record.weaker_checks.iter().map(|name| format!("`{name}`")).join(", ");
    (!names.is_empty()).then(|| {
        format!("wavesim: these checks were weaker, because the program was not built with `wavesim cc --check`: {names}\n")
    })
}

/// The remark on how often each rule, and each line of a suppression file, was used.
fn suppressed_counts(record: &Record, are_shown: bool) -> Option<String> {
    let mut counts = BTreeMap::<_, u64>::new();
    for finding in &record.suppressed {
        *counts.entry(finding.suppressed_by.as_ref()?).or_default() += finding.count;
    }
    let uses = counts.iter().map(|(rule, count)| format!("{count} by {rule}")).join(", ");
    let advice = if are_shown { "" } else { "; --show-suppressed shows them" };
    (!counts.is_empty()).then(|| format!("wavesim: suppressed findings: {uses}{advice}\n"))
}
