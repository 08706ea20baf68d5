//! Handles the events of one quantum in order of time.

use crate::cache::PrefetchStage;

/// So many events have their data prefetched together.
const PREFETCH_BATCH: usize = 32;

/// A counting sort pays for at least so many events, within at most so many cycles. Otherwise a comparison sort is
/// used.
const LEAST_EVENTS: usize = 48;
const MOST_CYCLES: u64 = 2048;

/// A time, a list of events such as a compute unit's, and the event's index in that list.
type Event = (u64, u32, u32);

#[derive(Clone, Default)]
pub(crate) struct EventOrder {
    events: Vec<Event>,
    /// The counting sort's buffers: its output, and where the events of each cycle start in the output.
    sorted: Vec<Event>,
    starts: Vec<u32>,
}

impl EventOrder {
    /// Adds a list of events, given their times.
    #[inline(always)]
    pub fn add(&mut self, list: usize, times: impl Iterator<Item = u64>) {
        self.events.extend(times.enumerate().map(|(index, time)| (time, list as u32, index as u32)));
    }

    /// Calls `handle` on the list and the index of each event that has been added. `prefetch` sees each event once for
    /// each stage, before `handle` does.
    #[inline(always)]
    pub fn handle<State: ?Sized, Error>(
        &mut self,
        state: &mut State,
        prefetch: impl Fn(&mut State, usize, usize, PrefetchStage),
        mut handle: impl FnMut(&mut State, usize, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.sort();
        for batch in self.events.chunks(PREFETCH_BATCH) {
            let events = || batch.iter().map(|&(_, list, index)| (list as usize, index as usize));
            for (list, index) in events() {
                prefetch(state, list, index, PrefetchStage::First);
            }
            for (list, index) in events() {
                prefetch(state, list, index, PrefetchStage::Second);
            }
            for (list, index) in events() {
                handle(state, list, index)?;
            }
        }
        self.events.clear();
        Ok(())
    }

    /// Sorts `events` by time. Events of the same cycle keep their order.
    fn sort(&mut self) {
        let Self { events, sorted, starts } = self;
        let (first, last) =
            events.iter().fold((u64::MAX, 0), |(first, last), it| (it.0.min(first), it.0.max(last)));
        if events.len() < LEAST_EVENTS || last - first > MOST_CYCLES {
            return events.sort_by_key(|&(time, ..)| time);
        }
        starts.clear();
        starts.resize((last - first) as usize + 1, 0);
        events.iter().for_each(|&(time, ..)| starts[(time - first) as usize] += 1);
        starts.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
        sorted.resize(events.len(), Event::default());
        for &event in events.iter() {
            let start = &mut starts[(event.0 - first) as usize];
            sorted[*start as usize] = event;
            *start += 1;
        }
        std::mem::swap(events, sorted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_stable_sort() {
        let mut order = EventOrder::default();
        for (count, span) in [(500, 100), (0, 1), (10, 3), (200, 1), (500, 100_000)] {
            order.events =
                (0..count).map(|index| (1000 + u64::from(index) * 7919 % span, index % 7, index)).collect();
            let mut expected = order.events.clone();
            expected.sort_by_key(|event| event.0);
            order.sort();
            assert_eq!(order.events, expected);
        }
    }
}
