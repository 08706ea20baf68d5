//! The page's section on needless transfers.

use maud::{Markup, html};
use wavesim_report::units::{percent, time};
use wavesim_report::{Totals, WastedTransfer};

use crate::html::{bar, prose};

/// How many entries the page shows. The list has the costliest first.
const MOST_ENTRIES: usize = 50;

pub(super) fn section(totals: &Totals) -> Markup {
    let list = &totals.wasted_transfers;
    html! {
        @if !list.is_empty() {
            h3 #wasted-transfers { "Wasted transfers" }
            p { (WastedTransfer::headline(list)) ". All transfers took " (time(totals.transfer_ns)) "." }
            ol { @for waste in list.iter().take(MOST_ENTRIES) { li { (entry(waste, totals.transfer_ns)) } } }
            @if list.len() > MOST_ENTRIES {
                p.hint { "These are the " (MOST_ENTRIES) " costliest of " (list.len()) ". The JSON report has them all." }
            }
        }
    }
}

fn entry(waste: &WastedTransfer, transfer_ns: u64) -> Markup {
    let share = waste.time_ns as f64 / transfer_ns.max(1) as f64;
    html! {
        p {
            strong { (waste.place()) ": " @if waste.condition.is_some() { "perhaps " } (time(waste.time_ns)) }
            " " (bar(share)) " " (percent(Some(share))) " of the time in transfers"
        }
        (prose(&format!("{}: {}.\n\nRemedy: {}.", waste.copies(), waste.message, waste.advice())))
    }
}
