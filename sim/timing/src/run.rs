//! Advances a GPU through quanta of simulated time.

use parking_lot::Mutex;
use rayon::prelude::*;
use wavesim_engine::PauseAt;
use wavesim_memory::Memory;
use wavesim_report::ComputeUnitUse;

use crate::cache::PrefetchStage;
use crate::compute_unit::ComputeUnit;
use crate::gpu::{Halt, TimedGpu};
use crate::pipelines::{SCALAR_CACHE, VECTOR_CACHE};
use crate::worker::Worker;

/// After a quantum with less work than this, the next is not worth waking other host threads for. An instruction counts
/// as one, and so does a request to L2.
const LEAST_PARALLEL_WORK: u64 = 800;

/// Between quanta, so many events have their data prefetched together.
const PREFETCH_BATCH: usize = 32;

/// A GPU, and the host threads that are advancing it.
pub(crate) struct Run<'a> {
    pub state: &'a mut TimedGpu,
    pub memory: &'a Memory,
    /// For each host thread, a worker for each launch, oldest first.
    pub workers: Vec<Mutex<Vec<Worker<'a>>>>,
}

impl Run<'_> {
    /// Simulates quanta until a launch has ended, it is time to pause, or the next quantum would end after `until`.
    pub fn run_quanta(&mut self, until: u64, pause: PauseAt) -> Result<(), Halt> {
        let (mut executed, mut in_last_quantum) = (self.executed(), 0);
        let limit = (executed + self.parked_instructions()).saturating_add(pause.instructions);
        for count in 0u64.. {
            if self.state.ended().is_some() {
                break;
            }
            let quantum = self.state.next_quantum();
            if quantum.end > until {
                break;
            }
            self.state.now = quantum.end;
            self.advance_units(quantum.start, quantum.end, in_last_quantum >= LEAST_PARALLEL_WORK);
            let requests = self.synchronize(quantum.end)?;

            let total = self.executed();
            in_last_quantum = requests + total - std::mem::replace(&mut executed, total);
            if total + self.parked_instructions() > limit || count % 16 == 0 && pause.is_due() {
                break;
            }
        }
        Ok(())
    }

    /// The instructions that the host threads have executed.
    fn executed(&mut self) -> u64 {
        let workers = self.workers.iter_mut().flat_map(|workers| workers.get_mut());
        workers.map(|worker| worker.interpreter.counts.instructions).sum()
    }

    /// The instructions that the retries of parked waves stand for.
    fn parked_instructions(&self) -> u64 {
        self.state.launches.iter().map(|launch| launch.parked.counts.instructions).sum()
    }

    /// Takes each compute unit that has something to do through the quantum from `start` to `end`.
    fn advance_units(&mut self, start: u64, end: u64, in_parallel: bool) {
        let Self { workers, state: TimedGpu { units, next_events, active_units, .. }, .. } = self;
        active_units.clear();
        active_units.extend((0..next_events.len()).filter(|&unit| next_events[unit] < end));
        if in_parallel && workers.len() > 1 && active_units.len() > 1 {
            let active =
                units[..next_events.len()].par_iter_mut().filter(|unit| next_events[unit.index] < end);
            active.for_each(|unit| {
                let workers = &workers[rayon::current_thread_index().unwrap_or(0)];
                unit.advance(&mut workers.lock(), start, end);
            });
        } else {
            active_units.iter().for_each(|&unit| units[unit].advance(workers[0].get_mut(), start, end));
        }
    }

    /// Carries out, on one host thread, all that compute units did to the rest of the GPU in the quantum up to `end`.
    /// Returns how many requests they sent.
    fn synchronize(&mut self, end: u64) -> Result<u64, Halt> {
        self.in_time_order(
            |unit, index| Some(unit.pipelines.pending_writes.get(index)?.time),
            |run, unit, index, stage| run.state.units[unit].prefetch_write(index, stage),
            |run, unit, index| run.state.units[unit].apply_write(run.workers[0].get_mut(), index),
        )?;
        self.in_time_order(
            |unit, index| Some(unit.driver_calls.get(index)?.0),
            |_, _, _, _| {},
            |run, unit, index| run.state.units[unit].serve_driver_call(run.workers[0].get_mut(), index),
        )?;
        let TimedGpu { units, active_units, .. } = self.state;
        let faults = active_units.iter().filter_map(|&unit| units[unit].fault.take());
        if let Some((_, halt)) = faults.min_by_key(|&(time, _)| time) {
            return Err(halt);
        }
        for port in [SCALAR_CACHE, VECTOR_CACHE] {
            self.serve_requests(port)?;
        }
        self.replace_ended_teams(end)?;
        let TimedGpu { units, launches, next_events, active_units, .. } = self.state;
        let mut requests = 0;
        for &index in active_units.iter() {
            let unit = &mut units[index];
            unit.pipelines.ports.iter_mut().for_each(|port| requests += port.sent.drain(..).len() as u64);
            unit.driver_calls.clear();
            unit.ended_teams.clear();
            if !unit.records.exits.is_empty() || !unit.newly_parked.is_empty() {
                launches.iter_mut().for_each(|launch| launch.collect_from(unit));
            }
            next_events[index] = unit.next_event();
        }
        self.retry_parked_waves(end).map(|()| requests)
    }

    /// Has the memory system respond to the requests that one port of each compute unit sent in this quantum.
    #[inline(always)]
    fn serve_requests(&mut self, port: usize) -> Result<(), Halt> {
        let is_shared = self.state.launches.len() > 1;
        self.in_time_order(
            |unit, index| Some(unit.pipelines.ports[port].sent.get(index)?.time),
            |Run { state, .. }, unit, index, stage| {
                state.memory_system.prefetch(
                    unit,
                    &state.units[unit].pipelines.ports[port].sent[index],
                    stage,
                )
            },
            |Run { state, memory, .. }, unit, index| {
                if is_shared {
                    let ComputeUnit { attribution, pipelines, .. } = &mut state.units[unit];
                    let launch = attribution.next_served(port, pipelines);
                    state.serve_launch(launch);
                }
                let ComputeUnit { pipelines, earliest_response, .. } = &mut state.units[unit];
                let done = state.memory_system.serve(memory, unit, &pipelines.ports[port].sent[index]);
                state.last_response = state.last_response.max(done);
                // An explicit wait issues one turn before the response arrives.
                let wake = pipelines.ports[port].respond(done).saturating_sub(pipelines.issue_interval);
                *earliest_response = wake.min(*earliest_response);
                Ok(())
            },
        )
    }

    /// Frees the slot of each team that ended in the quantum up to `end`, and assigns other teams in its place.
    fn replace_ended_teams(&mut self, end: u64) -> Result<(), Halt> {
        self.in_time_order(
            |unit, index| Some(unit.ended_teams.get(index)?.0),
            |_, _, _, _| {},
            |Run { state, .. }, unit, index| {
                let ComputeUnit { ended_teams, teams, team_ids, records, .. } = &mut state.units[unit];
                let (time, team_slot) = ended_teams[index];
                let id = team_ids[team_slot].launch;
                teams[team_slot] = None;
                let usage = &mut records.of(id).usage;
                *usage = ComputeUnitUse { teams: usage.teams + 1, end: time };
                let position = state.position(id);
                let launch = &mut state.launches[position];
                launch.finished_teams += 1;
                launch.last_activity = launch.last_activity.max(time);
                state.replace_team(id, unit, end.max(time + u64::from(state.gpu.dispatch.turnover)));
                Ok(())
            },
        )
    }

    /// Makes the parked waves' retries that are due before `end`, and unparks each wave that finds a new value.
    fn retry_parked_waves(&mut self, end: u64) -> Result<(), Halt> {
        let Self { state, memory, workers } = self;
        for (position, worker) in workers[0].get_mut().iter_mut().enumerate() {
            if state.launches[position].parked.next_retry().is_none_or(|time| time >= end) {
                continue;
            }
            state.serve_launch(worker.setup.id);
            let TimedGpu { units, memory_system, launches, next_events, .. } = state;
            while let Some((parked, response)) = launches[position].parked.retry_until(
                end,
                &mut worker.interpreter.view,
                memory,
                memory_system,
            ) {
                let unit = &mut units[parked.compute_unit];
                unit.unpark(worker, &parked, response).map_err(|halt| (worker.setup.id, halt))?;
                next_events[parked.compute_unit] = unit.next_event();
            }
        }
        Ok(())
    }

    /// Calls `handle` on one kind of event from all the active compute units, in order of time. An event is named by
    /// its compute unit and its index in that unit's list. `time_of` gives an event's time, or `None` past the end of
    /// the list. `prefetch` sees each event once for each stage, before `handle` does.
    #[inline(always)]
    fn in_time_order(
        &mut self,
        time_of: impl Fn(&ComputeUnit, usize) -> Option<u64>,
        prefetch: impl Fn(&mut Self, usize, usize, PrefetchStage),
        mut handle: impl FnMut(&mut Self, usize, usize) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let mut order = std::mem::take(&mut self.state.order);
        for &unit in &self.state.active_units {
            let times = (0..).map_while(|index| time_of(&self.state.units[unit], index));
            order.events.extend(times.zip(0..).map(|(time, index)| (time, unit as u32, index)));
        }
        order.sort();
        for batch in order.events.chunks(PREFETCH_BATCH) {
            let events = || batch.iter().map(|&(_, unit, index)| (unit as usize, index as usize));
            events().for_each(|(unit, index)| prefetch(self, unit, index, PrefetchStage::First));
            events().for_each(|(unit, index)| prefetch(self, unit, index, PrefetchStage::Second));
            events().try_for_each(|(unit, index)| handle(self, unit, index))?;
        }
        order.events.clear();
        self.state.order = order;
        Ok(())
    }
}
