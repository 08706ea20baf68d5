//! `wavesim compare`.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use wavesim_runner::compare::Runs;

#[derive(clap::Args)]
pub struct Arguments {
    /// A report from `wavesim run --json`
    before: PathBuf,
    /// Another
    after: PathBuf,
    /// Fail if a kernel, all together or the copies cost more than this much more, or the runs are not comparable
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    threshold: Option<f64>,
}

fn percentage(text: &str) -> Result<f64> {
    let percent: f64 = text.trim_end_matches('%').parse()?;
    ensure!(percent.is_finite() && percent >= 0.0, "it must be zero or more");
    Ok(percent)
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let runs = Runs::read(&arguments.before, &arguments.after)?;
    let notes: String = runs.notes.iter().map(|it| format!("\nnote: {it}")).collect();
    let printed = write!(stdout(), "{}{notes}{}", runs.comparison, if notes.is_empty() { "" } else { "\n" });

    let Some(threshold) = arguments.threshold else {
        runs.objections.iter().for_each(|objection| eprintln!("wavesim: warning: {objection}"));
        return Ok(printed.map(|()| ExitCode::SUCCESS)?);
    };
    let failures = [runs.objections.clone(), runs.regressions(threshold)?].concat();
    failures.iter().for_each(|failure| eprintln!("wavesim: error: {failure}"));
    Ok(if failures.is_empty() { printed.map(|()| ExitCode::SUCCESS)? } else { ExitCode::FAILURE })
}
