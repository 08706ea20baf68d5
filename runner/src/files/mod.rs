//! Reading and writing the user's files.

pub mod output;
pub mod pattern;
pub(crate) mod plots;
pub(crate) mod reports;
pub(crate) mod spreadsheet;
pub(crate) mod word_lists;
