//! What a compiler's command line asks for.

use std::ffi::OsString;
use std::path::Path;

/// The language of a source file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

impl Language {
    pub fn of(file: &Path) -> Option<Self> {
        match file.extension()?.to_str()? {
            "c" => Some(Self::C),
            "C" | "cc" | "cp" | "cpp" | "cxx" | "c++" => Some(Self::Cxx),
            other => ["f", "for", "f77", "f90", "f95", "f03", "f08"]
                .contains(&&*other.to_lowercase())
                .then_some(Self::Fortran),
        }
    }
}

/// Flags whose value is the next word.
const TAKES_VALUE: &[&str] = &[
    "-o",
    "-x",
    "-I",
    "-L",
    "-D",
    "-U",
    "-MF",
    "-MT",
    "-MQ",
    "-include",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-mllvm",
    "-Xlinker",
    "-Xclang",
    "-Xoffload-linker",
    "-Xopenmp-target",
    "-Xarch_device",
    "-Xarch_host",
    "-target",
    "-z",
];

/// Flags that stop before the link.
const STOPS: &[&str] = &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--offload-device-only", "-r"];

#[derive(Default)]
pub(super) struct CommandLine {
    pub has_input: bool,
    pub has_fortran: bool,
    pub stops_early: bool,
    /// The last level of optimisation: 0, 1, or 2 for anything more.
    pub level: u8,
}

impl CommandLine {
    pub fn new(arguments: &[OsString]) -> Self {
        let mut line = Self::default();
        line.read(arguments.iter().map(|word| word.to_string_lossy().into_owned()), 0);
        line
    }

    fn read(&mut self, mut words: impl Iterator<Item = String>, depth: u32) {
        while let Some(word) = words.next() {
            if TAKES_VALUE.contains(&&word[..]) {
                words.next();
            } else if let (Some(file), ..8) = (word.strip_prefix('@'), depth) {
                let text = std::fs::read_to_string(file).unwrap_or_default();
                let words: Vec<_> =
                    text.split_whitespace().map(|word| word.trim_matches('"').to_owned()).collect();
                self.read(words.into_iter(), depth + 1);
            } else if let Some(level) = word.strip_prefix("-O") {
                self.level = match level {
                    "0" => 0,
                    "" | "1" | "g" => 1,
                    _ => 2,
                };
            } else if word == "-" || !word.starts_with('-') {
                self.has_input = true;
                self.has_fortran |= Language::of(word.as_ref()) == Some(Language::Fortran);
            } else {
                self.stops_early |= STOPS.contains(&&word[..]);
            }
        }
    }

    pub fn links(&self) -> bool {
        self.has_input && !self.stops_early
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> CommandLine {
        CommandLine::new(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn only_a_line_with_inputs_and_no_stop_links() {
        let lines = ["a.c -o a", "a.o b.o", "-c a.c", "--version", "-o a -I include", "-MD -MF a.d a.c"];
        assert_eq!(lines.map(|line| read(line).links()), [true, true, false, false, false, true]);
    }

    #[test]
    fn the_last_level_counts_and_values_are_not_inputs() {
        assert_eq!(
            ["a.c", "-O2 a.c -O0", "-Og a.c", "-O0 a.c -Os"].map(|line| read(line).level),
            [0, 0, 1, 2]
        );
        assert!(read("a.F90").has_fortran && !read("a.c -o a.f").has_fortran);
    }
}
