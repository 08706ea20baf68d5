//! The lane view, which shows one wave an instruction at a time. Each step is a radio button, so arrow keys move
//! through them.

use maud::{Markup, html};
use wavesim_report::units::grouped;
use wavesim_report::{InstructionProfile, Values, WaveStep};

use super::listing::Sources;
use super::profile::Profile;
use crate::html::{GREY, colour};

pub(super) fn section(kernel: usize, profile: &Profile, sources: &Sources) -> Markup {
    let (detail, lanes) = (&profile.detail, profile.first.lanes_per_wave as usize);
    let instruction = |step: &WaveStep| {
        detail.instructions[..detail.instructions.partition_point(|it| it.index <= step.index)].last()
    };
    // Of an instruction that ran in parts, the last part has the result.
    let is_whole = |a: &WaveStep, b: &WaveStep| {
        a.index < b.index && instruction(a).map(|it| it.index) == instruction(b).map(|it| it.index)
    };
    let steps = Vec::from_iter(
        detail.steps.chunk_by(is_whole).filter_map(|parts| Some((parts.last()?, instruction(&parts[0])?))),
    );
    html! {
        h3 { "Lane view" }
        @if detail.steps.is_empty() {
            p.hint { "The first launch has no such wave or steps as " code { "--wave" } " and " code { "--wave-steps" } " ask for." }
        } @else {
            details.lanes {
                summary { "Step through " (steps.len()) " instructions of one wave" }
                p.hint {
                    "Choose an instruction, and use the arrow keys. Its strip shows the lanes that are active. Where lanes "
                    "disagree at a branch, the wave runs one side and then the other, each with some lanes switched off."
                }
                .stepper { .steps {
                    @for (number, (step, instruction)) in steps.into_iter().enumerate() {
                        label.step {
                            input type="radio" name={ "step-" (kernel) } checked[number == 0];
                            (strip(step.mask, lanes))
                            (format!("{:>4} ", instruction.source.as_ref().map_or(String::new(), |it| it.1.to_string())))
                            (instruction.text)
                        }
                        .state { (state(step, instruction, lanes, sources)) }
                    }
                } }
            }
        }
    }
}

/// Draws a mask of active lanes, with lane 0 at the left.
fn strip(mask: u64, lanes: usize) -> Markup {
    let bits: Vec<_> = (0..lanes).map(|lane| mask >> lane & 1 != 0).collect();
    let runs =
        bits.chunk_by(|a, b| a == b).map(|run| format!("{}{} 0", if run[0] { "l" } else { "m" }, run.len()));
    html! {
        svg width="128" height="10" viewBox={ "0 -1 " (lanes) " 2" } preserveAspectRatio="none" style={ "background:" (GREY) } {
            path d={ "M0 0" (runs.collect::<String>()) } stroke=(colour(0)) stroke-width="2" {}
        }
    }
}

fn state(step: &WaveStep, instruction: &InstructionProfile, lanes: usize, sources: &Sources) -> Markup {
    let source = instruction.source.as_ref().and_then(|(file, line)| sources.line(file, *line));
    let is_active = |lane: usize| step.mask >> lane & 1 != 0;
    html! {
        p { code { (instruction.text) } }
        @if let Some(source) = source { p.hint { code { (source.trim()) } } }
        p { "Cycle " (grouped(step.time)) ", with " (step.mask.count_ones()) " of " (lanes) " lanes active." }
        @if let Some(values) = &step.result {
            @let mut active = values.bits.iter().enumerate().filter(|&(lane, _)| is_active(lane)).map(|(_, bits)| bits);
            @let first = active.next();
            @if let [bits] = values.bits[..] {
                p { "The wave gets " code { (shown(bits, values)) } "." }
            } @else if let Some(&first) = first.filter(|first| active.all(|bits| bits == *first)) {
                p { "Each of them gets " code { (shown(first, values)) } "." }
            } @else if first.is_some() {
                .values { @for (lane, &bits) in values.bits.iter().enumerate().take(lanes) {
                    @if is_active(lane) { b { (shown(bits, values)) } } @else { i { "off" } }
                } }
            }
        }
    }
}

/// A register's value as text. A move or a load does not say what its bits mean, so they are shown as a floating-point
/// number if they make one of a likely size.
fn shown(bits: u64, values: &Values) -> String {
    let (float, integer) = match values.is_wide {
        true => (f64::from_bits(bits), bits as i64),
        false => (f32::from_bits(bits as u32).into(), (bits as i32).into()),
    };
    let is_likely = (1e-6..1e9).contains(&float.abs());
    match values.is_float.unwrap_or(is_likely) {
        true if is_likely || float == 0.0 => format!("{:?}", float as f32),
        true => format!("{float:.4e}"),
        false if integer.unsigned_abs() < 10_000_000 => integer.to_string(),
        false => format!("{bits:#x}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bits_are_shown_as_what_they_most_likely_are() {
        let show = |bits, is_wide, is_float| shown(bits, &Values { bits: Vec::new(), is_wide, is_float });
        assert_eq!(
            [show(0x3fc0_0000, false, None), show(0x3fc0_0000, false, Some(false))],
            ["1.5", "0x3fc00000"]
        );
        assert_eq!(
            [show(0xffff_fffe, false, None), show(0x1000_2003_0000, true, None)],
            ["-2", "0x100020030000"]
        );
        assert_eq!([show(2f64.to_bits(), true, None), show(0, false, Some(true))], ["2.0", "0.0"]);
    }
}
