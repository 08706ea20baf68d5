//! Sweeps: runs a program at every combination of the GPUs, compilers, flags and variables that a TOML file lists.
//!
//! A `file` becomes a `plan` of points. Each point is a `job`. The jobs that are not done yet `execute` on this machine
//! or under `slurm`, and all of them end up in the `results`.

mod execute;
pub(crate) mod file;
pub(crate) mod job;
mod kernels;
pub(crate) mod plan;
pub(crate) mod results;
mod settings;
mod slurm;

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use wavesim_views::sweep::{Experiment, Introduction, Point};

use crate::process::Interrupt;
use crate::progress::Progress;
pub(crate) use execute::{execute, lock};
use file::Sweep;
use plan::Plan;
pub use results::PAGE;
pub use settings::Settings;
pub use slurm::run_task;

/// One or more sweeps that share a folder of results. All their points have been checked, and none has run yet.
pub struct Sweeps<'a> {
    plans: Vec<Plan>,
    settings: &'a Settings,
}

impl<'a> Sweeps<'a> {
    /// Reads the sweeps' files, and works out their points.
    pub fn plan(files: &[PathBuf], settings: &'a Settings) -> Result<Self> {
        let root = path::absolute(&settings.out)?;
        let plan = |file: &PathBuf| {
            let mut sweep = Sweep::read(file)?;
            settings.apply_to(&mut sweep)?;
            plan::plan(&sweep, &root).with_context(|| format!("in {}", file.display()))
        };
        let plans: Vec<_> = files.iter().map(plan).try_collect()?;
        let notes = plans.iter().flat_map(|plan| &plan.experiment.notes).unique().join(" ");
        ensure!(
            plans.iter().any(|plan| !plan.points.is_empty()),
            "there is nothing to run: none of these compilers is for these GPUs and sources. {notes}"
        );
        Ok(Self { plans, settings })
    }

    /// The sweeps with their points, none of which has a result.
    pub fn list(self) -> Vec<Experiment> {
        let unrun = |Plan { experiment, points }: Plan| {
            let points = points.into_iter().map(|(axes, _)| Point {
                axes,
                page: None,
                outcome: Err(job::NOT_RUN.into()),
            });
            Experiment { points: points.collect(), ..experiment }
        };
        self.plans.into_iter().map(unrun).collect()
    }

    /// Runs the points that are not done, and writes the results. `heading` is the title and the introduction of the
    /// page, which by default has only the sweeps' titles.
    pub fn run(
        self,
        heading: Option<(&str, &str)>,
        interrupt: &Interrupt,
        progress: &dyn Progress,
    ) -> Result<Vec<Experiment>> {
        let Self { plans, settings } = self;
        let jobs: Vec<_> = plans.iter().flat_map(|plan| &plan.points).map(|(_, job)| job.clone()).collect();
        let (_lock, root) = (lock(&settings.out)?, path::absolute(&settings.out)?);
        execute(&jobs, settings, interrupt, progress)?;

        let experiments: Vec<_> = plans.into_iter().map(|plan| with_results(plan, &root)).collect();
        let title = experiments.iter().map(|it| &it.title).join(", ");
        let (title, about) = heading.unwrap_or((&title, ""));
        let introduction = Introduction { title, about, tables: &[] };
        results::write(&settings.out, &introduction, &experiments, &Vec::from_iter(&jobs), ())?;
        Ok(experiments)
    }
}

fn with_results(Plan { experiment, points }: Plan, root: &Path) -> Experiment {
    let points =
        points.into_iter().map(|(axes, job)| Point { axes, page: job.page(root), outcome: job.outcome() });
    Experiment { points: points.collect(), ..experiment }
}
