//! What became of each test. These types serialise to the JSON results.

use std::io::{self, Write};
use std::time::Duration;

use serde::{Serialize, Serializer};
use strum::{Display, EnumString, VariantArray};
use wavesim_report::{Finding, Mode};

use super::plan::{Case, LeftOut, Target};

/// The version of the JSON results. Adding a field does not change it.
const SCHEMA: u32 = 1;

/// How a test ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Display, EnumString, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    /// The program ran on the device, and exited with 0.
    Pass,
    /// The test did not compile or link.
    BuildFailure,
    /// The program failed by its exit status or its output, or crashed on the host.
    WrongResult,
    /// wavesim found something wrong on the device.
    DeviceFault,
    /// The build or the run passed its time limit.
    Timeout,
    /// No kernel reached the device.
    NoDevice,
    /// wavesim or the machine failed, which says nothing about the test.
    Error,
    /// The user interrupted the suite before the test had ended.
    #[default]
    NotRun,
}

impl Outcome {
    /// Whether the test itself caused the outcome. Only such outcomes can be listed as expected.
    pub(super) fn is_conclusive(self) -> bool {
        !matches!(self, Self::Error | Self::NotRun)
    }
}

/// How a test's outcome compares with the list of expected failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The test passed, and is not listed.
    Passed,
    /// The test failed in a way that is not listed.
    Failed,
    /// The test failed as the list says.
    ExpectedFailure,
    /// The test passed, but is listed.
    UnexpectedPass,
    /// The user interrupted the suite before the test had ended.
    NotRun,
}

impl Verdict {
    /// Whether the verdict contradicts the list, and so fails the suite.
    pub fn is_unexpected(self) -> bool {
        matches!(self, Self::Failed | Self::UnexpectedPass)
    }
}

/// What building and running a program showed.
#[derive(Default, Serialize)]
pub struct Attempt {
    /// How the test ended.
    pub outcome: Outcome,
    /// Why the test did not pass, in a line.
    pub message: String,
    /// The exit status that `wavesim run` gives for the test, unless the run was killed.
    pub exit_status: Option<u8>,
    /// How long the build took.
    #[serde(rename = "build_seconds", serialize_with = "seconds")]
    pub build_time: Duration,
    /// How long the run took.
    #[serde(rename = "run_seconds", serialize_with = "seconds")]
    pub run_time: Duration,
    /// How many launches finished.
    pub launches: u64,
    /// What wavesim found wrong.
    pub findings: Vec<Finding>,
    /// The findings that did not fail the test.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suppressed: Vec<Finding>,
    /// The run's output and wavesim's summary, or the compiler's output if the build failed.
    pub output: String,
    /// How many bytes at the start of `output` are the program's own.
    #[serde(skip)]
    pub program_output_bytes: Option<usize>,
}

/// The result of one test on one target.
#[derive(Serialize)]
pub struct Record {
    /// The test's source file.
    pub file: String,
    /// The GPU and the compiler.
    #[serde(flatten)]
    pub target: Target,
    /// How the outcome compares with the expected failures.
    pub verdict: Verdict,
    /// What building and running the test showed.
    #[serde(flatten)]
    pub attempt: Attempt,
}

impl Record {
    pub(super) fn new(case: &Case, verdict: Verdict, mut attempt: Attempt) -> Self {
        if verdict == Verdict::UnexpectedPass {
            attempt.message = "it passed, but is listed as an expected failure".into();
        }
        Self {
            file: case.source.path.to_string_lossy().into(),
            target: case.target.clone(),
            verdict,
            attempt,
        }
    }

    /// How long the build and the run took together.
    pub fn time(&self) -> Duration {
        self.attempt.build_time + self.attempt.run_time
    }

    /// The outcome's name, or `unexpected-pass`.
    pub fn label(&self) -> String {
        match self.verdict {
            Verdict::UnexpectedPass => "unexpected-pass".into(),
            _ => self.attempt.outcome.to_string(),
        }
    }
}

/// The results of a whole suite.
#[derive(Serialize)]
pub struct Results {
    schema: u32,
    mode: Mode,
    /// Whether every test passed, or failed as expected.
    pub success: bool,
    /// How long the suite took.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub time: Duration,
    left_out: Vec<LeftOut>,
    /// The result of each test, in the order of the matrix.
    pub tests: Vec<Record>,
}

impl Results {
    pub(super) fn new(mode: Mode, time: Duration, left_out: Vec<LeftOut>, tests: Vec<Record>) -> Self {
        let success = tests.iter().all(|it| matches!(it.verdict, Verdict::Passed | Verdict::ExpectedFailure));
        Self { schema: SCHEMA, mode, success, time, left_out, tests }
    }

    /// Each target with its tests, in the order of the matrix.
    pub fn by_target(&self) -> Vec<(&Target, Vec<&Record>)> {
        let mut groups: Vec<(_, Vec<_>)> = Vec::new();
        for record in &self.tests {
            match groups.iter_mut().find(|(target, _)| *target == &record.target) {
                Some((_, records)) => records.push(record),
                None => groups.push((&record.target, vec![record])),
            }
        }
        groups
    }

    /// Writes the results as JSON.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }
}

fn seconds<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_millis() as f64 / 1e3)
}
