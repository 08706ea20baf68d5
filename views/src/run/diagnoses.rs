//! What limits a kernel, as the replays of its typical launch found.

use maud::{Markup, html};
use wavesim_report::units::time;
use wavesim_report::{Diagnosis, KernelTotals};

use super::listing::Sources;
use crate::html::{bar, with_code};

pub(super) fn section(kernel: &KernelTotals, sources: &Sources) -> Markup {
    let Some(launch) = kernel.typical() else {
        return html! { @if kernel.timed > 0 { p.hint { "Run with " code { "--explain" } " to find what limits this kernel." } } };
    };
    let source = |it: &Diagnosis| sources.line(it.file.as_ref()?, it.line?).map(str::trim);
    html! {
        h3 { "What limits it" }
        @for it in &launch.diagnoses {
            .diagnosis {
                p { b { (it.cause.name()) } @if let Some(place) = it.place() { " at " (place) } ": " b { (it.gain()) } " to gain " (bar(1.0 - 1.0 / it.speedup)) }
                @if let Some(text) = source(it) { pre { (text) } }
                p { "Evidence: " (with_code(&it.message)) "." }
                p { "Remedy: " (with_code(&it.remedy)) "." }
            }
        }
        p.hint {
            "Each gain is that of replaying a launch of " (time(launch.timing.as_ref().map_or(0, |timing| timing.time_ns)))
            " with one cause removed, and the bar is the share of its time that goes. Gains do not multiply."
            @if launch.diagnoses.iter().any(|it| it.estimated) { " A gain with ~ is estimated from counts, since no replay can remove its cause." }
        }
    }
}
