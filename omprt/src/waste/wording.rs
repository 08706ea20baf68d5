//! The words in which the report gives needless copies, and their remedies.

use wavesim_report::{Direction, WasteKind, WastedTransfer};

use super::analysis::{Reason, Sum, Verdicts};
use super::origin::{Request, Site};

/// The report's entries. `sites` is indexed by the sites' numbers.
pub(super) fn entries(verdicts: &Verdicts, sites: &[&Site]) -> Vec<WastedTransfer> {
    let entry = |(&(number, reason), sum): (&(usize, Reason), &Sum)| {
        let (site, (kind, direction)) = (sites[number], classify(reason));
        let (file, line) = site.place.clone().unzip();
        let remedy = match is_clause_needed(verdicts, number, reason) {
            true => {
                "other copies from this line were needed: copy on a condition, as with `target update if(...)`"
            }
            false => remedy(reason, site.request),
        };
        let is_implicit = matches!(site.request, Request::Map(clause) if clause.is_implicit);
        let implicit = if is_implicit { "the map is implicit, and " } else { "" };
        WastedTransfer {
            kind,
            direction,
            variable: site.variable.clone(),
            file,
            line,
            count: sum.count,
            bytes: sum.bytes,
            time_ns: sum.time_ns,
            message: format!("{implicit}{}", message(reason)),
            condition: condition(reason).map(String::from),
            remedy: remedy.into(),
        }
    };
    verdicts.needless.iter().map(entry).collect()
}

/// Whether the usual remedy, which drops all of a site's copies in one direction, would drop some that may be needed.
fn is_clause_needed(verdicts: &Verdicts, site: usize, reason: Reason) -> bool {
    const UNREAD: [Reason; 3] = [Reason::NeverRead, Reason::OnlyCopiedBack, Reason::WrittenBeforeRead];
    let is_other = |&other: &Reason| other != reason && verdicts.needless.contains_key(&(site, other));
    match reason {
        Reason::NeverWritten => verdicts.changed_host.contains(&site),
        _ => {
            UNREAD.contains(&reason)
                && (verdicts.read_on_device.contains(&site) || UNREAD.iter().any(is_other))
        }
    }
}

fn classify(reason: Reason) -> (WasteKind, Direction) {
    use Reason::*;
    match reason {
        AlreadyOnDevice | MappedAgain => (WasteKind::CopiedAgain, Direction::ToDevice),
        SentBack | SentBackAfterUnmapping => (WasteKind::RoundTrip, Direction::ToDevice),
        NeverRead | OnlyCopiedBack | WrittenBeforeRead => (WasteKind::NeverRead, Direction::ToDevice),
        AlreadyOnHost => (WasteKind::CopiedAgain, Direction::ToHost),
        NeverWritten | OnlySentBack => (WasteKind::RoundTrip, Direction::ToHost),
    }
}

fn message(reason: Reason) -> &'static str {
    match reason {
        Reason::AlreadyOnDevice => "the device already had the same bytes from an earlier copy",
        Reason::MappedAgain => "the device had the same bytes from an earlier copy, until they were unmapped",
        Reason::SentBack | Reason::SentBackAfterUnmapping => {
            "the bytes had come from the device, and the host had not changed them"
        }
        Reason::NeverRead => "nothing on the device read the bytes",
        Reason::OnlyCopiedBack => "no kernel read the bytes, and they were copied back unchanged",
        Reason::WrittenBeforeRead => "nothing read the bytes until kernels had written over their range",
        Reason::AlreadyOnHost => "no kernel had written the bytes since they were last copied to the host",
        Reason::NeverWritten => "no kernel had written the bytes since they came from the host",
        Reason::OnlySentBack => "the host sent the bytes back unchanged, and then got newer ones",
    }
}

fn condition(reason: Reason) -> Option<&'static str> {
    match reason {
        Reason::WrittenBeforeRead => Some("those kernels skip no element"),
        Reason::OnlySentBack => Some("the host does not read these intermediate values"),
        _ => None,
    }
}

fn remedy(reason: Reason, request: Request) -> &'static str {
    use Reason::*;
    use Request::{Map, Memcpy, Update};
    match (reason, request) {
        (AlreadyOnDevice | SentBack, Map(_)) => {
            "drop `always`, and use `target update to` where the host changes the data"
        }
        (AlreadyOnDevice | SentBack, _) => "copy only after the host has changed the data",
        (MappedAgain | SentBackAfterUnmapping, Memcpy | Update) => {
            "keep the device's block allocated, and copy only after the host has changed the data"
        }
        (MappedAgain, Map(_)) => {
            "put `target data map(to:)` round the loop or the calls, with `target update to` wherever the host changes \
             the data"
        }
        (SentBackAfterUnmapping, Map(_)) => {
            "put `target data` round the loop or the calls, with `target update` wherever the host reads or changes the \
             data"
        }
        (OnlySentBack, Map(_)) => {
            "put `target data` round the loop or the calls, so that only the last values come back"
        }
        (OnlySentBack, _) => "copy only the last values back",
        (NeverRead | WrittenBeforeRead, Map(clause)) if clause.from => "map the variable with `map(from:)`",
        (NeverRead | WrittenBeforeRead, Map(_)) => "map the variable with `map(alloc:)`",
        (OnlyCopiedBack, Map(clause)) if clause.from => "map the variable with `map(alloc:)`",
        (OnlyCopiedBack, Map(_)) => "map the variable with `map(alloc:)`, and do not copy it back",
        (OnlyCopiedBack, _) => "remove this copy, and the copy back",
        (NeverWritten, Map(clause)) if clause.to => "map the variable with `map(to:)`",
        (NeverWritten, Map(_)) => "use `map(release:)` on `target exit data`, and no `from` elsewhere",
        (NeverRead | WrittenBeforeRead | NeverWritten, Update) => {
            "take the variable off this `target update`"
        }
        (NeverRead | WrittenBeforeRead | NeverWritten, Memcpy) => "remove this call of `omp_target_memcpy`",
        (AlreadyOnHost, _) => "copy back only after a kernel has changed the data",
    }
}
