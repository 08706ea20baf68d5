//! Gathers the [`Detail`] of a launch. Sums are kept for each host thread, and sequences for each compute unit, so that
//! neither depends on how the compute units were shared among the threads.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavesim_engine::{Counts, Wave, callers};
use wavesim_ir::{Class, LANES, Operation, Space};
use wavesim_report::{
    Call, ComputeUnitUse, Detail, InstructionCounts, InstructionProfile, Share, StallCycles, WaveLifetime,
    WaveStep,
};

use crate::describe;
use crate::ids::Instruction;
use crate::lane_counts::LaneCounts;
use crate::observations::{Observed, Work};
use crate::setup::{LaunchId, Setup};

/// An instruction that a wave has just executed.
pub(crate) struct Executed<'a> {
    pub wave: &'a Wave,
    /// The index of the wave's team, and the wave's number in the team.
    pub team: u64,
    pub number: usize,
    pub instruction: Instruction,
    /// The lanes that were active before the instruction.
    pub mask: u64,
    /// Whether those lanes only repeated one thread's work.
    pub is_repeated: bool,
    pub time: u64,
    pub counts: Counts,
    /// The space that the instruction accessed, if any.
    pub space: Option<Space>,
    pub sectors: Share,
    pub lds_cycles: Share,
}

/// The sums over one instruction's executions.
#[derive(Clone)]
pub(crate) struct Tally {
    pub counts: InstructionCounts,
    pub observed: Observed,
    is_runtime: bool,
    is_call: bool,
}

impl Tally {
    fn new(setup: &Setup, step: usize) -> Self {
        let code = &setup.grid.code;
        let mut steps = [step].into_iter().chain((step + 1..).take_while(|&it| !code.starts_instruction(it)));
        Self {
            counts: InstructionCounts::default(),
            observed: Observed::default(),
            is_runtime: setup.debug_info.is_runtime(code.steps[step].instruction),
            is_call: steps.any(|it| {
                matches!(code.operation(it), Operation::Call { .. } | Operation::Jump { is_call: true, .. })
            }),
        }
    }
}

/// The deepest calls that a profile tells apart.
const MOST_CALLERS: usize = 32;

/// The sums over the instructions that one host thread has executed.
#[derive(Clone, Default)]
pub(crate) struct ThreadRecord {
    /// The tally of each instruction, by its first step.
    pub tallies: FxHashMap<usize, Tally>,
    /// The team and the work of each wave that has run any of the program's own code, and has exited.
    pub waves: Vec<(u64, Work)>,
    /// How often each function was entered, by its first step and the steps of the calls that led there, innermost first.
    calls: FxHashMap<(usize, Vec<usize>), u64>,
    /// For each wave of a team, the vector instructions that each lane took part in.
    lanes: Vec<[u64; LANES]>,
}

impl ThreadRecord {
    /// Takes in the counts of a wave that has exited, given its team and its number.
    pub fn add_wave(&mut self, team: u64, number: usize, counts: &mut LaneCounts) {
        let (work, by_lane) = counts.finish();
        self.waves.extend((work.instructions > 0).then_some((team, work)));
        self.lanes.resize(self.lanes.len().max(number + 1), [0; LANES]);
        self.lanes[number].iter_mut().zip(by_lane).for_each(|(sum, count)| *sum += count);
    }
}

/// What one launch has done on one compute unit.
#[derive(Clone, Default)]
pub(crate) struct UnitRecord {
    pub usage: ComputeUnitUse,
    /// How many instructions the followed wave has executed, and the ones among them that were asked for.
    followed: (u64, Vec<WaveStep>),
}

/// What has happened on one compute unit.
#[derive(Clone, Default)]
pub(crate) struct UnitRecords {
    /// The recorded waves that exited in this quantum.
    pub exits: Vec<(LaunchId, WaveLifetime)>,
    by_launch: Vec<UnitRecord>,
}

impl UnitRecords {
    pub fn of(&mut self, launch: LaunchId) -> &mut UnitRecord {
        self.by_launch.resize_with(self.by_launch.len().max(launch + 1), UnitRecord::default);
        &mut self.by_launch[launch]
    }
}

/// Adds an instruction to the profile. `atomic_addresses` are its lanes', if it is an atomic in global memory.
#[inline(never)]
pub(crate) fn record(
    setup: &Setup,
    thread: &mut ThreadRecord,
    unit: &mut UnitRecords,
    lane_counts: &mut LaneCounts,
    executed: &Executed,
    atomic_addresses: &mut Vec<u64>,
) {
    let &Executed {
        wave,
        team,
        number,
        instruction: Instruction { step, window },
        mask,
        is_repeated,
        time,
        counts,
        space,
        sectors,
        lds_cycles,
    } = executed;
    let (useful, mask) =
        if is_repeated { (counts.vector_instructions, mask & 1) } else { (counts.lanes, mask) };
    let lanes = Share(useful, counts.vector_instructions * u64::from(setup.grid.lanes));
    let tally = thread.tallies.entry(step).or_insert_with(|| Tally::new(setup, step));
    tally.counts +=
        InstructionCounts { count: 1, lanes, sectors, lds_cycles, ..InstructionCounts::default() };
    tally.observed.add(setup, executed, atomic_addresses);
    let is_access = space == Some(Space::Global) && setup.grid.code.steps[step].class != Class::ScalarMemory;
    lane_counts.add(mask, counts.vector_instructions > 0, !tally.is_runtime, is_access);
    if tally.is_call {
        let mut calls = callers(&setup.grid.code, wave);
        calls.drain(..calls.len().saturating_sub(MOST_CALLERS));
        *thread.calls.entry((wave.pc, calls)).or_default() += 1;
    }
    if let Some(followed) = setup.followed(team, number) {
        let (seen, steps) = &mut unit.of(setup.id).followed;
        if followed.steps.contains(seen) {
            let (index, result) = (
                setup.grid.code.steps[step].instruction,
                describe::result(&setup.grid.code, step, wave, window),
            );
            steps.push(WaveStep { index, time, mask: executed.mask, result });
        }
        *seen += 1;
    }
}

/// The function that holds an instruction, and then the inlined calls that lead to the instruction.
fn functions(setup: &Setup, address: u64) -> Vec<String> {
    let info = &setup.debug_info;
    let inlined = info.frames(address).into_iter().rev().skip(1).map(|frame| frame.function);
    [info.demangled(info.listing(address).function.unwrap_or_default())].into_iter().chain(inlined).collect()
}

/// Merges the records of a launch that started at cycle `start`. `cycles` are the cycles of each instruction.
pub(crate) fn detail(
    setup: &Setup,
    threads: impl Iterator<Item = ThreadRecord>,
    units: impl Iterator<Item = UnitRecord>,
    cycles: &BTreeMap<u32, StallCycles>,
    start: u64,
    waves: Vec<WaveLifetime>,
) -> Detail {
    let waves =
        waves.into_iter().map(|it| WaveLifetime { start: it.start - start, end: it.end - start, ..it });
    let mut detail = Detail { waves: waves.collect(), ..Detail::default() };
    if !setup.is_profiled() {
        return detail;
    }
    let mut tallies: BTreeMap<_, _> = cycles
        .iter()
        .map(|(&index, &cycles)| (index, InstructionCounts { cycles, ..InstructionCounts::default() }))
        .collect();
    detail.lanes = vec![vec![0; setup.grid.lanes as usize]; setup.grid.waves_per_team() as usize];
    let mut calls = BTreeMap::<_, u64>::new();
    for thread in threads {
        thread.calls.into_iter().for_each(|(call, count)| *calls.entry(call).or_default() += count);
        for (step, Tally { counts: tally, .. }) in thread.tallies {
            let [single_flops, double_flops] =
                describe::flops(&setup.grid.code, step).map(|each| each * tally.lanes.0);
            *tallies.entry(setup.grid.code.steps[step].instruction).or_default() +=
                InstructionCounts { single_flops, double_flops, ..tally };
        }
        for (all, ours) in detail.lanes.iter_mut().zip(thread.lanes) {
            all.iter_mut().zip(ours).for_each(|(all, ours)| *all += ours);
        }
    }
    let profiles = tallies.into_iter().map(|(index, tally)| {
        let address = setup.grid.code.address_of_instruction(index);
        let source =
            setup.debug_info.source_line(address).filter(|it| !it.is_system).map(|it| (it.file, it.line));
        let listing = setup.debug_info.listing(address);
        let (functions, is_runtime) = (functions(setup, address), setup.debug_info.is_runtime(index));
        InstructionProfile {
            index,
            address: listing.address,
            text: listing.text,
            source,
            functions,
            is_runtime,
            tally,
        }
    });
    let at_step = |step: usize| functions(setup, setup.grid.code.address_of_step(step));
    let calls = calls.into_iter().map(|((entry, calls), count)| Call {
        function: at_step(entry).swap_remove(0),
        callers: calls.into_iter().rev().flat_map(at_step).collect(),
        count,
    });
    detail.calls = calls.collect();
    detail.instructions = profiles.collect();
    for UnitRecord { usage, followed: (_, steps) } in units {
        detail.units.push(ComputeUnitUse { end: usage.end.saturating_sub(start), ..usage });
        detail.steps.extend(steps.into_iter().map(|step| WaveStep { time: step.time - start, ..step }));
    }
    detail
}
