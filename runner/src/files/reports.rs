//! Reads JSON reports, however many launches they hold.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::BufReader;
use std::marker::PhantomData;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use wavesim_report::{Finding, Launch, Mode, Provenance, Report, SCHEMA, Totals, Transfer};

/// A report, with its launches and transfers summed.
pub struct Summary {
    pub totals: Totals,
    pub provenance: Provenance,
    pub findings: Vec<Finding>,
    /// The cost of each launch of each kernel, in order. Only [`read_by_region`] fills this in.
    pub costs: HashMap<String, Vec<Cost>>,
}

/// What one launch cost.
#[derive(Clone, Copy)]
pub struct Cost {
    pub time_ns: Option<u64>,
    pub wave_instructions: u64,
}

pub fn read(path: &Path) -> Result<Summary> {
    read_as::<Launch>(path)
}

/// Reads a report, with all variants of a target region's kernel counted as one kernel, and keeps each launch's cost.
pub fn read_by_region(path: &Path) -> Result<Summary> {
    read_as::<RegionLaunch>(path)
}

fn read_as<T: Item>(path: &Path) -> Result<Summary> {
    #[derive(Deserialize)]
    struct Version {
        schema: u32,
    }
    let open =
        || File::open(path).map(BufReader::new).with_context(|| format!("cannot read {}", path.display()));
    let invalid = || format!("{} is not a report from `wavesim run --json`", path.display());
    let Version { schema } = serde_json::from_reader(open()?).with_context(invalid)?;
    ensure!(schema <= SCHEMA, "{} has schema {schema}, and needs a later wavesim", path.display());
    let report: Report<Summed<T>, Summed<Transfer>> =
        serde_json::from_reader(open()?).with_context(invalid)?;
    let (mut totals, transfers) = (report.launches.0.totals, report.transfers.0.totals);
    (totals.gpu, totals.mode, totals.total_ns) = (report.gpu, report.mode, report.total_ns);
    (totals.transfers, totals.transfer_ns, totals.transfer_bytes) =
        (transfers.transfers, transfers.transfer_ns, transfers.transfer_bytes);
    totals.wasted_transfers = report.wasted_transfers;
    let listed = (report.mode == Mode::Timed).then(|| totals.transfer_bytes.iter().sum());
    totals.copied_bytes = report.copied_bytes.or(listed);
    Ok(Summary {
        totals,
        provenance: report.provenance,
        findings: report.findings,
        costs: report.launches.0.costs,
    })
}

#[derive(Default)]
struct Sums {
    totals: Totals,
    costs: HashMap<String, Vec<Cost>>,
}

/// A list that is summed as it is read.
struct Summed<T>(Sums, PhantomData<T>);

impl<T> Default for Summed<T> {
    fn default() -> Self {
        Self(Sums::default(), PhantomData)
    }
}

/// An entry of one of a report's long lists.
trait Item: for<'de> Deserialize<'de> {
    fn add_to(self, sums: &mut Sums);
}

impl Item for Launch {
    fn add_to(self, sums: &mut Sums) {
        sums.totals.add_launch(&self);
    }
}

impl Item for Transfer {
    fn add_to(self, sums: &mut Sums) {
        sums.totals.add_transfer(&self);
    }
}

/// A launch that is counted under its target region, whichever variant of the kernel ran.
#[derive(Deserialize)]
struct RegionLaunch(Launch);

impl Item for RegionLaunch {
    fn add_to(self, sums: &mut Sums) {
        let launch = Launch { kernel: self.0.region().into(), ..self.0 };
        sums.totals.add_launch(&launch);
        let time_ns = launch.timing.map(|timing| timing.time_ns);
        let cost = Cost { time_ns, wave_instructions: launch.wave_instructions };
        sums.costs.entry(launch.kernel).or_default().push(cost);
    }
}

impl<'de, T: Item> Deserialize<'de> for Summed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de, T: Item> Visitor<'de> for Summed<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            T::add_to(item, &mut self.0);
        }
        Ok(self)
    }
}
