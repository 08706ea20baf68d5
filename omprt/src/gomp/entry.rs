//! A construct's map list: the entries that GCC passes to libgomp for the construct's variables.

use std::ops::Range;

use super::api::*;
use crate::mapping::{Clause, Item};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub host: u64,
    /// The size in bytes. For a pointer this is a bias, and for a structure the number of its members.
    pub size: u64,
    /// The low byte is the `gomp_map_kind`, and the high byte is the logarithm of the alignment.
    pub kind: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Data, which is allocated unless it is on the device already.
    Opaque,
    /// A Fortran array descriptor, allocated as data is. Entries for its pointers follow.
    Descriptor,
    /// A pointer, allocated as data is unless it lies in the descriptor before it.
    Pointer,
    /// A structure. The entries that follow are its members, which are allocated together and keep their offsets.
    Structure,
    /// A `firstprivate` copy, which is always allocated.
    Firstprivate,
    /// Data that must be on the device already. libgomp reads the next entry together with this one.
    Present,
    /// An entry that allocates nothing, and may refer to the entry before it.
    Other,
}

impl Entry {
    /// # Safety
    /// Each array must have `count` elements.
    pub unsafe fn list(count: usize, hosts: *const u64, sizes: *const u64, kinds: *const u16) -> Vec<Self> {
        // SAFETY: the caller guarantees the arrays' lengths.
        let entry = |at| unsafe { Self { host: *hosts.add(at), size: *sizes.add(at), kind: *kinds.add(at) } };
        (0..count).map(entry).collect()
    }

    fn is_implicit(self) -> bool {
        self.kind & GOMP_MAP_FLAG_SPECIAL_BITS == GOMP_MAP_IMPLICIT
    }

    /// The `gomp_map_kind`, without the flag for an implicit clause.
    fn code(self) -> u16 {
        self.kind & if self.is_implicit() { 0xff & !GOMP_MAP_IMPLICIT } else { 0xff }
    }

    /// The list item that the entry stands for, unless it is one that the compiler adds for a pointer or a descriptor.
    pub fn item(self) -> Option<Item> {
        let (kind, code) = (self.kind()?, self.code());
        let size = match kind {
            Kind::Opaque | Kind::Present | Kind::Firstprivate => self.size,
            _ if code == GOMP_MAP_ZERO_LEN_ARRAY_SECTION => 0,
            _ => return None,
        };
        let has = |direction: u16| code != GOMP_MAP_FORCE_PRESENT && size > 0 && code & direction != 0;
        let (is_implicit, is_firstprivate) = (self.is_implicit(), kind == Kind::Firstprivate);
        let clause = Clause { to: has(GOMP_MAP_TO), from: has(GOMP_MAP_FROM), is_implicit, is_firstprivate };
        Some(Item { host: self.host..self.host.checked_add(size)?, clause, ..Item::default() })
    }

    /// Whether the entry is for a pointer, whose copy libgomp sets to a device address.
    pub fn is_pointer(self) -> bool {
        self.kind() == Some(Kind::Pointer)
            || [GOMP_MAP_ALWAYS_POINTER, GOMP_MAP_ATTACH, GOMP_MAP_ATTACH_ZERO_LENGTH_ARRAY_SECTION]
                .contains(&self.code())
    }

    /// The host's bytes whose new copy libgomp writes because of this entry.
    pub fn written_bytes(self) -> Option<Range<u64>> {
        let size = match self.kind()? {
            Kind::Descriptor | Kind::Firstprivate => self.size,
            Kind::Opaque | Kind::Present if self.code() & GOMP_MAP_TO != 0 => self.size,
            _ if self.is_pointer() => 8,
            _ => return None,
        };
        Some(self.host..self.host.checked_add(size)?)
    }

    /// Gives `None` for a kind that only a later GCC has, and for an iterator, whose size is all ones.
    fn kind(self) -> Option<Kind> {
        Some(match self.code() {
            GOMP_MAP_ALLOC
            | GOMP_MAP_TO
            | GOMP_MAP_FROM
            | GOMP_MAP_TOFROM
            | GOMP_MAP_ALWAYS_TO
            | GOMP_MAP_ALWAYS_FROM
            | GOMP_MAP_ALWAYS_TOFROM
                if self.size != u64::MAX =>
            {
                Kind::Opaque
            }
            GOMP_MAP_TO_PSET => Kind::Descriptor,
            GOMP_MAP_POINTER | GOMP_MAP_POINTER_TO_ZERO_LENGTH_ARRAY_SECTION => Kind::Pointer,
            GOMP_MAP_STRUCT | GOMP_MAP_STRUCT_UNORD => Kind::Structure,
            GOMP_MAP_FIRSTPRIVATE => Kind::Firstprivate,
            GOMP_MAP_FORCE_PRESENT
            | GOMP_MAP_ALWAYS_PRESENT_TO
            | GOMP_MAP_ALWAYS_PRESENT_FROM
            | GOMP_MAP_ALWAYS_PRESENT_TOFROM => Kind::Present,
            GOMP_MAP_FIRSTPRIVATE_INT
            | GOMP_MAP_USE_DEVICE_PTR
            | GOMP_MAP_ZERO_LEN_ARRAY_SECTION
            | GOMP_MAP_USE_DEVICE_PTR_IF_PRESENT
            | GOMP_MAP_ALWAYS_POINTER
            | GOMP_MAP_ATTACH
            | GOMP_MAP_ATTACH_ZERO_LENGTH_ARRAY_SECTION => Kind::Other,
            _ => return None,
        })
    }
}

/// Host bytes that libgomp allocates in one piece, unless they are on the device already.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Variable {
    /// The index of the variable's first entry.
    pub position: usize,
    /// The index of the entry that has the variable's first byte. For a structure, that is the first member's entry.
    pub first_byte: usize,
    pub host: Range<u64>,
    pub alignment: u64,
    pub is_firstprivate: bool,
}

impl Variable {
    pub fn size(&self) -> u64 {
        self.host.end.saturating_sub(self.host.start)
    }

    /// The variables before which an entry can be inserted without changing what the list means. Gives `None` if the
    /// list has an entry of an unknown kind.
    pub fn all(entries: &[Entry]) -> Option<Vec<Self>> {
        let kinds: Vec<_> = entries.iter().map(|entry| entry.kind()).collect::<Option<_>>()?;
        let (mut variables, mut descriptor, mut next) = (Vec::new(), 0..0, 0);
        for (position, (entry, &kind)) in entries.iter().zip(&kinds).enumerate() {
            let bytes = |entry: &Entry| entry.host..entry.host.saturating_add(entry.size);
            descriptor = if kind == Kind::Descriptor { bytes(entry) } else { descriptor };
            let (first_byte, host) = match kind {
                _ if position < next => continue,
                Kind::Opaque | Kind::Descriptor | Kind::Firstprivate => (position, bytes(entry)),
                Kind::Pointer if !descriptor.contains(&entry.host) => {
                    (position, bytes(&Entry { size: 8, ..*entry }))
                }
                Kind::Structure => {
                    let members = entries[position + 1..].get(..entry.size as usize)?;
                    next = position + 1 + members.len();
                    (position + 1, members.first()?.host..bytes(members.last()?).end)
                }
                Kind::Pointer | Kind::Present | Kind::Other => continue,
            };
            if entry.host != 0 && kinds[..position].last() != Some(&Kind::Present) {
                let alignment = 1u64.checked_shl((entry.kind >> 8).into())?;
                let is_firstprivate = kind == Kind::Firstprivate;
                variables.push(Self { position, first_byte, host, alignment, is_firstprivate });
            }
        }
        Some(variables)
    }
}

/// A map list as the three arrays that libgomp takes.
pub(super) struct MapArrays {
    pub hosts: Vec<u64>,
    sizes: Vec<u64>,
    kinds: Vec<u16>,
}

impl MapArrays {
    pub fn new(entries: &[Entry]) -> Self {
        let (hosts, sizes, kinds) = entries.iter().map(|it| (it.host, it.size, it.kind)).collect();
        Self { hosts, sizes, kinds }
    }

    pub fn as_arguments(&mut self) -> (usize, *mut u64, *const u64, *const u16) {
        (self.hosts.len(), self.hosts.as_mut_ptr(), self.sizes.as_ptr(), self.kinds.as_ptr())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn positions(entries: &[(u64, u64, u16)]) -> Option<Vec<usize>> {
        let entries = Vec::from_iter(entries.iter().map(|&(host, size, kind)| Entry { host, size, kind }));
        Some(Variable::all(&entries)?.iter().map(|it| it.position).collect())
    }

    #[test]
    fn entries_that_libgomp_reads_together_are_not_parted() {
        let allocatable = [(4096, 64, 0x203), (100, 64, 0x305), (100, 0, 0x304), (200, 0, 0x304)];
        assert_eq!(positions(&allocatable).unwrap(), [0, 1, 3]);
        let members = [(100, 2, 0x31c), (108, 8, 0x301), (120, 8, 0x300), (4096, 64, 0x263), (120, 0, 0x350)];
        assert_eq!(positions(&members).unwrap(), [0, 3]);
        assert_eq!(
            positions(&[(4096, 64, 0x206), (100, 64, 0x305), (0, 8, 0x30c), (7, 0, 0x0d)]).unwrap(),
            Vec::<usize>::new()
        );
    }

    #[test]
    fn a_list_with_an_iterator_or_an_unknown_kind_is_left_alone() {
        assert_eq!(positions(&[(4096, 64, 0x203), (100, u64::MAX, 0x201)]), None);
        assert_eq!(positions(&[(4096, 64, 0x203), (100, 8, 0x2f)]), None);
    }
}
