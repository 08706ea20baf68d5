//! Axes: their names, their scales, and ticks at round values.

use wavesim_report::units::grouped;

/// The most intervals between the labelled ticks of a logarithmic axis.
const MOST_POWERS: f64 = 7.0;

/// How an axis lays out its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Evenly spaced, and including zero.
    Linear,
    /// Spaced by their logarithms, with ticks at powers of two.
    Log2,
    /// Spaced by their logarithms, with ticks at powers of ten.
    Log10,
}

impl Scale {
    /// The scale that keeps these values of a parameter apart.
    pub fn for_parameter(values: &[f64]) -> Self {
        let (least, most) = ends(values.iter().copied());
        let powers_of_two = values.iter().filter(|it| it.log2().fract() == 0.0).count();
        match most / least {
            _ if least <= 0.0 => Self::Linear,
            4.0.. if 2 * powers_of_two > values.len() => Self::Log2,
            200.0.. => Self::Log10,
            _ => Self::Linear,
        }
    }

    /// Whether the scale has a place for a value.
    pub(super) fn shows(self, value: f64) -> bool {
        self.position(value).is_finite()
    }

    fn position(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log2 => value.log2(),
            Self::Log10 => value.log10(),
        }
    }
}

/// What an axis shows.
pub struct Axis {
    /// The quantity.
    pub name: String,
    /// Its unit, which is empty for a count.
    pub unit: String,
    /// How its values are laid out.
    pub scale: Scale,
}

impl Axis {
    /// An axis for a quantity in a unit.
    pub fn new(name: &str, unit: &str, scale: Scale) -> Self {
        Self { name: name.into(), unit: unit.into(), scale }
    }

    /// The name and the unit, as the heading of a column of data.
    pub(super) fn heading(&self) -> String {
        self.with_unit(&self.unit)
    }

    /// The name and the unit, as they are printed beside the axis.
    pub(crate) fn label(&self) -> String {
        self.with_unit(if self.unit == "us" { "µs" } else { &self.unit })
    }

    fn with_unit(&self, unit: &str) -> String {
        if unit.is_empty() { self.name.clone() } else { format!("{} ({unit})", self.name) }
    }
}

/// The unit for times of up to `most_ns`, and the nanoseconds in it.
pub(crate) fn time_unit(most_ns: u64) -> (&'static str, f64) {
    match most_ns {
        ..2_000_000 => ("us", 1e3),
        2_000_000..2_000_000_000 => ("ms", 1e6),
        _ => ("s", 1e9),
    }
}

/// The range of an axis, and its ticks.
pub(crate) struct Ticks {
    scale: Scale,
    /// The positions of the two ends. On a logarithmic scale they are exponents.
    range: (f64, f64),
    /// The value and the text of each labelled tick.
    pub labelled: Vec<(f64, String)>,
    /// The values of the ticks between those.
    pub minor: Vec<f64>,
}

impl Ticks {
    /// The ticks of an axis that starts and ends at round values, and holds all the `values` that the scale can show.
    pub fn new(scale: Scale, values: impl IntoIterator<Item = f64>) -> Self {
        let positions: Vec<_> =
            values.into_iter().map(|it| scale.position(it)).filter(|it| it.is_finite()).collect();
        let (least, most) = ends(positions.iter().copied());
        match scale {
            Scale::Linear => {
                Self::linear(least.min(0.0), most.max(0.0), positions.iter().all(|it| it.fract() == 0.0))
            }
            Scale::Log2 | Scale::Log10 => Self::logarithmic(scale, least.floor(), most.ceil()),
        }
    }

    /// Ticks at multiples of 1, 2 or 5 times a power of ten. Whole numbers get no ticks at fractions.
    fn linear(least: f64, most: f64, are_whole: bool) -> Self {
        let most = if most > least { most } else { least + 1.0 };
        let rough = (most / 6.0 - least / 6.0).max(if are_whole { 1.0 } else { f64::MIN_POSITIVE });
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|&it| it >= rough);
        let step = step.unwrap_or(10.0 * power);
        let (first, last) = ((least / step + 1e-9).floor(), (most / step - 1e-9).ceil());
        let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        let values = (first as i32..=last as i32).map(|count| f64::from(count) * step);
        let labelled = values.map(|value| (value, number(value, decimals))).collect();
        Self { scale: Scale::Linear, range: (first * step, last * step), labelled, minor: Vec::new() }
    }

    fn logarithmic(scale: Scale, first: f64, last: f64) -> Self {
        let (last, base) = (last.max(first + 1.0), if scale == Scale::Log2 { 2f64 } else { 10.0 });
        let stride = ((last - first) / MOST_POWERS).ceil() as i32;
        let has_short_numbers = base.powf(last) < 2e5 && base.powf(first) > 5e-4;
        let label = |exponent: i32| match base.powi(exponent) {
            value if has_short_numbers => (value, number(value, (-exponent).max(0) as usize)),
            value => (value, format!("{base}{}", superscript(exponent))),
        };
        let exponents = first as i32..=last as i32;
        let labelled = exponents.clone().filter(|it| it % stride == 0).map(label).collect();
        let multiples = if stride == 1 { 2..base as i32 } else { 1..2 };
        let minor = exponents.flat_map(|it| multiples.clone().map(move |by| f64::from(by) * base.powi(it)));
        let minor = minor.filter(|&value| value <= base.powf(last)).collect();
        Self { scale, range: (first, last), labelled, minor }
    }

    /// How far along the axis a value is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        (self.scale.position(value) - self.range.0) / (self.range.1 - self.range.0)
    }
}

/// The least and the greatest value, or zeros if there is none.
fn ends(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    (values.clone().reduce(f64::min).unwrap_or(0.0), values.reduce(f64::max).unwrap_or(0.0))
}

fn number(value: f64, decimals: usize) -> String {
    let (sign, size) = (if value < 0.0 { "−" } else { "" }, value.abs());
    match size {
        0.0 => "0".into(),
        1e7.. => {
            let exponent = size.log10().floor() as i32;
            format!("{sign}{}×10{}", (size / 10f64.powi(exponent)) as f32, superscript(exponent))
        }
        _ if decimals == 0 => format!("{sign}{}", grouped(size.round() as u64)),
        _ => format!("{sign}{size:.decimals$}"),
    }
}

fn superscript(exponent: i32) -> String {
    const DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    exponent.to_string().chars().map(|it| it.to_digit(10).map_or('⁻', |it| DIGITS[it as usize])).collect()
}

#[cfg(test)]
mod tests {
    use super::Scale::{self, Linear, Log2, Log10};
    use super::Ticks;

    fn labels(scale: Scale, values: &[f64]) -> String {
        let ticks = Ticks::new(scale, values.iter().copied());
        let mut shown = values.iter().filter(|&&it| scale.shows(it));
        assert!(shown.all(|&it| (-1e-9..1.0 + 1e-9).contains(&ticks.share(it))), "{values:?}");
        Vec::from_iter(ticks.labelled.into_iter().map(|(_, text)| text)).join(" ")
    }

    #[test]
    fn ticks_are_round_and_span_the_values() {
        assert_eq!(labels(Linear, &[131.06, 656.15]), "0 200 400 600 800");
        assert_eq!(labels(Linear, &[0.07, 0.3]), "0 0.05 0.10 0.15 0.20 0.25 0.30");
        assert_eq!(labels(Linear, &[1.0, 2.0]), "0 1 2");
        assert_eq!(labels(Linear, &[-1500.0, 2500.0]), "−2,000 −1,000 0 1,000 2,000 3,000");
        assert_eq!(labels(Linear, &[1.3e8]), "0 5×10⁷ 1×10⁸ 1.5×10⁸");
        assert_eq!(labels(Log2, &[1.0, 33.0]), "1 2 4 8 16 32 64");
        assert_eq!(labels(Log2, &[1024.0, 1e9]), "2¹² 2¹⁵ 2¹⁸ 2²¹ 2²⁴ 2²⁷ 2³⁰");
        assert_eq!(labels(Log10, &[0.02, 800.0]), "0.01 0.1 1 10 100 1,000");
    }

    #[test]
    fn an_axis_with_nothing_to_show_still_has_a_length() {
        assert_eq!(labels(Linear, &[]), "0 1");
        assert_eq!(labels(Linear, &[0.0, f64::NAN]), "0 1");
        assert_eq!(labels(Log10, &[0.0, 10.0, f64::INFINITY]), "10 100");
    }

    #[test]
    fn a_parameter_that_doubles_or_spans_decades_is_logarithmic() {
        assert_eq!(Scale::for_parameter(&[1.0, 2.0, 8.0, 32.0, 33.0]), Log2);
        assert_eq!(Scale::for_parameter(&[10.0, 300.0, 5000.0]), Log10);
        assert_eq!(Scale::for_parameter(&[700.0, 1400.0, 2100.0]), Linear);
        assert_eq!(Scale::for_parameter(&[0.0, 4.0, 1024.0]), Linear);
    }
}
