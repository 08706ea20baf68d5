//! The HTML and SVG that all pages share.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use wavesim_report::Table;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
pub const COLOURS: [[u8; 3]; 7] =
    [[0, 114, 178], [213, 94, 0], [0, 158, 115], [204, 121, 167], [230, 159, 0], [86, 180, 233], [0, 0, 0]];

/// The colour of whatever is idle.
pub const GREY: &str = "#e3e7ed";

/// One of [`COLOURS`] in CSS's notation. An index past the end wraps round.
pub fn colour(index: usize) -> String {
    let [red, green, blue] = COLOURS[index % COLOURS.len()];
    format!("#{red:02x}{green:02x}{blue:02x}")
}

pub fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string()
}

/// A table as HTML. `first` renders the first cell of each row, given the row's number and the cell's text.
pub fn table(table: &Table, first: impl Fn(usize, &str) -> Markup) -> Markup {
    let Some((headings, rows)) = table.rows().split_first() else { return html! {} };
    let is_figure: Vec<_> = (0..headings.len()).map(|index| table.holds_figures(index)).collect();
    html! {
        .wide { table {
            tr { @for (heading, &is_figure) in headings.iter().zip(&is_figure) { th.figure[is_figure] { (heading) } } }
            @for (number, row) in rows.iter().enumerate() {
                tr { @for (index, (cell, &is_figure)) in row.iter().zip(&is_figure).enumerate() {
                    td.figure[is_figure] { @if index == 0 { (first(number, cell)) } @else { (cell) } }
                } }
            }
        } }
    }
}

/// A bar that is filled to a share of its length.
pub fn bar(share: f64) -> Markup {
    html! { span.bar { span.fill style={ "width:" (format!("{:.1}", 100.0 * share)) "%" } {} } }
}

pub fn picture(label: &str, [width, height]: [usize; 2], shapes: Markup) -> Markup {
    html! {
        svg xmlns="http://www.w3.org/2000/svg" role="img" aria-label=(label) width=(width) height=(height)
            viewBox={ "0 0 " (width) " " (height) } font-family="sans-serif" font-size="12" { (shapes) }
    }
}

/// Renders text in which blank lines separate paragraphs, and backticks mark code.
pub fn prose(text: &str) -> Markup {
    html! {
        @for paragraph in text.split("\n\n").filter(|it| !it.trim().is_empty()) {
            p { (with_code(paragraph)) }
        }
    }
}

/// Renders text in which backticks mark code.
pub fn with_code(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// Cuts text to `most` characters, and marks the cut with an ellipsis.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
