//! `wavesim validate`.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use wavesim_runner::validate::{self, Settings};

use super::hardware::GpuOptions;
use super::values::threads;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders of measurements, as `wavesim capture` writes them
    #[arg(value_name = "FOLDER", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    options: GpuOptions,
    /// Use the rows of these devices [default: the GPU's name, and its file's `fitted_on`]
    #[arg(long = "device", value_name = "LABEL,...", value_delimiter = ',')]
    devices: Vec<String>,
    /// Use only the curves whose names contain one of these
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    only: Vec<String>,
    /// How many points of each curve to simulate, evenly spread; 0 for all
    #[arg(long, value_name = "N", default_value_t = 10)]
    points: usize,
    /// Write every point to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a plot of each curve, as SVG, PDF and CSV, in this folder, which is made if need be
    #[arg(long, value_name = "FOLDER")]
    plots: Option<PathBuf>,
    /// How many simulations to run at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = threads())]
    jobs: Option<u16>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let settings = Settings {
        folders: arguments.folders.clone(),
        target: arguments.options.target(),
        devices: arguments.devices.clone(),
        only: arguments.only.clone(),
        points: arguments.points,
        json: arguments.json.clone(),
        plots: arguments.plots.clone(),
        jobs: arguments.jobs.map(usize::from),
    };
    let results = validate::run(&settings, &Terminal::default())?;
    write!(stdout(), "{results}")?;
    for failure in &results.failures {
        eprintln!("wavesim: error: {}: {}", failure.name, failure.message);
    }
    ensure!(results.has_scores() || !results.failures.is_empty(), "none of those rows can be simulated");
    Ok(u8::from(!results.failures.is_empty()).into())
}
