//! `wavesim sweep`, and the options and output that `wavesim study` shares with it.

use std::ffi::OsString;
use std::io::{self, Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;
use wavesim_report::units::counted;
use wavesim_runner::process::Interrupt;
use wavesim_runner::sweep::{self, PAGE, Settings, Sweeps};
use wavesim_views::sweep::{EXPLAIN_HINT, Experiment};

use super::values::threads;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The TOML files of one or more sweeps
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// The folder for results, from which an interrupted sweep goes on [default: NAME-results]
    #[arg(long, short, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// These GPUs, in place of the file's
    #[arg(long = "gpu", value_name = "GPU,...", value_delimiter = ',')]
    gpus: Vec<String>,
    /// These compilers, in place of the file's
    #[arg(long = "compiler", value_name = "NAME|PATH,...", value_delimiter = ',')]
    compilers: Vec<String>,
    /// How many points to run at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = threads())]
    jobs: Option<u16>,
    /// Replay launches to find why each point is behind the best [default: on in a study, off in a sweep]
    #[arg(long, overrides_with = "no_explain")]
    explain: bool,
    /// Replay no launch, which is quicker, and show only how the points differ
    #[arg(long)]
    no_explain: bool,
    /// List the points, and run nothing
    #[arg(long)]
    pub list: bool,
    /// Build and run every point, even if it is done
    #[arg(long)]
    fresh: bool,
    /// Build here, and run the points as a Slurm job array
    #[arg(long)]
    slurm: bool,
    /// A flag for sbatch, such as --sbatch=--partition=cpu
    #[arg(long = "sbatch", value_name = "FLAG", allow_hyphen_values = true, requires = "slurm")]
    sbatch_flags: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Task {
    /// The list of jobs
    jobs: PathBuf,
    /// The number of this task, from zero
    index: usize,
}

pub fn run(Arguments { files, options }: &Arguments) -> Result<ExitCode> {
    let name = files[0].file_stem().unwrap_or_default().to_string_lossy();
    options.run(files, &options.settings(&name), None)
}

impl Task {
    pub fn run(&self) -> Result<ExitCode> {
        let interrupt = Interrupt::watch()?;
        sweep::run_task(&self.jobs, self.index, &interrupt)?;
        Ok(interrupt.exit_code_or(0).into())
    }
}

impl Options {
    /// The default folder of results is called after `name`.
    pub fn settings(&self, name: &str) -> Settings {
        Settings {
            out: self.out.clone().unwrap_or_else(|| format!("{name}-results").into()),
            gpus: self.gpus.clone(),
            compilers: self.compilers.clone(),
            jobs: self.jobs.map(usize::from),
            fresh: self.fresh,
            explain: (self.explain || self.no_explain).then_some(self.explain),
            explains_by_default: false,
            slurm: self.slurm.then(|| self.sbatch_flags.clone()),
        }
    }

    /// The settings of the study called `name`.
    pub fn study_settings(&self, name: &str) -> Settings {
        Settings { explains_by_default: true, ..self.settings(name) }
    }

    /// Lists or runs sweeps. `heading` is the title and the introduction of their page.
    pub fn run(
        &self,
        files: &[PathBuf],
        settings: &Settings,
        heading: Option<(&str, &str)>,
    ) -> Result<ExitCode> {
        let sweeps = Sweeps::plan(files, settings)?;
        if self.list {
            print_points(&sweeps.list())?;
            return Ok(ExitCode::SUCCESS);
        }
        let interrupt = Interrupt::watch()?;
        let experiments = sweeps.run(heading, &interrupt, &Terminal::default())?;
        print_results(&experiments)?;
        say_where(&settings.out);
        let failed =
            experiments.iter().flat_map(|it| &it.points).filter(|point| point.outcome.is_err()).count();
        if failed > 0 {
            let points = counted(failed as u64, "point has", "points have");
            eprintln!("wavesim: {points} no result; the same command tries those again");
        }
        Ok(interrupt.exit_code_or(u8::from(failed > 0)).into())
    }
}

fn print_points(experiments: &[Experiment]) -> io::Result<()> {
    let out = &mut stdout().lock();
    for experiment in experiments {
        writeln!(out, "== {}", experiment.title)?;
        for point in &experiment.points {
            let axes = point.axes.iter().filter(|(_, value)| !value.is_empty());
            writeln!(out, "{}", axes.map(|(name, value)| format!("{name}={value}")).join("  "))?;
        }
        experiment.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    }
    Ok(())
}

fn print_results(experiments: &[Experiment]) -> io::Result<()> {
    let out = &mut stdout().lock();
    for experiment in experiments {
        writeln!(out, "== {}", experiment.title)?;
        experiment.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
        experiment.groups().iter().try_for_each(|group| write!(out, "\n{}", group.table()))?;
        writeln!(out)?;
    }
    if experiments.iter().any(Experiment::needs_replays) {
        writeln!(out, "{EXPLAIN_HINT}")?;
    }
    Ok(())
}

pub fn say_where(out: &Path) {
    eprintln!("wavesim: the results are in {0}; open {0}/{PAGE}", out.display());
}
