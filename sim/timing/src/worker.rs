//! The state of one host thread.

use wavesim_engine::{Interpreter, NewInspector};

use crate::profile::Profile;
use crate::setup::{LaunchId, Setup};
use crate::shortcuts::ShortcutCounts;
use crate::tallies::ThreadRecord;

/// What a host thread needs to run the waves of one launch, and what the thread counts meanwhile.
#[repr(align(64))]
pub(crate) struct Worker<'a> {
    pub setup: &'a Setup,
    pub new_inspector: Option<&'a NewInspector<'a>>,
    pub interpreter: Interpreter<'a>,
    pub profile: Profile<'a>,
    pub record: ThreadRecord,
    pub shortcut_counts: ShortcutCounts,
}

/// A host thread's workers. Code that is generic over this costs a lone launch nothing.
pub(crate) trait Workers<'a> {
    /// The worker of the launch that `id` gives.
    fn of(&mut self, id: impl FnOnce() -> LaunchId) -> &mut Worker<'a>;
}

impl<'a> Workers<'a> for Worker<'a> {
    #[inline(always)]
    fn of(&mut self, _: impl FnOnce() -> LaunchId) -> &mut Self {
        self
    }
}

impl<'a> Workers<'a> for Vec<Worker<'a>> {
    #[inline]
    fn of(&mut self, id: impl FnOnce() -> LaunchId) -> &mut Worker<'a> {
        let id = id();
        self.iter_mut().find(|worker| worker.setup.id == id).expect("the launch is under way")
    }
}
