//! Decides which copies between the host and a device were needless, from the order of copies, launches and frees.
//!
//! A copy gets at most one [`Reason`]. A needless copy never counts as supplying data or as reading it, so all the
//! needless copies can be left out together.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use rangemap::{RangeMap, RangeSet};
use wavesim_report::Footprint;

/// How many ranges of the host's memory are remembered after their copies. Forgetting them only hides findings.
const MOST_REMEMBERED: usize = 1 << 16;

/// A smaller variable that a kernel writes without reading is usually a flag, whose first value matters whenever no
/// thread sets it.
const SMALLEST_OUTPUT: u64 = 256;

/// A copy that the program asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The number of the directive and the variable.
    pub site: usize,
    pub is_to_device: bool,
    pub device: u32,
    pub on_device: Range<u64>,
    pub on_host: Range<u64>,
    /// The hash of the bytes that were copied.
    pub hash: u64,
    /// Whether the destination held these bytes before.
    pub changes_nothing: bool,
    pub time_ns: u64,
}

impl Transfer {
    fn size(&self) -> u64 {
        self.on_host.end - self.on_host.start
    }

    fn host_offset(&self) -> u64 {
        self.on_host.start.wrapping_sub(self.on_device.start)
    }
}

/// Something that happens to memory, other than a launch.
#[derive(Clone, Debug)]
pub enum Event {
    Copied(Transfer),
    /// A copy that is not judged has read the device's bytes.
    Read(Range<u64>),
    /// A copy or a fill that is not judged has overwritten the device's bytes.
    Overwritten(Range<u64>),
    /// The device's bytes were unmapped or freed.
    Freed(Range<u64>),
    /// A construct maps the host's bytes without copying them in, so its kernels may use them as scratch space.
    MappedWithoutCopy(Range<u64>),
}

/// Why a copy was needless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// To the device, which still had the bytes from an earlier copy.
    AlreadyOnDevice,
    /// To the device, which had them from an earlier copy until they were unmapped.
    MappedAgain,
    /// To the device, which had sent the bytes to the host and still had them.
    SentBack,
    /// To the device, which had sent the bytes to the host and then unmapped them.
    SentBackAfterUnmapping,
    /// To the device, where nothing read the bytes.
    NeverRead,
    /// To the device, where only a needless copy back read the bytes.
    OnlyCopiedBack,
    /// To the device, where kernels' writes spanned whatever was read later. Those writes may have had gaps.
    WrittenBeforeRead,
    /// To the host, which had the bytes from an earlier copy.
    AlreadyOnHost,
    /// To the host, which had sent the bytes to the device and still had them.
    NeverWritten,
    /// To the host, which sent the bytes back unchanged and then got newer ones. It may have read them meanwhile.
    OnlySentBack,
}

/// Some copies, summed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub count: u64,
    pub bytes: u64,
    pub time_ns: u64,
}

/// What has been decided.
#[derive(Default)]
pub struct Verdicts {
    /// The needless copies, by site and reason.
    pub needless: BTreeMap<(usize, Reason), Sum>,
    /// The sites that have copied data to a device which was read there.
    pub read_on_device: HashSet<usize>,
    /// The sites that have brought new data to the host.
    pub changed_host: HashSet<usize>,
}

impl Verdicts {
    fn add(&mut self, transfer: &Transfer, reason: Reason) {
        let sum = self.needless.entry((transfer.site, reason)).or_default();
        sum.count += 1;
        sum.bytes += transfer.size();
        sum.time_ns += transfer.time_ns;
    }
}

/// A copy to a device whose bytes have not been read yet.
struct Unread {
    transfer: Transfer,
    /// How many of its bytes have been neither overwritten nor freed.
    live_bytes: u64,
    /// Why it is needless even if it is read.
    repeats: Option<Reason>,
    /// Whether a needless copy has taken some of its bytes back to the host.
    was_copied_back: bool,
    /// Whether some of its bytes were read after a kernel may have overwritten them.
    may_be_read: bool,
}

#[derive(Default)]
pub struct Analysis {
    pub verdicts: Verdicts,
    /// The devices' bytes that nothing can have written since a copy, in either direction, with that copy.
    unchanged: RangeMap<u64, Transfer>,
    /// For each device, the host's bytes whose copy was still unchanged when it was freed.
    unmapped: HashMap<u32, RangeMap<u64, Transfer>>,
    /// The copies that are not read yet, by a serial number, and that number for each of their live bytes.
    unread: HashMap<u64, Unread>,
    unread_bytes: RangeMap<u64, u64>,
    serial_number: u64,
    /// Those of the unread bytes that a kernel may have written.
    maybe_written: RangeSet<u64>,
    /// The latest copy into the host's bytes, and whether the host has sent it back unchanged.
    copied_back: RangeMap<u64, (Transfer, bool)>,
}

fn common(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.max(other.start)..one.end.min(other.end)
}

fn remember<T: Clone + Eq>(map: &mut RangeMap<u64, T>, bytes: Range<u64>, value: T) {
    if map.len() >= MOST_REMEMBERED {
        map.clear();
    }
    map.insert(bytes, value);
}

impl Analysis {
    /// Takes the next event. Its ranges must not be empty.
    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Copied(transfer) if transfer.is_to_device => self.copy_to_device(transfer),
            Event::Copied(transfer) => self.copy_to_host(transfer),
            Event::Read(bytes) => self.read(&bytes),
            Event::Overwritten(bytes) => self.overwrite(&bytes),
            Event::Freed(bytes) => self.free(&bytes),
            Event::MappedWithoutCopy(host) => {
                self.unmapped.values_mut().for_each(|it| it.remove(host.clone()))
            }
        }
    }

    /// Takes a launch's accesses. Their order is not known, so the reads count as the earlier.
    pub fn access(&mut self, footprint: &Footprint) {
        footprint.reads.iter().for_each(|bytes| self.read(bytes));
        for bytes in &footprint.writes {
            self.unchanged.remove(bytes.clone());
            self.maybe_written.extend(self.unread_bytes.overlapping(bytes).map(|(it, _)| common(it, bytes)));
        }
    }

    /// Judges the copies that are still unread as the program ends.
    pub fn end(&mut self) {
        self.overwrite(&(0..u64::MAX));
    }

    /// If a copy only repeats earlier ones between the same addresses, whether they all went to the device.
    fn repeated(&self, transfer: &Transfer) -> Option<bool> {
        let earlier = || self.unchanged.overlapping(&transfer.on_device).map(|(_, it)| it);
        let is_repeated = transfer.changes_nothing
            && self.unchanged.gaps(&transfer.on_device).next().is_none()
            && earlier().all(|it| it.host_offset() == transfer.host_offset());
        is_repeated.then(|| earlier().all(|it| it.is_to_device))
    }

    fn copy_to_device(&mut self, transfer: Transfer) {
        if let Some(went_to_device) = self.repeated(&transfer) {
            self.note_sent_back(&transfer);
            return self
                .verdicts
                .add(&transfer, if went_to_device { Reason::AlreadyOnDevice } else { Reason::SentBack });
        }
        let unmapped = self.unmapped.entry(transfer.device).or_default();
        let repeats = unmapped
            .get_key_value(&transfer.on_host.start)
            .filter(|(bytes, it)| {
                **bytes == it.on_host && it.on_host == transfer.on_host && it.hash == transfer.hash
            })
            .map(
                |(_, it)| if it.is_to_device { Reason::MappedAgain } else { Reason::SentBackAfterUnmapping },
            );
        match repeats {
            Some(_) => self.note_sent_back(&transfer),
            None => self.copied_back.remove(transfer.on_host.clone()),
        }
        self.overwrite(&transfer.on_device);
        self.note_equal(&transfer);
        self.serial_number += 1;
        self.unread_bytes.insert(transfer.on_device.clone(), self.serial_number);
        let live_bytes = transfer.size();
        let unread = Unread { transfer, live_bytes, repeats, was_copied_back: false, may_be_read: false };
        self.unread.insert(self.serial_number, unread);
    }

    fn copy_to_host(&mut self, transfer: Transfer) {
        if let Some(went_to_device) = self.repeated(&transfer) {
            for (_, number) in self.unread_bytes.overlapping(&transfer.on_device) {
                self.unread.entry(*number).and_modify(|it| it.was_copied_back = true);
            }
            return self
                .verdicts
                .add(&transfer, if went_to_device { Reason::NeverWritten } else { Reason::AlreadyOnHost });
        }
        self.verdicts.changed_host.insert(transfer.site);
        self.read(&transfer.on_device);
        self.note_equal(&transfer);
        for (bytes, (earlier, was_sent_back)) in self.copied_back.overlapping(&transfer.on_host) {
            if *was_sent_back && common(bytes, &transfer.on_host) == earlier.on_host {
                self.verdicts.add(earlier, Reason::OnlySentBack);
            }
        }
        remember(&mut self.copied_back, transfer.on_host.clone(), (transfer, false));
    }

    /// Takes note that a copy has made the two sides equal.
    fn note_equal(&mut self, transfer: &Transfer) {
        self.unmapped.entry(transfer.device).or_default().remove(transfer.on_host.clone());
        self.unchanged.insert(transfer.on_device.clone(), transfer.clone());
    }

    /// Takes note of a needless copy to a device, which may return what the host last got from it.
    fn note_sent_back(&mut self, transfer: &Transfer) {
        if let Some((bytes, (earlier, _))) = self.copied_back.get_key_value(&transfer.on_host.start)
            && (bytes, earlier.hash, earlier.device) == (&transfer.on_host, transfer.hash, transfer.device)
        {
            self.copied_back.insert(bytes.clone(), (earlier.clone(), true));
        }
    }

    /// The unread parts of some bytes, each with the serial number of its copy.
    fn unread_in(&self, bytes: &Range<u64>) -> Vec<(Range<u64>, u64)> {
        self.unread_bytes.overlapping(bytes).map(|(it, &number)| (common(it, bytes), number)).collect()
    }

    fn read(&mut self, bytes: &Range<u64>) {
        for (part, number) in self.unread_in(bytes) {
            let Some(unread) = self.unread.get_mut(&number) else { continue };
            if unread.transfer.size() >= SMALLEST_OUTPUT && self.maybe_written.gaps(&part).next().is_none() {
                unread.may_be_read = true;
                continue;
            }
            let Some(Unread { transfer, repeats, .. }) = self.unread.remove(&number) else { continue };
            for (part, _) in self.unread_in(&transfer.on_device).into_iter().filter(|it| it.1 == number) {
                self.unread_bytes.remove(part.clone());
                self.maybe_written.remove(part);
            }
            self.verdicts.read_on_device.insert(transfer.site);
            repeats.into_iter().for_each(|reason| self.verdicts.add(&transfer, reason));
        }
    }

    fn overwrite(&mut self, bytes: &Range<u64>) {
        for (part, number) in self.unread_in(bytes) {
            let Some(unread) = self.unread.get_mut(&number) else { continue };
            unread.live_bytes -= part.end - part.start;
            if unread.live_bytes == 0 {
                let reason = match (unread.may_be_read, unread.was_copied_back) {
                    (true, _) => unread.repeats.unwrap_or(Reason::WrittenBeforeRead),
                    (false, true) => Reason::OnlyCopiedBack,
                    (false, false) => Reason::NeverRead,
                };
                self.verdicts.add(&unread.transfer, reason);
                self.unread.remove(&number);
            }
        }
        self.unread_bytes.remove(bytes.clone());
        self.maybe_written.remove(bytes.clone());
        self.unchanged.remove(bytes.clone());
    }

    fn free(&mut self, bytes: &Range<u64>) {
        for (part, transfer) in self.unchanged.overlapping(bytes) {
            // A copy that was never read is needless itself, so no later one can rely on it.
            let is_needless = transfer.is_to_device && self.unread_bytes.overlaps(part);
            if *part == transfer.on_device && !is_needless {
                let unmapped = self.unmapped.entry(transfer.device).or_default();
                remember(unmapped, transfer.on_host.clone(), transfer.clone());
            }
        }
        self.overwrite(bytes);
    }
}
