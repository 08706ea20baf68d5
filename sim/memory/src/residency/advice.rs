//! A program's advice on where its unified memory should be.

use std::ops::Range;

use rangemap::RangeMap;

use crate::{Owner, PAGE};

/// One piece of advice, in the terms that CUDA, HSA and Level Zero have in common.
#[derive(Clone, Copy, Debug)]
pub enum Advice {
    /// Whether each reader should keep a copy of the data, until something writes it.
    ReadMostly(bool),
    /// Where the data should stay, if anywhere.
    PreferredLocation(Option<Owner>),
    /// Whether the host or a device should use the data wherever it is, without migrating it.
    AccessedBy(Owner, bool),
}

/// All the advice that holds for an address.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Policy {
    pub(super) is_read_mostly: bool,
    preferred_location: Option<Owner>,
    /// A bit for the host, and then one for each device.
    accessed_by: u32,
}

fn bit(owner: Owner) -> u32 {
    match owner {
        Owner::Host => 1,
        Owner::Device(device) => 2 << device,
    }
}

impl Policy {
    /// Whether `user` is advised to use data that is at `location` in place.
    pub fn keeps_in_place(self, user: Owner, location: Owner) -> bool {
        !self.is_read_mostly
            && match self.preferred_location {
                Some(preferred) if preferred == location => true,
                Some(preferred) if preferred == user => false,
                _ => self.accessed_by & bit(user) != 0,
            }
    }

    /// Whether the data is advised to be at `location`.
    pub fn prefers(self, location: Owner) -> bool {
        self.preferred_location == Some(location)
    }

    fn with(self, advice: Advice) -> Self {
        match advice {
            Advice::ReadMostly(is_read_mostly) => Self { is_read_mostly, ..self },
            Advice::PreferredLocation(preferred_location) => Self { preferred_location, ..self },
            Advice::AccessedBy(user, true) => Self { accessed_by: self.accessed_by | bit(user), ..self },
            Advice::AccessedBy(user, false) => Self { accessed_by: self.accessed_by & !bit(user), ..self },
        }
    }
}

/// The policy of every address.
#[derive(Clone)]
pub(super) struct Policies(RangeMap<u64, Policy>);

impl Default for Policies {
    fn default() -> Self {
        Self(RangeMap::from_iter([(0..u64::MAX, Policy::default())]))
    }
}

impl Policies {
    /// The policy at `address`, and the range over which it stays the same.
    pub fn at(&self, address: u64) -> (Range<u64>, Policy) {
        self.0.get_key_value(&address).map(|(range, &policy)| (range.clone(), policy)).unwrap_or_default()
    }

    pub fn advise(&mut self, range: Range<u64>, advice: Advice) {
        self.change(whole_pages(range), |policy| policy.with(advice));
    }

    pub fn forget(&mut self, range: Range<u64>) {
        self.change(range, |_| Policy::default());
    }

    pub fn any_in(&self, range: &Range<u64>) -> bool {
        self.0.overlapping(range).any(|(_, &policy)| policy != Policy::default())
    }

    fn change(&mut self, range: Range<u64>, change: impl Fn(Policy) -> Policy) {
        let parts = self.0.overlapping(&range).map(|(part, &it)| (overlap(part, &range), change(it)));
        self.0.extend(parts.filter(|(part, _)| !part.is_empty()).collect::<Vec<_>>());
    }
}

/// The addresses that are in both ranges.
pub(super) fn overlap(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// The host's pages that hold any of `range`.
pub(super) fn whole_pages(range: Range<u64>) -> Range<u64> {
    range.start & !(PAGE - 1)..range.end.saturating_add(PAGE - 1) & !(PAGE - 1)
}
