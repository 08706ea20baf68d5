//! Finds the directive and the variable for which the OpenMP runtime asks the driver for a copy.
//!
//! A runtime submits a construct's copies on the thread that is in the construct. A copy belongs to the list item that
//! holds its bytes on the host. Any other copy is the runtime's own: arguments, pointers or the device's environment.
#![expect(unsafe_code, reason = "stands in for a function of the OpenMP runtimes")]

use std::cell::RefCell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

use super::WasteFinder;
use crate::boundary::driver_call;
use crate::mapping::{Clause, Construct, Directive, Item};

/// Fortran's array descriptors, and the scalars and closures that a compiler maps unasked, are smaller than this.
const SMALLEST_IMPLICIT: u64 = 512;

/// How the program asked for a copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Request {
    Map(Clause),
    Update,
    Memcpy,
}

/// A directive or a call, and one variable that it copies.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub request: Request,
    pub place: Option<(String, u32)>,
    pub variable: Option<String>,
}

struct Current {
    construct: Arc<Construct>,
    is_memcpy: bool,
    /// The host's and the device's address of the next copy. The driver may see only a staging buffer's.
    announced: Option<(u64, u64)>,
    /// The host's bytes whose copies have been given a site.
    attributed: Vec<Range<u64>>,
}

thread_local! {
    static CURRENT: RefCell<Option<Current>> = const { RefCell::new(None) };
}

/// Exit handlers may run constructs after the thread's variables have been destroyed, and then this gives `None`.
fn with_current<T>(work: impl FnOnce(&mut Option<Current>) -> Option<T>) -> Option<T> {
    CURRENT.try_with(|it| work(&mut it.borrow_mut())).ok()?
}

/// While this lives, the thread's copies belong to a construct.
pub(crate) struct InConstruct {
    construct: Arc<Construct>,
    outer: Option<Current>,
}

impl InConstruct {
    /// Does nothing, and does not call `construct`, unless the run looks for needless transfers.
    pub fn enter(construct: impl FnOnce() -> Construct) -> Option<Self> {
        let finder = WasteFinder::get()?;
        Some(driver_call(|| {
            let construct = construct();
            finder.entered(&construct);
            Self::new(Arc::new(construct), false)
        }))
    }

    /// Leaves a construct that has copies to make later: at the end of its region, or in a task.
    pub fn suspend(self) -> Arc<Construct> {
        // Only now does the stack lead to the directive.
        driver_call(|| _ = self.construct.calls());
        Arc::clone(&self.construct)
    }

    /// Returns to a construct that was [suspended](Self::suspend).
    pub fn resume(construct: Arc<Construct>) -> Self {
        Self::new(construct, false)
    }

    fn new(construct: Arc<Construct>, is_memcpy: bool) -> Self {
        let current =
            Current { construct: Arc::clone(&construct), is_memcpy, announced: None, attributed: Vec::new() };
        Self { construct, outer: with_current(|it| it.replace(current)) }
    }
}

impl Drop for InConstruct {
    fn drop(&mut self) {
        with_current(|it| std::mem::replace(it, self.outer.take()));
    }
}

/// Takes note that the runtime is about to copy between these addresses.
pub(super) fn announce(host: u64, device: u64) {
    with_current(|it| it.as_mut()?.announced.replace((host, device)));
}

/// Whether a copy of some of the host's `bytes` has been given a site in this construct.
pub(super) fn is_attributed(bytes: &Range<u64>) -> bool {
    let overlaps = |it: &Range<u64>| it.start < bytes.end && bytes.start < it.end;
    with_current(|it| Some(it.as_ref()?.attributed.iter().any(overlaps))).unwrap_or(false)
}

/// The site of a copy that this thread submits, and the program's own bytes on the host. `host` and `device` are the
/// addresses that the driver was given.
pub(super) fn find(host: u64, device: u64, size: u64, is_to_device: bool) -> Option<(Site, Range<u64>)> {
    with_current(|current| {
        let current = current.as_mut()?;
        let host = current.announced.take_if(|it| it.1 == device).map_or(host, |it| it.0);
        let (bytes, construct) = (host..host.checked_add(size)?, &current.construct);
        let holders =
            || construct.items.iter().filter(|it| it.host.start <= bytes.start && bytes.end <= it.host.end);
        let is_copied = |it: &&Item| {
            !it.clause.is_firstprivate && if is_to_device { it.clause.to } else { it.clause.from }
        };
        let item = holders().filter(is_copied).min_by_key(|it| it.size())?;
        let has_pointer = |it: &Item| construct.attached.iter().any(|pointer| it.host.contains(pointer));
        if size < SMALLEST_IMPLICIT && (item.clause.is_implicit || holders().any(has_pointer)) {
            return None;
        }
        let request = match construct.directive {
            _ if current.is_memcpy => Request::Memcpy,
            Directive::Update => Request::Update,
            _ => Request::Map(item.clause),
        };
        // The copies of a directive in an unrolled loop do not all have a line table's entry, so the file that clang
        // gives the runtime is preferred. What flang gives is no file's name.
        let given = construct.given.clone().filter(|at| at.file.contains('.'));
        let place = given.or_else(|| construct.location()).map(|at| (at.file, at.line));
        current.attributed.push(bytes.clone());
        Some((Site { request, place, variable: construct.name(item) }, bytes))
    })
}

stand_in! {
    fn omp_target_memcpy[forward](
        to: u64, from: u64, size: u64, to_offset: u64, from_offset: u64, to_device: c_int, from_device: c_int
    ) -> c_int {
        let _in_call = WasteFinder::get().map(|_| {
            // Either end may be the host's.
            let item = |start: u64, is_source: bool| Item {
                host: start..start.saturating_add(size),
                clause: Clause { to: is_source, from: !is_source, ..Clause::default() },
                ..Item::default()
            };
            let items = vec![item(from.wrapping_add(from_offset), true), item(to.wrapping_add(to_offset), false)];
            InConstruct::new(Arc::new(Construct::new(Directive::Update, items)), true)
        });
        forward()
    }
}
