//! `wavesim study codegen`.

use std::io::{Write, stdout};
use std::num::NonZero;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::Regex;
use wavesim_runner::process::Interrupt;
use wavesim_runner::study::CODEGEN;
use wavesim_runner::study::codegen::{Agreement, Candidate, Ranges, Report, Settings, Study};

use crate::commands::sweep::{Options, say_where};
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[group(id = "codegen")]
pub struct Arguments {
    /// The C, C++ or Fortran files of one program
    #[arg(value_name = "SOURCE")]
    files: Vec<String>,
    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
    /// A flag for every build, after the default -O2
    #[arg(long = "cflag", value_name = "FLAG", allow_hyphen_values = true)]
    flags: Vec<String>,
    /// The threads of a team, for big-jump-loop and no-loop
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "64,128,256,512,1024")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1024))]
    team_sizes: Vec<u32>,
    /// The threads of a team, for xteam reductions
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "64,128,256,512,1024")]
    #[arg(value_parser = power_of_two::<1024>)]
    xteam_sizes: Vec<u32>,
    /// The lanes that share a simd loop; 1 leaves such loops serial
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "2,4,8,16,32,64")]
    #[arg(value_parser = power_of_two::<64>)]
    lanes: Vec<u32>,
    /// The fraction by which a printed number may differ from stock's [default: 1e-5, and whole numbers must be equal]
    #[arg(long, value_name = "FRACTION", value_parser = tolerance)]
    tolerance: Option<f64>,
    /// The amount by which it may differ in any case, for residuals and errors near zero
    #[arg(long, value_name = "AMOUNT", default_value = "0", value_parser = tolerance)]
    absolute_tolerance: f64,
    /// Do not compare the lines of output that match this regular expression
    #[arg(long = "ignore", value_name = "REGEX")]
    ignored: Vec<Regex>,
    /// Time one in N like launches, and estimate the others
    #[arg(long, value_name = "N")]
    sample: Option<NonZero<u64>>,
    /// The limit for each build and each run
    #[arg(long, value_name = "SECONDS", default_value = "3600")]
    timeout: NonZero<u32>,
}

fn power_of_two<const MOST: u32>(text: &str) -> Result<u32> {
    let number: u32 = text.trim().parse()?;
    ensure!(number.is_power_of_two() && number <= MOST, "it must be a power of two from 1 to {MOST}");
    Ok(number)
}

fn tolerance(text: &str) -> Result<f64> {
    let number: f64 = text.parse()?;
    ensure!(number.is_finite() && number >= 0.0, "it must be zero or more");
    Ok(number)
}

pub fn run(arguments: Option<&Arguments>, options: &Options) -> Result<ExitCode> {
    let arguments = arguments
        .filter(|it| !it.files.is_empty())
        .context("give the program's source files, as in `wavesim study codegen --gpu mi250x program.c`")?;
    let (settings, sweep_settings) = (arguments.settings(), options.study_settings(CODEGEN));
    let study = Study::plan(&settings, &sweep_settings)?;
    if options.list {
        return list(&study);
    }
    let interrupt = Interrupt::watch()?;
    let Some(Report { tables, notes, failures }) = study.run(&interrupt, &Terminal::default())? else {
        eprintln!("wavesim: the study was interrupted; the same command goes on from here");
        return Ok(interrupt.exit_code_or(1).into());
    };
    let tables = tables.iter().map(|(heading, table)| format!("== {heading}\n{table}\n"));
    let notes = notes.iter().map(|note| format!("{note}\n"));
    // A closed pipe counts as success, so its error must wait until the failures are known.
    let printed = stdout().write_all(tables.chain(notes).join("").as_bytes());
    say_where(&sweep_settings.out);
    failures.iter().for_each(|failure| eprintln!("wavesim: error: {failure}"));
    Ok(if failures.is_empty() { printed.map(|()| ExitCode::SUCCESS)? } else { ExitCode::FAILURE })
}

fn list(study: &Study) -> Result<ExitCode> {
    for Candidate { gpu, compiler, name, switches } in study.candidates() {
        let line = format!("gpu={gpu}  compiler={compiler}  variant={name}  {switches}");
        writeln!(stdout(), "{}", line.trim_end())?;
    }
    writeln!(
        stdout(),
        "Those that would change no kernel are left out, and the best are then tried together."
    )?;
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn settings(&self) -> Settings {
        Settings {
            files: self.files.clone(),
            arguments: self.arguments.clone(),
            flags: self.flags.clone(),
            ranges: Ranges {
                team_sizes: self.team_sizes.clone(),
                xteam_sizes: self.xteam_sizes.clone(),
                lanes: self.lanes.clone(),
            },
            agreement: Agreement {
                tolerance: self.tolerance,
                absolute_tolerance: self.absolute_tolerance,
                ignored: self.ignored.clone(),
            },
            sample: self.sample,
            timeout: self.timeout,
        }
    }
}
