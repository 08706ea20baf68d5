//! Clang for AMD GPUs, with each trap of a distribution's packaging worked around.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, bail, ensure};
use wavesim_omprt::Support;

use super::command_line::CommandLine;
use super::{Part, install_command, support};

const DEFAULT: &str = "clang-19";

/// The packages that make up the default toolchain.
const COMPILER: &str = "clang-19";
const LINKER: &str = "lld-19";
const TOOLS: &str = "clang-tools-19";
const RUNTIME: &str = "libomp-19-dev";
const DEVICE_LIBRARIES: &str = "rocm-device-libs";

pub struct Clang {
    /// As the user would call it, which for some compilers decides the language.
    command: PathBuf,
    /// The folder that holds its `bin` and `lib`.
    prefix: PathBuf,
    /// ROCm's own compiler needs no help.
    is_rocm: bool,
}

impl Clang {
    /// `name` is a compiler's name or its path.
    pub fn find(name: &str) -> Result<Self> {
        let command = match name {
            "clang" => which::which(DEFAULT).ok().with_context(|| {
                format!(
                    "{DEFAULT} is not installed; on Debian 12: {}",
                    install_command(&Self::absent()).unwrap_or_default()
                )
            })?,
            "gcc" | "gfortran" | "flang" | "icx" => bail!("`{name}` is not supported; use clang"),
            _ => which::which(name).ok().with_context(|| format!("there is no compiler `{name}`"))?,
        };
        let real = command.canonicalize()?;
        let is_rocm = real.file_name().is_some_and(|name| name.to_string_lossy().starts_with("amd"));
        Ok(Self { prefix: real.ancestors().nth(2).unwrap_or(&real).into(), command, is_rocm })
    }

    /// What to install when there is no compiler at all.
    pub fn absent() -> Vec<Part> {
        let part = |package| Part { name: String::from(package), path: None, package: Some(package) };
        [COMPILER, LINKER, TOOLS, RUNTIME, DEVICE_LIBRARIES].map(part).into()
    }

    /// What building for these targets takes.
    pub fn parts(&self, targets: &[&str]) -> Vec<Part> {
        let part = |name: &str, path: Option<PathBuf>, package| Part {
            name: name.into(),
            path,
            package: Some(package),
        };
        let own = |file: &str| Some(self.prefix.join(file)).filter(|path| path.exists());
        let device_runtime = |target| {
            let path = own(&format!("lib/libomptarget-amdgpu-{target}.bc"))
                .or_else(|| own("lib/amdgcn-amd-amdhsa/libompdevice.a"));
            part(&format!("OpenMP device runtime for {target}"), path, RUNTIME)
        };
        let mut parts = vec![
            part("clang", Some(self.command.clone()), COMPILER),
            part("device linker", own("bin/ld.lld"), LINKER),
            part("offload linker", own("bin/clang-linker-wrapper"), TOOLS),
            part(
                "OpenMP offload runtime",
                self.runtime_folder().map(|it| it.join("libomptarget.so")),
                RUNTIME,
            ),
        ];
        parts.extend(targets.iter().map(device_runtime));
        parts.push(part("ROCm device libraries", device_libraries(), DEVICE_LIBRARIES));
        parts
    }

    fn runtime_folder(&self) -> Option<PathBuf> {
        let folders = ["lib", "lib64", "lib/x86_64-unknown-linux-gnu"].map(|folder| self.prefix.join(folder));
        folders.into_iter().find(|folder| folder.join("libomptarget.so").exists())
    }

    /// Runs the compiler on the user's arguments, for a target such as `gfx90a`.
    pub fn build(&self, target: &str, arguments: &[OsString]) -> Result<ExitStatus> {
        let line = CommandLine::new(arguments);
        ensure!(!line.has_fortran, "Fortran is not supported; only C and C++ are");
        let mut command = Command::new(&self.command);
        if line.has_input {
            let flags = self.offload_flags(target)?;
            // Line tables put source lines in reports and change no code. The user's `-g` comes later.
            command.args(quietly(flags.iter().cloned().chain(["-gline-tables-only".into()]))).args(arguments);
            if line.links() {
                command.args(quietly(self.link_flags(&flags, &line)?));
            }
        } else {
            command.args(arguments);
        }
        command.status().with_context(|| format!("cannot run {}", self.command.display()))
    }

    fn offload_flags(&self, target: &str) -> Result<Vec<OsString>> {
        let mut flags = vec!["-fopenmp".into(), format!("--offload-arch={target}").into()];
        if self.is_rocm {
            return Ok(flags);
        }
        let parts = self.parts(&[target]);
        if let (Some(missing), Some(command)) =
            (parts.iter().find(|part| part.path.is_none()), install_command(&parts))
        {
            bail!(
                "{} lacks its {}; for the default compiler on Debian 12: {command}",
                self.command.display(),
                missing.name
            );
        }
        let libraries =
            support::device_libraries(&self.command, &device_libraries().unwrap_or_default(), target)?;
        flags.push(joined("--rocm-device-lib-path=", &libraries));
        Ok(flags)
    }

    fn link_flags(&self, offload_flags: &[OsString], line: &CommandLine) -> Result<Vec<OsString>> {
        let mut flags = Vec::new();
        if self.prefix.join("lib/libomptarget.so.19.1").exists() && !self.is_rocm {
            // `-x none` undoes any `-x` of the user's.
            flags.extend(["-x", "none"].map(OsString::from));
            for file in [Support::LIBC].into_iter().chain((line.level == 0).then_some(Support::SCHEDULE)) {
                flags.push(support::object(&self.command, &file, offload_flags)?.into());
            }
            // The device link crashes at lower levels. What was compiled at `-O0` stays unoptimised.
            flags.extend((line.level < 2).then(|| "-Wl,--opt-level=O2".into()));
        }
        if let Some(folder) = self.runtime_folder() {
            flags.extend(["-Xlinker".into(), joined("-rpath=", &folder)]);
        }
        // A link of objects does not say which language they came from.
        flags.extend(
            ["-Wl,--push-state,--as-needed", "-lstdc++", "-lm", "-Wl,--pop-state"].map(OsString::from),
        );
        Ok(flags)
    }
}

/// Flags that some steps have no use for, which must not upset `-Werror`.
fn quietly(flags: impl IntoIterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    ["--start-no-unused-arguments".into()]
        .into_iter()
        .chain(flags)
        .chain(["--end-no-unused-arguments".into()])
}

fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}

/// The folder of ROCm's math library for devices.
fn device_libraries() -> Option<PathBuf> {
    let chosen = std::env::var_os("ROCM_PATH").map(PathBuf::from);
    let roots =
        chosen.into_iter().chain(["/usr/lib/x86_64-linux-gnu", "/usr/lib", "/opt/rocm"].map(PathBuf::from));
    roots.map(|root| root.join("amdgcn/bitcode")).find(|folder| folder.join("ocml.bc").exists())
}
