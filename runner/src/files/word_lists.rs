//! Files with an entry on each line, whose words are quoted and commented as a shell's are.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// Reads the entries of `files`, which hold `what`. `parse` gets the words of each line that has any, and the line's place
/// as `FILE:LINE`. The error names every bad line.
pub fn read<T>(
    files: &[PathBuf],
    what: &str,
    parse: impl Fn(&[String], &str) -> Result<T>,
) -> Result<Vec<T>> {
    let (mut entries, mut problems) = (Vec::new(), Vec::new());
    for file in files {
        let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(!bytes.contains(&0), "{} is not UTF-8 text", file.display());
        let text = String::from_utf8_lossy(&bytes);
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let (place, words) = (
                format!("{}:{number}", file.display()),
                shlex::split(line).context("a quotation is not closed"),
            );
            match words.and_then(|words| (!words.is_empty()).then(|| parse(&words, &place)).transpose()) {
                Ok(entry) => entries.extend(entry),
                Err(error) => problems.push(format!("{place}: {error}")),
            }
        }
    }
    ensure!(problems.is_empty(), "cannot read {what}:\n  {}", problems.join("\n  "));
    Ok(entries)
}
