//! Patterns that pick files by their paths.

use std::path::Path;
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};

/// A glob that matches the end of a file's path, or of the path of any folder that the file is in.
#[derive(Clone, Debug)]
pub struct PathPattern(GlobMatcher);

impl PathPattern {
    pub(crate) fn matches(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.0.is_match(path))
    }
}

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let tidy = text.trim_start_matches("./").trim_end_matches('/');
        if tidy.is_empty() {
            return Err(format!("`{text}` is not a pattern: it names no file or folder"));
        }
        let glob = if tidy.starts_with('/') { tidy.into() } else { format!("**/{tidy}") };
        match GlobBuilder::new(&glob).literal_separator(true).build() {
            Ok(glob) => Ok(Self(glob.compile_matcher())),
            Err(error) => Err(format!("`{text}` is not a pattern: {}", error.kind())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names_at_the_end_of_a_path_or_of_its_folders() {
        let matches = |text: &&str| text.parse::<PathPattern>().unwrap().matches("/all/loops/sum.c".as_ref());
        let hits = ["sum.c", "*.{c,f90}", "loops", "./loops/", "loops/s?m.*", "all/**/sum.c", "/all", "*"];
        assert_eq!(hits.iter().find(|text| !matches(text)), None);
        assert_eq!(["um.c", "sum", "all/*.c", "/loops", "*.cpp"].into_iter().find(matches), None);
    }
}
