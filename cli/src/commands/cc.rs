//! `wavesim cc`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use wavesim_sim::Gpu;

use super::exit_code;
use crate::toolchain::Clang;

#[derive(clap::Args)]
pub struct Arguments {
    /// The GPU to build for: a name from `wavesim gpus`, or a TOML file
    #[arg(long)]
    gpu: String,
    /// `clang`, `amdclang`, or the path of a clang
    #[arg(long, value_name = "NAME|PATH", default_value = "clang")]
    compiler: String,
    /// Files and flags for the compiler
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let gpu = Gpu::load(&arguments.gpu, &[])?;
    let status = Clang::find(&arguments.compiler)?.build(&gpu.target, &arguments.arguments)?;
    Ok(exit_code(status).into())
}
