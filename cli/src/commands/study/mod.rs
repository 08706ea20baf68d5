//! `wavesim study`.

mod codegen;

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use wavesim_report::Table;
use wavesim_runner::study::{self, CODEGEN, INTRODUCTION, QUESTIONS};

use super::sweep::Options;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The study to run; with none, they are listed
    #[arg(value_parser = PossibleValuesParser::new(QUESTIONS.map(|(name, _)| name)))]
    name: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten, next_help_heading = "For the codegen study")]
    program: Option<codegen::Arguments>,
}

pub fn run(Arguments { name, options, program }: &Arguments) -> Result<ExitCode> {
    ensure!(
        program.is_none() || name.as_deref() == Some(CODEGEN),
        "only `wavesim study codegen` takes a program of your own, and the options that go with one"
    );
    let Some((name, question)) = QUESTIONS.into_iter().find(|(known, _)| Some(*known) == name.as_deref())
    else {
        let mut table = Table::new(["study", "question"]);
        QUESTIONS.into_iter().for_each(|row| table.row([row.0.into(), row.1.into()]));
        write!(stdout(), "{table}")?;
        return Ok(ExitCode::SUCCESS);
    };
    if name == CODEGEN {
        return codegen::run(program.as_ref(), options);
    }
    let settings = options.study_settings(name);
    let sweeps = study::unpack(name, &settings.out.join("sources"), &Terminal::default())?;
    options.run(&sweeps, &settings, Some((question, INTRODUCTION)))
}
