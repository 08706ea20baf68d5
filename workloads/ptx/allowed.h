// What the manual allows as one element of a result.
#pragma once
#include "numbers.h"

typedef struct {
  enum {
    EXACT,       // `first`
    EITHER,      // the manual can be read as `first` or as `second`; a record from hardware decides
    UNCLEAR,     // the manual does not say; a record from hardware decides
    UNSPECIFIED, // the manual says that anything may come out
    ANY_NAN,
    BETWEEN, // an approximation, from `first` to `second`
  } kind;
  u64 first, second;
} Allowed;

// Bits above the width of the result are ignored.
static inline Allowed exactly(u64 bits) { return (Allowed){EXACT, bits, bits}; }
static inline Allowed either(u64 a, u64 b) { return (Allowed){a == b ? EXACT : EITHER, a, b}; }
static inline Allowed unclear(void) { return (Allowed){UNCLEAR, 0, 0}; }
static inline Allowed unspecified(void) { return (Allowed){UNSPECIFIED, 0, 0}; }
static inline Allowed any_nan(void) { return (Allowed){ANY_NAN, 0, 0}; }
static inline Allowed between(u64 low, u64 high) { return (Allowed){BETWEEN, low, high}; }

// One element that a lane wrote, beside its reference.
typedef struct {
  Type type;
  int lane, operand, element;
  u64 bits;
  Allowed allowed;
} Result;

bool is_allowed(const Result *result);
// Returns a string on the heap.
char *describe(Allowed allowed);
