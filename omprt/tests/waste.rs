//! The rules by which copies are judged needless, on made-up sequences of events.

// The library's own unit tests are not built, and these two modules need nothing else from it.
#[path = "../src/waste/analysis.rs"]
mod analysis;
#[path = "../src/waste/sequence.rs"]
mod sequence;

use std::ops::Range;

use analysis::Reason::{self, *};
use analysis::{Event, Sum, Transfer};
use sequence::{Sequence, everything};
use wavesim_report::Footprint;

/// Two places on a device for the same array of the host's.
const HERE: Range<u64> = 0x1000..0x2000;
const THERE: Range<u64> = 0x5000..0x6000;
const FIRST_HALF: Range<u64> = 0x1000..0x1800;
const SECOND_HALF: Range<u64> = 0x1800..0x2000;
const HOST: Range<u64> = 0x9000..0xa000;

/// A run in which each copy has a site of its own, counted from 1.
#[derive(Default)]
struct Run {
    sequence: Sequence,
    copies: usize,
    device: u32,
}

fn footprint(reads: Option<Range<u64>>, writes: Option<Range<u64>>) -> Footprint {
    Footprint { reads: Vec::from_iter(reads), writes: Vec::from_iter(writes) }
}

impl Run {
    fn event(mut self, event: Event) -> Self {
        self.sequence.push(event);
        self
    }

    fn copy(mut self, is_to_device: bool, on_device: Range<u64>, hash: u64, changes_nothing: bool) -> Self {
        self.copies += 1;
        let host = HOST.start + on_device.start % 0x1000;
        let (site, device, on_host) =
            (self.copies, self.device, host..host + on_device.end - on_device.start);
        let transfer =
            Transfer { site, is_to_device, device, on_device, on_host, hash, changes_nothing, time_ns: 7 };
        self.event(Event::Copied(transfer))
    }

    fn send(self, bytes: Range<u64>, hash: u64) -> Self {
        self.copy(true, bytes, hash, false)
    }

    fn fetch(self, bytes: Range<u64>, hash: u64) -> Self {
        self.copy(false, bytes, hash, false)
    }

    fn launch(mut self, footprint: Footprint) -> Self {
        let launch = self.sequence.begin_launch();
        self.sequence.end_launch(launch, footprint);
        self
    }

    fn read(self, bytes: Range<u64>) -> Self {
        self.launch(footprint(Some(bytes), None))
    }

    fn write(self, bytes: Range<u64>) -> Self {
        self.launch(footprint(None, Some(bytes)))
    }

    fn free(self, bytes: Range<u64>) -> Self {
        self.event(Event::Freed(bytes))
    }

    fn end(mut self) -> Vec<(usize, Reason)> {
        self.sequence.flush();
        self.sequence.analysis.end();
        let needless = self.sequence.analysis.verdicts.needless;
        assert!(needless.values().all(|sum| matches!(sum, Sum { count: 1, time_ns: 7, .. })));
        needless.into_keys().collect()
    }
}

/// A run that has copied the array to the device.
fn sent() -> Run {
    Run::default().send(HERE, 1)
}

#[test]
fn a_copy_is_unread_only_if_none_of_its_bytes_is_read() {
    assert_eq!(sent().end(), [(1, NeverRead)]);
    assert_eq!(sent().read(0x1fff..0x2000).end(), []);
    assert_eq!(sent().event(Event::Read(SECOND_HALF)).end(), []);
    assert_eq!(sent().free(HERE).read(HERE).end(), [(1, NeverRead)]);
    let half_overwritten = || sent().event(Event::Overwritten(FIRST_HALF));
    assert_eq!(half_overwritten().read(HERE).end(), []);
    assert_eq!(half_overwritten().send(SECOND_HALF, 2).read(HERE).end(), [(1, NeverRead)]);
}

#[test]
fn of_two_equal_copies_one_stays_if_the_data_is_read() {
    assert_eq!(sent().copy(true, HERE, 1, true).read(HERE).end(), [(2, AlreadyOnDevice)]);
    assert_eq!(sent().free(HERE).send(THERE, 1).read(THERE).end(), [(1, NeverRead)]);
}

#[test]
fn fresh_memory_that_happens_to_hold_the_bytes_does_not_count() {
    assert_eq!(Run::default().copy(true, HERE, 0, true).read(HERE).end(), []);
    assert_eq!(
        Run::default().send(FIRST_HALF, 1).copy(true, HERE, 2, true).read(HERE).end(),
        [(1, NeverRead)]
    );
}

#[test]
fn mapping_again_is_needless_only_if_the_device_could_have_kept_the_bytes() {
    let used = || sent().read(HERE);
    let again = |run: Run, hash| run.send(THERE, hash).read(THERE).end();
    assert_eq!(again(used().free(HERE), 1), [(2, MappedAgain)]);
    assert_eq!(again(used().free(HERE), 2), []);
    assert_eq!(again(used().write(0x1000..0x1001).free(HERE), 1), []);
    assert_eq!(again(used().launch(everything()).free(HERE), 1), []);
    assert_eq!(again(used().free(HERE).event(Event::MappedWithoutCopy(HOST)), 1), []);
    assert_eq!(again(Run { device: 1, ..used().free(HERE) }, 1), []);
    assert_eq!(used().free(HERE).send(THERE, 1).end(), [(2, NeverRead)]);
}

#[test]
fn a_copy_back_is_needless_only_if_neither_side_has_changed() {
    assert_eq!(sent().read(HERE).copy(false, HERE, 1, true).end(), [(2, NeverWritten)]);
    assert_eq!(sent().copy(false, HERE, 1, true).end(), [(1, OnlyCopiedBack), (2, NeverWritten)]);
    assert_eq!(sent().fetch(HERE, 1).end(), []);
    assert_eq!(sent().read(HERE).write(HERE).copy(false, HERE, 1, true).end(), []);
}

#[test]
fn an_output_is_in_doubt_only_if_the_writes_span_it() {
    assert_eq!(sent().write(HERE).fetch(HERE, 2).end(), [(1, WrittenBeforeRead)]);
    assert_eq!(sent().write(FIRST_HALF).fetch(HERE, 2).end(), []);
    assert_eq!(sent().launch(footprint(Some(HERE), Some(HERE))).fetch(HERE, 2).end(), []);
}

#[test]
fn the_last_copy_back_of_a_round_trip_stays() {
    let returned = || sent().read(HERE).write(HERE).fetch(HERE, 2).free(HERE).send(THERE, 2).read(THERE);
    assert_eq!(
        returned().write(THERE).fetch(THERE, 3).end(),
        [(2, OnlySentBack), (3, SentBackAfterUnmapping)]
    );
    assert_eq!(
        returned().copy(false, THERE, 2, true).end(),
        [(3, SentBackAfterUnmapping), (4, NeverWritten)]
    );
    let changed_by_host = returned().send(THERE, 3).read(THERE).write(THERE).fetch(THERE, 4);
    assert_eq!(changed_by_host.end(), [(3, SentBackAfterUnmapping)]);
}

#[test]
fn a_running_launch_may_access_memory_before_or_after_each_copy() {
    let during_launch = |steps: fn(Run) -> Run, footprint: Option<Footprint>| {
        let mut run = sent();
        let launch = run.sequence.begin_launch();
        let mut run = steps(run);
        footprint.into_iter().for_each(|it| run.sequence.end_launch(launch, it));
        run.end()
    };
    let replace: fn(Run) -> Run = |run| run.send(HERE, 2).free(HERE);
    assert_eq!(during_launch(replace, Some(footprint(Some(HERE), None))), []);
    assert_eq!(during_launch(replace, None), []);
    assert_eq!(during_launch(replace, Some(footprint(Some(THERE), None))), [(1, NeverRead), (2, NeverRead)]);
    let fetch: fn(Run) -> Run = |run| run.copy(false, HERE, 1, true);
    assert_eq!(during_launch(fetch, Some(footprint(Some(HERE), Some(HERE)))), []);
}
