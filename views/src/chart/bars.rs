//! Horizontal bars, one for each of some named things.

use super::Chart;
use super::axis::{Axis, Ticks};
use super::drawing::{Anchor, Drawing, MARGIN, Stroke};
use super::font::{self, LINE};
use super::frame::Frame;
use crate::html::COLOURS;

const FRAME_WIDTH: f64 = 300.0;
const THICKNESS: f64 = 16.0;

/// A name is broken into lines of this width, or of its longest word's, as long as that is at most twice as much.
const NAME_WIDTH: f64 = 220.0;

pub struct Bar {
    pub name: String,
    /// The bar's length, if it has one.
    pub value: Option<f64>,
    /// The text at the bar's end.
    pub note: String,
}

pub struct Bars<'a> {
    pub title: &'a str,
    /// What the bars' names are values of.
    pub category: String,
    pub axis: Axis,
    pub bars: Vec<Bar>,
}

impl Bars<'_> {
    pub fn chart(&self) -> Chart {
        let Self { title, category, axis, bars } = self;
        let ticks = Ticks::new(axis.scale, bars.iter().filter_map(|bar| bar.value));
        let words = bars.iter().flat_map(|bar| bar.name.split_whitespace());
        let name_width = words.map(font::width).fold(NAME_WIDTH, f64::max).min(2.0 * NAME_WIDTH);
        let names: Vec<_> = bars.iter().map(|bar| font::wrapped(&bar.name, name_width)).collect();
        let height = |lines: &Vec<String>| lines.len().max(1) as f64 * LINE + MARGIN;

        let left = (2.0 * MARGIN + font::widest(names.iter().flatten())).ceil();
        let right = left + FRAME_WIDTH;
        let end = |bar: &Bar| left + FRAME_WIDTH * bar.value.map_or(0.0, |value| ticks.share(value));
        let last_label = font::widest(ticks.labelled.last().map(|(_, text)| text));
        let notes = bars.iter().map(|bar| end(bar) + MARGIN + font::width(&bar.note));
        let width = notes.fold(right + last_label / 2.0, f64::max) + MARGIN;
        let mut drawing = Drawing::new(title, format!("{} for each {category}", axis.name), width);
        let mut top = drawing.height + MARGIN;
        let frame = Frame { left, right, top, bottom: top + names.iter().map(height).sum::<f64>() };
        frame.draw_x_axis(&mut drawing, axis, &ticks);
        for (bar, lines) in bars.iter().zip(&names) {
            for (row, line) in lines.iter().enumerate() {
                let y = top + (MARGIN + LINE) / 2.0 + row as f64 * LINE;
                drawing.text(line, (left - MARGIN, y), Anchor::End);
            }
            let (end, middle) = (end(bar), top + height(lines) / 2.0);
            if bar.value.is_some() {
                let (upper, lower) = (middle - THICKNESS / 2.0, middle + THICKNESS / 2.0);
                let corners = [(left, upper), (end, upper), (end, lower), (left, lower)];
                drawing.polygon(corners, Stroke::AXIS, COLOURS[0]);
            }
            drawing.text(&bar.note, (end + MARGIN, middle), Anchor::Start);
            top += height(lines);
        }
        frame.draw_edges(&mut drawing);
        drawing.height += MARGIN;

        let rows =
            bars.iter().map(|it| vec![it.name.clone(), it.value.map_or(String::new(), |it| it.to_string())]);
        Chart { drawing, data: [vec![category.clone(), axis.heading()]].into_iter().chain(rows).collect() }
    }
}
