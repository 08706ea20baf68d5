//! The roofline plot: a kernel's rate of arithmetic against the limits that the GPU's arithmetic units and HBM set.

use maud::{Markup, html};
use wavesim_report::units::percent;

use super::profile::Profile;
use crate::Hardware;
use crate::chart::{Axis, Plot, Scale, Series};

/// The most operations for each byte that are drawn.
const MOST_INTENSITY: f64 = 1000.0;

pub(super) fn section(profile: &Profile, hardware: &Hardware) -> Markup {
    let tallies = || profile.detail.instructions.iter().map(|it| it.tally);
    let (single, double): (u64, u64) =
        (tallies().map(|it| it.single_flops).sum(), tallies().map(|it| it.double_flops).sum());
    let (precision, peak) =
        if double > single { ("double", hardware.double_gflops) } else { ("single", hardware.single_gflops) };
    let flops = (single + double) as f64;
    let (intensity, rate) =
        ((flops / profile.hbm_bytes as f64).min(MOST_INTENSITY), flops / profile.time_ns.max(1) as f64);
    let roof = |intensity: f64| (intensity, peak.min(intensity * hardware.hbm_gb_per_s));
    let (ridge, least) = (peak / hardware.hbm_gb_per_s, 10f64.powf(intensity.log10().floor()).min(0.1));
    let limit = vec![roof(least), roof(ridge), roof(MOST_INTENSITY)];
    let plot = Plot {
        title: "",
        x: Axis::new("arithmetic intensity", "FLOP per byte of HBM", Scale::Log10),
        y: Axis::new("performance", "GFLOP/s", Scale::Log10),
        series: vec![
            Series {
                name: format!("{precision}-precision limit"),
                points: limit,
                has_line: true,
                has_markers: false,
            },
            Series {
                name: "this kernel".into(),
                points: vec![(intensity, rate)],
                has_line: false,
                has_markers: true,
            },
        ],
    };
    html! {
        h3 { "Roofline" }
        @if flops == 0.0 {
            p.hint { "This kernel does no floating-point arithmetic." }
        } @else {
            (plot.chart().drawing.svg())
            p.hint {
                (format!("It does {rate:.1} GFLOP/s, which is ")) (percent(Some(rate / roof(intensity).1))) " of what "
                @if intensity < ridge { "HBM allows for so little arithmetic on each byte." } @else { "the arithmetic units allow." }
            }
        }
    }
}
