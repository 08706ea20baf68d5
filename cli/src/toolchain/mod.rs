//! Compilers, and what it takes to make them build for a GPU.

mod clang;
mod command_line;
mod support;

use std::path::PathBuf;

pub use clang::Clang;
pub use command_line::Language;

/// Something that must be installed.
pub struct Part {
    pub name: String,
    /// Where it is, if it is there.
    pub path: Option<PathBuf>,
    /// The Debian package that has it.
    pub package: Option<&'static str>,
}

/// The command that installs the parts that are missing.
pub fn install_command(parts: &[Part]) -> Option<String> {
    let mut packages: Vec<_> =
        parts.iter().filter(|part| part.path.is_none()).filter_map(|part| part.package).collect();
    packages.dedup();
    (!packages.is_empty()).then(|| format!("sudo apt-get install {}", packages.join(" ")))
}
