//! Where each kernel's variables lie in LDS.

use wavesim_ir::{PointedVariable, Space};

use super::link::Linked;

impl Linked<'_> {
    /// For each kernel, the variables in LDS that it can reach.
    pub fn lds_variables(&self) -> Vec<Vec<PointedVariable>> {
        let describe = |&index: &usize| {
            let (variable, start) = (self.symbols.variable(index), self.offsets[index]);
            PointedVariable {
                name: variable.name.into(),
                space: Space::Shared,
                addresses: start..start + variable.bytes,
            }
        };
        self.kernels.iter().map(|kernel| kernel.shared.iter().map(describe).collect()).collect()
    }
}
