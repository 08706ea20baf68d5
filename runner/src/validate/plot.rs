//! Draws a curve as it was measured and as it was simulated.

use std::path::Path;

use anyhow::Result;
use wavesim_views::chart::{Axis, Plot, Scale, Series};

use super::results::Score;
use crate::files::plots;

/// More measured points than this get no markers, which would hide their line.
const MOST_MARKERS: usize = 24;

pub fn write(curve: &Score, folder: &Path) -> Result<()> {
    let name = curve.name.replace(|it: char| !it.is_alphanumeric() && it != '_', "-");
    let (along, unit) = parameter(curve.along.unwrap_or("point"));
    let scale = Scale::for_parameter(&Vec::from_iter(curve.measured.iter().map(|it| it.0)));
    let has_markers = curve.measured.len() <= MOST_MARKERS;
    let simulated = curve.points.iter().map(|it| (it.x, it.simulated)).collect();
    let plot = Plot {
        title: &format!("{}: {:.1}% error", curve.name, curve.error_percent),
        x: Axis::new(&along, unit, scale),
        y: Axis::new(quantity(&curve.unit), &curve.unit, Scale::Linear),
        series: vec![
            Series { name: "measured".into(), points: curve.measured.clone(), has_line: true, has_markers },
            Series { name: "simulated".into(), points: simulated, has_line: false, has_markers: true },
        ],
    };
    plots::write(folder, &name, &plot.chart())
}

/// The name and the unit of the parameter in a column of measurements.
fn parameter(column: &str) -> (String, &'static str) {
    match column {
        "footprint_kib" => ("footprint".into(), "KiB"),
        "bytes" => ("size".into(), "bytes"),
        "block_size" => ("team size".into(), "threads"),
        "parameter" => ("stride or block width".into(), "elements"),
        count => (count.replace('_', " "), ""),
    }
}

/// What a unit of measurements measures.
fn quantity(unit: &str) -> &'static str {
    match &unit.to_lowercase()[..] {
        "cycles" | "ns" | "us" | "ms" | "s" => "time",
        rate if rate.contains("b/") || rate.contains("bytes/") => "bandwidth",
        rate if rate.contains('/') || rate.ends_with("ops") => "throughput",
        _ => "value",
    }
}
