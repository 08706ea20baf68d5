//! When kernels and transfers ran.

use maud::{Markup, html};
use wavesim_report::units::time;
use wavesim_report::{Launch, Transfer};

use crate::chart::{Axis, Scale, Ticks, time_unit};
use crate::html::{GREY, colour, shortened};

/// About the most pixels that the timeline is wide. It takes the page's width, and its text keeps its size.
const WIDTH: u64 = 1200;

/// The height of a row, which has a name above its bars.
const ROW: usize = 36;

struct Row {
    name: String,
    is_kernel: bool,
    /// The start and the end of each bar, and how many events it stands for. Events less than a pixel apart share a
    /// bar.
    spans: Vec<(u64, u64, u64)>,
}

pub(super) struct Timeline {
    total_ns: u64,
    rows: Vec<Row>,
}

impl Timeline {
    pub fn new(total_ns: u64) -> Self {
        Self { total_ns, rows: Vec::new() }
    }

    pub fn add_launch(&mut self, launch: &Launch, has_row: bool) {
        if let (Some(start), Some(timing)) = (launch.start_ns, &launch.timing) {
            let name = if has_row { launch.place() } else { "other kernels".into() };
            self.add((name, launch.device), true, start, timing.time_ns);
        }
    }

    pub fn add_transfer(&mut self, transfer: &Transfer) {
        let name = format!("data {}", transfer.direction.phrase());
        self.add((name, transfer.device), false, transfer.start_ns, transfer.time_ns);
    }

    fn add(&mut self, (name, device): (String, u32), is_kernel: bool, start: u64, length: u64) {
        let name = if device == 0 { name } else { format!("GPU {device}: {name}") };
        let place = self.rows.iter().position(|row| row.name == name).unwrap_or_else(|| {
            self.rows.push(Row { name, is_kernel, spans: Vec::new() });
            self.rows.len() - 1
        });
        let (spans, pixel) = (&mut self.rows[place].spans, self.total_ns / WIDTH);
        match spans.last_mut() {
            Some((first, last, count)) if (*first..=*last + pixel).contains(&start) => {
                (*last, *count) = ((*last).max(start + length), *count + 1);
            }
            _ => spans.push((start, start + length, 1)),
        }
    }

    pub fn render(&self) -> Markup {
        let (unit, unit_ns) = time_unit(self.total_ns);
        let ticks = Ticks::new(Scale::Linear, [self.total_ns as f64 / unit_ns]);
        let percent = |value: f64| format!("{:.3}%", 100.0 * ticks.share(value));
        let bottom = self.rows.len() * ROW + 4;
        html! {
            @if !self.rows.is_empty() {
                h3 { "Timeline" }
                svg role="img" aria-label="Transfers and kernels over time" font-size="13"
                    style={ "width:calc(100% - 28px);margin:0 14px;overflow:visible;height:" (bottom + 42) "px" } {
                    @for (value, text) in &ticks.labelled {
                        @let x = percent(*value);
                        line x1=(x) x2=(x) y1="0" y2=(bottom) stroke=(GREY) {}
                        line x1=(x) x2=(x) y1=(bottom) y2=(bottom + 5) stroke="black" {}
                        text x=(x) y=(bottom + 19) text-anchor="middle" { (text) }
                    }
                    line x1="0" x2="100%" y1=(bottom) y2=(bottom) stroke="black" {}
                    text x="50%" y=(bottom + 37) text-anchor="middle" { (Axis::new("time", unit, Scale::Linear).label()) }
                    @for (number, row) in self.rows.iter().enumerate() {
                        text x="3" y=(number * ROW + 15) { (shortened(&row.name, 44)) }
                        // Kernels are solid and transfers hollow. The outline keeps the shortest bar visible.
                        g stroke=(colour(usize::from(!row.is_kernel))) fill=(if row.is_kernel { colour(0) } else { "white".into() }) {
                            @for &(start, end, count) in &row.spans {
                                rect x=(percent(start as f64 / unit_ns)) y=(number * ROW + 20) height="13"
                                    width=(percent((end - start).max(self.total_ns / WIDTH / 4) as f64 / unit_ns)) {
                                    title { (count) " in " (time(end - start)) ", from " (time(start)) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
