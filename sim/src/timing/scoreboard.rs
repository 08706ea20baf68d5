//! When each of a wave's registers has its value, for code that does not say when to wait.

use wavesim_isa::program::Usage;
use wavesim_report::Stall;

use super::pipes::{Awaited, Pipes, Ticket};

#[derive(Default)]
pub(super) struct Scoreboard {
    /// For each row, the last instruction that writes it.
    rows: Vec<Ticket>,
}

impl Scoreboard {
    /// Has the results of an instruction wait for its ticket.
    #[inline]
    pub fn expect(&mut self, usage: &Usage, window: usize, ticket: Ticket) {
        for row in usage.writes.iter().map(|&row| window + usize::from(row)) {
            if row >= self.rows.len() {
                self.rows.resize(row + 1, Ticket::arithmetic(0));
            }
            self.rows[row] = ticket;
        }
    }

    /// When an instruction has all its operands, and what it waits for longest, if that is known yet. Nor may
    /// it write a row that memory is still to write.
    #[inline]
    pub fn ready(&self, usage: &Usage, window: usize, pipes: &Pipes) -> Result<(u64, Stall), Awaited> {
        let ticket = |&row: &u16| self.rows.get(window + usize::from(row));
        let overwritten =
            usage.writes.iter().filter_map(ticket).filter(|ticket| ticket.reason != Stall::Dependency);
        usage.reads.iter().filter_map(ticket).chain(overwritten).try_fold(
            (0, Stall::Dependency),
            |last, &ticket| {
                pipes.done(ticket).map(|done| if done > last.0 { (done, ticket.reason) } else { last })
            },
        )
    }
}
