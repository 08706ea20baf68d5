//! The findings of all tests as SARIF.

use std::io::{self, Write};

use wavesim_report::Finding;
use wavesim_views::Sarif;

use super::record::{Results, Verdict};

/// Writes the log. A finding that several targets share is there once, and one without a line is at its test's file.
pub fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let root = std::env::current_dir()?;
    let mut log = Sarif::new(&root);
    for is_expected in [false, true] {
        let mut findings = Vec::new();
        for record in
            results.tests.iter().filter(|it| (it.verdict == Verdict::ExpectedFailure) == is_expected)
        {
            for finding in record.attempt.findings.iter().cloned() {
                let file = finding.file.clone().or_else(|| Some(record.file.clone()));
                let finding = Finding { file, line: finding.line.or(Some(1)), ..finding };
                finding
                    .with_note(format!("found by {} on {}", record.file, record.target))
                    .join(&mut findings);
            }
        }
        findings.iter().for_each(|finding| log.add(finding, is_expected));
    }
    log.write(out)
}
