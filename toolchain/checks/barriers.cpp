#include "barriers.h"
#include "runtime_calls.h"

#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

namespace wavesim {
namespace {

bool isKernel(const Function &function) { return function.getCallingConv() == CallingConv::AMDGPU_KERNEL; }

bool isTeamOneWave(const Function &kernel) {
  constexpr unsigned lanes = 64;
  StringRef most = kernel.getFnAttribute("amdgpu-flat-work-group-size").getValueAsString().split(',').second;
  unsigned threads = 0;
  return isKernel(kernel) && !most.getAsInteger(10, threads) && threads <= lanes;
}

bool calls(const Instruction &instruction, StringRef intrinsic) {
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  return call && call->getCalledFunction()->getName() == intrinsic;
}

// The runtime's own wave barriers only have lanes take turns at a `critical` region.
bool isUsersWaveBarrier(const Instruction &instruction) {
  DILocation *at = instruction.getDebugLoc();
  return calls(instruction, "llvm.amdgcn.wave.barrier") && at && !isInRuntime(*at);
}

bool losesBarriers(const Function &function) {
  return isTeamOneWave(function) || any_of(instructions(function), isUsersWaveBarrier);
}

bool mayBeBarrier(const Instruction &instruction) {
  return calls(instruction, "llvm.amdgcn.s.barrier") || isUsersWaveBarrier(instruction) ||
         (isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction));
}

} // namespace

BarrierGraph::BarrierGraph(Module &module) {
  if (none_of(module, losesBarriers)) return;
  for (Function &function : module)
    if (!isKernel(function) || losesBarriers(function)) add(function);
}

void BarrierGraph::add(Function &function) {
  unsigned entry = blocks.size(), next = entry;
  for (BasicBlock &block : function)
    for (Instruction &instruction : block) {
      blockOf[&instruction] = next;
      next += instruction.isTerminator() || mayBeBarrier(instruction);
    }
  for (BasicBlock &block : function)
    for (Instruction &last : block) {
      if (!last.isTerminator() && !mayBeBarrier(last)) continue;
      json::Array following;
      // The caller may pass a barrier and call again.
      bool returns = isa<ReturnInst>(last) && !isKernel(function);
      if (returns) following.push_back(entry);
      if (last.isTerminator())
        for (BasicBlock *successor : successors(&block)) following.push_back(blockOf[&successor->front()]);
      else
        following.push_back(blockOf[last.getNextNode()]);
      blocks.push_back(json::Object{
          {"entry", entry}, {"successors", std::move(following)}, {"ends_in_barrier", returns || mayBeBarrier(last)}});
    }
}

} // namespace wavesim
