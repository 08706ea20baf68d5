//! A run's tables as CSV files in a folder. Each has the fields of the JSON report that it is named after.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};
use wavesim_report::{KernelReport, Totals};

use crate::files::output::{self, Format, OutputFile};
use crate::files::spreadsheet;

/// The files' names, without their extension.
const NAMES: [&str; 6] = ["kernels", "diagnoses", "lines", "instructions", "functions", "stacks"];

/// The files of a folder, which are known to be writable.
pub struct TableFiles(Vec<OutputFile>);

impl TableFiles {
    /// Makes the folder if need be. Refuses to replace a file that is not an earlier table, or that is among `inputs`.
    pub fn create(folder: &Path, inputs: &[PathBuf]) -> Result<Self> {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let paths = NAMES.map(|name| folder.join(name).with_extension("csv"));
        output::check_no_clash(
            &paths.each_ref().map(|path| ("--csv", Format::Table, Some(&**path))),
            inputs,
        )?;
        paths.iter().map(|path| OutputFile::create(path)).collect::<Result<_>>().map(Self)
    }

    pub fn write(self, totals: &Totals) -> Result<()> {
        let mut tables = NAMES.map(|_| Vec::new());
        for mut kernel in totals.kernels.iter().map(KernelReport::from) {
            let (name, [kernels, diagnoses, lines, instructions, functions, stacks]) =
                (kernel.kernel.clone(), &mut tables);
            add_rows(diagnoses, &name, &std::mem::take(&mut kernel.diagnoses));
            if let Some(profile) = kernel.profile.take() {
                add_rows(lines, &name, &profile.lines);
                add_rows(instructions, &name, &profile.instructions);
                add_rows(functions, &name, &profile.functions);
                add_rows(stacks, &name, &profile.stacks);
            }
            add_rows(kernels, &name, &[kernel]);
        }
        let mut files = self.0.into_iter().zip(tables);
        files.try_for_each(|(file, rows)| {
            file.check_again("--csv", Format::Table)?.write(|out| write_rows(out, &rows))
        })
    }
}

/// The name and the text of each cell.
type Row = Vec<(String, String)>;

fn add_rows(table: &mut Vec<Row>, kernel: &str, rows: &[impl Serialize]) {
    table.extend(rows.iter().map(|fields| {
        let mut row = vec![("kernel".into(), spreadsheet::escape(kernel))];
        add_cells(&mut row, "", json!(fields));
        row
    }));
}

/// Adds a cell for each number and text in a value, named by its path, such as `wave_cycles.memory`. Lists are left out.
fn add_cells(row: &mut Row, path: &str, value: Value) {
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                add_cells(row, &if path.is_empty() { name } else { format!("{path}.{name}") }, value);
            }
        }
        Value::Null | Value::Array(_) => {}
        Value::String(text) => row.push((path.into(), spreadsheet::escape(&text))),
        other => row.push((path.into(), other.to_string())),
    }
}

/// Writes the kernel's column first, and then every column that any row has, in order of name.
fn write_rows(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    let mut columns = Vec::from_iter(rows.iter().flatten().map(|(name, _)| &name[..]).chain(["kernel"]));
    columns.sort_by_key(|&name| (name != "kernel", name));
    columns.dedup();
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(&columns)?;
    for row in rows {
        let cell = |column: &&str| row.iter().find(|(name, _)| name == column).map_or("", |(_, text)| text);
        writer.write_record(columns.iter().map(cell))?;
    }
    writer.flush()
}
