//! The bar that a long launch shows on a terminal.
//!
//! The bar is drawn from inside the program, so that it is gone before the program next prints.

use std::io::{self, IsTerminal};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use std::sync::LazyLock;
use wavesim_report::units::grouped;
use wavesim_sim::{Progress, Watcher};

const STEPS: u64 = 1000;

/// The bars of all devices.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// The watcher that draws one device's bar, if standard error is a terminal.
pub(crate) fn watcher() -> Option<Box<Watcher>> {
    let shown = Mutex::new(None::<ProgressBar>);
    let watcher = move |progress: Option<Progress>| match progress {
        Some(progress) => {
            draw(shown.lock().get_or_insert_with(|| BARS.add(ProgressBar::new(STEPS))), progress)
        }
        None => shown.lock().take().iter().for_each(|bar| {
            bar.finish_and_clear();
            BARS.remove(bar);
        }),
    };
    io::stderr().is_terminal().then(|| Box::new(watcher) as _)
}

/// Hides the bars while a kernel prints.
pub(crate) fn hide(print: impl FnOnce()) {
    BARS.suspend(print);
}

fn draw(bar: &ProgressBar, Progress { kernel, elapsed, instructions, share, replay, .. }: Progress) {
    let (name, line) = (kernel.function.as_ref().unwrap_or(&kernel.name), kernel.line);
    let place = line.map_or(name.clone(), |line| format!("{name}, line {line}"));
    let (template, state) = match share.filter(|&share| share > 0.0) {
        Some(share) => {
            let left = HumanDuration(elapsed.mul_f64(((1.0 - share) / share).min(1e6)));
            ("wavesim: {bar:20} {percent:>2}% {wide_msg}", format!("about {left} left"))
        }
        None => ("wavesim: {spinner} {wide_msg}", format!("{} wave instructions", grouped(instructions))),
    };
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    bar.set_position((share.unwrap_or(0.0) * STEPS as f64) as u64);
    let replay = replay.map_or(String::new(), |purpose| format!("a replay ({purpose}) of "));
    bar.set_message(format!("{state} in {replay}{place}"));
    bar.tick();
}
