//! The options that say when kernels are compiled to the host's machine code.

use clap::Args;
use wavesim_sim::JIT_THRESHOLD;

#[derive(Args)]
pub struct JitArguments {
    /// Interpret all device code. Results and cycles are the same, only slower to get
    #[arg(long)]
    no_jit: bool,
    /// Compile device code once waves have come to it this many times
    #[arg(long, value_name = "N", default_value_t = JIT_THRESHOLD, conflicts_with = "no_jit", value_parser = clap::value_parser!(u16).range(..=60_000))]
    jit_threshold: u16,
}

impl JitArguments {
    pub fn threshold(&self) -> Option<u16> {
        (!self.no_jit).then_some(self.jit_threshold)
    }
}
