#include "variables.h"

#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

namespace wavesim {
namespace {

constexpr unsigned ldsAddressSpace = 3;
constexpr StringLiteral nameMetadata = "wavesim.variable";

Value *pointerOf(Instruction &access) {
  if (auto *update = dyn_cast<AtomicRMWInst>(&access)) return update->getPointerOperand();
  if (auto *swap = dyn_cast<AtomicCmpXchgInst>(&access)) return swap->getPointerOperand();
  return getLoadStorePointerOperand(&access);
}

// A constant address.
struct Base {
  GlobalVariable *global = nullptr;
  uint64_t offset = 0;
};

// The constant from which instructions derive an access's pointer. It has no variable unless all paths agree on one.
Base baseOf(Instruction &access) {
  Value *pointer = pointerOf(access);
  if (!pointer) return {};
  const DataLayout &layout = access.getModule()->getDataLayout();
  SmallVector<Value *> pending{pointer};
  SmallPtrSet<Value *, 8> seen;
  Base base;
  while (!pending.empty()) {
    Value *value = pending.pop_back_val();
    if (!seen.insert(value).second) continue;
    if (isa<GetElementPtrInst, AddrSpaceCastInst>(value)) {
      pending.push_back(cast<Instruction>(value)->getOperand(0));
    } else if (auto *phi = dyn_cast<PHINode>(value)) {
      append_range(pending, phi->incoming_values());
    } else if (auto *select = dyn_cast<SelectInst>(value)) {
      pending.append({select->getTrueValue(), select->getFalseValue()});
    } else {
      APInt offset(layout.getIndexTypeSizeInBits(value->getType()), 0);
      auto *global = dyn_cast<GlobalVariable>(value->stripAndAccumulateConstantOffsets(layout, offset, true));
      bool isOtherField = global && global->isAbsoluteSymbolRef() && offset != base.offset;
      if (!global || (base.global && (base.global != global || isOtherField))) return {};
      base = {global, offset.getZExtValue()};
    }
  }
  return base;
}

} // namespace

void nameLdsVariables(Function &function) {
  if (!function.getParent()->getModuleFlag("openmp-device")) return;
  LLVMContext &context = function.getContext();
  for (Instruction &access : instructions(function))
    if (GlobalVariable *global = baseOf(access).global; global && global->getAddressSpace() == ldsAddressSpace)
      access.setMetadata(nameMetadata, MDNode::get(context, MDString::get(context, global->getName())));
}

std::optional<Variable> variableOf(Instruction &access) {
  auto [global, offset] = baseOf(access);
  if (!global || global->isDeclaration()) return std::nullopt;
  const DataLayout &layout = access.getModule()->getDataLayout();
  std::optional<ConstantRange> address = global->getAbsoluteSymbolRange();
  auto *merged = dyn_cast<StructType>(global->getValueType());
  if (!address || !merged) return Variable{global->getName(), layout.getTypeAllocSize(global->getValueType()), {}};
  // The merge is the last pass, so no index has been folded into the constant, and that is the start of a field.
  Type *field = merged->getElementType(layout.getStructLayout(merged)->getElementContainingOffset(offset));
  MDNode *name = access.getMetadata(nameMetadata);
  return Variable{name ? cast<MDString>(name->getOperand(0))->getString() : "", layout.getTypeAllocSize(field),
                  address->getLower().getZExtValue() + offset};
}

} // namespace wavesim
