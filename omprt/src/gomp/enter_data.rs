//! `target enter data`. For this construct libgomp gives each variable an allocation of its own, with spare bytes for
//! alignment.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr;
use std::sync::Arc;

use wavesim_sim::memory::{Purpose, Section};

use super::api::*;
use super::entry::{Entry, MapArrays, Variable};
use super::library::Libgomp;
use super::mappings;
use crate::mapping::{self, Directive};
use crate::waste::InConstruct;

/// The smallest alignment that libgomp gives an allocation.
const MIN_ALIGNMENT: u64 = 8;

struct Construct {
    device: c_int,
    entries: Vec<Entry>,
    /// The construct to which its copies belong, if the run looks for needless transfers.
    attributed: Option<Arc<mapping::Construct>>,
}

impl Construct {
    /// Maps the variables now, and puts the spare bytes of each new allocation out of bounds.
    fn enter(&self) {
        let (libgomp, mut list) = (Libgomp::get(), MapArrays::new(&self.entries));
        let device = libgomp.device(self.device);
        let mut variables = Variable::all(&self.entries).unwrap_or_default();
        let mut is_new =
            device.iter().flat_map(|it| it.needs_allocation(&variables)).collect::<Vec<_>>().into_iter();
        variables.retain(|_| is_new.next() == Some(true));
        let _in_construct = self.attributed.clone().map(InConstruct::resume);
        let (count, hosts, sizes, kinds) = list.as_arguments();
        // SAFETY: the list is a copy of the program's.
        unsafe { (libgomp.enter_exit_data)(self.device, count, hosts, sizes, kinds, 0, ptr::null_mut()) };

        let Some(device) = device else { return };
        let starts = device.addresses(variables.iter().map(|it| it.host.start));
        let placed = || variables.iter().zip(starts.iter().copied());
        mappings::allocated(device.memory, Directive::EnterData, &self.entries, placed());
        for (variable, start) in placed() {
            let (end, spare) = (start + variable.size(), variable.alignment.max(MIN_ALIGNMENT) - 1);
            let is_alone = |base: u64, size: u64| start - base <= spare && end + spare == base + size;
            if let Some(allocation) = device.memory.allocation(start).filter(|it| is_alone(it.base, it.size))
            {
                device.memory.divide(
                    allocation.base,
                    [Section { bytes: start..end, purpose: Purpose::Data, gap_bytes: 0 }],
                );
            }
        }
    }
}

/// The body of a task, whose data is a boxed [`Construct`].
unsafe extern "C" fn enter_in_task(data: *mut *mut Construct) {
    // SAFETY: the task runs once, with a copy of the pointer that it was made with.
    unsafe { Box::from_raw(*data) }.enter();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GOMP_target_enter_exit_data(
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
    // Any flag but `nowait` means that the construct is `target exit data`.
    let directive =
        if flags & !GOMP_TARGET_FLAG_NOWAIT == 0 { Directive::EnterData } else { Directive::ExitData };
    let device = libgomp.device(number).inspect(|device| mappings::enter(device, directive, &entries));
    let in_construct = mappings::attribute_copies(directive, &entries);
    let Some(device) = device.filter(|_| directive == Directive::EnterData) else {
        // SAFETY: the arguments are the caller's.
        return unsafe { (libgomp.enter_exit_data)(number, count, hosts, sizes, kinds, flags, depend) };
    };
    let construct =
        Construct { device: device.number, entries, attributed: in_construct.map(InConstruct::suspend) };
    if depend.is_null() {
        return construct.enter();
    }
    // libgomp would map the variables in a task of its own, where this library could not see the result. So map them in
    // a task with the same dependences.
    let (mut data, may_defer) = (Box::into_raw(Box::new(construct)), flags & GOMP_TARGET_FLAG_NOWAIT != 0);
    let (body, data, size) = (enter_in_task as *const c_void, (&raw mut data).cast(), size_of::<usize>());
    let none = ptr::null_mut();
    // SAFETY: the body takes the data that it is given, and the dependences are the caller's.
    unsafe { (libgomp.task)(body, data, none, size, size, may_defer, GOMP_TASK_FLAG_DEPEND, depend, 0, none) }
}
