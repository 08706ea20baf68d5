// Finds the global variable or the variable in LDS from which an access's pointer is derived.
#pragma once

#include "llvm/IR/Function.h"

#include <optional>

namespace wavesim {

using namespace llvm;

struct Variable {
  StringRef name;
  uint64_t size;
  // Only for LDS on AMD GPUs, where a variable has no symbol.
  std::optional<uint64_t> address;
};

// Notes its variable's name on each access to LDS, since AMD's back end merges those variables into one structure.
void nameLdsVariables(Function &function);
std::optional<Variable> variableOf(Instruction &access);

} // namespace wavesim
