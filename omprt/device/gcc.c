// What GCC's libraries for NVIDIA GPUs lack: `assert`, `putchar`, C++'s `new` and `delete`, and Fortran's `print`.
//
// GCC compiles each function for the host too. Those copies must be made local, or they would hide the real ones.
#include "record.h"
#include <stdlib.h>
#pragma omp declare target

void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
  struct {
    const char *file;
    unsigned line;
    const char *function, *condition;
  } arguments = {file, line, function, condition};
  print("%s:%u: %s: Assertion `%s' failed.\n", &arguments, sizeof arguments);
  __builtin_trap();
}

// Optimised code calls this for `putchar`.
void *stdout;

int putc(int character, void *stream) {
  print("%c", &character, sizeof character);
  return character;
}

// `operator new` and `operator delete`, for one object and for an array, by their mangled names.
void *_Znwm(size_t size) { return malloc(size); }
void *_Znam(size_t size) { return malloc(size); }
void _ZdlPv(void *object) { free(object); }
void _ZdaPv(void *array) { free(array); }
void _ZdlPvm(void *object, size_t size) { free(object); }
void _ZdaPvm(void *array, size_t size) { free(array); }
void __cxa_throw_bad_array_new_length(void) { __builtin_trap(); }

// A statement's parameters are a block of over 500 bytes, of which gfortran's own library would use the rest.
typedef struct {
  int flags, unit;
  char place_and_status[56];
  Record record;
} Statement;

static int64_t integer_at(const void *item, int bytes) {
  if (bytes == 1) return *(const int8_t *)item;
  if (bytes == 2) return *(const int16_t *)item;
  return bytes == 4 ? *(const int32_t *)item : *(const int64_t *)item;
}

void _gfortran_st_write(Statement *statement) {
  if (statement->unit < 0) {
    print("the device cannot write to a string or a file\n", NULL, 0);
    __builtin_trap();
  }
  begin_record(&statement->record);
}

void _gfortran_st_write_done(Statement *statement) { end_record(&statement->record); }

void _gfortran_transfer_integer_write(Statement *statement, const void *item, int bytes) {
  add_integer(&statement->record, integer_at(item, bytes));
}

void _gfortran_transfer_logical_write(Statement *statement, const void *item, int bytes) {
  add_logical(&statement->record, integer_at(item, bytes) != 0);
}

void _gfortran_transfer_real_write(Statement *statement, const void *item, int bytes) {
  add_real(&statement->record, bytes == 4 ? *(const float *)item : *(const double *)item, bytes);
}

void _gfortran_transfer_character_write(Statement *statement, const char *text, size_t length) {
  add_text(&statement->record, text, length);
}

#pragma omp end declare target
