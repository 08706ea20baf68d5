//! How each series of a plot looks. Markers and dashes tell series apart in black and white.

use std::f64::consts::TAU;

use super::drawing::{Drawing, Position, Stroke};
use crate::html::COLOURS;

/// Regular polygons, as their corners, the turn of the first corner from the top, and the radius in pixels: a circle, a
/// square, a triangle, a diamond, and a triangle on its tip.
const MARKERS: [(u8, f64, f64); 5] =
    [(24, 0.0, 3.6), (4, 0.125, 4.6), (3, 0.0, 4.8), (4, 0.0, 4.6), (3, 0.5, 4.8)];

const DASHES: [&[u8]; 7] = [&[], &[7, 4], &[2, 3], &[8, 3, 2, 3], &[13, 4], &[7, 3, 2, 3, 2, 3], &[2, 7]];

/// The look of the series with this index. The first 70 differ in marker or in dashes.
#[derive(Clone, Copy)]
pub struct Style(pub usize);

impl Style {
    pub fn stroke(self) -> Stroke {
        Stroke { colour: COLOURS[self.0 % COLOURS.len()], width: 1.6, dashes: DASHES[self.0 % DASHES.len()] }
    }

    /// Draws a marker. Those of every other series are hollow, and let a marker under them show.
    pub fn mark(self, drawing: &mut Drawing, (x, y): Position) {
        let (corners, turn, radius) = MARKERS[self.0 % MARKERS.len()];
        let angles = (0..=corners).map(|corner| TAU * (turn + f64::from(corner) / f64::from(corners)));
        let points = Vec::from_iter(angles.map(|it| (x + radius * it.sin(), y - radius * it.cos())));
        let stroke = Stroke { dashes: &[], ..self.stroke() };
        match self.0 % 2 {
            0 => drawing.polygon(points, stroke, stroke.colour),
            _ => drawing.line(points, stroke),
        }
    }
}
