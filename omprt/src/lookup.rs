//! Makes `dlopen` of any vendor's driver load this library.
//!
//! Setting `LD_LIBRARY_PATH` is not enough: an absolute path bypasses it, and so does `DT_RPATH`, with which AOMP
//! links. So this library, which is preloaded, stands in for `dlopen`.
#![expect(unsafe_code, reason = "stands in for a function of the C library")]

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::call_stack::Frame;
use crate::{channel, mapping};

/// The names by which OpenMP runtimes open a driver. The interfaces of the vendors that are not simulated report no
/// GPU, which hides any real GPU.
pub const DRIVER_NAMES: [&str; 6] = [
    "libhsa-runtime64.so",
    "libhsa-runtime64.so.1",
    "libcuda.so",
    "libcuda.so.1",
    "libze_loader.so",
    "libze_loader.so.1",
];

/// The path to open, and the real `dlopen`. The two are returned in `rax` and `rdx`.
#[repr(C)]
struct OpenCall {
    path: *const c_char,
    open: unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void,
}

unsafe extern "C" fn redirect(path: *const c_char) -> OpenCall {
    // SAFETY: the path is null or a C string.
    let given = unsafe { path.as_ref().map(|path| CStr::from_ptr(path).to_bytes()) };
    let name = given.and_then(|given| given.rsplit(|&byte| byte == b'/').next()).unwrap_or_default();
    let is_driver = DRIVER_NAMES.iter().any(|driver| name.starts_with(driver.as_bytes()));
    let is_answered = is_driver || mapping::is_search_for_tools(name);
    let own_library =
        (is_answered && std::env::var_os(channel::VARIABLE).is_some()).then(Frame::own).flatten();
    OpenCall {
        path: own_library.map_or(path, |frame| frame.file.as_ptr()),
        open: next!(dlopen: fn(*const c_char, c_int) -> *mut c_void),
    }
}

// SAFETY: the code keeps the `flags` argument and the stack's alignment. It jumps to the real `dlopen` instead of
// calling it, because `dlopen` searches the run path of the file that it returns to.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen() {
    std::arch::naked_asm!(
        // These directives let a walk of the stack get past this frame, to the caller.
        ".cfi_startproc",
        "push rsi",
        ".cfi_adjust_cfa_offset 8",
        "call {}",
        "pop rsi",
        ".cfi_adjust_cfa_offset -8",
        "mov rdi, rax",
        "jmp rdx",
        ".cfi_endproc",
        sym redirect,
    )
}
