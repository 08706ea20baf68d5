//! The font of plots. wavesim carries it, so layout and PDF files do not depend on what is installed.

use std::sync::LazyLock;

use ttf_parser::{Face, GlyphId};

/// The size of all text, in pixels. A plot of the usual width has text of 7 points in a column of 3.4 inches.
pub const SIZE: f64 = 14.0;

/// The distance between two lines of text.
pub const LINE: f64 = 18.0;

/// The fonts that an SVG file asks for. The others are no wider than the first, by which text is laid out.
pub const FAMILIES: &str = "DejaVu Sans, Helvetica, Arial, sans-serif";

pub static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(file(), 0).expect("DejaVu Sans is a valid font"));

pub fn file() -> &'static [u8] {
    dejavu::sans::regular()
}

/// A character's glyph, which is an empty box if the font lacks it.
pub fn glyph(character: char) -> GlyphId {
    FACE.glyph_index(character).unwrap_or_default()
}

/// A glyph's width, as a share of the font's size.
pub fn advance(glyph: GlyphId) -> f64 {
    f64::from(FACE.glyph_hor_advance(glyph).unwrap_or(0)) / f64::from(FACE.units_per_em())
}

/// The width of a line of text, in pixels.
pub fn width(text: &str) -> f64 {
    text.chars().map(|character| SIZE * advance(glyph(character))).sum()
}

/// The width of the longest of some lines.
pub fn widest<'a>(lines: impl IntoIterator<Item = &'a String>) -> f64 {
    lines.into_iter().map(|line| width(line)).fold(0.0, f64::max)
}

/// Breaks text into lines of at most `most` pixels: between words, or within a word that is longer than a line.
pub fn wrapped(text: &str, most: f64) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if width(&format!("{line} {word}")) <= most => line.push(' '),
            _ => lines.push(String::new()),
        }
        for character in word.chars() {
            match lines.last_mut() {
                Some(line) if width(&format!("{line}{character}")) <= most => line.push(character),
                _ => lines.push(character.into()),
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::{width, wrapped};

    #[test]
    fn text_is_broken_between_words_unless_one_is_too_long() {
        assert_eq!(wrapped("11 22\n33 4444444", width("00 00")), ["11 22", "33", "4444", "444"]);
    }
}
