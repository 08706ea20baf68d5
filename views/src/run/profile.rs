//! What a kernel's section shows of its profiled launches, beyond the sums in its totals.

use wavesim_report::{Detail, Launch};

/// The profiled launches of a kernel.
pub struct Profile {
    /// The details of the first launch, except that the instructions' counts are summed over all the launches.
    pub detail: Detail,
    /// The first launch, without its details.
    pub first: Launch,
    pub launches: u64,
    pub time_ns: u64,
    pub hbm_bytes: u64,
}

impl Profile {
    pub fn add(&mut self, launch: &Launch) {
        if let Some(timing) = &launch.timing {
            (self.launches, self.time_ns) = (self.launches + 1, self.time_ns + timing.time_ns);
            self.hbm_bytes += timing.hbm_read_bytes + timing.hbm_write_bytes;
        }
    }
}
