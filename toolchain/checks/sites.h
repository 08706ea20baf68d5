// The site table, which describes each access, fence and call of the optimised code. `loader/src/sites.rs` reads it.
//
// Each site gets a column in the line table that no other site has on a line of that number. So a line and a column
// lead from a machine instruction to its site.
#pragma once

#include "llvm/IR/Module.h"

namespace wavesim {

void addSiteTable(llvm::Module &module);

} // namespace wavesim
