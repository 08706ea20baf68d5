//! Stands in for the calls by which clang's and flang's code maps data, to learn each construct's clauses. Each call is
//! forwarded to libomptarget, which then reports its allocations through [`super::ompt`].
#![expect(unsafe_code, reason = "stands in for functions of libomptarget")]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;

use wavesim_loader::Location;

use super::{Clause, Construct, Directive, Item, Mappings};
use crate::boundary::driver_call;
use crate::waste::InConstruct;

// Bits of a map type
const TO: u64 = 0x1;
const FROM: u64 = 0x2;
const POINTER_AND_OBJECT: u64 = 0x10;
const PRIVATE: u64 = 0x80;
const LITERAL: u64 = 0x100;
const IMPLICIT: u64 = 0x200;
const ATTACH: u64 = 0x4000;
const NON_CONTIGUOUS: u64 = 1 << 44;
/// The bits from here on hold the position, from one, of the entry for the structure that this one is a member of.
const MEMBER_OF_SHIFT: u32 = 48;

/// The runtime puts fewer bytes than this before the members of a structure, to keep their alignment.
const PADDING_LIMIT: u64 = 16;

/// `ident_t`.
#[repr(C)]
struct Place {
    flags: [i32; 4],
    /// `;FILE;FUNCTION;LINE;COLUMN;;`
    text: *const c_char,
}

/// A construct's map list, as arrays of `count` elements. These are also the first fields of a kernel's arguments.
#[repr(C)]
struct MapList {
    version: u32,
    count: u32,
    bases: *const u64,
    begins: *const u64,
    sizes: *const u64,
    types: *const u64,
    /// Null without debug information.
    names: *const *const c_char,
    /// Null if no entry has a user-defined mapper.
    mappers: *const usize,
}

/// The construct that a thread is in.
struct Current {
    construct: Construct,
    /// The first item that has a user-defined mapper, whose parts are in no list.
    with_mapper: Option<Item>,
    /// The latest of those parts to be allocated, and the address of its allocation.
    last_part: Option<(Item, u64)>,
}

thread_local! {
    static CURRENT: RefCell<Option<Box<Current>>> = const { RefCell::new(None) };
}

/// The fields of a string such as `;FILE;FUNCTION;LINE;COLUMN;;`.
///
/// # Safety
/// `text` must be null or a C string.
unsafe fn fields(text: *const c_char) -> Vec<String> {
    // SAFETY: the caller guarantees the string.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    text.to_string_lossy().split(';').skip(1).map(String::from).collect()
}

/// The list item in the fields of an entry's name. Clang gives the item and then the file, and flang the reverse. No
/// item in Fortran has a dot.
fn item_text(fields: Vec<String>) -> Option<String> {
    let is_flangs = fields.first()?.contains('.') && !fields.get(1)?.contains('.');
    fields.into_iter().nth(is_flangs.into()).filter(|text| !text.is_empty() && text != "unknown")
}

impl MapList {
    /// # Safety
    /// The arrays must be null or have `count` elements, and the names must be null or C strings.
    unsafe fn read(&self, directive: Directive, place: Option<&Place>) -> Current {
        fn at<T: Copy>(array: *const T, index: usize) -> Option<T> {
            // SAFETY: the indices below are less than the count, which the caller of `read` guarantees.
            (!array.is_null()).then(|| unsafe { *array.add(index) })
        }
        // SAFETY: the text of a place is null or a C string.
        let place = place.map(|place| unsafe { fields(place.text) }).unwrap_or_default();
        let (mut items, mut with_mapper, mut attached) = (Vec::<Option<Item>>::new(), None, Vec::new());
        for index in 0..self.count as usize {
            let [base, begin, size, flags] =
                [self.bases, self.begins, self.sizes, self.types].map(|it| at(it, index).unwrap_or(0));
            // SAFETY: the caller guarantees the names.
            let mut text = at(self.names, index).and_then(|it| item_text(unsafe { fields(it) }));
            let (has, end) =
                (|bits: u64| flags & bits != 0, begin.checked_add(size).filter(|_| size as i64 >= 0));
            let clause = Clause {
                to: has(TO),
                from: has(FROM),
                is_implicit: has(IMPLICIT),
                is_firstprivate: has(PRIVATE),
            };
            let parent = ((flags >> MEMBER_OF_SHIFT) as usize)
                .checked_sub(1)
                .and_then(|it| items.get_mut(it)?.as_mut());
            if let Some(parent) = parent {
                // The entry for a structure only allocates, and its members say what is copied.
                if parent.host.contains(&begin) {
                    parent.clause.to |= clause.to;
                    parent.clause.from |= clause.from;
                }
                text = text.or_else(|| parent.text.clone());
            }
            attached.extend(has(POINTER_AND_OBJECT | ATTACH).then_some(base));
            let base = (!has(POINTER_AND_OBJECT)).then_some(base);
            let item = end.filter(|_| !has(LITERAL | NON_CONTIGUOUS | ATTACH)).map(|end| Item {
                host: begin..end,
                base,
                clause,
                text,
            });
            with_mapper = with_mapper.or(item.clone().filter(|_| at(self.mappers, index).unwrap_or(0) != 0));
            items.push(item);
        }
        let mut construct = Construct::new(directive, items.into_iter().flatten().collect());
        construct.attached = attached;
        let line = place.get(2).and_then(|line| line.parse().ok()).filter(|&line| line > 0);
        construct.given = line.zip(place.into_iter().next()).map(|(line, file)| Location { file, line });
        Current { construct, with_mapper, last_part: None }
    }
}

/// Forwards a call, during which this thread is in the construct that `list` describes.
///
/// # Safety
/// The list must be the compiler's.
unsafe fn within<T>(
    directive: Directive,
    place: Option<&Place>,
    list: Option<&MapList>,
    forward: impl FnOnce() -> T,
) -> T {
    // SAFETY: the caller guarantees the list.
    let _in_construct =
        list.and_then(|it| InConstruct::enter(|| unsafe { it.read(directive, place) }.construct));
    let Some((list, mappings)) = list.zip(Mappings::get()) else { return forward() };
    let current = driver_call(|| {
        // SAFETY: the caller guarantees the list.
        let current = unsafe { list.read(directive, place) };
        mappings.enter(&current.construct);
        Box::new(current)
    });
    // Exit handlers may run constructs after the thread's variables have been destroyed.
    let outer = CURRENT.try_with(|it| it.replace(Some(current)));
    let result = forward();
    outer.map(|outer| CURRENT.set(outer)).ok();
    result
}

/// Runs `work` on the construct that this thread is in, if there is one.
fn with_current(work: impl FnOnce(Mappings, &mut Current)) {
    let Some(mappings) = Mappings::get() else { return };
    CURRENT
        .try_with(|it| it.borrow_mut().as_mut().map(|current| driver_call(|| work(mappings, current))))
        .ok();
}

/// Takes note that the runtime has allocated the device's `bytes` for the host's data at `host`.
pub(super) fn allocated(host: u64, bytes: Range<u64>) {
    let size = bytes.end - bytes.start;
    with_current(|mappings, current| {
        let is_allocated = |it: &&Item| {
            it.host.start == host && size.checked_sub(it.size()).is_some_and(|it| it < PADDING_LIMIT)
        };
        let listed = current.construct.items.iter().filter(is_allocated).min_by_key(|it| size - it.size());
        match (listed, &current.with_mapper) {
            _ if host == 0 || bytes.start == 0 => {}
            (Some(item), _) => mappings.allocated(&current.construct, item, bytes.end - item.size()),
            (None, Some(whole)) => {
                let part = Item { host: host..host + size, clause: whole.clause, ..Item::default() };
                mappings.allocated(&current.construct, &part, bytes.start);
                current.last_part = Some((part, bytes.start));
            }
            (None, None) => {}
        }
    });
}

/// Takes note that the runtime will copy between `host` and `copy`. That shows the padding before a mapper's part.
pub(super) fn will_copy(host: u64, copy: u64) {
    with_current(|mappings, current| {
        let Some((mut part, start)) = current.last_part.take_if(|(part, _)| part.host.contains(&host)) else {
            return;
        };
        let padding = copy.wrapping_sub(start).wrapping_sub(host - part.host.start);
        if (1..PADDING_LIMIT.min(part.size())).contains(&padding) {
            part.host.end -= padding;
            mappings.allocated(&current.construct, &part, start + padding);
        }
    });
}

/// Stands in for a call that maps or copies data, and for its `nowait` form.
macro_rules! data_calls {
    ($($directive:ident: $name:ident, $nowait:ident;)*) => {$(
        data_calls!($directive, $name());
        data_calls!($directive, $nowait(dependence_count: i32, dependences: usize, unaliased_count: i32, unaliased: usize));
    )*};
    ($directive:ident, $name:ident($($more:ident: $type:ty),*)) => {
        stand_in! {
            fn $name[forward](
                place: Option<&Place>, device: i64, count: u32, bases: *const u64, begins: *const u64, sizes: *const u64,
                types: *const u64, names: *const *const c_char, mappers: *const usize $(, $more: $type)*
            ) {
                let list = MapList { version: 0, count, bases, begins, sizes, types, names, mappers };
                // SAFETY: the list is the caller's.
                unsafe { within(Directive::$directive, place, Some(&list), forward) }
            }
        }
    };
}

data_calls! {
    EnterData: __tgt_target_data_begin_mapper, __tgt_target_data_begin_nowait_mapper;
    ExitData: __tgt_target_data_end_mapper, __tgt_target_data_end_nowait_mapper;
    Update: __tgt_target_data_update_mapper, __tgt_target_data_update_nowait_mapper;
}

stand_in! {
    fn __tgt_target_kernel[forward](
        place: Option<&Place>, device: i64, teams: i32, threads: i32, region: usize, arguments: Option<&MapList>
    ) -> c_int {
        // SAFETY: the list is the caller's.
        unsafe { within(Directive::Target, place, arguments, forward) }
    }

    // Every OpenMP runtime has this function.
    fn omp_target_alloc[forward](size: u64, device: c_int) -> u64 {
        let start = forward();
        Mappings::get().inspect(|mappings| driver_call(|| mappings.allocated_by_program(start, size)));
        start
    }
}
