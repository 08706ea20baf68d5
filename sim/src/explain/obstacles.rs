//! The causes that are in particular instructions, each with its evidence, its remedy and the replay that removes it.

use std::collections::HashMap;

use wavesim_ir::Space;
use wavesim_report::units::{counted, grouped, percent, size};
use wavesim_report::{Cause, ExecutionMode, Profile, Share};
use wavesim_timing::{Ideal, IdealMemory, Observed, Role, Work};

use super::baseline::{Baseline, Instruction, cycles_of, sum, working_cycles_of, worst_line};
use super::experiment::Experiment;

pub(super) fn experiments(baseline: &Baseline) -> Vec<Experiment> {
    let causes =
        [uncoalesced, bank_conflicts, atomic_contention, divergence, barriers, runtime, stack, host_memory];
    causes.into_iter().filter_map(|cause| cause(baseline)).collect()
}

fn unless_empty(instructions: Vec<Instruction>) -> Option<Vec<Instruction>> {
    Some(instructions).filter(|it| !it.is_empty())
}

fn total(instructions: &[Instruction], share: impl Fn(&Instruction) -> Share) -> Share {
    instructions.iter().map(share).fold(Share::default(), |sum, it| Share(sum.0 + it.0, sum.1 + it.1))
}

fn excess(Share(least, actual): Share) -> f64 {
    (actual - least) as f64
}

/// The share of waves' cycles that they wait for memory, in proportion to some of the `sectors` that they touch.
fn share_of_traffic(baseline: &Baseline, sectors: f64) -> f64 {
    let all = total(&baseline.instructions, |it| it.tally.sectors).1.max(1);
    baseline.share_of_waves(baseline.timing.wave_cycles.memory as f64) * sectors / all as f64
}

fn uncoalesced(baseline: &Baseline) -> Option<Experiment> {
    // An access that is only misaligned touches one sector more than it needs.
    let has_gaps = |it: &Instruction| excess(it.tally.sectors) > it.tally.count as f64;
    let is_global = |it: &Instruction| match it.role {
        Role::Atomic(Space::Global) => contended_cycles(baseline, it) == 0.0,
        role => role == Role::Access(Space::Global),
    };
    let accesses = baseline.select(|it| !it.is_runtime && has_gaps(it) && is_global(it));
    let wasted = |it: &Instruction| excess(it.tally.sectors);
    let accesses = unless_empty(accesses)?;
    let (place, worst) = worst_line(&accesses, wasted);
    let (sectors, count) = (total(&worst, |it| it.tally.sectors), sum(&worst, |it| it.tally.count as f64));
    let message = format!(
        "a wave's access touches {:.0} cache sectors, where {:.0} would hold its data",
        sectors.1 as f64 / count,
        sectors.0 as f64 / count
    );
    let remedy = "have neighbouring threads use neighbouring elements: swap or `collapse` the loops, transpose the array, \
                  or keep each member of a structure in an array of its own";
    let diagnosis = baseline.diagnosis(Cause::Uncoalesced, place, message, remedy);
    let share = share_of_traffic(baseline, sum(&accesses, wasted));
    Some(Experiment::new(baseline, diagnosis, share).with(&accesses, |_| Ideal::Coalesced))
}

/// The share of a launch that LDS's banks spend on conflicts of these instructions.
fn share_of_conflicts(baseline: &Baseline, instructions: &[Instruction]) -> f64 {
    let cycles = excess(total(instructions, |it| it.tally.lds_cycles));
    (cycles / baseline.used_units() / baseline.busy_cycles()).min(1.0)
}

fn bank_conflicts(baseline: &Baseline) -> Option<Experiment> {
    let lost = |it: &Instruction| excess(it.tally.lds_cycles);
    let accesses = unless_empty(baseline.select(|it| matches!(it.role, Role::Access(_)) && lost(it) > 0.0))?;
    let (place, worst) = worst_line(&accesses, lost);
    let ways = 1.0 / total(&worst, |it| it.tally.lds_cycles).ratio()?;
    let message =
        format!("an access to LDS takes {ways:.0} turns, because its lanes want different words of one bank");
    let remedy = format!(
        "pad each row of the array by one element, or index it so that neighbouring threads are an odd number of words \
         apart: LDS has {} banks",
        baseline.gpu.lds.banks
    );
    let diagnosis = baseline.diagnosis(Cause::BankConflicts, place, message, remedy);
    let share = share_of_conflicts(baseline, &accesses);
    Some(Experiment::new(baseline, diagnosis, share).with(&accesses, |_| Ideal::ConflictFree))
}

/// The cycles for which an atomic's lanes wait for others on the same addresses, if that can matter to the launch.
pub(super) fn contended_cycles(baseline: &Baseline, it: &Instruction) -> f64 {
    /// An address with fewer atomics than this is not contended, and nor is a line that is busy for less of the launch.
    const CROWD: u64 = 16;
    const BUSY_SHARE: f64 = 0.1;
    let (gpu, mut lines) = (baseline.gpu, HashMap::<u64, u64>::new());
    let crowds = it.observed.addresses.iter().filter(|&(_, &count)| count >= CROWD);
    crowds.for_each(|(address, count)| {
        *lines.entry(address / u64::from(gpu.l2.line_bytes)).or_default() += count
    });
    let turn = f64::from(match it.observed {
        // A compare-and-swap that has lost must come back from L2 and go there again.
        Observed { compares: true, .. } => gpu.l2.latency,
        Observed { is_float: true, .. } => gpu.atomics.float_same_line_cycles.max(gpu.l2.atomic_cycles),
        _ => gpu.atomics.same_line_cycles.max(gpu.l2.atomic_cycles),
    });
    let on_busiest_line = Some(lines.into_values().max().unwrap_or(0) as f64 * turn);
    let in_lds = excess(it.tally.lds_cycles) / baseline.used_units();
    in_lds + on_busiest_line.filter(|&cycles| cycles >= BUSY_SHARE * baseline.busy_cycles()).unwrap_or(0.0)
}

fn atomic_contention(baseline: &Baseline) -> Option<Experiment> {
    let cycles = |it: &Instruction| contended_cycles(baseline, it);
    let atomics = unless_empty(baseline.select(|it| matches!(it.role, Role::Atomic(_)) && cycles(it) > 0.0))?;
    let (place, worst) = worst_line(&atomics, cycles);
    let mut addresses = HashMap::<u64, u64>::new();
    worst
        .iter()
        .flat_map(|it| &it.observed.addresses)
        .for_each(|(&at, count)| *addresses.entry(at).or_default() += count);
    let (all, most) = (addresses.values().sum::<u64>(), addresses.values().copied().max().unwrap_or(0));
    let message = match addresses.len() as u64 {
        0 => format!(
            "{:.0} lanes of a wave take turns at one word of LDS",
            1.0 / total(&worst, |it| it.tally.lds_cycles).ratio()?
        ),
        _ if worst.iter().any(|it| it.observed.compares) => {
            format!(
                "threads retry a compare-and-swap on {}, and each round lets one through",
                counted(addresses.len() as u64, "address", "addresses")
            )
        }
        1 => format!("{} atomics take turns at one address", grouped(all)),
        count => format!(
            "{} atomics go to {} addresses, and {} take turns at one",
            grouped(all),
            grouped(count),
            grouped(most)
        ),
    };
    let remedy = match worst.iter().all(|it| it.is_runtime) {
        true => {
            "these are the runtime's, for a reduction, a lock or a schedule: use fewer teams and threads, each with more \
                 work, and a `reduction` clause in place of `critical`"
        }
        false if baseline.has_stock_runtime() => {
            "use a `reduction` clause and `-fopenmp-target-xteam-reduction`, or have each team sum into a copy of its own \
             and add that once"
        }
        false => {
            "use a `reduction` clause, or have each thread or team sum into a copy of its own and add that once"
        }
    };
    let diagnosis = baseline.diagnosis(Cause::AtomicContention, place, message, remedy);
    let share = (sum(&atomics, cycles) / baseline.busy_cycles()).min(1.0);
    Some(Experiment::new(baseline, diagnosis, share).with(&atomics, |_| Ideal::Uncontended))
}

fn divergence(baseline: &Baseline) -> Option<Experiment> {
    // Lanes that have no thread, and code that only a main thread runs, are a lack of parallelism.
    let grid = &baseline.setup.grid;
    let lanes = f64::from(grid.threads_per_team) / f64::from(grid.waves_per_team());
    let active =
        |it: &Instruction| (it.observed.active_lanes as f64 / it.tally.count as f64 / lanes).min(1.0);
    let is_divergent = |it: &Instruction| active(it) < 0.9 && 2 * it.observed.serial < it.tally.count;
    let divergent = unless_empty(
        baseline.select(|it| it.role == Role::Arithmetic && !it.is_runtime && is_divergent(it)),
    )?;
    let idle_cycles = |it: &Instruction| cycles_of(it) * (1.0 - active(it));
    let (place, worst) = worst_line(&divergent, idle_cycles);
    let mean = sum(&worst, |it| it.observed.active_lanes as f64) / sum(&worst, |it| it.tally.count as f64);
    let message =
        format!("only {mean:.1} of a wave's {lanes:.0} lanes are active here, while the others wait");
    let remedy = "give neighbouring threads the same branch and as many iterations: sort or group the elements by their work";
    let diagnosis = baseline.diagnosis(Cause::Divergence, place, message, remedy);
    let share = baseline.share_of_waves(sum(&divergent, idle_cycles));
    // However lanes are packed, the busiest one's own instructions must still run one after another.
    let mut work = Work::default();
    baseline.replayed.observations.waves.iter().for_each(|&(_, it)| work += it);
    let skipped =
        (work.instructions - work.of_busiest_lane) as f64 / sum(&divergent, |it| it.tally.count as f64);
    let packed =
        |it: &Instruction| Ideal::Packed { of_unit: active(it), of_wave: active(it).max(1.0 - skipped) };
    Some(Experiment::new(baseline, diagnosis, share).with(&divergent, packed))
}

/// Whether a barrier is one that the program asked for, and not one by which the runtime keeps its own state.
fn is_programs_barrier(baseline: &Baseline, it: &Instruction) -> bool {
    let is_at_directive = it.profile.source.as_ref().is_some_and(|at| Some(at.1) == baseline.kernel.line);
    let is_internal =
        || it.is_in("reduc") || it.profile.functions.last().is_some_and(|name| name.starts_with("__kmpc_"));
    let is_at_other_directive =
        baseline.has_stock_runtime() && it.profile.source.is_some() && !is_at_directive && !is_internal();
    it.role == Role::Barrier
        && (it.is_in("__kmpc_barrier") || it.is_in("GOMP_barrier") || !it.is_runtime || is_at_other_directive)
}

fn barriers(baseline: &Baseline) -> Option<Experiment> {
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

fn runtime(baseline: &Baseline) -> Option<Experiment> {
    let runtime = unless_empty(baseline.select(|it| it.is_runtime && !is_programs_barrier(baseline, it)))?;
    let count = |it: &Instruction| it.tally.count as f64;
    let (share, of_instructions) = (
        baseline.share_of_waves(sum(&runtime, working_cycles_of)),
        sum(&runtime, count) / sum(&baseline.instructions, count),
    );
    let mut profile = Profile::default();
    profile.add(&baseline.replayed.detail);
    let costliest =
        profile.functions().into_iter().find(|it| it.is_runtime && it.function != Profile::INLINED_RUNTIME);
    let message = format!(
        "{} of the wave instructions are the OpenMP runtime's{}",
        percent(Some(of_instructions)),
        costliest.map_or(String::new(), |it| format!(", and its costliest function is {}", it.function))
    );
    // Teams count themselves with an atomic when they reduce.
    let is_once_for_each_team = |it: &Instruction| it.tally.count == baseline.setup.grid.teams;
    let reduces = runtime
        .iter()
        .any(|it| it.is_in("reduc") || it.role == Role::Atomic(Space::Global) && is_once_for_each_team(it));
    let place = worst_line(&runtime, working_cycles_of).0;
    let remedy = match baseline.has_stock_runtime() {
        true if baseline.has_mode(ExecutionMode::Generic) => {
            "the kernel is in generic mode: combine `teams distribute parallel for`, or let the optimiser see all the code \
             between `teams` and `parallel`"
        }
        true if baseline.kernel.remark.is_some() => {
            "change what the remark on this kernel names, so that ROCm's switches apply"
        }
        true if reduces => {
            "build with `-fopenmp-target-xteam-reduction` to reduce scalars, use atomics for an array, or use fewer teams, each \
             with more work"
        }
        true if place.is_some_and(|at| Some(at.1) != baseline.kernel.line) => {
            "enter this construct less often, with more work in it: move it out of the loop around it, or combine it with `teams`"
        }
        true => {
            "write the loop as one `teams distribute parallel for`, and build with `-fopenmp-target-fast`"
        }
        false => {
            "give each thread more work for each time that it enters the runtime: use fewer teams, and one combined construct"
        }
    };
    let diagnosis = baseline.diagnosis(Cause::Runtime, place, message, remedy);
    // Any runtime needs an atomic for each team, and what waits at its locks is the program's own contention.
    let is_needless = |it: &Instruction| {
        it.role == Role::Atomic(Space::Global)
            && !it.observed.compares
            && it.tally.count > baseline.setup.grid.teams
    };
    Some(
        Experiment::new(baseline, diagnosis, share)
            .with(&runtime, |it| if is_needless(it) { Ideal::Uncontended } else { Ideal::Free }),
    )
}

fn stack(baseline: &Baseline) -> Option<Experiment> {
    // A spill may have any line, so all accesses count, unless they are mostly the runtime's.
    let accesses = baseline.select(|it| it.role == Role::Access(Space::Private));
    if sum(&accesses, |it| if it.is_runtime { -1.0 } else { 1.0 } * it.tally.count as f64) <= 0.0 {
        return None;
    }
    let (sectors, occupancy) = (|it: &Instruction| it.tally.sectors.1 as f64, baseline.occupancy);
    let message = format!(
        "each lane keeps {} on its stack, which takes {} of the kernel's accesses to the caches",
        size((occupancy.stack_bytes + occupancy.spill_bytes).into()),
        percent(Some(sum(&accesses, sectors) / sum(&baseline.instructions, sectors)))
    );
    let remedy = "let the values stay in registers: lower a constant `thread_limit`, and index local arrays only by constants, \
                  in loops that can be unrolled";
    let diagnosis = baseline.diagnosis(Cause::Stack, worst_line(&accesses, sectors).0, message, remedy);
    let share = share_of_traffic(baseline, sum(&accesses, sectors));
    Some(Experiment::new(baseline, diagnosis, share).with(&accesses, |_| Ideal::Free))
}

fn host_memory(baseline: &Baseline) -> Option<Experiment> {
    let (gpu, migrated, in_place) =
        (baseline.gpu, baseline.timing.migrated_bytes, baseline.timing.host_bytes);
    let crossing = in_place as f64 / gpu.bytes_per_cycle(gpu.link.gb_per_s) / baseline.busy_cycles();
    let (message, share) = match migrated {
        0 => (
            format!("the kernel reads or writes {} in the host's memory, across the link", size(in_place)),
            crossing.min(1.0),
        ),
        _ => (format!("the kernel waits while {} of pages migrate from the host", size(migrated)), 1.0),
    };
    let remedy =
        "keep the data on the device: use explicit maps in place of unified memory, or prefetch the pages";
    let accesses = baseline.select(|it| it.role == Role::Access(Space::Global) && !it.is_runtime);
    let place = worst_line(&accesses, |it| it.tally.sectors.1 as f64).0;
    let diagnosis = baseline.diagnosis(Cause::HostMemory, place, message, remedy);
    Some(Experiment::new(baseline, diagnosis, share).with_memory(IdealMemory::OnDevice))
}
