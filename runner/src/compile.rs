//! How wavesim builds a program in order to run it.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use wavesim_isa::Architecture;
use wavesim_sim::Checks;
use wavesim_toolchain::{self as toolchain, Instrumentation};

/// The arguments that build `sources` into `program`: at `-O2` unless the user's `flags` give another level, and with
/// Fortran's module files in `module_folder`.
pub fn arguments(
    gpu: Architecture,
    sources: &[impl AsRef<OsStr>],
    flags: &[impl AsRef<OsStr>],
    program: &Path,
    module_folder: &Path,
) -> Vec<OsString> {
    let mut line = vec!["-O2".into(), "-o".into(), program.into()];
    line.extend(sources.iter().map(OsString::from).chain(flags.iter().map(OsString::from)));
    line.extend(toolchain::module_flags(gpu, &line, module_folder));
    line
}

/// What a build must add for these checks.
pub fn instrumentation(checks: Checks) -> Instrumentation {
    let is_checked = checks.names().next().is_some();
    Instrumentation { site_table: is_checked, variables: is_checked, host: checks.memory || checks.stale }
}
