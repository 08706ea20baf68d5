//! Series of points on two axes.

use super::Chart;
use super::axis::{Axis, Ticks};
use super::drawing::{Anchor, Drawing, MARGIN};
use super::font::{self, LINE};
use super::frame::Frame;
use super::style::Style;

const WIDTH: f64 = 480.0;
const FRAME_HEIGHT: f64 = 240.0;

/// The length of the piece of line that stands for a series in the legend.
const SAMPLE: f64 = 40.0;

/// Points that belong together.
pub struct Series {
    /// The series' name in the legend.
    pub name: String,
    /// The x and y of each point.
    pub points: Vec<(f64, f64)>,
    /// Whether a line joins the points.
    pub has_line: bool,
    /// Whether each point has a marker.
    pub has_markers: bool,
}

impl Series {
    fn draw(&self, drawing: &mut Drawing, style: Style, line: &[(f64, f64)], markers: &[(f64, f64)]) {
        if self.has_line && line.len() > 1 {
            drawing.line(line, style.stroke());
        }
        if self.has_markers {
            markers.iter().for_each(|&at| style.mark(drawing, at));
        }
    }
}

/// Series on two axes.
pub struct Plot<'a> {
    /// The title above the plot, which may be empty.
    pub title: &'a str,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The data. If there are several series, a legend under the plot names them.
    pub series: Vec<Series>,
}

impl Plot<'_> {
    /// Lays the plot out. A point that a scale has no place for, such as zero on a logarithmic one, is only in the data.
    pub fn chart(&self) -> Chart {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let x_ticks = Ticks::new(self.x.scale, points().map(|it| it.0));
        let y_ticks = Ticks::new(self.y.scale, points().map(|it| it.1));
        let mut drawing = Drawing::new(self.title, format!("{} against {}", self.y.name, self.x.name), WIDTH);
        let last_label = font::widest(x_ticks.labelled.last().map(|(_, text)| text));
        let top = drawing.height + MARGIN;
        let (left, right) = (Frame::room_for_y_axis(&y_ticks), WIDTH - MARGIN - last_label / 2.0);
        let frame = Frame { left, right, top, bottom: top + FRAME_HEIGHT };
        frame.draw_y_axis(&mut drawing, &self.y, &y_ticks);
        frame.draw_x_axis(&mut drawing, &self.x, &x_ticks);
        frame.draw_edges(&mut drawing);
        for (index, series) in self.series.iter().enumerate() {
            let shown =
                series.points.iter().filter(|it| self.x.scale.shows(it.0) && self.y.scale.shows(it.1));
            let placed = Vec::from_iter(shown.map(|&(x, y)| (frame.x(&x_ticks, x), frame.y(&y_ticks, y))));
            series.draw(&mut drawing, Style(index), &placed, &placed);
        }
        if self.series.len() > 1 {
            self.draw_legend(&mut drawing);
        }
        drawing.height += MARGIN;
        Chart { drawing, data: self.data() }
    }

    /// Names the series under the plot, in as many columns as fit.
    fn draw_legend(&self, drawing: &mut Drawing) {
        let (room, beside_name) = (WIDTH - 2.0 * MARGIN, SAMPLE + 3.0 * MARGIN);
        let names: Vec<_> =
            self.series.iter().map(|it| font::wrapped(&it.name, room - beside_name)).collect();
        let column_width = beside_name + font::widest(names.iter().flatten());
        let columns = ((room / column_width) as usize).clamp(1, names.len());
        let first_left = (WIDTH - columns as f64 * column_width) / 2.0 + MARGIN;
        drawing.height += MARGIN;
        let mut top = drawing.height;
        for (index, (series, lines)) in self.series.iter().zip(&names).enumerate() {
            let column = index % columns;
            if column == 0 {
                top = drawing.height;
            }
            let (left, y) = (first_left + column as f64 * column_width, top + LINE / 2.0);
            series.draw(drawing, Style(index), &[(left, y), (left + SAMPLE, y)], &[(left + SAMPLE / 2.0, y)]);
            for (row, line) in lines.iter().enumerate() {
                drawing.text(line, (left + SAMPLE + MARGIN, y + row as f64 * LINE), Anchor::Start);
            }
            drawing.height = drawing.height.max(top + lines.len().max(1) as f64 * LINE);
        }
    }

    fn data(&self) -> Vec<Vec<String>> {
        let rows = self.series.iter().flat_map(|series| {
            series.points.iter().map(|(x, y)| vec![series.name.clone(), x.to_string(), y.to_string()])
        });
        [vec!["series".into(), self.x.heading(), self.y.heading()]].into_iter().chain(rows).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::super::drawing::Shape;
    use super::super::{Axis, Chart, Plot, Scale, Series};

    fn chart(names: &[&str], points: &[(f64, f64)]) -> Chart {
        let series = |&name: &&str| Series {
            name: name.into(),
            points: points.into(),
            has_line: true,
            has_markers: true,
        };
        let (x, y) = (Axis::new("teams", "", Scale::Log2), Axis::new("time", "us", Scale::Log10));
        Plot { title: "", x, y, series: names.iter().map(series).collect() }.chart()
    }

    #[test]
    fn series_differ_without_their_colours() {
        let shapes = chart(&["a"; 10], &[(2.0, 5.0), (4.0, 7.0)]).drawing.shapes;
        let (mut markers, mut dashes) = (HashSet::new(), HashSet::new());
        for shape in &shapes {
            match shape {
                Shape::Path { points, fill, .. } if points.len() > 3 => {
                    let edge = (points[1].0 - points[0].0).round() as i32;
                    markers.insert((points.len(), edge, fill.is_some()));
                }
                Shape::Path { stroke, .. } => drop(dashes.insert(stroke.dashes)),
                Shape::Text { .. } => {}
            }
        }
        assert_eq!((markers.len(), dashes.len()), (10, 7));
    }

    #[test]
    fn names_stay_text_and_a_point_off_the_scale_is_only_in_the_data() {
        let Chart { drawing, data } = chart(&["<b>\u{1}", "b"], &[(2.0, 0.0), (4.0, 7.5)]);
        let svg = drawing.svg().into_string();
        assert!(svg.contains(">&lt;b&gt; <") && svg.contains(">time (µs)<") && !svg.contains("inf"), "{svg}");
        assert_eq!(data[0], ["series", "teams", "time (us)"]);
        assert_eq!(data[3..], [["b", "2", "0"], ["b", "4", "7.5"]]);
    }

    #[test]
    fn a_pdf_file_holds_its_own_glyphs_and_their_characters() {
        let pdf = chart(&["a"], &[(2.0, 5.0)]).drawing.pdf();
        let text = String::from_utf8_lossy(&pdf);
        assert!(["%PDF-1.4", "/FontFile2", "glyf", "<00B5>"].iter().all(|it| text.contains(it)), "{text}");
        assert!(pdf.len() < 50_000, "{} bytes are more than a subset of the font", pdf.len());
    }
}
