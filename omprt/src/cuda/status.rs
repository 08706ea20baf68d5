//! `CUresult`.

use std::ffi::{CStr, c_char};

use wavesim_sim::memory::MemoryError;

use super::Out;

pub(super) type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! errors {
    ($($variant:ident = $code:literal, $name:literal, $text:literal;)*) => {
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Error {
            $($variant = $code,)*
        }

        /// The name of a result, and what it means.
        fn describe(code: u32) -> Option<[&'static CStr; 2]> {
            match code {
                0 => Some([c"CUDA_SUCCESS", c"no error"]),
                $($code => Some([$name, $text]),)*
                _ => NEVER_GIVEN.iter().find(|(known, _)| *known == code).map(|&(_, name)| [name, name]),
            }
        }
    };
}

/// Results that programs compare with, or print, but that no call here gives.
const NEVER_GIVEN: &[(u32, &CStr)] = &[
    (4, c"CUDA_ERROR_DEINITIALIZED"),
    (222, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
    (700, c"CUDA_ERROR_ILLEGAL_ADDRESS"),
    (702, c"CUDA_ERROR_LAUNCH_TIMEOUT"),
    (709, c"CUDA_ERROR_CONTEXT_IS_DESTROYED"),
    (710, c"CUDA_ERROR_ASSERT"),
    (715, c"CUDA_ERROR_ILLEGAL_INSTRUCTION"),
    (716, c"CUDA_ERROR_MISALIGNED_ADDRESS"),
    (719, c"CUDA_ERROR_LAUNCH_FAILED"),
    (800, c"CUDA_ERROR_NOT_PERMITTED"),
    (999, c"CUDA_ERROR_UNKNOWN"),
];

errors! {
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE", c"an argument is null, out of range, or not in an allocation";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory";
    NotInitialized = 3, c"CUDA_ERROR_NOT_INITIALIZED", c"cuInit has not been called";
    NoDevice = 100, c"CUDA_ERROR_NO_DEVICE", c"the simulated GPU is not NVIDIA's";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE", c"there is no such device";
    InvalidImage = 200, c"CUDA_ERROR_INVALID_IMAGE", c"the image is damaged, or holds no PTX";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"there is no such context, or none is current";
    NoBinaryForGpu = 209, c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"the image was built for another GPU";
    UnsupportedLimit = 215, c"CUDA_ERROR_UNSUPPORTED_LIMIT", c"there is no such limit";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX", c"the PTX cannot be parsed or linked";
    FileNotFound = 301, c"CUDA_ERROR_FILE_NOT_FOUND", c"the file cannot be read";
    OperatingSystem = 304, c"CUDA_ERROR_OPERATING_SYSTEM", c"the host cannot start a thread";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE", c"the handle stands for nothing, or for something unsuitable";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND", c"no symbol has that name";
    NotReady = 600, c"CUDA_ERROR_NOT_READY", c"the work has not finished";
    LaunchOutOfResources = 701, c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", c"a block needs more registers than there are";
    PeerAlreadyEnabled = 704, c"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", c"peer access is enabled already";
    PeerNotEnabled = 705, c"CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", c"peer access has not been enabled";
    AlreadyRegistered = 712, c"CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", c"the memory is pinned already";
    NotRegistered = 713, c"CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", c"no registered memory starts there";
    CooperativeLaunchTooLarge = 720, c"CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", c"the blocks cannot all be resident";
    NotSupported = 801, c"CUDA_ERROR_NOT_SUPPORTED", c"wavesim does not provide this";
}

impl crate::abi::Status for Error {
    const INVALID_ARGUMENT: Self = Self::InvalidValue;
}

impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        if let MemoryError::Exhausted { .. } = error { Self::OutOfMemory } else { Self::InvalidValue }
    }
}

pub(super) fn code(result: Result) -> u32 {
    result.map_or_else(|error| error as u32, |()| 0)
}

fn answer(text: Option<&'static CStr>, out: &Out<*const c_char>) -> u32 {
    code(out.set(text.map_or(std::ptr::null(), CStr::as_ptr)).and(super::require(text.is_some())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorName(result: u32, out: Out<*const c_char>) -> u32 {
    answer(describe(result).map(|[name, _]| name), &out)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(result: u32, out: Out<*const c_char>) -> u32 {
    answer(describe(result).map(|[_, text]| text), &out)
}
