//! Which reasons are given for runs with chosen times and diagnoses.

use serde_json::json;
use wavesim_report::{Launch, Mode, Timing, Totals};

use super::Reasons;
use crate::{Figures, Measure};

/// A launch of the kernel at a line, that took some microseconds. `gains` are its diagnoses, if it was replayed.
fn launch(line: u32, microseconds: u64, gains: Option<&[(&str, f64)]>) -> Launch {
    let diagnosis = |&(cause, speedup): &(&str, f64)| json!({ "cause": cause, "speedup": speedup, "file": "/src/a.c", "line": line, "message": "evidence" });
    let occupancy = json!({
        "waves_per_cu": 8, "max_waves_per_cu": 32, "limit": "grid",
        "vector_registers": 32, "scalar_registers": 32, "lds_bytes": 0, "stack_bytes": 0,
    });
    let launch = json!({
        "kernel": format!("k{line}"), "device": 0, "teams": 4, "threads_per_team": 64, "lanes_per_wave": 64,
        "occupancy": occupancy, "wave_instructions": 50_000, "vector_instructions": 0, "lane_instructions": 0,
        "replayed": gains.is_some(), "diagnoses": Vec::from_iter(gains.unwrap_or_default().iter().map(diagnosis)),
    });
    let timing = Timing { cycles: 1000 * microseconds, time_ns: 1000 * microseconds, ..Timing::default() };
    Launch { timing: Some(timing), ..serde_json::from_value(launch).unwrap() }
}

/// A run with these launches, and these microseconds in transfers and in all.
fn run(launches: &[Launch], transfers: u64, total: u64) -> Figures {
    let mut totals = Totals::new("gpu", Mode::Timed);
    launches.iter().for_each(|launch| totals.add_launch(launch));
    (totals.transfer_ns, totals.total_ns) = (1000 * transfers, Some(1000 * total));
    Figures::of_run(&totals).unwrap()
}

fn in_kernels(slower: &[Launch], faster: &[Launch]) -> Reasons {
    Reasons::new(&run(slower, 0, 0), &run(faster, 0, 0), Measure::Kernels)
}

#[test]
fn a_cause_is_the_limit_that_the_faster_run_has_less_of() {
    let slower = launch(3, 400, Some(&[("parallelism", 9.0), ("bandwidth", 5.0), ("uncoalesced", 4.5)]));
    let faster = launch(3, 100, Some(&[("parallelism", 9.0), ("uncoalesced", 1.2)]));
    assert_eq!(
        in_kernels(&[slower], &[faster]).line(),
        "uncoalesced at a.c:3 (4.5x to gain, against 1.20x): evidence"
    );
}

#[test]
fn a_limit_that_is_small_beside_the_gap_is_no_cause() {
    let reasons = in_kernels(&[launch(3, 600, Some(&[("divergence", 1.3)]))], &[launch(3, 100, Some(&[]))]);
    assert_eq!((&reasons.line()[..], reasons.needs_replays), ("no cause was found", false));
}

#[test]
fn a_kernel_counts_by_its_share_of_the_time() {
    let slower = [launch(3, 10, Some(&[("barriers", 10.0)])), launch(7, 390, Some(&[("imbalance", 3.0)]))];
    let faster = [launch(3, 1, Some(&[])), launch(7, 130, Some(&[]))];
    assert_eq!(in_kernels(&slower, &faster).line(), "imbalance at a.c:7 (2.9x to gain): evidence");
}

#[test]
fn unless_both_runs_were_replayed_there_are_only_differences() {
    let slower = Launch { teams: 2, ..launch(3, 400, Some(&[("parallelism", 4.0)])) };
    let reasons = in_kernels(&[slower], &[launch(3, 100, None)]);
    assert_eq!(reasons.line(), "differs in: teams x threads (2 x 64, not 4 x 64)");
    assert!(reasons.needs_replays);
}

#[test]
fn further_launches_are_a_reason_only_if_they_do_further_work() {
    let whole = [launch(3, 100, None)];
    let repeated = in_kernels(&vec![launch(3, 100, None); 4], &whole);
    assert_eq!(repeated.accounting, ["there are 4 launches, not 1"]);
    let quarter = Launch { wave_instructions: 12_500, ..launch(3, 100, None) };
    assert_eq!(in_kernels(&vec![quarter; 4], &whole).line(), "differs in: launches (4, not 1)");
}

#[test]
fn the_timeline_is_accounted_for_without_replays() {
    let kernels = [launch(3, 100, None)];
    let against = |transfers, total| {
        let reasons =
            Reasons::new(&run(&kernels, transfers, total), &run(&kernels, 400, 350), Measure::Total);
        assert!(!reasons.needs_replays);
        reasons.line()
    };
    assert_eq!(against(400, 500), "overlap of copies and kernels saves 0.00 us, not 150.00 us");
    assert_eq!(against(900, 850), "transfers take 900.00 us, not 400.00 us");
    assert_eq!(against(400, 1400), "waits between launches and copies take 900.00 us, not 0.00 us");
}

#[test]
fn transfers_that_were_needless_are_named_with_their_line() {
    let kernels = [launch(3, 100, Some(&[]))];
    let wasted = json!([{
        "kind": "copied-again", "direction": "to-device", "file": "/src/a.c", "line": 9,
        "count": 4, "bytes": 64, "time_ns": 450_000, "message": "", "remedy": "",
    }]);
    let slower =
        Figures { wasted_transfers: serde_json::from_value(wasted).unwrap(), ..run(&kernels, 900, 1000) };
    assert_eq!(
        Reasons::new(&slower, &run(&kernels, 400, 500), Measure::Total).line(),
        "transfers take 900.00 us, not 400.00 us (4 copies wasted 450.00 us, most at a.c:9)"
    );
}
