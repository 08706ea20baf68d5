//! The clocks of a team's threads, which say what happens before each thread's next access.
//!
//! A wave's time is counted in *epochs*. A new one starts once the present one has been published by a barrier, a fence or
//! a release. Barriers, and exchanges between the lanes of a wave, pass on epochs. Atomics pass on [`Acquired`] releases.

use std::sync::Arc;

use wavesim_engine::lanes_of;
use wavesim_ir::{BARRIERS, LANES, MemoryOrder};

use super::acquired::Acquired;
use super::releases::{History, TeamEpochs, join};

/// What atomics and fences have done for a thread. Lanes with the same state share it.
#[derive(Clone, Default)]
pub(super) struct Thread {
    pub acquired: Acquired,
    /// What the thread's relaxed atomics have read, which its next fence acquires.
    pub observed: Acquired,
    /// The thread's last fence for the device, and a later one for its team alone. A relaxed atomic releases those.
    pub fences: [Option<History>; 2],
}

impl Thread {
    fn join(&mut self, other: &Self) {
        self.acquired.join(&other.acquired);
        self.observed.join(&other.observed);
        for (own, other) in self.fences.iter_mut().zip(&other.fences) {
            if other.as_ref().map(|it| it.thread) > own.as_ref().map(|it| it.thread) {
                own.clone_from(other);
            }
        }
    }
}

pub(super) struct WaveClock {
    /// The present epoch.
    pub epoch: u32,
    /// The largest epoch that fits in a shadow cell. A wave stays in it, so whatever follows it counts as ordered.
    last_epoch: u32,
    /// Whether the present epoch has been published.
    is_published: bool,
    /// The last epoch in which every lane's accesses happen before every lane's present.
    pub lanes_met: u32,
    /// What barriers have ordered.
    pub team: Arc<TeamEpochs>,
    /// The state of each lane, or one state for all.
    threads: Vec<Arc<Thread>>,
    /// The mask of all the wave's lanes.
    all_lanes: u64,
}

impl WaveClock {
    pub fn thread(&self, lane: usize) -> &Arc<Thread> {
        self.threads.get(lane).unwrap_or(&self.threads[0])
    }

    /// Starts a new epoch for an access, if the present one has been published.
    #[inline]
    pub fn begin_access(&mut self) {
        if std::mem::take(&mut self.is_published) {
            self.epoch = self.last_epoch.min(self.epoch + 1);
        }
    }

    /// Whether the wave has run out of epochs.
    pub fn is_exhausted(&self) -> bool {
        self.epoch == self.last_epoch
    }

    /// Ends the present epoch, and gives what happens before its end.
    pub fn publish(&mut self) -> History {
        self.is_published = true;
        History { thread: self.epoch, wave: self.lanes_met, team: Arc::clone(&self.team) }
    }

    /// Divides some lanes into groups that share a state.
    pub fn groups(&self, mut lanes: u64) -> impl Iterator<Item = (u64, &Arc<Thread>)> {
        std::iter::from_fn(move || {
            let thread = self.thread(lanes_of(lanes).next()?);
            let is_alike = |&lane: &usize| Arc::ptr_eq(self.thread(lane), thread);
            let group = if self.threads.len() == 1 {
                lanes
            } else {
                lanes_of(lanes).filter(is_alike).map(|it| 1 << it).sum()
            };
            lanes &= !group;
            Some((group, thread))
        })
    }

    /// Changes the state of some lanes.
    pub fn update(&mut self, lanes: u64, change: impl Fn(&mut Thread)) {
        if self.threads.len() == 1 {
            if lanes & self.all_lanes == self.all_lanes {
                return change(Arc::make_mut(&mut self.threads[0]));
            }
            self.threads.resize(self.all_lanes.count_ones() as usize, Arc::clone(&self.threads[0]));
        }
        let mut last: Option<(Arc<Thread>, Arc<Thread>)> = None;
        for lane in lanes_of(lanes & self.all_lanes) {
            let thread = &mut self.threads[lane];
            match &last {
                Some((before, after)) if Arc::ptr_eq(before, thread) => *thread = Arc::clone(after),
                _ => {
                    let before = (Arc::strong_count(thread) > 1).then(|| Arc::clone(thread));
                    change(Arc::make_mut(thread));
                    last = before.map(|before| (before, Arc::clone(thread)));
                }
            }
        }
    }

    pub fn fence(&mut self, lanes: u64, order: MemoryOrder) {
        let history = order.releases.then(|| self.publish());
        self.update(lanes, |thread| {
            if order.acquires {
                thread.acquired.join(&std::mem::take(&mut thread.observed));
            }
            match &history {
                Some(_) if order.is_team_scope => thread.fences[1].clone_from(&history),
                Some(_) => thread.fences = [history.clone(), None],
                None => {}
            }
        });
    }

    /// Orders the accesses of all lanes so far before those of all lanes from now on.
    #[inline]
    pub fn meet_lanes(&mut self) {
        (self.lanes_met, self.is_published) = (self.epoch, true);
        if self.threads.len() > 1 {
            let mut joined = Thread::default();
            self.groups(self.all_lanes).for_each(|(_, thread)| joined.join(thread));
            self.threads = vec![Arc::new(joined)];
        }
    }
}

/// The join of the clocks of some waves.
#[derive(Clone)]
struct Arrivals {
    epochs: TeamEpochs,
    acquired: Acquired,
    observed: Acquired,
}

impl Arrivals {
    fn none() -> Self {
        Self { epochs: [0; LANES], acquired: Acquired::default(), observed: Acquired::default() }
    }

    fn add(&mut self, number: usize, wave: &WaveClock) {
        join(&mut self.epochs, &wave.team);
        self.epochs[number] = wave.epoch;
        for (into, from) in
            [(&mut self.acquired, &wave.threads[0].acquired), (&mut self.observed, &wave.threads[0].observed)]
        {
            if from.latest() != 0 {
                into.join(from);
            }
        }
    }
}

/// Waves go by their number in the team.
pub(super) struct TeamClocks {
    pub waves: Vec<WaveClock>,
    /// For each wave, the barrier that it last arrived at.
    arrived_at: Vec<usize>,
    barriers: Vec<Arrivals>,
    /// The waves that have exited. An exit counts as an arrival at every later barrier.
    exited: Vec<usize>,
}

impl TeamClocks {
    /// The clocks of a team whose threads start with what they have `acquired`.
    pub fn new(waves: usize, lanes: u32, last_epoch: u32, acquired: Acquired) -> Self {
        let (team, thread) = (Arc::new([0; LANES]), Arc::new(Thread { acquired, ..Thread::default() }));
        let clock = |_| WaveClock {
            epoch: 1,
            last_epoch,
            is_published: false,
            lanes_met: 0,
            team: Arc::clone(&team),
            threads: vec![Arc::clone(&thread)],
            all_lanes: u64::MAX >> (u64::BITS - lanes),
        };
        Self {
            waves: (0..waves).map(clock).collect(),
            arrived_at: vec![0; waves],
            barriers: Vec::new(),
            exited: Vec::new(),
        }
    }

    /// Records that a wave has reached `barrier`, or has exited if there is none, and that this releases the waves in
    /// the mask `released`. The waves in `flushing` are at a barrier that is also a fence, as OpenMP's are.
    pub fn arrive(&mut self, wave: usize, barrier: Option<u8>, released: u64, flushing: u64) {
        self.waves[wave].meet_lanes();
        match barrier.map(|barrier| usize::from(barrier) % BARRIERS) {
            Some(barrier) => {
                self.barriers.resize(self.barriers.len().max(barrier + 1), Arrivals::none());
                self.barriers[barrier].add(wave, &self.waves[wave]);
                self.arrived_at[wave] = barrier;
            }
            None => self.exited.push(wave),
        }
        let mut left = released;
        while let Some(barrier) = lanes_of(left).next().map(|wave| self.arrived_at[wave]) {
            let waves =
                lanes_of(left).filter(|&wave| self.arrived_at[wave] == barrier).map(|wave| 1 << wave).sum();
            self.leave(barrier, waves, flushing);
            left &= !waves;
        }
    }

    fn leave(&mut self, barrier: usize, waves: u64, flushing: u64) {
        let arrivals = &mut self.barriers[barrier];
        self.exited.iter().for_each(|&wave| arrivals.add(wave, &self.waves[wave]));
        let Arrivals { epochs, acquired, observed } = *arrivals;
        let team = Arc::new(epochs);
        let fence = History { thread: 0, wave: 0, team: Arc::clone(&team) };
        let mut flushed = Thread { acquired, observed: Acquired::default(), fences: [Some(fence), None] };
        flushed.acquired.join(&observed);
        let flushed = Arc::new(flushed);
        for number in lanes_of(waves) {
            let wave = &mut self.waves[number];
            wave.team = Arc::clone(&team);
            match flushing >> number & 1 != 0 {
                true => wave.threads[0] = Arc::clone(&flushed),
                false => {
                    wave.update(u64::MAX, |thread| (thread.acquired, thread.observed) = (acquired, observed))
                }
            }
        }
    }
}
