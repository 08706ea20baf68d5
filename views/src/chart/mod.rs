//! Plots for pages and for print.
//!
//! A `plot` of series or a chart of `bars` is laid out along its `axis` or axes as a `drawing` of paths and text, which
//! is then written as SVG or as `pdf`. Both formats therefore show the same picture.

mod axis;
mod bars;
mod drawing;
mod font;
mod frame;
mod pdf;
mod plot;
mod style;

pub use axis::{Axis, Scale};
pub(crate) use axis::{Ticks, time_unit};
pub(crate) use bars::{Bar, Bars};
pub use drawing::Drawing;
pub use plot::{Plot, Series};

/// A picture, and the data that it shows.
pub struct Chart {
    /// The picture.
    pub drawing: Drawing,
    /// The headings of the data's columns, and then a row for each point or bar.
    pub data: Vec<Vec<String>>,
}
