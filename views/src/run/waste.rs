//! The page's section on needless transfers.

use maud::{Markup, html};
use wavesim_report::{Totals, WastedTransfer};

pub(super) fn section(totals: &Totals) -> Markup {
    html! { @if !totals.wasted_transfers.is_empty() { pre { (WastedTransfer::summary(&totals.wasted_transfers)) } } }
}
