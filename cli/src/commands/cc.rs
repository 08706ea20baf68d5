//! `wavesim cc`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use wavesim_runner::compile;
use wavesim_runner::process::exit_code;
use wavesim_sim::Gpu;
use wavesim_toolchain as toolchain;

use super::checks::Check;

#[derive(clap::Args)]
pub struct Arguments {
    /// The GPU to build for: a name from `wavesim gpus`, or a TOML file
    #[arg(long)]
    gpu: String,
    /// `clang`, `clang-22`, `flang`, `gcc`, `icx`, `amdclang`, or a path [default: what suits the GPU and files]
    #[arg(long, value_name = "NAME|PATH")]
    compiler: Option<String>,
    /// Add what these checks need from the compiler, which leaves the device's instructions as they are
    #[arg(long = "check", value_name = "CHECKS", value_delimiter = ',')]
    checks: Vec<Check>,
    /// Files and flags for the compiler
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let gpu = Gpu::load(&arguments.gpu, &[])?;
    let instrumentation = compile::instrumentation(Check::combine(&arguments.checks, None));
    let status = toolchain::build(
        gpu.architecture(),
        arguments.compiler.as_deref(),
        &arguments.arguments,
        instrumentation,
    )?;
    Ok(exit_code(status).into())
}
