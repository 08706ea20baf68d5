// Reports the data that the host's code hands to Fortran's runtimes, which are not instrumented.
#include "hooks.h"

#include <stdbool.h>

typedef void hook(const void *start, size_t size, const void *code);

enum { MOST_DIMENSIONS = 15 };

// An array in any compiler's layout. Strides are in bytes.
struct array {
  const char *start;
  size_t element_size;
  int rank;
  ptrdiff_t extents[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
};

// Reports the part of an array that starts at `start` and has the first `rank` dimensions, in contiguous pieces.
static void report_part(hook *report, const struct array *array, const char *start, int rank, const void *code) {
  size_t size = array->element_size;
  int contiguous = 0;
  for (; contiguous < rank && array->strides[contiguous] == (ptrdiff_t)size; contiguous++)
    size *= array->extents[contiguous];
  if (contiguous == rank) {
    report(start, size, code);
    return;
  }
  for (ptrdiff_t index = 0; index < array->extents[rank - 1]; index++)
    report_part(report, array, start + index * array->strides[rank - 1], rank - 1, code);
}

static void report_array(hook *report, const struct array *array, const void *code) {
  bool is_empty = !array->start;
  for (int dimension = 0; dimension < array->rank; dimension++) is_empty |= array->extents[dimension] <= 0;
  if (!is_empty) report_part(report, array, array->start, array->rank, code);
}

// Flang's descriptor, which is the standard's `CFI_cdesc_t`.
struct flang_descriptor {
  const char *start;
  size_t element_size;
  int version;
  unsigned char rank, type, attribute, extra;
  struct {
    ptrdiff_t lower_bound, extent, stride;
  } dimensions[];
};

static void report_flang(hook *report, const struct flang_descriptor *from, const void *code) {
  if (!from || from->rank > MOST_DIMENSIONS) return;
  struct array array = {.start = from->start, .element_size = from->element_size, .rank = from->rank};
  for (int dimension = 0; dimension < array.rank; dimension++) {
    array.extents[dimension] = from->dimensions[dimension].extent;
    array.strides[dimension] = from->dimensions[dimension].stride;
  }
  report_array(report, &array, code);
}

// The LLVM plugin inserts the calls of these two.
void wavesim_read_array(const struct flang_descriptor *array) {
  if (wavesim_hooks) report_flang(wavesim_hooks->read, array, __builtin_return_address(0));
}

void wavesim_write_array(const struct flang_descriptor *array) {
  if (wavesim_hooks) report_flang(wavesim_hooks->write, array, __builtin_return_address(0));
}

// The descriptor of gfortran 8 and later, whose strides count elements.
struct gfortran_descriptor {
  const char *start;
  size_t offset, element_size;
  int version;
  unsigned char rank, type;
  short attribute;
  ptrdiff_t span;
  struct {
    ptrdiff_t stride, lower_bound, upper_bound;
  } dimensions[];
};

static void report_gfortran(hook *report, const struct gfortran_descriptor *from, const void *code) {
  if (from->rank > MOST_DIMENSIONS) return;
  struct array array = {.start = from->start, .element_size = from->element_size, .rank = from->rank};
  for (int dimension = 0; dimension < array.rank; dimension++) {
    array.extents[dimension] = from->dimensions[dimension].upper_bound - from->dimensions[dimension].lower_bound + 1;
    array.strides[dimension] = from->dimensions[dimension].stride * (ptrdiff_t)from->element_size;
  }
  report_array(report, &array, code);
}

// The linker sends the program's calls of gfortran's output and input here. A program in C has no real functions.
#define TRANSFER(name, ACCESSES, size)                                                                                 \
  void __real__gfortran_transfer_##name(void *statement, void *item, int kind) __attribute__((weak));                  \
  void __wrap__gfortran_transfer_##name(void *statement, void *item, int kind) {                                       \
    ACCESSES(item, size);                                                                                              \
    __real__gfortran_transfer_##name(statement, item, kind);                                                           \
  }
#define TRANSFERS(type, size) TRANSFER(type##_write, READS, size) TRANSFER(type, WRITES, size)
TRANSFERS(integer, kind)
TRANSFERS(logical, kind)
TRANSFERS(real, kind)
TRANSFERS(complex, 2 * (size_t)kind)

#define TRANSFER_ARRAY(name, access)                                                                                   \
  void __real__gfortran_transfer_##name(void *, struct gfortran_descriptor *, int, size_t) __attribute__((weak));      \
  void __wrap__gfortran_transfer_##name(void *statement, struct gfortran_descriptor *array, int kind, size_t length) { \
    if (wavesim_hooks) report_gfortran(wavesim_hooks->access, array, __builtin_return_address(0));                     \
    __real__gfortran_transfer_##name(statement, array, kind, length);                                                  \
  }
TRANSFER_ARRAY(array_write, read)
TRANSFER_ARRAY(array, write)
