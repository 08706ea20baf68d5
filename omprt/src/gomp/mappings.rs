//! Tells [`Mappings`] what a construct of GCC's maps, and where libgomp has put it.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;

use parking_lot::Mutex;
use rangemap::RangeSet;
use wavesim_sim::memory::Memory;

use super::entry::{Entry, Variable};
use super::library::Device;
use crate::boundary::driver_call;
use crate::mapping::{self, Construct, Directive, Item, Mappings};
use crate::platform::Platform;
use crate::waste::InConstruct;

fn construct(directive: Directive, entries: &[Entry]) -> Construct {
    let mut construct = Construct::new(directive, entries.iter().filter_map(|entry| entry.item()).collect());
    construct.attached = entries.iter().filter(|entry| entry.is_pointer()).map(|entry| entry.host).collect();
    construct
}

/// Has this thread's copies belong to a construct, if the run looks for needless transfers.
pub(super) fn attribute_copies(directive: Directive, entries: &[Entry]) -> Option<InConstruct> {
    InConstruct::enter(|| construct(directive, entries))
}

/// Tells the search for needless transfers of the items in a new variable, which libgomp may have copied in one transfer
/// with their neighbours.
fn note_copied_together(entries: &[Entry], variable: &Variable, copy: u64) {
    let Some((platform, waste)) = Platform::get().and_then(|it| Some((it, it.waste.as_ref()?))) else {
        return;
    };
    let is_copied =
        |it: &Item| it.clause.to && variable.host.start <= it.host.start && it.host.end <= variable.host.end;
    driver_call(|| {
        for item in entries.iter().filter_map(|entry| entry.item()).filter(is_copied) {
            let copy = copy + (item.host.start - variable.host.start);
            let Some(route) = platform.route(copy, item.host.start) else { continue };
            let time_ns = route.time_ns(&platform.gpu, item.size()) - route.time_ns(&platform.gpu, 0);
            waste.copied_with_neighbours(item.host, copy, time_ns);
        }
    });
}

/// Checks a construct that is about to run on a device.
pub(super) fn enter(device: &Device, directive: Directive, entries: &[Entry]) {
    /// For each device, how many `declare target` variables have been looked up.
    static KNOWN: Mutex<BTreeMap<c_int, usize>> = Mutex::new(BTreeMap::new());
    let Some(mappings) = Mappings::get() else { return };
    mapping::note_known_runtime();
    let count = mapping::declared_count();
    let known = KNOWN.lock().insert(device.number, count).unwrap_or(0);
    let declared = mapping::declared(known.min(count)..count);
    let copies =
        if declared.is_empty() { Vec::new() } else { device.addresses(declared.iter().map(|it| it.start)) };
    driver_call(|| {
        declared.into_iter().zip(copies).for_each(|(host, copy)| mappings.defined(host, copy, None));
        mappings.enter(&construct(directive, entries));
    });
}

/// Takes note of the variables that a construct has just allocated and copied, each with its address on the device.
pub(super) fn allocated<'a>(
    memory: &Memory,
    directive: Directive,
    entries: &[Entry],
    variables: impl Iterator<Item = (&'a Variable, u64)> + Clone,
) {
    variables.clone().for_each(|(variable, copy)| note_copied_together(entries, variable, copy));
    let Some(mappings) = Mappings::get() else { return };
    driver_call(|| {
        let construct = construct(directive, entries);
        let written = RangeSet::from_iter(
            entries.iter().filter_map(|it| it.written_bytes()).filter(|it| !it.is_empty()),
        );
        for (variable, copy) in variables.filter(|(it, _)| it.size() > 0) {
            let fits = memory.allocation(copy).is_some_and(|it| copy + variable.size() <= it.base + it.size);
            let Some(first) = entries[variable.first_byte].item().filter(|_| fits) else { continue };
            let on_device = |host: Range<u64>| {
                let offset = |address: u64| {
                    address.clamp(variable.host.start, variable.host.end) - variable.host.start
                };
                copy + offset(host.start)..copy + offset(host.end)
            };
            // libgomp copies small neighbours in one transfer, together with whatever lies between them.
            written.gaps(&variable.host).for_each(|gap| memory.mark_unwritten(on_device(gap)));
            mappings.allocated(&construct, &Item { host: variable.host.clone(), ..first }, copy);
            written
                .overlapping(&variable.host)
                .for_each(|part| mappings.was_copied_to(on_device(part.clone())));
        }
    });
}
