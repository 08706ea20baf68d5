//! An inspector that lists the accesses which the checks must see.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use wavesim_engine::{Code, Inspector, LaneAddresses, Overrun, Wave, for_each_address_group, lanes_of};
use wavesim_ir::{Operation, Space};

/// An access to global memory or LDS.
#[derive(Debug, PartialEq)]
pub struct SeenAccess {
    team: u64,
    wave: usize,
    step: usize,
    /// Each active lane, with its address.
    addresses: Vec<(usize, u64)>,
}

#[derive(Default)]
pub struct Seen {
    pub accesses: Vec<SeenAccess>,
    /// How many of them were seen only afterwards.
    pub afterwards: usize,
}

pub struct Lister {
    pub code: Arc<Code>,
    pub team: u64,
    /// Addresses that count as unwritten.
    pub unwritten: Range<u64>,
    pub seen: Arc<Mutex<Seen>>,
}

impl Lister {
    fn list(&self, number: usize, wave: &Wave, lanes: &LaneAddresses) {
        let addresses = lanes_of(lanes.mask).map(|lane| (lane, lanes.address(lane))).collect();
        self.seen.lock().unwrap().accesses.push(SeenAccess {
            team: self.team,
            wave: number,
            step: wave.pc,
            addresses,
        });
    }
}

impl Inspector for Lister {
    fn sees_steps(&self) -> bool {
        true
    }

    fn allows_compiled_code(&self, _: usize) -> bool {
        true
    }

    fn before_step(&mut self, number: usize, wave: &mut Wave) {
        if let Operation::Memory(access) = self.code.operation(wave.pc) {
            for_each_address_group(access, wave, |lanes| {
                if lanes.space != Space::Private {
                    self.list(number, wave, lanes);
                }
            });
        }
    }

    fn loaded(&mut self, number: usize, wave: &Wave, lanes: &LaneAddresses) {
        let Operation::Memory(access) = self.code.operation(wave.pc) else { panic!("the step is no load") };
        for lane in lanes_of(lanes.mask) {
            let bytes = lanes.only(lane).range(access.bytes);
            assert!(
                bytes.end <= self.unwritten.start || self.unwritten.end <= bytes.start,
                "an unwritten byte was loaded unseen"
            );
        }
        self.seen.lock().unwrap().afterwards += 1;
        self.list(number, wave, lanes);
    }

    fn overran(&mut self, _: usize, _: Overrun) {}

    fn read_by_driver(&mut self, _: usize, _: &Wave, _: usize, _: (Space, u64)) {}

    fn completed(&mut self, _: usize) {}

    fn arrived(&mut self, _: usize, _: Option<u8>, _: u64) {}
}
