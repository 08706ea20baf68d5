//! A picture made of paths and text, and its SVG.

use maud::{Markup, html};

use super::font;

pub(super) type Colour = [u8; 3];

/// Pixels from the left, and from the top.
pub(super) type Position = (f64, f64);

/// The space that is left clear round a drawing.
pub(super) const MARGIN: f64 = 8.0;

/// How a line is drawn.
#[derive(Clone, Copy)]
pub(super) struct Stroke {
    pub colour: Colour,
    pub width: f64,
    /// The lengths of dashes and gaps in turn. A solid line has none.
    pub dashes: &'static [u8],
}

impl Stroke {
    pub const AXIS: Self = Self { colour: [0; 3], width: 1.0, dashes: &[] };
    pub const GRID: Self = Self { colour: [222; 3], ..Self::AXIS };
}

/// The point of a text that is at its position.
#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

pub(super) enum Shape {
    /// Straight lines through some points. A path with a fill is closed.
    Path { points: Vec<Position>, stroke: Stroke, fill: Option<Colour> },
    /// A line of text, whose position is on its baseline. A vertical one reads upwards.
    Text { text: String, at: Position, anchor: Anchor, is_vertical: bool },
}

/// A picture that can be written as SVG or as PDF.
pub struct Drawing {
    /// What the picture shows, for a screen reader and for the properties of a file.
    pub(super) description: String,
    pub(super) width: f64,
    pub(super) height: f64,
    /// The shapes, from the back to the front.
    pub(super) shapes: Vec<Shape>,
}

impl Drawing {
    /// Starts a drawing that holds only its title, if it has one. Its height grows as rows are added.
    pub(super) fn new(title: &str, description: String, width: f64) -> Self {
        let description = without_controls(if title.is_empty() { &description } else { title });
        let mut drawing = Self { description, width: width.ceil(), height: MARGIN, shapes: Vec::new() };
        drawing.add_centred(title, MARGIN..width - MARGIN);
        drawing
    }

    /// Adds rows of text at the bottom, centred within a span of the width.
    pub(super) fn add_centred(&mut self, text: &str, span: std::ops::Range<f64>) {
        for line in font::wrapped(text, span.end - span.start) {
            self.text(&line, ((span.start + span.end) / 2.0, self.height + font::LINE / 2.0), Anchor::Middle);
            self.height += font::LINE;
        }
    }

    pub(super) fn line(&mut self, points: impl Into<Vec<Position>>, stroke: Stroke) {
        self.shapes.push(Shape::Path { points: points.into(), stroke, fill: None });
    }

    pub(super) fn polygon(&mut self, points: impl Into<Vec<Position>>, stroke: Stroke, fill: Colour) {
        self.shapes.push(Shape::Path { points: points.into(), stroke, fill: Some(fill) });
    }

    /// Adds a line of text, the middle of whose digits is at the height `y`.
    pub(super) fn text(&mut self, text: &str, (x, y): Position, anchor: Anchor) {
        let at = (x, y + 0.36 * font::SIZE);
        self.shapes.push(Shape::Text { text: without_controls(text), at, anchor, is_vertical: false });
    }

    pub(super) fn vertical_text(&mut self, text: &str, at: Position) {
        let text = without_controls(text);
        self.shapes.push(Shape::Text { text, at, anchor: Anchor::Middle, is_vertical: true });
    }

    /// The drawing as SVG, for a file or for a page.
    pub fn svg(&self) -> Markup {
        html! {
            svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label=(self.description)
                width=(self.width) height=(self.height) viewBox={ "0 0 " (self.width) " " (self.height) }
                font-family=(font::FAMILIES) font-size=(font::SIZE) stroke-linejoin="round" {
                rect width="100%" height="100%" fill="white" {}
                @for shape in &self.shapes { (shape.svg()) }
            }
        }
    }
}

impl Shape {
    fn svg(&self) -> Markup {
        let css = |[red, green, blue]: Colour| format!("#{red:02x}{green:02x}{blue:02x}");
        match self {
            Self::Path { points, stroke, fill } => {
                let points = Vec::from_iter(points.iter().map(|(x, y)| format!("{x:.2},{y:.2}"))).join(" ");
                let dashes = Vec::from_iter(stroke.dashes.iter().map(u8::to_string)).join(" ");
                html! {
                    path d={ "M" (points) @if fill.is_some() { "Z" } } fill=(fill.map_or("none".into(), css))
                        stroke=(css(stroke.colour)) stroke-width=(stroke.width)
                        stroke-dasharray=[(!dashes.is_empty()).then_some(dashes)] {}
                }
            }
            Self::Text { text, at: (x, y), anchor, is_vertical } => html! {
                text x=(format!("{x:.1}")) y=(format!("{y:.1}")) text-anchor=(["start", "middle", "end"][*anchor as usize])
                    transform=[is_vertical.then(|| format!("rotate(-90 {x:.1} {y:.1})"))] { (text) }
            },
        }
    }
}

/// XML has no way to write most control characters, so they become spaces.
fn without_controls(text: &str) -> String {
    text.replace(char::is_control, " ")
}
