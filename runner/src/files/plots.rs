//! The files of a plot: its picture in two formats, and its data.

use std::path::Path;

use anyhow::Result;
use wavesim_views::chart::Chart;

use super::output::{self, OutputFile};
use super::spreadsheet::escape;

/// Writes `NAME.svg`, `NAME.pdf` and `NAME.csv` in a folder.
pub fn write(folder: &Path, name: &str, Chart { drawing, data }: &Chart) -> Result<()> {
    let path = |extension| folder.join(format!("{name}.{extension}"));
    output::replace(&path("svg"), drawing.svg().into_string())?;
    output::replace(&path("pdf"), drawing.pdf())?;
    OutputFile::create(&path("csv"))?.write(|out| {
        let mut csv = csv::Writer::from_writer(out);
        data.iter().try_for_each(|row| csv.write_record(row.iter().map(|cell| escape(cell))))?;
        csv.flush()
    })
}
