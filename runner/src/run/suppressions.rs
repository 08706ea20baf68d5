//! The user's suppression files: on each line a kind of finding, a file with optional lines, and optionally a function.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Error, Result, bail, ensure};
use globset::Glob;
use serde::{Deserialize, Serialize};
use wavesim_loader::Region;
use wavesim_report::{Finding, FindingKind};

use crate::files::pattern::PathPattern;
use crate::files::word_lists;

/// The kinds of finding after which a program can go on.
const KINDS: [(&str, FindingKind); 5] = [
    ("data-race", FindingKind::DataRace),
    ("stale-data", FindingKind::StaleData),
    ("uninitialized-read", FindingKind::UninitializedRead),
    ("out-of-bounds", FindingKind::OutOfBounds),
    ("invalid-access", FindingKind::InvalidAccess),
];

/// One line of a file. Its patterns stay text, so that a request can pass them to a child.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// The entry's own file and line.
    place: String,
    /// Absent for any kind.
    kind: Option<FindingKind>,
    file: String,
    lines: Option<RangeInclusive<u32>>,
    function: Option<String>,
}

impl Entry {
    fn parse(words: &[String], place: &str) -> Result<Self> {
        let kind = kind(&words[0])?;
        let (source, function) = match &words[1..] {
            [source] if !source.starts_with("function=") => (source, None),
            [source, last] if last.starts_with("function=") => (source, last.strip_prefix("function=")),
            _ => bail!(
                "give `KIND FILE[:LINES] [function=NAME]`; `*` is any file, and a name with spaces needs quotes"
            ),
        };
        let (file, lines) = match source.rsplit_once(':') {
            Some((file, text)) => (
                file,
                Some(
                    lines(text)
                        .with_context(|| format!("`{text}` is neither a line nor a range such as 10-20"))?,
                ),
            ),
            None => (&source[..], None),
        };
        file.parse::<PathPattern>().map_err(Error::msg)?;
        if let Some(name) = function {
            ensure!(!name.is_empty(), "`function=` lacks a name");
            Glob::new(name)?;
        }
        Ok(Self { place: place.into(), kind, file: file.into(), lines, function: function.map(Into::into) })
    }

    fn matches(&self, finding: &Finding) -> bool {
        let is_in_file =
            |file: &String| self.file.parse::<PathPattern>().is_ok_and(|it| it.matches(file.as_ref()));
        let has_function = |name: &String| {
            let region = finding.kernel.as_deref().and_then(Region::function_of_kernel);
            let names = finding.functions.iter().chain(&region).chain(&finding.kernel);
            let mut names = names.flat_map(|name| [&name[..], unqualified(name)]);
            Glob::new(name).map(|it| it.compile_matcher()).is_ok_and(|glob| names.any(|it| glob.is_match(it)))
        };
        self.kind.map_or_else(|| KINDS.iter().any(|it| it.1 == finding.kind), |kind| kind == finding.kind)
            && finding.file.as_ref().map_or(self.file == "*", is_in_file)
            && self.lines.as_ref().is_none_or(|lines| finding.line.is_some_and(|line| lines.contains(&line)))
            && self.function.as_ref().is_none_or(has_function)
    }
}

/// A function's name without its template arguments, and without its class, namespace or module.
fn unqualified(name: &str) -> &str {
    name.split('<').next().and_then(|it| it.rsplit("::").next()).unwrap_or(name)
}

fn kind(name: &str) -> Result<Option<FindingKind>> {
    let known = KINDS.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1);
    let names = KINDS.map(|it| it.0).join(", ");
    ensure!(
        name == "*" || known.is_some(),
        "`{name}` is neither `*` nor a kind that can be suppressed: {names}"
    );
    Ok(known)
}

fn lines(text: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?).filter(|lines| !lines.is_empty() && *lines.start() > 0)
}

/// The findings that the user has said are not to fail a run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Suppressions {
    files: Vec<OsString>,
    entries: Vec<Entry>,
}

impl Suppressions {
    /// Reads suppression files. The error names every bad line.
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        let entries = word_lists::read(files, "the suppressions", Entry::parse)?;
        Ok(Self { files: files.iter().map(Into::into).collect(), entries })
    }

    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(Into::into)
    }

    /// Marks a finding as suppressed if an entry matches it, unless the finding has ended the program.
    pub(super) fn apply(&self, finding: &mut Finding) {
        if finding.suppressed_by.is_none() && !finding.is_fatal {
            finding.suppressed_by =
                self.entries.iter().find(|entry| entry.matches(finding)).map(|entry| entry.place.clone());
        }
    }
}
