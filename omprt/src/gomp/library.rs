//! The real libgomp's functions, and queries about what it has mapped to a device.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::mem::{self, transmute_copy};
use std::sync::OnceLock;

use wavesim_isa::Architecture;
use wavesim_sim::memory::{Memory, Purpose};

use super::api::*;
use super::entry::{Entry, MapArrays, Variable};
use super::fake_address::unused_host_address;
use crate::call_stack::frames;
use crate::platform::Platform;

type Pointer = *mut c_void;
type Code = *const c_void;

pub(super) struct Libgomp {
    pub target:
        unsafe extern "C" fn(c_int, Code, usize, *mut u64, *const u64, *const u16, c_uint, Pointer, Pointer),
    pub target_data: unsafe extern "C" fn(c_int, usize, *mut u64, *const u64, *const u16),
    pub enter_exit_data:
        unsafe extern "C" fn(c_int, usize, *mut u64, *const u64, *const u16, c_uint, Pointer),
    pub update: unsafe extern "C" fn(c_int, usize, *mut u64, *const u64, *const u16, c_uint, Pointer),
    pub task:
        unsafe extern "C" fn(Code, Pointer, Pointer, usize, usize, bool, c_uint, Pointer, c_int, Pointer),
    /// The address of `GOMP_PLUGIN_error`.
    pub plugin_error: usize,
    pub end_data: unsafe extern "C" fn(),
    default_device: extern "C" fn() -> c_int,
    is_present: extern "C" fn(u64, c_int) -> c_int,
    /// Whether this libgomp is from GCC 11 or later, and so supports every call and map kind that is used here.
    is_recent: bool,
}

/// # Safety
/// The handle must be one that `dlsym` takes.
unsafe fn symbol(library: Pointer, name: &CStr) -> Option<Pointer> {
    // SAFETY: the name is a C string.
    Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|found| !found.is_null())
}

/// A handle of the libgomp that the caller was linked with.
fn open() -> Option<Pointer> {
    const FLAGS: c_int = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
    // A function of libgomp's that this library does not stand in for.
    const NAME: &CStr = c"GOMP_target_update";
    // SAFETY: the names are C strings, nothing is loaded, and zeros are a valid `Dl_info`.
    unsafe {
        // If libgomp came with a library that was opened by `dlopen`, only that library's handle leads to it.
        let through_callers =
            || frames(None).find_map(|frame| symbol(libc::dlopen(frame.file.as_ptr(), FLAGS), NAME));
        let mut info: libc::Dl_info = mem::zeroed();
        libc::dladdr(symbol(libc::RTLD_NEXT, NAME).or_else(through_callers)?, &raw mut info);
        Some(libc::dlopen(info.dli_fname, FLAGS)).filter(|library| !library.is_null())
    }
}

impl Libgomp {
    pub fn get() -> &'static Self {
        static LIBGOMP: OnceLock<Option<Libgomp>> = OnceLock::new();
        LIBGOMP.get_or_init(Self::find).as_ref().unwrap_or_else(|| {
            eprintln!("wavesim: error: the program calls GCC's OpenMP runtime, but has not loaded libgomp");
            std::process::abort()
        })
    }

    fn find() -> Option<Self> {
        let library = open()?;
        // SAFETY: libgomp declares the functions with these signatures, and the handle keeps it loaded.
        unsafe {
            Some(Self {
                target: transmute_copy(&symbol(library, c"GOMP_target_ext")?),
                target_data: transmute_copy(&symbol(library, c"GOMP_target_data_ext")?),
                enter_exit_data: transmute_copy(&symbol(library, c"GOMP_target_enter_exit_data")?),
                update: transmute_copy(&symbol(library, c"GOMP_target_update_ext")?),
                task: transmute_copy(&symbol(library, c"GOMP_task")?),
                plugin_error: symbol(library, c"GOMP_PLUGIN_error")? as usize,
                end_data: transmute_copy(&symbol(library, c"GOMP_target_end_data")?),
                default_device: transmute_copy(&symbol(library, c"omp_get_default_device")?),
                is_present: transmute_copy(&symbol(library, c"omp_target_is_present")?),
                is_recent: symbol(library, c"omp_fulfill_event").is_some(),
            })
        }
    }

    /// The device of a construct, if it is a simulated one to which libgomp copies variables.
    pub fn device(&'static self, number: c_int) -> Option<Device> {
        let number = if number == GOMP_DEVICE_ICV { (self.default_device)() } else { number };
        // On the host, and on a device that shares the host's memory, every address counts as present. The query also
        // makes libgomp open the driver.
        if !self.is_recent || number < 0 || (self.is_present)(unused_host_address(), number) != 0 {
            return None;
        }
        let platform =
            Platform::get().filter(|it| matches!(it.gpu.architecture(), Architecture::Nvidia(_)))?;
        Some(Device { libgomp: self, number, memory: &platform.memory })
    }
}

pub(super) struct Device {
    libgomp: &'static Libgomp,
    pub number: c_int,
    pub memory: &'static Memory,
}

impl Device {
    /// Whether the device has the variable or the target region at a host address.
    pub fn is_present(&self, host: u64) -> bool {
        (self.libgomp.is_present)(host, self.number) != 0
    }

    /// The device address of each host address. An address that is not mapped stays unchanged.
    pub fn addresses(&self, hosts: impl Iterator<Item = u64>) -> Vec<u64> {
        let entries = hosts.map(|host| Entry { host, size: 0, kind: GOMP_MAP_USE_DEVICE_PTR_IF_PRESENT });
        let mut list = MapArrays::new(&Vec::from_iter(entries));
        let (count, hosts, sizes, kinds) = list.as_arguments();
        // SAFETY: such a `target data` region only looks the addresses up. GCC 12 has no `omp_get_mapped_ptr`.
        unsafe {
            (self.libgomp.target_data)(self.number, count, hosts, sizes, kinds);
            (self.libgomp.end_data)();
        }
        list.hosts
    }

    /// For each variable, whether a construct would have to allocate it.
    pub fn needs_allocation(&self, variables: &[Variable]) -> Vec<bool> {
        // libgomp treats the address just past a mapped variable as part of that variable, so ask about each variable's
        // second byte.
        let hosts = || variables.iter().map(|it| it.host.start + u64::from(it.size() > 1));
        // Until a `declare target link` variable is mapped, its address translates to a pointer among the module's
        // variables.
        let is_mapped = |(host, address)| {
            address != host && self.memory.allocation(address).is_some_and(|it| it.purpose == Purpose::Data)
        };
        let mapped = hosts().zip(self.addresses(hosts())).map(is_mapped);
        variables
            .iter()
            .zip(mapped)
            .map(|(variable, is_mapped)| variable.is_firstprivate || !is_mapped)
            .collect()
    }
}
