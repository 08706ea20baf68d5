//! Threads that wait for each other: lanes in divergent code, and waves at barriers.

use wavesim_report::units::{counted, percent};
use wavesim_report::{Cause, ExecutionMode};
use wavesim_timing::{Ideal, Role, Work};

use super::baseline::{Baseline, Instruction, cycles_of, sum, unless_empty, worst_line};
use super::experiment::Experiment;

pub(super) fn divergence(baseline: &Baseline) -> Option<Experiment> {
    // Lanes that have no thread, and code that only a main thread runs, are a lack of parallelism.
    let grid = &baseline.setup.grid;
    let lanes = f64::from(grid.threads_per_team) / f64::from(grid.waves_per_team());
    let active =
        |it: &Instruction| (it.observed.active_lanes as f64 / it.tally.count as f64 / lanes).min(1.0);
    let is_divergent = |it: &Instruction| active(it) < 0.9 && 2 * it.observed.serial < it.tally.count;
    let divergent =
        unless_empty(baseline.select(|it| it.role != Role::Barrier && !it.is_runtime && is_divergent(it)))?;
    let idle_cycles = |it: &Instruction| cycles_of(it) * (1.0 - active(it));
    let (place, worst) = worst_line(&divergent, idle_cycles);
    let mean = sum(&worst, |it| it.observed.active_lanes as f64) / sum(&worst, |it| it.tally.count as f64);
    let message =
        format!("only {mean:.1} of a wave's {lanes:.0} lanes are active here, while the others wait");
    let remedy = "give neighbouring threads the same branch and as many iterations: sort or group the elements by their work";
    let diagnosis = baseline.diagnosis(Cause::Divergence, place, message, remedy);
    let share = baseline.share_of_waves(sum(&divergent, idle_cycles));
    // However lanes are packed, the busiest one's own instructions must still run one after another. That matters less
    // the more often the grid fills the GPU.
    let fills = (grid.teams as f64 / grid.resident_teams() as f64).max(1.0);
    let mut work = Work::default();
    baseline.replayed.observations.waves.iter().for_each(|&(_, it)| work += it);
    let skipped =
        (work.instructions - work.of_busiest_lane) as f64 / sum(&divergent, |it| it.tally.count as f64);
    let packed = |it: &Instruction| Ideal::Packed {
        of_unit: active(it),
        of_wave: active(it).max((1.0 - skipped) / fills),
    };
    Some(Experiment::new(baseline, diagnosis, share).with(&divergent, packed))
}

/// Whether a barrier is one that the program asked for, and not one by which the runtime keeps its own state.
pub(super) fn is_programs_barrier(baseline: &Baseline, it: &Instruction) -> bool {
    let is_at_directive = it.profile.source.as_ref().is_some_and(|at| Some(at.1) == baseline.kernel.line);
    let is_internal =
        || it.is_in("reduc") || it.profile.functions.last().is_some_and(|name| name.starts_with("__kmpc_"));
    let is_at_other_directive =
        baseline.has_stock_runtime() && it.profile.source.is_some() && !is_at_directive && !is_internal();
    it.role == Role::Barrier
        && (it.is_in("__kmpc_barrier") || it.is_in("GOMP_barrier") || !it.is_runtime || is_at_other_directive)
}

pub(super) fn barriers(baseline: &Baseline) -> Option<Experiment> {
    let barriers = unless_empty(baseline.select(|it| is_programs_barrier(baseline, it)))?;
    let (place, worst) = worst_line(&barriers, cycles_of);
    let share = |barriers: &[Instruction]| {
        sum(barriers, cycles_of) / baseline.timing.wave_cycles.total().max(1) as f64
    };
    let waves = baseline.setup.grid.teams as f64 * f64::from(baseline.setup.grid.waves_per_team());
    let times = (sum(&worst, |it| it.tally.count as f64) / waves).round() as u64;
    let message = format!(
        "each wave comes to this barrier {}, and waits there for {} of its time",
        counted(times.max(1), "time", "times"),
        percent(Some(share(&worst)))
    );
    let remedy = "remove the barriers that protect nothing, with `nowait` on a loop, do more work between two barriers, or use \
                  smaller teams";
    let diagnosis = baseline.diagnosis(Cause::Barriers, place, message, remedy);
    let experiment =
        Experiment::new(baseline, diagnosis, share(&barriers)).with(&barriers, |_| Ideal::NoWait);
    // In generic mode, barriers are how the other threads wait for the main one's work.
    (!baseline.has_mode(ExecutionMode::Generic)).then_some(Experiment { may_go_astray: true, ..experiment })
}
