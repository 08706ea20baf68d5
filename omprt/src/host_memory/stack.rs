//! The calls that are in progress on a thread, with what it takes to find their lines and their variables.
#![expect(unsafe_code, reason = "walks the program's stack")]

use std::collections::HashMap;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use wavesim_loader::variables::{DebugFile, StackFrame};
use wavesim_loader::{Location, demangled};

use crate::call_stack::RUNTIMES;

/// The DWARF numbers of the registers that calls preserve on x86-64, apart from the stack pointer.
const PRESERVED: [u16; 6] = [3, 6, 12, 13, 14, 15];
const STACK_POINTER: u16 = 7;

const MOST_CALLS: usize = 256;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> u64;
    fn _Unwind_GetCFA(context: *mut c_void) -> u64;
    fn _Unwind_GetGR(context: *mut c_void, number: c_int) -> u64;
}

/// One of the program's own files, as it is loaded.
#[derive(Clone)]
pub(crate) struct LoadedFile {
    pub debug: Arc<DebugFile>,
    /// What to add to an address in the file to get the one in the process.
    pub bias: u64,
}

impl LoadedFile {
    /// The file that has `address`, unless that is the driver or a runtime.
    pub fn at(address: u64) -> Option<Self> {
        static FILES: LazyLock<Mutex<HashMap<PathBuf, Option<Arc<DebugFile>>>>> =
            LazyLock::new(Mutex::default);
        static OWN_BIAS: LazyLock<Option<u64>> =
            LazyLock::new(|| Some(segment_owner(calls as *const () as u64)?.1));
        let (path, bias) = segment_owner(address).filter(|(_, bias)| Some(*bias) != *OWN_BIAS)?;
        let name = path.file_name()?.as_bytes();
        if RUNTIMES.iter().any(|start| name.starts_with(start.as_bytes())) {
            return None;
        }
        let mut files = FILES.lock();
        let debug =
            files.entry(path).or_insert_with_key(|path| DebugFile::open(path).map(Arc::new)).clone()?;
        Some(Self { debug, bias })
    }
}

/// The path and the bias of the loaded file that has `address`. `dladdr` would wait for any call of `dlopen`, in which a
/// constructor may be waiting for the device.
fn segment_owner(address: u64) -> Option<(PathBuf, u64)> {
    type Search = (u64, Option<(PathBuf, u64)>);
    unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker describes a file with its headers and its name, and `search` is the one below.
        unsafe {
            let (file, (address, found)) = (&*file, &mut *search.cast::<Search>());
            let offset = address.wrapping_sub(file.dlpi_addr);
            let mut segments = slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()).iter();
            if segments.any(|it| it.p_type == libc::PT_LOAD && offset.wrapping_sub(it.p_vaddr) < it.p_memsz) {
                let name = Some(CStr::from_ptr(file.dlpi_name)).filter(|name| !name.is_empty());
                let path = OsStr::from_bytes(name.unwrap_or(c"/proc/self/exe").to_bytes());
                *found = Some((path.into(), file.dlpi_addr));
            }
            found.is_some().into()
        }
    }
    let mut search: Search = (address, None);
    // SAFETY: `visit` gets the search that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// The line of the call that returns to `code`.
pub(crate) fn line_of_call(code: u64) -> Option<Location> {
    let file = LoadedFile::at(code - 1)?;
    file.debug.locate(code - 1 - file.bias)
}

/// A call of one of the program's own functions.
pub(crate) struct Call {
    pub file: LoadedFile,
    state: State,
    frame_address: u64,
}

#[derive(Clone, Copy)]
struct State {
    /// An address within the instruction by which the function has called another.
    code: u64,
    stack_pointer: u64,
    preserved: [u64; PRESERVED.len()],
}

/// The calls of the program's own functions on this thread, innermost first.
pub(crate) fn calls() -> Vec<Call> {
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;
    unsafe extern "C" fn visit(context: *mut c_void, states: *mut c_void) -> c_int {
        // SAFETY: the context is the unwinder's, which knows the preserved registers, and `states` is the list below.
        unsafe {
            let states = &mut *states.cast::<Vec<State>>();
            states.push(State {
                code: _Unwind_GetIP(context).saturating_sub(1),
                // During a backtrace, this is the canonical frame address of the function's callee.
                stack_pointer: _Unwind_GetCFA(context),
                preserved: PRESERVED.map(|number| _Unwind_GetGR(context, number.into())),
            });
            if states.len() < MOST_CALLS { GO_ON } else { STOP }
        }
    }
    let mut states = Vec::<State>::new();
    // SAFETY: `visit` gets the list that it expects.
    unsafe { _Unwind_Backtrace(visit, (&raw mut states).cast()) };
    let call = |pair: &[State]| {
        let file = LoadedFile::at(pair[0].code)?;
        Some(Call { file, state: pair[0], frame_address: pair[1].stack_pointer })
    };
    states.windows(2).filter_map(call).collect()
}

/// The innermost line of the user's own in some calls.
pub(crate) fn user_line(calls: &[Call]) -> Option<Location> {
    calls.iter().filter_map(|call| call.file.debug.locate(call.code())).find(|at| !at.is_system())
}

/// The names of the functions in some calls, with those that are inlined, innermost first.
pub(crate) fn functions(calls: &[Call]) -> Vec<String> {
    let frames = calls.iter().flat_map(|call| call.file.debug.frames(call.code()));
    frames.filter(|frame| !frame.function.is_empty()).map(|frame| demangled(&frame.function)).collect()
}

impl Call {
    /// Whether `address` is in the call's frame.
    pub fn holds(&self, address: u64) -> bool {
        (self.state.stack_pointer..self.frame_address).contains(&address)
    }

    pub fn identity(&self) -> CallIdentity {
        let return_address = super::read_number(self.frame_address - 8, 8);
        CallIdentity {
            thread: std::thread::current().id(),
            frame_address: self.frame_address,
            return_address,
        }
    }
}

impl StackFrame for Call {
    fn code(&self) -> u64 {
        self.state.code - self.file.bias
    }

    fn bias(&self) -> u64 {
        self.file.bias
    }

    fn frame_address(&self) -> u64 {
        self.frame_address
    }

    fn register(&self, number: u16) -> Option<u64> {
        match number {
            STACK_POINTER => Some(self.state.stack_pointer),
            _ => PRESERVED.iter().position(|&it| it == number).map(|index| self.state.preserved[index]),
        }
    }

    fn read(&self, address: u64, size: u8) -> Option<u64> {
        super::read_number(address, size)
    }
}

/// Tells whether a call is still in progress, and so whether its local variables still exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallIdentity {
    thread: std::thread::ThreadId,
    frame_address: u64,
    return_address: Option<u64>,
}

impl CallIdentity {
    /// `calls` are those of this thread. Of another thread's call, only the return address in its frame can be checked.
    pub fn is_in_progress(self, calls: &[Call]) -> bool {
        super::read_number(self.frame_address - 8, 8) == self.return_address
            && (self.thread != std::thread::current().id()
                || calls.iter().any(|it| it.frame_address == self.frame_address))
    }
}
