// The control-flow graph, cut at barriers. AMD's back end emits nothing for a barrier among the lanes of one wave, so
// the race check needs the graph to tell whether a wave has passed one between two accesses.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Support/JSON.h"

namespace wavesim {

using namespace llvm;

// Basic blocks that end at the latest with a barrier or a call. They are numbered through the module.
struct BarrierGraph {
  json::Array blocks;
  DenseMap<const Instruction *, unsigned> blockOf;
  // The graph has only the functions that may have such a barrier.
  explicit BarrierGraph(Module &module);

private:
  void add(Instruction &last);
};

} // namespace wavesim
