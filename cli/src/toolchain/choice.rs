//! Picks the compiler for a command line.

use anyhow::{Context, Result, bail, ensure};
use wavesim_isa::Architecture;

use super::command_line::{CommandLine, Language};
use super::compiler::{Compiler, Family};
use super::objects::{Objects, Registry};
use super::{gcc, llvm};

const GCC_ON_AMD: &str = "GCC cannot build for AMD's CDNA GPUs; use --compiler clang for C and C++, and \
                          --compiler flang for Fortran";

/// The compiler that `name` stands for, or its sibling if the inputs are in another language.
pub fn choose(
    gpu: Architecture,
    name: Option<&str>,
    line: &CommandLine,
    objects: &Objects,
) -> Result<Compiler> {
    let is_nvidia = matches!(gpu, Architecture::Nvidia(_));
    let name = name.map_or_else(|| default_name(is_nvidia, line, objects), String::from);
    let compiler = match &name[..] {
        "gcc" | "g++" | "gfortran" => {
            ensure!(is_nvidia, GCC_ON_AMD);
            gcc::find(&name)?
        }
        "clang" | "clang-19" => llvm::find("clang", 19, gpu)?,
        "clang-22" => llvm::find("clang", 22, gpu)?,
        "flang" | "flang-22" => llvm::find("flang", 22, gpu)?,
        "icx" => bail!("`icx` is not supported; use clang"),
        _ => {
            Compiler::at(which::which(&name).ok().with_context(|| format!("there is no compiler `{name}`"))?)?
        }
    };
    ensure!(is_nvidia || compiler.family != Family::Gcc, GCC_ON_AMD);
    if let Some((file, other)) = objects.registries.iter().find(|(_, it)| *it != Registry::of(&compiler)) {
        bail!(
            "{} was built by {}, whose kernels {} cannot link; build every file with the same --compiler",
            file.display(),
            other.maker(),
            compiler.path.display()
        );
    }
    match compiler.family {
        Family::Gcc => gcc::driver_for(compiler, line, objects),
        Family::Llvm | Family::Rocm => llvm::driver_for(compiler, gpu, line, objects),
    }
}

/// Fortran goes to the one compiler that can build it for the GPU, and objects to the one that built them.
fn default_name(is_nvidia: bool, line: &CommandLine, objects: &Objects) -> String {
    let is_gfortran = is_nvidia && objects.need_gfortran && objects.registries.is_empty();
    match objects.llvm_version {
        _ if line.has(Language::Fortran) => if is_nvidia { "gcc" } else { "flang" }.into(),
        _ if objects.have(Registry::Gcc) || is_gfortran => "gcc".into(),
        Some(version @ 20..) => format!("clang-{version}"),
        _ if objects.need_flang => "clang-22".into(),
        _ => "clang".into(),
    }
}
