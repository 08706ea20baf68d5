//! Learns from libomptarget, LLVM's offload runtime, which host data each device allocation is for.
//!
//! The runtime tells that to OMPT tools. It finds them by opening `libomp.so` and calling `ompt_libomp_connect`. This
//! library answers in libomp's place, which works even where no file has that name, and leaves libomp with no tool. It
//! does so whichever checks are on, so that the checks do not move the program's data.
#![expect(unsafe_code, reason = "exports a function to libomptarget")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use super::llvm;
use crate::boundary::driver_call;
use crate::call_stack::{Frame, frames};
use crate::interpose::find;
use crate::waste::WasteFinder;

// From `omp-tools.h`
const OMPT_CALLBACK_TARGET_DATA_OP_EMI: c_int = 34;
const OMPT_SCOPE_BEGIN: c_int = 1;
const OMPT_SCOPE_END: c_int = 2;
const OMPT_TARGET_DATA_ALLOC: c_int = 1;
const OMPT_TARGET_DATA_TRANSFER_TO_DEVICE: c_int = 2;
const OMPT_TARGET_DATA_TRANSFER_FROM_DEVICE: c_int = 3;
const OMPT_TARGET_DATA_DELETE: c_int = 4;

/// Whether a call of `dlopen` for a file with this name is libomptarget's search for tools, and the program has none.
pub(crate) fn is_search_for_tools(name: &[u8]) -> bool {
    // libomp has a default `ompt_start_tool`, which starts nothing.
    let is_tools =
        |function: *mut c_void| Frame::at(function.addr()).is_some_and(|it| !it.is_in(&["libomp."]));
    name == b"libomp.so"
        && frames(None).any(|frame| frame.is_in(&["libomptarget"]))
        && std::env::var_os("OMP_TOOL_LIBRARIES").is_none()
        && !find(c"ompt_start_tool").is_some_and(is_tools)
}

type Lookup = unsafe extern "C" fn(*const c_char) -> *const c_void;

/// The first field of `ompt_start_tool_result_t`.
#[repr(C)]
struct Client {
    initialize: unsafe extern "C" fn(Lookup, c_int, *mut c_void) -> c_int,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_libomp_connect(client: Option<&Client>) {
    // SAFETY: the function takes a look-up function, a device number and data that it does not use.
    if client.is_some_and(|client| unsafe { (client.initialize)(look_up, 0, ptr::null_mut()) } >= 0) {
        super::note_known_runtime();
    }
}

unsafe extern "C" fn look_up(name: *const c_char) -> *const c_void {
    extern "C" fn no_task_data() -> *const c_void {
        ptr::null()
    }
    extern "C" fn get_callback(event: c_int, callback: &mut *const c_void) -> c_int {
        let is_wanted = event == OMPT_CALLBACK_TARGET_DATA_OP_EMI;
        *callback = if is_wanted { on_data_operation as *const c_void } else { ptr::null() };
        is_wanted.into()
    }
    // SAFETY: the name is a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"ompt_get_callback" => get_callback as *const c_void,
        b"ompt_get_task_data" | b"ompt_get_target_task_data" => no_task_data as *const c_void,
        _ => ptr::null(),
    }
}

/// `ompt_callback_target_data_op_emi_t`, without its last argument.
extern "C" fn on_data_operation(
    endpoint: c_int,
    _task: usize,
    _target: usize,
    _id: usize,
    operation: c_int,
    source: u64,
    _source_device: c_int,
    destination: u64,
    _destination_device: c_int,
    size: u64,
) {
    match (operation, endpoint) {
        (OMPT_TARGET_DATA_ALLOC, OMPT_SCOPE_END) => llvm::allocated(source, destination..destination + size),
        (OMPT_TARGET_DATA_TRANSFER_TO_DEVICE, OMPT_SCOPE_BEGIN) => llvm::will_copy(source, destination),
        (OMPT_TARGET_DATA_TRANSFER_FROM_DEVICE, OMPT_SCOPE_BEGIN) => llvm::will_copy(destination, source),
        _ => {}
    }
    let Some(waste) = WasteFinder::get() else { return };
    driver_call(|| match (operation, endpoint) {
        (OMPT_TARGET_DATA_ALLOC, OMPT_SCOPE_END) => waste.block_allocated(destination, size),
        (OMPT_TARGET_DATA_TRANSFER_TO_DEVICE, OMPT_SCOPE_BEGIN) => waste.will_copy(source, destination),
        (OMPT_TARGET_DATA_TRANSFER_FROM_DEVICE, OMPT_SCOPE_BEGIN) => waste.will_copy(destination, source),
        (OMPT_TARGET_DATA_DELETE, OMPT_SCOPE_BEGIN) => waste.block_deleted(source),
        _ => {}
    })
}
