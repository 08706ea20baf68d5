//! Estimates how far a long launch has got, and tells a watcher.
//!
//! The count of finished teams says little, since an OpenMP loop often has just enough teams to fill the GPU, and they
//! all end together. So a copy of one team is given a dry run, without its writes, to count a team's instructions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wavesim_engine::{DryRunObserver, Grid, Stop, Team, lanes_of};

use crate::{Device, Kernel, Properties};

/// The watcher is told of a launch only once it has run for this long.
const DELAY: Duration = Duration::from_secs(1);

/// The instructions of the dry run: for one wave's turn, for one report to the watcher, and in all.
const WAVE_SLICE: u64 = 500;
const REPORT_SLICE: u64 = 500_000;
const MOST_INSTRUCTIONS: u64 = 50_000_000;

/// How far a launch that is under way has got.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The launch's kernel.
    pub kernel: &'a Properties,
    /// How long the launch has run, in the host's time.
    pub elapsed: Duration,
    /// The wave instructions that the launch has executed.
    pub instructions: u64,
    /// An estimate, from 0 to 1, of the share of the launch that is done, if there is anything to go by.
    pub share: Option<f64>,
    /// If this is a replay of the launch, what for: `profiling`, `warming up`, or the cause that it removes.
    pub replay: Option<&'static str>,
}

/// A function that is called with the progress of a long launch a few times a second, and with `None` when the launch
/// ends or pauses.
pub type Watcher = dyn Fn(Option<Progress>) + Send + Sync;

/// The run of a copy of one team, to count its wave instructions.
enum DryRun {
    NotStarted,
    Running {
        team: Box<Team>,
        instructions: u64,
    },
    Finished {
        instructions: u64,
    },
    /// The team faulted, ran for too long, or was not to be run at all.
    Abandoned,
}

impl DryRun {
    /// Runs a team, which has executed `before` instructions, for one more slice.
    fn advance(grid: &Grid, mut team: Team, before: u64) -> Self {
        let (mut interpreter, mut observer) = (grid.interpreter(), DryRunObserver::default());
        while team.running() != 0 && interpreter.counts.instructions < REPORT_SLICE {
            for number in lanes_of(team.running()) {
                let wave = &mut team.waves[number];
                let Ok(stop) = interpreter.run(wave, &mut team.lds, &mut observer, WAVE_SLICE) else {
                    return Self::Abandoned;
                };
                let mut atomics = observer.writes.drain(..).filter(|write| write.is_atomic());
                if atomics.any(|write| write.dry_run(wave, &mut interpreter.view).is_err()) {
                    return Self::Abandoned;
                }
                if matches!(stop, Stop::Barrier | Stop::Exit) {
                    team.update_barriers(number);
                }
            }
        }
        match before + interpreter.counts.instructions {
            instructions if team.running() == 0 => Self::Finished { instructions },
            instructions @ ..MOST_INSTRUCTIONS => Self::Running { team: Box::new(team), instructions },
            _ => Self::Abandoned,
        }
    }
}

/// Reports the progress of one launch to a watcher, if there is one.
pub(crate) struct ProgressReporter<'a> {
    watcher: Option<&'a Watcher>,
    kernel: Kernel,
    grid: Arc<Grid>,
    began: Instant,
    dry_run: DryRun,
    has_reported: bool,
    /// For a replay, its purpose, and when the first replay of its launch began.
    replay: Option<(&'static str, Instant)>,
}

impl<'a> ProgressReporter<'a> {
    /// Under checks that see every step, the estimate goes by the finished teams alone.
    pub fn new(device: &'a Device, kernel: Kernel, grid: Arc<Grid>) -> Self {
        let dry_run = if device.checks.inspects() { DryRun::Abandoned } else { DryRun::NotStarted };
        Self {
            watcher: device.watcher.as_deref(),
            kernel,
            grid,
            began: Instant::now(),
            dry_run,
            has_reported: false,
            replay: None,
        }
    }

    /// Makes this the progress of a replay. The first replay of its launch began at `first_began`.
    pub fn of_replay(mut self, purpose: &'static str, first_began: Instant) -> Self {
        self.replay = Some((purpose, first_began));
        self
    }

    /// Reports that the launch has finished `finished_teams` teams and executed `instructions` wave instructions.
    pub fn report(&mut self, finished_teams: u64, instructions: u64) {
        let (grid, elapsed) = (&*self.grid, self.began.elapsed());
        let (replay, first_began) = self.replay.unzip();
        let waited = first_began.map_or(elapsed, |began| began.elapsed());
        let Some(watcher) = self.watcher.filter(|_| waited >= DELAY) else { return };
        self.dry_run = match std::mem::replace(&mut self.dry_run, DryRun::Abandoned) {
            DryRun::NotStarted => DryRun::advance(grid, Team::new(grid, grid.teams / 2, 0, None), 0),
            DryRun::Running { team, instructions } => DryRun::advance(grid, *team, instructions),
            ended => ended,
        };
        let by_teams = (finished_teams > 0).then(|| finished_teams as f64 / grid.teams as f64);
        let by_instructions = match self.dry_run {
            // Once the GPU has been filled a few times over, the count of teams is the better guide.
            DryRun::Finished { instructions: per_team } if finished_teams < 4 * grid.resident_teams() => {
                Some(instructions as f64 / (per_team as f64 * grid.teams as f64))
                    .filter(|&share| share <= 1.0)
            }
            _ => None,
        };
        let share = by_instructions.into_iter().chain(by_teams).reduce(f64::max);
        self.has_reported = true;
        watcher(Some(Progress { kernel: self.kernel.properties(), elapsed, instructions, share, replay }));
    }
}

impl Drop for ProgressReporter<'_> {
    fn drop(&mut self) {
        if let Some(watcher) = self.watcher.filter(|_| self.has_reported) {
            watcher(None);
        }
    }
}
