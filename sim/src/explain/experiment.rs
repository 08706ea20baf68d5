//! A replay with one cause removed.

use wavesim_report::Diagnosis;
use wavesim_timing::{Ideal, IdealMemory, Setup};

use super::baseline::{Baseline, Instruction};

/// A wave that has no work still executes about so many instructions.
const IDLE_WAVE_INSTRUCTIONS: u64 = 200;

/// How far the count of instructions may move in a replay that is meant to do the same work.
const SAME_WORK: f64 = 0.1;

pub(super) struct Experiment {
    /// The diagnosis, but for its gain.
    pub diagnosis: Diagnosis,
    /// The share of the launch that the counts put down to the cause. It decides which experiments are made.
    pub share: f64,
    /// The launch without the cause.
    pub setup: Setup,
    /// Whether the replay may compute other values. If that changes its work, the gain is estimated from `share`.
    pub may_go_astray: bool,
}

impl Experiment {
    /// An experiment that removes nothing yet.
    pub fn new(baseline: &Baseline, diagnosis: Diagnosis, share: f64) -> Self {
        Self {
            diagnosis,
            share,
            setup: Setup { recording: None, ..baseline.setup.clone() },
            may_go_astray: false,
        }
    }

    /// Makes some instructions ideal.
    pub fn with(mut self, instructions: &[Instruction], ideal: impl Fn(&Instruction) -> Ideal) -> Self {
        self.setup
            .idealisation
            .instructions
            .extend(instructions.iter().map(|it| (it.profile.index, ideal(it))));
        self
    }

    /// Makes the memory system ideal.
    pub fn with_memory(mut self, memory: IdealMemory) -> Self {
        self.setup.idealisation.memory = memory;
        self
    }

    /// Makes the replay, and gives the diagnosis with its gain, unless the replay failed.
    pub fn run(self, baseline: &Baseline) -> Option<Diagnosis> {
        let Self { diagnosis, share, setup, may_go_astray } = self;
        let waves = setup.grid.teams.saturating_mul(setup.grid.waves_per_team().into());
        let most_instructions =
            (baseline.replayed.executed * 3 / 2).saturating_add(IDLE_WAVE_INSTRUCTIONS.saturating_mul(waves));
        let replayed = baseline.replayer.run(setup, diagnosis.cause.name(), most_instructions);
        let is_same_work = |instructions: u64| {
            (instructions as f64 / baseline.replayed.counts.instructions as f64 - 1.0).abs() <= SAME_WORK
        };
        match replayed.filter(|it| !may_go_astray || is_same_work(it.counts.instructions)) {
            Some(replayed) => Some(baseline.with_gain(diagnosis, replayed.timing.cycles as f64, false)),
            None => {
                may_go_astray.then(|| baseline.estimated(diagnosis, baseline.busy_cycles() * (1.0 - share)))
            }
        }
    }
}
