//! Builds and runs in a child `wavesim`, so that many can go on at once, and each can be stopped with all it started.
//!
//! The parent writes a [`Request`] to a temporary folder, and starts `wavesim run-request FOLDER`. The child calls
//! [`serve`], which leaves the run's `Conclusion` in the folder. So the child's output is only the program's own.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use wavesim_sim::Checks;

use crate::files::output;
use crate::process::Interrupt;
use crate::process::group::{self, Finished};
use crate::progress::Progress;
use crate::run::{self, Conclusion, DriverLibrary, Request, Run};

/// The hidden subcommand that calls [`serve`].
pub const SUBCOMMAND: &str = "run-request";

const REQUEST: &str = "request.json";
const CONCLUSION: &str = "conclusion.json";

/// How long a child may go on after its run's time limit, to say where the waves are.
const GRACE: Duration = Duration::from_secs(10);

/// The child's side: runs the request in `folder`, and leaves the conclusion there.
pub fn serve(folder: &Path, library: &DriverLibrary, progress: &dyn Progress) -> Result<Run> {
    let path = folder.join(REQUEST);
    let text = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let run = run::start(&serde_json::from_slice(&text)?, library, progress)?;
    output::replace(&folder.join(CONCLUSION), serde_json::to_vec(&run.conclusion())?)?;
    Ok(run)
}

/// How to start a child.
pub(crate) struct Child<'a> {
    /// The child's working folder, if it is not this process's.
    pub folder: Option<&'a Path>,
    /// Environment variables to add.
    pub env: &'a [(String, String)],
    /// A file for standard output, which otherwise is captured together with standard error.
    pub stdout: Option<File>,
    pub interrupt: &'a Interrupt,
}

impl<'a> Child<'a> {
    pub fn new(interrupt: &'a Interrupt) -> Self {
        Self { folder: None, env: &[], stdout: None, interrupt }
    }

    /// Runs `wavesim cc`.
    pub fn compile(
        self,
        gpu: &str,
        compiler: &str,
        checks: Checks,
        arguments: &[OsString],
        limit: Duration,
    ) -> Result<Finished> {
        let scratch = scratch_folder()?;
        let mut command = self.command(scratch.path())?;
        command.args(["cc", "--gpu", gpu, "--compiler", compiler]);
        command.args(checks.names().map(|name| format!("--check={name}"))).args(arguments);
        Ok(group::run(command, self.stdout, limit, self.interrupt, |_| ())?)
    }

    /// Runs a program under the simulator, and gives all that it prints to `on_output`, a piece at a time. There is no
    /// conclusion if the child was killed, or failed before it could start the program.
    pub fn run(
        self,
        request: &Request,
        on_output: impl FnMut(&[u8]),
    ) -> Result<(Finished, Option<Conclusion>)> {
        let scratch = scratch_folder()?;
        output::replace(&scratch.path().join(REQUEST), serde_json::to_vec(request)?)?;
        let mut command = self.command(scratch.path())?;
        command.arg(SUBCOMMAND).arg(scratch.path());
        let finished = group::run(command, self.stdout, time_limit(request), self.interrupt, on_output)?;
        let text = fs::read(scratch.path().join(CONCLUSION)).ok();
        Ok((finished, text.map(|text| serde_json::from_slice(&text)).transpose()?))
    }

    /// The child's temporary files go in `scratch`, so that none is left if the child is killed.
    fn command(&self, scratch: &Path) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.envs(self.env.iter().cloned()).env("TMPDIR", scratch);
        if let Some(folder) = self.folder {
            command.current_dir(folder);
        }
        Ok(command)
    }
}

/// The time after which the child that runs a request is killed.
pub(crate) fn time_limit(request: &Request) -> Duration {
    request.options.timeout.map_or(Duration::MAX, |timeout| timeout.saturating_add(GRACE))
}

fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("wavesim-child-").tempdir().context("cannot make a temporary folder")
}
