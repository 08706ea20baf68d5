//! `wavesim doctor`.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use wavesim_isa::cdna::Target;
use wavesim_report::Table;

use crate::driver;
use crate::toolchain::{Clang, Part, install_command};

pub fn run() -> Result<ExitCode> {
    let mut parts =
        vec![Part { name: "wavesim's driver library".into(), path: driver::library().ok(), package: None }];
    match Clang::find("clang") {
        Ok(clang) => parts.extend(clang.parts(&Target::ALL.map(Target::name))),
        Err(_) => parts.extend(Clang::absent()),
    }
    let mut table = Table::new(["part", "found at"]);
    for part in &parts {
        table.row([
            part.name.clone(),
            part.path.as_ref().map_or("MISSING".into(), |path| path.display().to_string()),
        ]);
    }
    let mut out = stdout();
    writeln!(out, "{table}")?;
    if let Err(error) = driver::library() {
        writeln!(out, "{error}")?;
    }
    if let Some(command) = install_command(&parts) {
        writeln!(out, "To get what is missing on Debian 12:\n    {command}")?;
    }
    if parts.iter().any(|part| part.path.is_none()) {
        return Ok(ExitCode::FAILURE);
    }
    writeln!(out, "Everything is in place for AMD GPUs.")?;
    Ok(ExitCode::SUCCESS)
}
