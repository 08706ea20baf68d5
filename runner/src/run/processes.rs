//! The processes of a run, each of which must use the device if it has kernels.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use wavesim_omprt::channel::{self, Event};
use wavesim_report::{Finding, FindingKind};
use wavesim_sim::Gpu;

use super::device_code;

/// The options that ask a program about itself.
const QUERIES: [&str; 4] = ["-h", "--help", "-help", "--version"];

/// The starts of the options that list the tests of GoogleTest, Catch2, doctest and Boost.Test.
const LISTINGS: [&str; 3] = ["--gtest_list_tests", "--list-test", "--list_content"];

/// What the journal says of one process.
struct Process {
    started: channel::Process,
    has_loaded_kernels: bool,
    has_mapped: bool,
    has_offloaded: bool,
    has_exited_with_zero: bool,
}

#[derive(Default)]
pub struct Processes {
    all: Vec<Process>,
    /// For each process id, the index in `all` of the latest process with that id. `exec` keeps an id, and Linux reuses
    /// them.
    latest: HashMap<u32, usize>,
    /// For the id of each process or forked child that opened the driver, the index in `all` of the process that it
    /// counts as.
    openers: HashMap<u32, usize>,
    /// The executables of the processes that opened the driver.
    pub opened: BTreeSet<PathBuf>,
    /// A multiple of 256 that a process exited with, and that its parent therefore saw as 0.
    pub hidden_status: Option<i32>,
    /// How many times the program itself started `wavesim run`.
    pub nested_runs: u64,
}

impl Processes {
    /// Takes in an event, if it is about a process.
    pub fn add(&mut self, event: Event) {
        match event {
            Event::Started(started) => {
                self.latest.insert(started.id, self.all.len());
                self.all.push(Process {
                    started: *started,
                    has_loaded_kernels: false,
                    has_mapped: false,
                    has_offloaded: false,
                    has_exited_with_zero: false,
                });
            }
            Event::Opened { process, opener } => {
                if let Some(&index) = self.latest.get(&process) {
                    self.openers.insert(opener, index);
                    self.opened.insert(self.all[index].executable().into());
                }
            }
            Event::Loaded(id) => self.update(id, |it| it.has_loaded_kernels = true),
            Event::Mapped(id) => self.update(id, |it| it.has_mapped = true),
            Event::Offloaded(id) => self.update(id, |it| it.has_offloaded = true),
            Event::Exited(id, 0) => self.update(id, |it| it.has_exited_with_zero = true),
            Event::Exited(_, status) => self.hidden_status = Some(status),
            Event::Nested => self.nested_runs += 1,
            Event::Launch(_)
            | Event::Transfer(_)
            | Event::Finding(_)
            | Event::Weaker(_)
            | Event::Waste(_)
            | Event::ReadClock => {}
        }
    }

    fn update(&mut self, id: u32, change: impl FnOnce(&mut Process)) {
        if let Some(&index) = self.latest.get(&id) {
            change(&mut self.all[index]);
        }
    }

    /// The executable of the process with this id, if the process opened the driver.
    pub fn opener(&self, id: u32) -> Option<&Path> {
        Some(self.all[*self.openers.get(&id)?].executable())
    }

    /// The executables of all the processes.
    pub fn executables(&self) -> BTreeSet<PathBuf> {
        self.all.iter().map(|it| it.executable().into()).collect()
    }

    pub fn has_loaded_kernels(&self) -> bool {
        self.all.iter().any(|it| it.has_loaded_kernels)
    }

    pub fn has_mapped(&self) -> bool {
        self.all.iter().any(|it| it.has_mapped)
    }

    /// The findings for the processes that have kernels but launched none, in a run in which others did launch. A
    /// process that failed has told its parent so, and gets a finding only if the GPU cannot run its code.
    pub fn findings_for_idle(&self, gpu: &Gpu, allows_host: bool) -> Vec<Finding> {
        let (mut findings, mut known) = (Vec::new(), HashMap::new());
        for process in self.all.iter().filter(|it| !it.has_offloaded && !it.is_query()) {
            let file = process.executable();
            let has_kernels = match process.is_executable_unchanged() {
                true => known
                    .entry(file)
                    .or_insert_with(|| device_code::has_kernels(gpu, file, &[file.into()]))
                    .clone(),
                false => Ok(false),
            };
            let finding = match has_kernels {
                Err(finding) => finding.with_note(format!("that is so of {}", process.name())),
                Ok(_) if allows_host || !process.has_exited_with_zero => continue,
                Ok(has_kernels) if has_kernels || process.has_loaded_kernels => process.stayed_on_host(),
                Ok(_) => continue,
            };
            finding.join(&mut findings);
        }
        findings
    }
}

impl Process {
    fn executable(&self) -> &Path {
        self.started.executable.as_ref()
    }

    fn is_executable_unchanged(&self) -> bool {
        self.executable().metadata().and_then(|it| it.modified()).ok() == self.started.modified
    }

    /// Whether the process was asked only to describe itself, and so left the device alone.
    fn is_query(&self) -> bool {
        let is_query =
            |word: &String| QUERIES.contains(&&word[..]) || LISTINGS.iter().any(|it| word.starts_with(it));
        !self.has_mapped && self.started.arguments.iter().skip(1).any(is_query)
    }

    fn name(&self) -> String {
        let rank = self.started.rank.map_or(String::new(), |rank| format!("rank {rank} of "));
        format!("{rank}`{}`", self.started.arguments.join(" "))
    }

    fn stayed_on_host(&self) -> Finding {
        let cause = match self.started.is_offload_disabled {
            true => "OMP_TARGET_OFFLOAD=disabled keeps every region on the host",
            false => "it has device code, but ran no target region on the device",
        };
        let devices =
            "each rank sees GPUs of its own, from 0, and the number after the last one means the host";
        Finding::new(FindingKind::NoKernel, format!("no kernel of {} reached the device", self.name()))
            .with_note(cause)
            .with_notes(self.started.rank.map(|_| devices.into()))
            .with_note("if that is intended, give --allow-host")
    }
}
