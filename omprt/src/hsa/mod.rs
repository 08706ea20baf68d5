//! `libhsa-runtime64`: the HSA runtime interface and AMD's extensions to it.
//!
//! It exports every name that the OpenMP runtimes of LLVM 19, LLVM 22 and ROCm look up, since one missing name
//! makes them fall back to the host without a word. Each entry point is declared once, with its arguments as
//! checked Rust types. The contract of each is the one in the HSA specification: the caller vouches for the
//! pointers that it passes, and handles are looked up, never trusted.
#![expect(unsafe_code, reason = "the C interface")]

/// Declares C entry points. A body has the [`Runtime`] under the name in brackets, and gives a `Result`.
macro_rules! exports {
    ($(fn $name:ident[$runtime:pat]($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            $crate::hsa::status::code($crate::platform::contained(|| {
                let $runtime = $crate::hsa::Runtime::get()?;
                $body
            }))
        }
    )*};
}

/// Declares operations on a signal or a queue, each under the name of every memory order; all are sequentially
/// consistent. They have no status, so on a handle that does not exist they do nothing and give zero.
macro_rules! operations {
    ($registry:ident -> $result:ty; $([$($name:ident),* $(,)?] $arguments:tt => $body:expr;)*) => {
        $($(operations!(@one $registry $result, $name $arguments $body);)*)*
    };
    (@one $registry:ident $result:ty, $name:ident ($($argument:ident: $type:ty),*) $body:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name(handle: u64, $($argument: $type),*) -> $result {
            $crate::hsa::Runtime::operate(|runtime| &runtime.$registry, handle, $body)
        }
    };
}

mod abi;
mod agent;
mod executable;
mod memory;
mod pool;
mod queue;
mod signal;
mod status;
mod system;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use status::{Error, Result};

use crate::platform::{Platform, contained};

/// The objects behind handles of one kind.
struct Registry<T> {
    objects: Mutex<HashMap<u64, Arc<T>>>,
    /// What an unknown handle is answered with.
    unknown: Error,
}

impl<T> Registry<T> {
    fn new(unknown: Error) -> Self {
        Self { objects: Mutex::default(), unknown }
    }

    /// Keeps an object, whose address is its handle.
    fn insert(&self, object: Arc<T>) -> u64 {
        let handle = Arc::as_ptr(&object) as u64;
        self.objects.lock().insert(handle, object);
        handle
    }

    fn get(&self, handle: u64) -> Result<Arc<T>> {
        self.objects.lock().get(&handle).cloned().ok_or(self.unknown)
    }

    fn remove(&self, handle: u64) -> Result<Arc<T>> {
        self.objects.lock().remove(&handle).ok_or(self.unknown)
    }
}

/// The library's state. It is never torn down, since runtimes call in from their exit handlers.
struct Runtime {
    platform: &'static Platform,
    started: Instant,
    signals: Registry<signal::Signal>,
    events: signal::Events,
    queues: Registry<queue::Queue>,
    next_queue: AtomicU64,
    programs: executable::Programs,
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// Calls to `hsa_init` less calls to `hsa_shut_down`.
static USERS: AtomicUsize = AtomicUsize::new(0);

impl Runtime {
    fn get() -> Result<&'static Self> {
        RUNTIME.get().filter(|_| USERS.load(Ordering::Acquire) > 0).ok_or(Error::NotInitialized)
    }

    fn open() -> Result {
        let platform = Platform::open(is_xnack_enabled()).ok_or(Error::OutOfResources)?;
        RUNTIME.get_or_init(|| Self {
            platform,
            started: Instant::now(),
            signals: Registry::new(Error::InvalidSignal),
            events: signal::Events::default(),
            queues: Registry::new(Error::InvalidQueue),
            next_queue: AtomicU64::new(0),
            programs: executable::Programs::new(),
        });
        USERS.fetch_add(1, Ordering::AcqRel);
        Ok(())
    }

    fn operate<T, R: Default>(
        registry: fn(&Self) -> &Registry<T>,
        handle: u64,
        body: impl FnOnce(&Self, &T) -> R,
    ) -> R {
        let outcome = || Self::get().and_then(|runtime| Ok(body(runtime, &*registry(runtime).get(handle)?)));
        contained(outcome).unwrap_or_default()
    }

    /// The system clock, in nanoseconds.
    fn timestamp(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }
}

/// Whether the environment asks the HSA runtime for unified memory.
pub fn is_xnack_enabled() -> bool {
    std::env::var_os("HSA_XNACK").is_some_and(|value| value == "1")
}

/// Starts a thread of the driver's own.
fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result {
    let thread = std::thread::Builder::new().name(name.into()).spawn(|| contained(body));
    thread.map(drop).map_err(|_| Error::OutOfResources)
}
