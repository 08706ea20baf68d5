//! A drawing as a PDF file of one page. The file holds the glyphs that it uses, as publishers require.

use std::collections::BTreeMap;

use pdf_writer::types::{CidFontType, FontFlags, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Finish, Name, Pdf, Rect, Ref, Str, TextStr};
use subsetter::GlyphRemapper;
use ttf_parser::GlyphId;

use super::drawing::{Colour, Drawing, Shape};
use super::font::{self, FACE};

const POINTS_PER_PIXEL: f32 = 0.75;

/// The name by which the page refers to its font.
const FONT: Name = Name(b"F");

impl Drawing {
    /// The drawing as a PDF file.
    pub fn pdf(&self) -> Vec<u8> {
        let [catalog, pages, page, contents, info, font] = [1, 2, 3, 4, 5, 6].map(Ref::new);
        let [width, height] = [self.width, self.height].map(|pixels| pixels as f32 * POINTS_PER_PIXEL);
        let (mut content, mut glyphs) = (Content::new(), Glyphs::default());
        // A page's y axis points up, and a drawing's points down.
        content.transform([POINTS_PER_PIXEL, 0.0, 0.0, -POINTS_PER_PIXEL, 0.0, height]);
        content.set_line_join(LineJoinStyle::RoundJoin);
        self.shapes.iter().for_each(|shape| draw(shape, &mut content, &mut glyphs));

        let mut pdf = Pdf::new();
        // By default, LaTeX warns of a figure that has a later version.
        pdf.set_version(1, 4);
        pdf.catalog(catalog).pages(pages);
        pdf.pages(pages).kids([page]).count(1);
        let mut entries = pdf.page(page);
        entries.parent(pages).media_box(Rect::new(0.0, 0.0, width, height)).contents(contents);
        entries.resources().fonts().pair(FONT, font);
        entries.finish();
        pdf.stream(contents, &content.finish());
        pdf.document_info(info).title(TextStr(&self.description)).producer(TextStr("wavesim"));
        glyphs.embed(&mut pdf, font);
        pdf.finish()
    }
}

fn draw(shape: &Shape, content: &mut Content, glyphs: &mut Glyphs) {
    let shares = |colour: Colour| colour.map(|it| f32::from(it) / 255.0);
    match shape {
        Shape::Path { points, stroke, fill } => {
            let [red, green, blue] = shares(stroke.colour);
            content.set_stroke_rgb(red, green, blue).set_line_width(stroke.width as f32);
            content.set_dash_pattern(stroke.dashes.iter().map(|&length| length.into()), 0.0);
            if let Some([red, green, blue]) = fill.map(shares) {
                content.set_fill_rgb(red, green, blue);
            }
            for (index, &(x, y)) in points.iter().enumerate() {
                let step = if index == 0 { Content::move_to } else { Content::line_to };
                step(content, x as f32, y as f32);
            }
            if fill.is_some() {
                content.close_fill_nonzero_and_stroke();
            } else {
                content.stroke();
            }
        }
        Shape::Text { text, at: (x, y), anchor, is_vertical } => {
            let before = font::width(text) * [0.0, 0.5, 1.0][*anchor as usize];
            let matrix = match is_vertical {
                false => [1.0, 0.0, 0.0, -1.0, x - before, *y],
                true => [0.0, -1.0, -1.0, 0.0, *x, y + before],
            };
            content.set_fill_gray(0.0).begin_text().set_font(FONT, font::SIZE as f32);
            content.set_text_matrix(matrix.map(|it| it as f32)).show(Str(&glyphs.encode(text))).end_text();
        }
    }
}

/// The glyphs that a file uses, numbered as they are in its subset of the font.
#[derive(Default)]
struct Glyphs {
    numbers: GlyphRemapper,
    /// The character of each number, which lets a reader search and copy the text.
    characters: BTreeMap<u16, char>,
}

impl Glyphs {
    fn encode(&mut self, text: &str) -> Vec<u8> {
        let encode = |character| {
            let number = self.numbers.remap(font::glyph(character).0);
            self.characters.insert(number, character);
            number.to_be_bytes()
        };
        text.chars().flat_map(encode).collect()
    }

    /// Writes the font as the object `font`, and its parts as the objects after that.
    fn embed(&self, pdf: &mut Pdf, font: Ref) {
        /// Six capitals and a plus sign mark a subset.
        const NAME: Name = Name(b"WAVSIM+DejaVuSans");
        let [descendant, descriptor, file, to_unicode] = [1, 2, 3, 4].map(|it| Ref::new(font.get() + it));
        let system = SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
        pdf.type0_font(font)
            .base_font(NAME)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(descendant)
            .to_unicode(to_unicode);
        let widths = self.numbers.remapped_gids().map(|it| 1000.0 * font::advance(GlyphId(it)) as f32);
        pdf.cid_font(descendant)
            .subtype(CidFontType::Type2)
            .base_font(NAME)
            .system_info(system)
            .font_descriptor(descriptor)
            .cid_to_gid_map_predefined(Name(b"Identity"))
            .widths()
            .consecutive(0, widths);

        let thousandths = |units: i16| 1000.0 * f32::from(units) / f32::from(FACE.units_per_em());
        let ttf_parser::Rect { x_min, y_min, x_max, y_max } = FACE.global_bounding_box();
        let [left, bottom, right, top] = [x_min, y_min, x_max, y_max].map(thousandths);
        pdf.font_descriptor(descriptor)
            .name(NAME)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(0.0)
            .ascent(thousandths(FACE.ascender()))
            .descent(thousandths(FACE.descender()))
            .cap_height(thousandths(FACE.capital_height().unwrap_or(FACE.ascender())))
            .stem_v(0.0)
            .font_file2(file);
        let subset = subsetter::subset(font::file(), 0, &self.numbers).expect("the glyphs are this font's");
        pdf.stream(file, &subset).pair(Name(b"Length1"), subset.len() as i32);

        let mut map = UnicodeCmap::new(Name(b"Custom"), system);
        self.characters.iter().for_each(|(&number, &character)| map.pair(number, character));
        pdf.cmap(to_unicode, &map.finish());
    }
}
