//! The checks' view into libgomp, GCC's OpenMP runtime.
//!
//! libgomp packs a construct's variables into one allocation, and refuses some bad calls without telling the driver. So
//! this library, which is preloaded, stands in for the calls that map variables and for the one that reports errors,
//! and forwards each call to libgomp. The calls are changed in the same way whichever checks are on, so that the checks
//! do not change cycle counts.
#![expect(unsafe_code, reason = "stands in for functions of libgomp")]

mod api;
mod enter_data;
mod entry;
mod errors;
mod fake_address;
mod gaps;
mod library;
mod mappings;

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_uint, c_void};
use std::sync::Arc;
use std::{ptr, slice};

use api::*;
use entry::{Entry, MapArrays};
pub(crate) use errors::note_range_query;
use gaps::ListWithGaps;
use library::Libgomp;
use wavesim_sim::memory::{Memory, Purpose};

use crate::mapping::{Construct, Directive};
use crate::waste::{InConstruct, WasteFinder};

thread_local! {
    /// The map list of the `target` construct that this thread is in, if gaps were added to the list.
    static TARGET: Cell<*const ListWithGaps> = const { Cell::new(ptr::null()) };
    /// The `target data` regions that this thread is in, if the run looks for needless transfers.
    static DATA_REGIONS: RefCell<Vec<Arc<Construct>>> = const { RefCell::new(Vec::new()) };
}

/// Takes the arguments of each launch. When libgomp launches a construct with gaps, the kernel's table of addresses has
/// entries for the gaps too. This function removes them, since the kernel finds its variables by position.
pub(crate) fn before_launch(memory: &Memory, arguments: &[u8]) {
    // SAFETY: `GOMP_target_ext` clears the pointer before the construct ends.
    let (Some(with_gaps), Some(&table)) = (unsafe { TARGET.get().as_ref() }, arguments.first_chunk()) else {
        return;
    };
    let (table, mut bytes) = (u64::from_le_bytes(table), vec![0; 8 * with_gaps.entries.len()]);
    let is_read = memory.read(table, &mut bytes).is_ok();
    let addresses = Vec::from_iter(bytes.as_chunks().0.iter().map(|&it| u64::from_le_bytes(it)));
    // A task that runs while the construct waits for its dependences may launch something else.
    if is_read && with_gaps.is_own_table(&addresses) {
        with_gaps.divide(memory, &addresses, Purpose::Arguments);
        with_gaps.report_allocations(memory, Directive::Target, &addresses);
        let original = Vec::from_iter(with_gaps.original(&addresses).flat_map(u64::to_le_bytes));
        memory.write(table, &original).expect("the table has just been read");
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_target_ext(
    device: c_int,
    function: *const c_void,
    count: usize,
    hosts: *mut u64,
    sizes: *const u64,
    kinds: *const u16,
    flags: c_uint,
    depend: *mut c_void,
    arguments: *mut c_void,
) {
    let libgomp = Libgomp::get();
    // SAFETY: the compiler passes arrays of `count` elements.
    let entries = unsafe { Entry::list(count, hosts, sizes, kinds) };
    // A region that falls back to the host receives the map list itself, so its list must not change.
    let offload_device = libgomp.device(device).filter(|device| device.is_present(function as u64));
    offload_device.iter().for_each(|device| mappings::enter(device, Directive::Target, &entries));
    let with_gaps = offload_device.and_then(|device| ListWithGaps::for_target(&device, &entries));
    let _in_construct = mappings::attribute_copies(Directive::Target, &entries);
    let outer = TARGET.replace(with_gaps.as_ref().map_or(ptr::null(), ptr::from_ref));
    // SAFETY: the arguments are the caller's, or describe the same variables.
    unsafe {
        match &with_gaps {
            None => (libgomp.target)(device, function, count, hosts, sizes, kinds, flags, depend, arguments),
            Some(with_gaps) => {
                let mut list = MapArrays::new(&with_gaps.entries);
                let (count, hosts, sizes, kinds) = list.as_arguments();
                // libgomp ignores `nowait` on NVIDIA GPUs. The launch must come within this call in any case.
                let flags = flags & !GOMP_TARGET_FLAG_NOWAIT;
                (libgomp.target)(device, function, count, hosts, sizes, kinds, flags, depend, arguments)
            }
        }
    }
    TARGET.set(outer);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_target_data_ext(
    number: c_int,
    count: usize,
    hosts: *mut u64,
    sizes: *const u64,
    kinds: *const u16,
) {
    let libgomp = Libgomp::get();
    // SAFETY: the compiler passes arrays of `count` elements.
    let entries = unsafe { Entry::list(count, hosts, sizes, kinds) };
    let device =
        libgomp.device(number).inspect(|device| mappings::enter(device, Directive::EnterData, &entries));
    let region = mappings::attribute_copies(Directive::EnterData, &entries).map(InConstruct::suspend);
    region
        .iter()
        .for_each(|it| _ = DATA_REGIONS.try_with(|regions| regions.borrow_mut().push(Arc::clone(it))));
    let _in_construct = region.map(InConstruct::resume);
    let with_gaps = device.and_then(|device| Some((ListWithGaps::new(&device, &entries)?, device)));
    let Some((with_gaps, device)) = with_gaps else {
        // SAFETY: the arguments are the caller's.
        return unsafe { (libgomp.target_data)(number, count, hosts, sizes, kinds) };
    };
    let mut list = MapArrays::new(&with_gaps.entries);
    // SAFETY: the list describes the caller's variables, and gaps that libgomp neither reads nor writes.
    let results = unsafe {
        let (new_count, new_hosts, sizes, kinds) = list.as_arguments();
        (libgomp.target_data)(number, new_count, new_hosts, sizes, kinds);
        slice::from_raw_parts_mut(hosts, count)
    };
    // libgomp returns the results of `use_device_ptr` in the list of host addresses.
    results.iter_mut().zip(with_gaps.original(&list.hosts)).for_each(|(result, host)| *result = host);
    let addresses = device.addresses(with_gaps.entries.iter().map(|entry| entry.host));
    with_gaps.divide(device.memory, &addresses, Purpose::Data);
    with_gaps.report_allocations(device.memory, Directive::EnterData, &addresses);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_target_end_data() {
    let region = WasteFinder::get().and_then(|_| DATA_REGIONS.try_with(|it| it.borrow_mut().pop()).ok()?);
    let _in_construct = region.map(InConstruct::resume);
    // SAFETY: the caller has begun a region.
    unsafe { (Libgomp::get().end_data)() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_target_update_ext(
    number: c_int,
    count: usize,
    hosts: *mut u64,
    sizes: *const u64,
    kinds: *const u16,
    flags: c_uint,
    depend: *mut c_void,
) {
    let libgomp = Libgomp::get();
    // SAFETY: the compiler passes arrays of `count` elements.
    let entries = unsafe { Entry::list(count, hosts, sizes, kinds) };
    libgomp.device(number).inspect(|device| mappings::enter(device, Directive::Update, &entries));
    let _in_construct = mappings::attribute_copies(Directive::Update, &entries);
    // SAFETY: the arguments are the caller's.
    unsafe { (libgomp.update)(number, count, hosts, sizes, kinds, flags, depend) }
}
