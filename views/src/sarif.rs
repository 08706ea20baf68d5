//! Findings as a log in SARIF 2.1.0, from which code review shows them at their lines.

use std::io::{self, Write};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use wavesim_report::Finding;

/// The characters of a path that a URI has in escaped form.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The name by which a log refers to its root folder.
const ROOT: &str = "SRCROOT";

/// A log that is being gathered.
pub struct Sarif<'a> {
    root: &'a Path,
    results: Vec<Value>,
}

fn escaped(path: &Path) -> String {
    utf8_percent_encode(&path.to_string_lossy(), ESCAPED).to_string()
}

/// A message that stays plain text. SARIF has braces for placeholders, and writes links as Markdown does.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}

impl<'a> Sarif<'a> {
    /// An empty log. Files within `root`, which is absolute, get paths that are relative to it.
    pub fn new(root: &'a Path) -> Self {
        Self { root, results: Vec::new() }
    }

    fn location(&self, file: &str, line: Option<u32>) -> Value {
        let path = self.root.join(file);
        let artifact = match path.strip_prefix(self.root) {
            Ok(relative) => json!({"uri": escaped(relative), "uriBaseId": ROOT}),
            Err(_) => json!({"uri": format!("file://{}", escaped(&path))}),
        };
        json!({"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line.unwrap_or(1).max(1)}}})
    }

    /// Adds a finding. One that `is_expected` is marked as suppressed.
    pub fn add(&mut self, finding: &Finding, is_expected: bool) {
        let kernel = finding.kernel.iter().map(|kernel| format!("in kernel {kernel}"));
        let lines = [finding.message.clone()].into_iter().chain(kernel).chain(finding.notes.iter().cloned());
        let other = finding.other.iter().filter_map(|other| {
            let mut location = self.location(other.file.as_ref()?, other.line);
            location["message"] =
                message(if other.writes { "the other access, a write" } else { "the other access, a read" });
            Some(location)
        });
        let result = json!({
            "ruleId": finding.kind,
            "level": "error",
            "message": message(&Vec::from_iter(lines).join("\n")),
            "locations": Vec::from_iter(finding.file.iter().map(|file| self.location(file, finding.line))),
            "relatedLocations": Vec::from_iter(other),
            "occurrenceCount": finding.count,
            "suppressions": Vec::from_iter(is_expected.then(|| json!({"kind": "external"}))),
        });
        self.results.push(result);
    }

    /// Writes the log.
    pub fn write(self, out: &mut dyn Write) -> io::Result<()> {
        let mut rules = Vec::from_iter(self.results.iter().filter_map(|result| result["ruleId"].as_str()));
        rules.sort_unstable();
        rules.dedup();
        let rules = Vec::from_iter(rules.into_iter().map(|id| json!({"id": id})));
        let run = json!({
            "tool": {"driver": {"name": "wavesim", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "originalUriBaseIds": {ROOT: {"uri": format!("file://{}", escaped(&self.root.join("")))}},
            "results": self.results,
        });
        serde_json::to_writer_pretty(&mut *out, &json!({"version": "2.1.0", "runs": [run]}))?;
        writeln!(out)
    }
}

#[cfg(test)]
mod tests {
    use wavesim_report::FindingKind;

    use super::*;

    fn result_of(file: &str, text: &str) -> Value {
        let (mut log, mut written) = (Sarif::new(Path::new("/project")), Vec::new());
        log.add(&Finding { file: Some(file.into()), ..Finding::new(FindingKind::Trap, text) }, false);
        log.write(&mut written).unwrap();
        serde_json::from_slice::<Value>(&written).unwrap()["runs"][0]["results"][0].take()
    }

    #[test]
    fn paths_are_relative_within_the_root_and_escaped() {
        for (file, uri) in [
            ("/project/src/a b#1.c", "src/a%20b%231.c"),
            ("./é.c", "%C3%A9.c"),
            ("/projects/x.c", "file:///projects/x.c"),
        ] {
            assert_eq!(
                result_of(file, "")["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
                uri
            );
        }
    }

    #[test]
    fn a_message_makes_no_link_and_no_placeholder() {
        assert_eq!(result_of("x.c", "a[1] [here](x) {0}")["message"]["text"], "a[1] [here] (x) {{0}}");
    }
}
