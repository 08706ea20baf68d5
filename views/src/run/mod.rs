//! The page of one run.

mod diagnoses;
mod flame;
mod kernel;
mod listing;
mod mapping;
mod profile;
mod roofline;
mod stepper;
mod timeline;
mod waste;

use std::collections::HashMap;

use maud::html;
use profile::Profile;
use timeline::Timeline;
use wavesim_report::{Detail, Finding, Launch, Totals, Transfer};

use crate::Hardware;
use crate::html::{document, table};

/// How many kernels get a section. Those that take longest are chosen.
const MOST_SECTIONS: usize = 24;

/// Takes a run's launches and transfers one by one, in bounded memory, and then makes its page.
pub struct RunPage<'a> {
    totals: &'a Totals,
    timeline: Timeline,
    /// The kernels that have a section, by name.
    profiles: HashMap<&'a str, Option<Profile>>,
}

impl<'a> RunPage<'a> {
    /// Starts a page for the run that has these `totals`.
    pub fn new(totals: &'a Totals) -> Self {
        let mut longest: Vec<_> = totals.kernels.iter().collect();
        longest.sort_by_key(|it| std::cmp::Reverse((it.timing.time_ns, it.wave_instructions)));
        let profiles =
            longest.into_iter().take(MOST_SECTIONS).map(|it| (&it.main.kernel[..], None)).collect();
        Self { totals, timeline: Timeline::new(totals.total_ns.unwrap_or(0)), profiles }
    }

    /// Takes the next launch.
    pub fn add_launch(&mut self, mut launch: Launch) {
        let profile = self.profiles.get_mut(&launch.kernel[..]);
        self.timeline.add_launch(&launch, profile.is_some());
        let (Some(profile), Some(detail)) = (profile, launch.detail.take().filter(|it| !it.units.is_empty()))
        else {
            return;
        };
        let empty = || {
            let kernel = self.totals.kernels.iter().find(|it| it.main.kernel == launch.kernel);
            let instructions = kernel.into_iter().flat_map(|it| it.profile.listed()).collect();
            let detail = Detail { instructions, waves: Vec::new(), ..*detail };
            Profile { detail, first: launch.clone(), launches: 0, time_ns: 0, hbm_bytes: 0 }
        };
        profile.get_or_insert_with(empty).add(&launch);
    }

    /// Takes the next transfer.
    pub fn add_transfer(&mut self, transfer: &Transfer) {
        self.timeline.add_transfer(transfer);
    }

    /// The page. It quotes the source files that the program's line tables name, where those can be read.
    pub fn render(&self, title: &str, hardware: &Hardware, findings: &[Finding]) -> String {
        let kernels = &self.totals.kernels;
        let profile = |number: usize| self.profiles.get(&kernels[number].main.kernel[..]);
        let link = |number, name: &str| match profile(number) {
            Some(_) => html! { a href={ "#kernel-" (number) } { (name) } },
            None => html! { (name) },
        };
        let body = html! {
            p { (hardware.description) ": " (self.totals.headline()) "." }
            @for finding in findings { pre.failure { (finding.to_string()) } }
            @if !kernels.is_empty() { (table(&self.totals.table(), link)) }
            @for remark in self.totals.remarks() { p.hint { (remark) } }
            @if kernels.len() > MOST_SECTIONS { p.hint { "The " (MOST_SECTIONS) " longest kernels have a section." } }
            (self.timeline.render())
            (waste::section(self.totals))
            @for (number, totals) in kernels.iter().enumerate() {
                @if let Some(profile) = profile(number) { (kernel::section(number, totals, profile.as_ref(), hardware)) }
            }
        };
        document(title, body)
    }
}
