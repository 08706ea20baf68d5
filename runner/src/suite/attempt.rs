//! Builds and runs one test, and says how it went.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use wavesim_report::FindingKind;
use wavesim_toolchain::{Language, first_error};

use super::plan::Case;
use super::record::{Attempt, Outcome};
use super::scan::Scan;
use super::settings::Settings;
use super::sources::Source;
use crate::child::Child;
use crate::compile;
use crate::process::group::Ending;
use crate::process::{Interrupt, exit_code};
use crate::run::{Conclusion, Program, Request};

pub struct Tester<'a> {
    pub settings: &'a Settings,
    pub helpers: &'a [Source],
    pub interrupt: &'a Interrupt,
}

impl Tester<'_> {
    pub fn attempt(&self, case: &Case) -> Attempt {
        let mut attempt = Attempt::default();
        if self.interrupt.signal().is_none() {
            (attempt.outcome, attempt.message) = self
                .build_and_run(case, &mut attempt)
                .unwrap_or_else(|error| (Outcome::Error, format!("{error:#}")));
        }
        attempt
    }

    fn build_and_run(&self, case: &Case, attempt: &mut Attempt) -> Result<(Outcome, String)> {
        let scratch = tempfile::Builder::new().prefix("wavesim-test-").tempdir();
        let scratch = scratch.context("cannot make a temporary folder")?;
        let folder = scratch.path();
        ["bin", "work"].iter().try_for_each(|name| fs::create_dir(folder.join(name)))?;
        let program =
            folder.join("bin").join(case.source.path.with_extension("out").file_name().unwrap_or_default());
        match self.build(case, folder, &program, attempt)? {
            Some(failure) => Ok(failure),
            None => self.run(case, folder, &program, attempt),
        }
    }

    /// Builds the test, and gives the failure if there is one. The compiler runs in the user's folder, where the
    /// relative paths in their flags start.
    fn build(
        &self,
        case: &Case,
        folder: &Path,
        program: &Path,
        attempt: &mut Attempt,
    ) -> Result<Option<(Outcome, String)>> {
        let is_fortran = |source: &Source| source.language == Language::Fortran;
        let helpers = self.helpers.iter().filter(|helper| is_fortran(helper) == is_fortran(&case.source));
        let sources: Vec<_> = helpers.chain([&case.source]).map(Source::argument).collect();
        let line = compile::arguments(case.architecture, &sources, &self.settings.flags, program, folder);
        let limit = self.settings.build_timeout;
        let built = Child::new(self.interrupt)
            .compile(
                &case.target.absolute_gpu(),
                &case.target.compiler,
                self.settings.run.checks,
                &line,
                limit,
            )
            .context("cannot run `wavesim cc`")?;
        (attempt.build_time, attempt.output) = (built.time, built.output);
        Ok(match built.ending {
            Ending::Exited(status) if status.success() && program.exists() => None,
            Ending::Exited(status) if status.success() => {
                Some((Outcome::BuildFailure, "the compiler made no program".into()))
            }
            Ending::Exited(status) => {
                let fallback = || format!("the compiler failed with status {}", exit_code(status));
                Some((
                    Outcome::BuildFailure,
                    first_error(&attempt.output).map_or_else(fallback, String::from),
                ))
            }
            Ending::OutOfTime => Some((Outcome::Timeout, format!("the build took more than {limit:?}"))),
            Ending::Interrupted => Some((Outcome::NotRun, String::new())),
        })
    }

    fn run(
        &self,
        case: &Case,
        folder: &Path,
        program: &Path,
        attempt: &mut Attempt,
    ) -> Result<(Outcome, String)> {
        let program = Program { words: vec![program.into()], ..Program::default() };
        let request = Request::new(case.target.absolute_gpu(), program, self.settings.run.clone());
        let request = Request { suppressions: self.settings.suppressions.clone(), ..request };
        let (work, mut scan) = (folder.join("work"), Scan::new(&self.settings.output_patterns));
        let (ran, conclusion) = Child { folder: Some(&work), ..Child::new(self.interrupt) }
            .run(&request, |bytes| scan.push(bytes))
            .context("cannot run `wavesim run`")?;
        (attempt.run_time, attempt.program_output_bytes) = (ran.time, Some(ran.output.len()));
        attempt.output = ran.output + conclusion.as_ref().map_or("", |it| &it.summary);

        let limit = request.options.timeout.unwrap_or(Duration::MAX);
        let timeout = (Outcome::Timeout, format!("the run took more than {limit:?}"));
        let status = match ran.ending {
            Ending::Exited(status) => exit_code(status),
            Ending::OutOfTime => return Ok(timeout),
            Ending::Interrupted => return Ok((Outcome::NotRun, String::new())),
        };
        attempt.exit_status = Some(status);
        let conclusion =
            conclusion.with_context(|| format!("`wavesim run` {} and no report", describe_status(status)))?;
        let judged = classify(conclusion.exit_status.unwrap_or(status.into()), &conclusion);
        (attempt.launches, attempt.findings, attempt.suppressed) =
            (conclusion.launches, conclusion.findings, conclusion.suppressed);
        let has_hung = attempt.findings.iter().any(|finding| finding.kind == FindingKind::Hang);
        Ok(match judged {
            _ if has_hung && ran.time >= limit => timeout,
            (Outcome::Pass, _) if status != 0 => {
                (Outcome::Error, format!("`wavesim run` {}", describe_status(status)))
            }
            pass @ (Outcome::Pass, _) => scan.finish().map_or(pass, |cause| (Outcome::WrongResult, cause)),
            failure => failure,
        })
    }
}

/// The outcome of a run that ended in time. A finding says more than the exit status that follows from it.
fn classify(status: i32, conclusion: &Conclusion) -> (Outcome, String) {
    let findings = &conclusion.findings;
    let internal = findings.iter().find(|finding| finding.kind == FindingKind::InternalError);
    let Some(finding) = internal.or(findings.first()) else {
        return match status {
            0 => (Outcome::Pass, String::new()),
            _ => (Outcome::WrongResult, format!("the program {}", describe_status(status))),
        };
    };
    let headline = match (&finding.file, finding.line) {
        (Some(file), Some(line)) => format!("{file}:{line}: {}", finding.message),
        _ => finding.message.clone(),
    };
    match (finding.kind, finding.notes.first()) {
        (FindingKind::InternalError, _) => (Outcome::Error, headline),
        (FindingKind::NoKernel, _) if conclusion.failed_before_launch => {
            (Outcome::WrongResult, format!("the program {}, and launched no kernel", describe_status(status)))
        }
        (FindingKind::NoKernel, Some(note)) => (Outcome::NoDevice, note.clone()),
        (FindingKind::NoKernel | FindingKind::WrongGpu, _) => (Outcome::NoDevice, headline),
        _ => (Outcome::DeviceFault, headline),
    }
}

/// Describes an exit status. One above 128 most likely comes from a signal, but a program may also have chosen it.
fn describe_status(status: impl Into<i32>) -> String {
    let status = status.into();
    match Signal::try_from(status.saturating_sub(128)) {
        Ok(signal) => format!("ended with status {status} ({signal})"),
        Err(_) => format!("ended with status {status}"),
    }
}
