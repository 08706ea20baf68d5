//! What the user asks of a sweep, beyond its file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use wavesim_report::Mode;

use super::file::{Sweep, Values};

/// Where and how to run sweeps.
pub struct Settings {
    /// The folder of results.
    pub out: PathBuf,
    /// If there are any, the GPUs to use in place of the file's.
    pub gpus: Vec<String>,
    /// If there are any, the compilers to use in place of the file's.
    pub compilers: Vec<String>,
    /// How many builds or runs go on at once. By default, one for each core.
    pub jobs: Option<usize>,
    /// Whether to build and run again even the points that are done.
    pub fresh: bool,
    /// Whether to replay launches to find what limits them, if the command line says. It overrules a sweep's file.
    pub explain: Option<bool>,
    /// Whether a timed sweep replays launches if neither the command line nor its file says.
    pub explains_by_default: bool,
    /// The user's flags for `sbatch`, if the points are to run as a Slurm job array.
    pub slurm: Option<Vec<OsString>>,
}

impl Settings {
    /// Gives a sweep the GPUs and compilers of the command line, if that names any, and decides whether it explains.
    pub(crate) fn apply_to(&self, sweep: &mut Sweep) -> Result<()> {
        let from_here = |name: &String| match Path::new(name).is_file() {
            true => std::path::absolute(name).map(|path| path.to_string_lossy().into_owned()),
            false => Ok(name.clone()),
        };
        for (given, values) in [(&self.gpus, &mut sweep.gpus), (&self.compilers, &mut sweep.compilers)] {
            if !given.is_empty() {
                *values = Values(given.iter().unique().map(from_here).try_collect()?);
            }
        }
        let is_timed = sweep.mode == Mode::Timed;
        ensure!(
            is_timed || self.explain != Some(true),
            "`--explain` needs timed mode, and `{}` is functional",
            sweep.title
        );
        sweep.explain = self.explain.or(sweep.explain).or(Some(is_timed && self.explains_by_default));
        Ok(())
    }
}
