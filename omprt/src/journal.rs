//! What this process writes to the run's journal: its start, its events and findings, and its exit status.
#![expect(unsafe_code, reason = "registers a handler with the C library, and ends the process")]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{env, io, ptr};

use wavesim_report::Finding;

use crate::channel::{self, Channel, Event, Process};
use crate::console;
use crate::waste::WasteFinder;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// This process as the journal knows it. A forked child inherits the registration.
pub(crate) struct Registered {
    pub id: u32,
    pub channel: Channel,
}

static REGISTERED: OnceLock<Result<Registered, String>> = OnceLock::new();

/// Records this process's start in the journal, on the first call.
pub(crate) fn register() -> Result<&'static Registered, String> {
    extern "C" fn at_exit(status: c_int, _: *mut c_void) {
        note_exit(status);
    }
    let enter = || {
        let folder = env::var_os(channel::VARIABLE).ok_or("start the program with `wavesim run`")?;
        let explain = |error: io::Error| format!("{}: {error}", folder.display());
        let (channel, process) = (Channel::open(folder.as_ref()).map_err(explain)?, describe());
        let id = process.id;
        channel.journal.record(&Event::Started(Box::new(process))).map_err(explain)?;
        // SAFETY: the handler is in this library, which is never unloaded.
        unsafe { on_exit(at_exit, ptr::null_mut()) };
        Ok(Registered { id, channel })
    };
    REGISTERED.get_or_init(enter).as_ref().map_err(String::clone)
}

fn describe() -> Process {
    let executable = env::current_exe().unwrap_or_default();
    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    Process {
        id: std::process::id(),
        modified: executable.metadata().and_then(|it| it.modified()).ok(),
        executable: executable.into(),
        arguments: String::from_utf8_lossy(&line).split_terminator('\0').map(String::from).collect(),
        rank: channel::rank(),
        is_offload_disabled: env::var("OMP_TARGET_OFFLOAD")
            .is_ok_and(|it| it.eq_ignore_ascii_case("disabled")),
    }
}

/// Records the needless transfers, and an exit status that the parent would see as success. A forked child's 0 is left
/// out, since it does not say how the registered process ends.
pub(crate) fn note_exit(status: c_int) {
    let Some(Ok(Registered { id, channel })) = REGISTERED.get() else { return };
    report_waste(false);
    if status % 256 == 0 && (status != 0 || *id == std::process::id()) {
        channel.journal.record_exit(*id, status).ok();
    }
}

/// A forked child leaves the transfers that it has inherited to its parent.
fn report_waste(was_stopped: bool) {
    let waste = WasteFinder::get().filter(|it| it.process == std::process::id());
    waste.inspect(|waste| waste.report(was_stopped));
}

/// Appends an event to the journal, or ends the program if that fails. A process that is not registered has no
/// journal, and has not opened the driver.
pub(crate) fn record(event: &Event) {
    let Some(Ok(process)) = REGISTERED.get() else { return };
    if let Err(error) = process.channel.journal.record(event) {
        eprintln!("wavesim: error: cannot record the run: {error}");
        exit_with_failure();
    }
}

/// Records a finding, and lets the program go on. The run fails whatever the program does next.
pub(crate) fn report(finding: impl Into<Box<Finding>>) {
    record(&Event::Finding(finding.into()));
}

/// Records a finding and ends the program, as a real driver does after a device fault. The command prints the finding.
pub(crate) fn fail(finding: impl Into<Box<Finding>>) -> ! {
    report(Finding { is_fatal: true, ..*finding.into() });
    report_waste(true);
    exit_with_failure()
}

/// Skips the exit handlers, because the OpenMP runtime's handler would wait for the kernel that failed.
fn exit_with_failure() -> ! {
    console::flush();
    // SAFETY: `_exit` can be called from any thread.
    unsafe { libc::_exit(1) }
}
