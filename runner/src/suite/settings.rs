//! What the user asks of a test suite.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::scan::OutputPatterns;
use crate::files::pattern::PathPattern;
use crate::run::{RunOptions, Suppressions};

/// Which tests to run, and how.
pub struct Settings {
    /// Source files that are each a whole test, or folders to search for them.
    pub paths: Vec<PathBuf>,
    /// The files and folders to leave out.
    pub excluded: Vec<PathPattern>,
    /// Source files to build into every test: Fortran ones into Fortran tests, and the rest into C and C++ tests.
    pub helpers: Vec<PathBuf>,
    /// The files that list the tests that are expected to fail.
    pub expected_failures: Vec<PathBuf>,
    /// The names or files of the GPUs.
    pub gpus: Vec<String>,
    /// The compilers. With none, each GPU and language gets its default compiler.
    pub compilers: Vec<String>,
    /// The user's flags for the compilers.
    pub flags: Vec<OsString>,
    /// The time limit for building one test.
    pub build_timeout: Duration,
    /// How to run each test. If it gives no number of host threads, the jobs share the cores.
    pub run: RunOptions,
    /// The findings that are not to fail a test.
    pub suppressions: Suppressions,
    /// What each test must print, and must not.
    pub output_patterns: OutputPatterns,
    /// How many tests to build or run at once. By default, one for each core.
    pub jobs: Option<usize>,
}
