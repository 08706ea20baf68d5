//! Calls compiled code.
#![expect(unsafe_code, reason = "runs generated machine code")]

use std::ptr;

use wavesim_memory::View;

use super::access::is_for_stores;
use super::cache::Table;
use super::frame::{Exit, Frame};
use crate::Wave;
use crate::vreg::EXPANDED_MASKS;

impl Frame {
    /// A frame for the host thread that has `view`.
    #[cold]
    pub(super) fn new(view: &mut View, grid_threads: u64) -> Box<Self> {
        let mut frame = bytemuck::zeroed_box::<Self>();
        frame.lane_numbers.0 = std::array::from_fn(|lane| lane as u32);
        frame.expanded_masks = ptr::from_ref(&EXPANDED_MASKS).expose_provenance();
        frame.extents = view.cached_extents().expose_provenance();
        frame.grid_threads = grid_threads;
        frame
    }
}

/// A wave that is ready to run in compiled code. Its registers and its stack must stay where they are meanwhile.
pub(super) struct Call<'a> {
    table: &'a Table,
    pub frame: &'a mut Frame,
    pub wave: &'a mut Wave,
}

impl<'a> Call<'a> {
    /// `memory` is the team's LDS and the view that `frame` was made for. Segments that have an observer need neither.
    #[inline(always)]
    pub fn new(
        table: &'a Table,
        frame: &'a mut Frame,
        wave: &'a mut Wave,
        memory: Option<(&'a mut [u8], &'a mut View)>,
    ) -> Self {
        if let Some((lds, view)) = memory {
            (frame.lds, frame.lds_bytes) =
                (lds.as_mut_ptr().expose_provenance(), wave.lds_bytes.min(lds.len() as u32));
            (frame.stack, frame.stack_bytes) = (wave.stack.address(), wave.allocated_stack_bytes());
            frame.view = ptr::from_mut(view).expose_provenance();
        }
        [frame.positions, frame.vregs, frame.shapes] = wave.vregs.addresses();
        Self { table, frame, wave }
    }

    /// Runs the wave from its `pc` for as long as there is compiled code.
    #[inline(always)]
    pub fn run(&mut self) -> Exit {
        let (pc, entry) = (self.wave.pc, self.table.entry(self.wave.pc));
        // SAFETY: this is the trampoline, which has this signature, and which the table keeps mapped with its segments. A
        // segment touches only the frame, the wave, the registers that the wave's function has, and memory that its
        // guards have shown to be within the LDS, the stack, or an extent of the view or its shadow. `new` has borrowed all of those.
        let exit = unsafe {
            let enter: unsafe extern "C" fn(*mut Frame, *mut Wave, usize, usize) -> Exit =
                std::mem::transmute(ptr::with_exposed_provenance::<u8>(self.table.trampoline.enter));
            enter(self.frame, self.wave, entry, pc)
        };
        self.wave.pc = self.frame.pc as usize;
        exit
    }
}

/// Called by a segment whose access is outside its cached extent. Returns 1 if there is now another, and 0 if not.
pub(super) unsafe extern "C" fn cache_extent(frame: *const Frame, index: usize, address: u64) -> u32 {
    // SAFETY: the segment passes the frame of a `Call`, with the view that the `Call` borrows and does not use.
    let view = unsafe { &mut *ptr::with_exposed_provenance_mut::<View>((*frame).view) };
    view.cache_extent(index, address, is_for_stores(index)).into()
}
