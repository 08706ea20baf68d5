//! GCC's C, C++ and Fortran compilers, for NVIDIA GPUs.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::Result;

use super::command::{HOST_LIBRARIES, run};
use super::command_line::{CommandLine, Language};
use super::compiler::Compiler;
use super::device::Support;
use super::instrumentation::Instrumentation;
use super::objects::Objects;
use super::part::{Part, require};
use super::{host_hooks, support};

/// The version of GCC in Debian 12.
const VERSION: u32 = 12;
const DRIVERS: [&str; 3] = ["gcc", "g++", "gfortran"];
const OFFLOAD: [&str; 2] = ["-fopenmp", "-foffload=nvptx-none"];

const LINK: [&str; 6] = [
    // The table of kernels has relocations in a read-only section.
    "-no-pie",
    "-Wl,-z,notext",
    "-foffload-options=nvptx-none=-lgfortran -lm -latomic",
    // A C++ constructor that is not inlined has an alias.
    "-foffload-options=nvptx-none=-malias -mptx=6.3",
    // The assembler would hand its output to any `ptxas` on the path, and CUDA 12's rejects so old a target.
    // The host's hardening flags do not apply to the device.
    "-foffload-options=nvptx-none=-Wa,--no-verify -fcf-protection=none -fno-stack-protector",
    // Only these comments on each instruction tell the race check an atomic load from an ordinary one.
    "-foffload-options=nvptx-none=-dP",
];

fn driver_part(name: &str) -> Part {
    let path = which::which(format!("{name}-{VERSION}")).or_else(|_| which::which(name));
    Part::packaged(name, path.ok(), name)
}

fn offload_part(gcc: Option<&Compiler>) -> Part {
    let ask = |gcc: &Compiler| gcc.command().arg("-print-prog-name=accel/nvptx-none/mkoffload").output().ok();
    let path = gcc.and_then(ask).map(|it| PathBuf::from(String::from_utf8_lossy(&it.stdout).trim()));
    let package = format!("gcc-{}-offload-nvptx", gcc.map_or(VERSION, |gcc| gcc.version));
    Part::packaged("GCC's compiler for NVIDIA GPUs", path.filter(|path| path.is_absolute()), package)
}

pub fn survey() -> Vec<Part> {
    let gcc = driver_part("gcc").path.and_then(|path| Compiler::at(path).ok());
    DRIVERS.map(driver_part).into_iter().chain([offload_part(gcc.as_ref())]).collect()
}

/// The default `gcc`, `g++` or `gfortran`.
pub fn find(name: &str) -> Result<Compiler> {
    let path = driver_part(name).path;
    if path.is_none() {
        require(&survey())?;
    }
    Compiler::at(path.unwrap_or_default())
}

/// Each driver compiles every language, but only `gfortran` knows Fortran's modules and library.
pub fn driver_for(gcc: Compiler, line: &CommandLine, objects: &Objects) -> Result<Compiler> {
    let wants_fortran = line.has(Language::Fortran) || objects.need_gfortran;
    match (wants_fortran, gcc.is_fortran) {
        (true, false) => sibling(&gcc, "gfortran"),
        (false, true) if !line.sources.is_empty() => sibling(&gcc, "gcc"),
        _ if line.has(Language::Cxx) && !line.has(Language::C) => Ok(sibling(&gcc, "g++").unwrap_or(gcc)),
        _ => Ok(gcc),
    }
}

/// Another driver of the same installation, such as `gfortran-12` beside `gcc-12`.
fn sibling(gcc: &Compiler, name: &str) -> Result<Compiler> {
    let beside = |path: &Path| {
        let own = path.file_name()?.to_str()?;
        let driver = DRIVERS.iter().find(|driver| own.contains(*driver))?;
        Some(path.with_file_name(own.replacen(driver, name, 1))).filter(|path| path.exists())
    };
    match beside(&gcc.path).or_else(|| beside(&gcc.path.canonicalize().ok()?)) {
        Some(path) => Ok(Compiler { path, is_fortran: name == "gfortran", ..gcc.clone() }),
        None => find(name),
    }
}

/// Fails if the installation cannot offload.
pub fn probe(gcc: &Compiler) -> Result<()> {
    require(&[offload_part(Some(gcc))])
}

pub fn build(
    gcc: &Compiler,
    line: &CommandLine,
    objects: &Objects,
    instrumentation: Instrumentation,
) -> Result<ExitStatus> {
    probe(gcc)?;
    let mut command = gcc.command();
    // Line tables put source lines in reports and change no code. The user's flags come later, and win.
    command.args(OFFLOAD).arg("-g1");
    if instrumentation.variables {
        command.args(["-g2", "-foffload-options=nvptx-none=-g1"]);
    }
    if instrumentation.variables || instrumentation.host {
        // In DWARF 5, GCC 12 gives arrays the wrong bounds if the file has code for a device.
        command.arg("-gdwarf-4");
    }
    if instrumentation.host {
        command.arg(host_hooks::gcc_flag(&sibling(gcc, "gcc")?)?);
    }
    if line.links() {
        command.args(LINK).arg(device_library(gcc)?);
        // In position-independent code a recursive function calls itself through an alias that the device lacks.
        let is_fixed = !line.arguments.iter().any(|word| word == "-shared" || word == "-pie");
        command.args(is_fixed.then_some("-fno-pie"));
    }
    command.args(&line.arguments);
    // `_FORTIFY_SOURCE` makes glibc's headers call checking functions that the device lacks.
    command.arg("-U_FORTIFY_SOURCE");
    if line.links() {
        if instrumentation.host || objects.need_host_hooks {
            command.args(host_hooks::link_flags(&sibling(gcc, "gcc")?)?);
        }
        command.args(HOST_LIBRARIES);
        // The code that registers the kernels needs libgomp, but joins the link only after unused libraries have been
        // dropped.
        command.args(["-Wl,--push-state,--no-as-needed", "-lgomp", "-Wl,--pop-state"]);
    }
    run(&mut command)
}

/// Builds the support code, as an object whose functions only device code can see.
fn device_library(gcc: &Compiler) -> Result<PathBuf> {
    const OBJECT: &str = "support.o";
    let gcc = sibling(gcc, "gcc")?;
    // These tables list what the host can map, and the file's `requires` directives. Since GCC 13, a link fails
    // unless every file that has them requires the same.
    const TABLES: [&str; 2] =
        ["--remove-section=.gnu.offload_lto_.offload_table*", "--remove-section=.gnu.offload_vars"];
    let folder = support::cached(&gcc, (Support::GCC, OFFLOAD, TABLES), |folder| {
        let flags = [&OFFLOAD[..], &["-O2", "-fPIC", "-fno-stack-protector", "-c"]].concat();
        support::compile(&gcc, &flags, &Support::GCC, &folder.join(OBJECT))?;
        let mut objcopy = Command::new("objcopy");
        objcopy.args(["--wildcard", "--localize-symbol=*"]).args(TABLES).arg(folder.join(OBJECT));
        support::run_tool(&mut objcopy)
    })?;
    Ok(folder.join(OBJECT))
}
