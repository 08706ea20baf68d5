//! The list of expected failures: on each line a pattern, and optionally the GPUs, compilers and outcomes.

use std::path::PathBuf;

use anyhow::{Context, Error, Result, bail, ensure};
use strum::VariantArray;

use super::plan::Case;
use super::record::{Outcome, Verdict};
use crate::files::pattern::PathPattern;
use crate::files::word_lists;

/// One line of the file. An empty list stands for any GPU, any compiler, or any failure.
struct Entry {
    pattern: PathPattern,
    gpus: Vec<String>,
    compilers: Vec<String>,
    outcomes: Vec<Outcome>,
}

impl Entry {
    fn parse(words: &[String]) -> Result<Self> {
        let (pattern, conditions) = (&words[0], &words[1..]);
        let starts_with_key = ["gpu=", "compiler=", "outcome="].iter().any(|key| pattern.starts_with(key));
        ensure!(!starts_with_key, "a line starts with a pattern, such as `*` for every test");
        let pattern = pattern.parse().map_err(Error::msg)?;
        let mut entry = Self { pattern, gpus: Vec::new(), compilers: Vec::new(), outcomes: Vec::new() };
        for condition in conditions {
            let (key, values) = condition.split_once('=').unwrap_or_default();
            for value in values.split(',') {
                match key {
                    "gpu" | "compiler" | "outcome" if value.is_empty() => {
                        bail!("`{condition}` lacks a value")
                    }
                    "gpu" => entry.gpus.push(value.into()),
                    "compiler" => entry.compilers.push(value.into()),
                    "outcome" => entry.outcomes.push(outcome(value)?),
                    _ => bail!(
                        "`{condition}` is not gpu=, compiler= or outcome=; a pattern with spaces needs quotes"
                    ),
                }
            }
        }
        Ok(entry)
    }

    fn covers(&self, case: &Case) -> bool {
        let has =
            |names: &[String], name| names.is_empty() || names.iter().any(|it| it.eq_ignore_ascii_case(name));
        has(&self.gpus, &case.target.gpu)
            && has(&self.compilers, &case.target.compiler)
            && self.pattern.matches(&case.source.path)
    }

    fn allows(&self, outcome: Outcome) -> bool {
        match self.outcomes[..] {
            [] => outcome.is_conclusive() && outcome != Outcome::Pass,
            _ => self.outcomes.contains(&outcome),
        }
    }
}

fn outcome(name: &str) -> Result<Outcome> {
    name.parse().ok().filter(|it: &Outcome| it.is_conclusive()).with_context(|| {
        let names = Outcome::VARIANTS.iter().filter(|it| it.is_conclusive()).map(Outcome::to_string);
        format!("`{name}` is not one of the outcomes {}", names.collect::<Vec<_>>().join(", "))
    })
}

pub struct Expectations(Vec<Entry>);

impl Expectations {
    /// Reads the lists in `files`. The error names every bad line.
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        word_lists::read(files, "the expected failures", |words, _| Entry::parse(words)).map(Self)
    }

    pub fn verdict(&self, case: &Case, outcome: Outcome) -> Verdict {
        let entries: Vec<_> = self.0.iter().filter(|entry| entry.covers(case)).collect();
        let is_allowed = entries.iter().any(|entry| entry.allows(outcome));
        match outcome {
            Outcome::NotRun => Verdict::NotRun,
            Outcome::Pass if is_allowed || entries.is_empty() => Verdict::Passed,
            Outcome::Pass => Verdict::UnexpectedPass,
            _ if is_allowed => Verdict::ExpectedFailure,
            _ => Verdict::Failed,
        }
    }
}
