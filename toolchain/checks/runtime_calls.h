// Keeps the OpenMP runtime's code recognisable once it is inlined.
//
// The runtime has no debug information, so its inlined instructions take the location of the call. Each call therefore
// gets a location within a subprogram of the callee's name, as if the callee had been inlined already.
#pragma once

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"

namespace wavesim {

using namespace llvm;

// Marks the calls in a device module, which must not have been optimised yet.
void markRuntimeCalls(Module &module);
// Whether a function is in a file that `markRuntimeCalls` has seen. A link may have other files too.
bool isMarked(const Module &module, const DISubprogram &function);
bool isInRuntime(const DILocation &location);

} // namespace wavesim
