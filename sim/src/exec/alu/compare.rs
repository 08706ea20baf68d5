//! Comparisons.

use wavesim_isa::program::Relation;

use super::Site;
use super::value::Value;
use crate::exec::code::Handler;

pub(super) fn handler<T: Value + PartialOrd>(site: Site, relation: Relation) -> Handler {
    // The relations that hold for NaN are the complements of those that do not.
    let negates = relation.0 & Relation::UNORDERED.0 != 0;
    match Relation(if negates { !relation.0 } else { relation.0 } & 7) {
        Relation(0) => test(site, negates, |_: T, _| false),
        Relation::LESS => test(site, negates, |a: T, b| a < b),
        Relation::EQUAL => test(site, negates, |a: T, b| a == b),
        Relation::LESS_OR_EQUAL => test(site, negates, |a: T, b| a <= b),
        Relation::GREATER => test(site, negates, |a: T, b| a > b),
        Relation::DIFFERENT => test(site, negates, |a: T, b| (a < b) | (a > b)),
        Relation::GREATER_OR_EQUAL => test(site, negates, |a: T, b| a >= b),
        _ => test(site, negates, |a: T, b| (a < b) | (a >= b)),
    }
}

fn test<T: Value>(
    site: Site,
    negates: bool,
    holds: impl Fn(T, T) -> bool + Copy + Send + Sync + 'static,
) -> Handler {
    if const { T::FORMAT.is_some() } {
        site.modal(move |(a, b), _| ((), holds(a, b) != negates))
    } else {
        site.plain(move |(a, b)| ((), holds(a, b) != negates))
    }
}
