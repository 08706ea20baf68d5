#include "allowed.h"
#include <inttypes.h>

bool is_allowed(const Result *result) {
  Type type = result->type;
  Allowed allowed = result->allowed;
  u64 bits = result->bits;
  switch (allowed.kind) {
  case EXACT:
  case EITHER: return bits == allowed.first || bits == allowed.second;
  case ANY_NAN: return bits <= ones(type.bits) && is_nan(type, bits);
  case BETWEEN: return rank(type, allowed.first) <= rank(type, bits) && rank(type, bits) <= rank(type, allowed.second);
  default: return true;
  }
}

char *describe(Allowed allowed) {
  switch (allowed.kind) {
  case EXACT: return text("0x%" PRIx64, allowed.first);
  case EITHER: return text("0x%" PRIx64 " or 0x%" PRIx64, allowed.first, allowed.second);
  case BETWEEN: return text("0x%" PRIx64 " to 0x%" PRIx64, allowed.first, allowed.second);
  case ANY_NAN: return text("a NaN");
  default: return text("anything");
  }
}
