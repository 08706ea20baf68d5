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

fn construct(directive: Directive, entries: &[Entry]) -> Construct {
    Construct::new(directive, entries.iter().filter_map(|entry| entry.item()).collect())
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
    variables: impl Iterator<Item = (&'a Variable, u64)>,
) {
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
