//! Compilers, and what it takes to make them build for a GPU.
//!
//! [`choice`] picks a compiler from the command line and its [`objects`]. [`gcc`] or [`llvm`] runs it,
//! adding the [`support`] code that it lacks.

mod choice;
mod command_line;
mod compiler;
mod gcc;
mod llvm;
mod objects;
mod part;
mod support;

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use wavesim_isa::Architecture;
use wavesim_isa::cdna::Target;

use command_line::CommandLine;
pub use command_line::Language;
use compiler::Family;
use objects::Objects;
pub use part::{Part, Remedy, install_command};

/// Runs a compiler on the user's arguments. `compiler` is a name or a path, if the user gave one.
pub fn build(gpu: Architecture, compiler: Option<&str>, arguments: &[OsString]) -> Result<ExitStatus> {
    let line = CommandLine::new(arguments);
    let objects = Objects::of(&line);
    let compiler = choice::choose(gpu, compiler, &line, &objects)?;
    match compiler.family {
        _ if !line.has_input() => run(compiler.command().args(arguments)),
        Family::Gcc => gcc::build(&compiler, &line),
        Family::Llvm | Family::Rocm => llvm::build(&compiler, gpu, &line, &objects),
    }
}

/// The flag that sends Fortran's module files to `folder`, unless there are none or they have a place.
pub fn module_flag(arguments: &[OsString], folder: &Path) -> Option<OsString> {
    let names_a_place =
        |word: &OsString| ["-J", "-module-dir"].iter().any(|flag| word.to_string_lossy().starts_with(flag));
    let is_needed =
        CommandLine::new(arguments).has(Language::Fortran) && !arguments.iter().any(names_a_place);
    is_needed.then(|| joined("-J", folder))
}

/// Each toolchain that `scripts/setup` installs, with its parts. The first is the default one.
pub fn survey() -> [(&'static str, Vec<Part>); 4] {
    let amd = Target::ALL.map(Architecture::Cdna);
    [
        ("clang 19 for AMD GPUs", llvm::survey(19, &amd)),
        ("clang 19 for NVIDIA GPUs", llvm::survey(19, &[Architecture::Nvidia(90)])),
        ("GCC for NVIDIA GPUs", gcc::survey()),
        ("flang and clang 22 for AMD GPUs", llvm::survey(22, &amd)),
    ]
}

fn run(command: &mut Command) -> Result<ExitStatus> {
    command.status().with_context(|| format!("cannot run {}", command.get_program().display()))
}

fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

/// A link of objects does not say which language they came from.
const HOST_LIBRARIES: [&str; 4] = ["-Wl,--push-state,--as-needed", "-lstdc++", "-lm", "-Wl,--pop-state"];
