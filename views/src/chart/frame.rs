//! The rectangle in which data is drawn, with its ticks, its grid and the names of its axes.

use super::axis::{Axis, Ticks};
use super::drawing::{Anchor, Drawing, MARGIN, Stroke};
use super::font::{self, LINE};

/// The length of a labelled tick.
const TICK: f64 = 5.0;

/// The edges of the rectangle, in pixels of its drawing.
pub struct Frame {
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

impl Frame {
    /// The pixels that a y axis needs to the left of the frame.
    pub fn room_for_y_axis(ticks: &Ticks) -> f64 {
        (MARGIN + LINE + 3.0 * TICK + font::widest(ticks.labelled.iter().map(|(_, text)| text))).ceil()
    }

    pub fn x(&self, ticks: &Ticks, value: f64) -> f64 {
        self.left + ticks.share(value) * (self.right - self.left)
    }

    pub fn y(&self, ticks: &Ticks, value: f64) -> f64 {
        self.bottom - ticks.share(value) * (self.bottom - self.top)
    }

    /// Draws the x axis under the frame, and extends the drawing to below its name.
    pub fn draw_x_axis(&self, drawing: &mut Drawing, axis: &Axis, ticks: &Ticks) {
        let Self { left, right, top, bottom } = *self;
        let mut free_from = f64::MIN;
        for (value, text) in &ticks.labelled {
            let (x, half) = (self.x(ticks, *value), font::width(text) / 2.0);
            drawing.line([(x, top), (x, bottom)], Stroke::GRID);
            drawing.line([(x, bottom), (x, bottom + TICK)], Stroke::AXIS);
            // A label that would touch the one before it is left out.
            if x - half > free_from {
                drawing.text(text, (x, bottom + TICK + LINE / 2.0), Anchor::Middle);
                free_from = x + half + TICK;
            }
        }
        for x in ticks.minor.iter().map(|&value| self.x(ticks, value)) {
            drawing.line([(x, bottom), (x, bottom + TICK / 2.0)], Stroke::AXIS);
        }
        drawing.height = bottom + 2.0 * TICK + LINE;
        drawing.add_centred(&axis.label(), left..right);
    }

    pub fn draw_y_axis(&self, drawing: &mut Drawing, axis: &Axis, ticks: &Ticks) {
        let Self { left, right, top, bottom } = *self;
        for (value, text) in &ticks.labelled {
            let y = self.y(ticks, *value);
            drawing.line([(left, y), (right, y)], Stroke::GRID);
            drawing.line([(left - TICK, y), (left, y)], Stroke::AXIS);
            drawing.text(text, (left - 1.6 * TICK, y), Anchor::End);
        }
        for y in ticks.minor.iter().map(|&value| self.y(ticks, value)) {
            drawing.line([(left - TICK / 2.0, y), (left, y)], Stroke::AXIS);
        }
        drawing.vertical_text(&axis.label(), (MARGIN + font::SIZE, (top + bottom) / 2.0));
    }

    /// Draws the left and the bottom edge, over the grid.
    pub fn draw_edges(&self, drawing: &mut Drawing) {
        drawing
            .line([(self.left, self.top), (self.left, self.bottom), (self.right, self.bottom)], Stroke::AXIS);
    }
}
