//! What kernels ask of the driver. A scheduler has it done outside the engine, in an order of its choosing.

use wavesim_isa::program::Service;
use wavesim_report::{Finding, FindingKind};

use super::{Action, Core, Fault, Wave, access, lanes_of, print};
use crate::launch::Plan;

/// Carries out the step that stopped `wave` with [`Stop::Service`](super::Stop::Service).
pub(crate) fn serve(plan: &Plan, core: &mut Core, wave: &mut Wave, lds: &[u8]) -> Result<(), Fault> {
    wave.pc -= 1;
    match &plan.code.steps[wave.pc].action {
        Action::Print(request) => (plan.console)(&print::print(request, core, wave, lds)?),
        Action::Service(service) => {
            lanes_of(wave.mask()).try_for_each(|lane| serve_lane(plan, core, wave, lds, service, lane))?
        }
        _ => unreachable!("the wave asked for nothing"),
    }
    wave.pc += 1;
    Ok(())
}

fn serve_lane(
    plan: &Plan,
    core: &mut Core,
    wave: &mut Wave,
    lds: &[u8],
    service: &Service,
    lane: usize,
) -> Result<(), Fault> {
    const LONGEST_TEXT: usize = 4096;
    let reported = |finding| Fault::Reported(Box::new(Finding { lane: Some(lane as u32), ..finding }));
    match *service {
        Service::Allocate { size, to } => {
            let pointer = plan.heap.allocate(wave.lane_pair(size, lane)).unwrap_or(0);
            if let Some(to) = to {
                (wave.rows[(to, lane)], wave.rows[(to + 1, lane)]) = (pointer as u32, (pointer >> 32) as u32);
            }
        }
        Service::Free { pointer } => {
            let pointer = wave.lane_pair(pointer, lane);
            if pointer != 0 && !plan.heap.free(pointer) {
                let message = format!(
                    "free of {pointer:#x}, which `malloc` on the device did not give, or which is free already"
                );
                return Err(reported(Finding {
                    address: Some(pointer),
                    ..Finding::new(FindingKind::InvalidAccess, message)
                }));
            }
        }
        Service::Assertion { text, file, line } => {
            let [text, file] = [text, file].map(|pointer| {
                let read = |address| access::generic_byte(address, wave, lane, lds, &mut core.view);
                print::string(read, wave.lane_pair(pointer, lane), LONGEST_TEXT)
                    .map(|it| String::from_utf8_lossy(&it).into_owned())
            });
            let finding = Finding::new(FindingKind::Trap, format!("the assertion `{}` failed", text?));
            return Err(reported(Finding {
                file: Some(file?),
                line: Some(wave.lane_word(line, lane)),
                ..finding
            }));
        }
    }
    Ok(())
}
