// Reports what the C library allocates, reads and writes for the program. The linker sends the program's calls of
// `NAME` to `__wrap_NAME`, and calls of `__real_NAME` to the library. Calls from shared libraries are not affected.
#define _GNU_SOURCE
#include "hooks.h"

#include <printf.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Declares the real function, and begins the definition of its wrapper. A program may define a wrapper of its own.
#define WRAP(result, name, ...)                                                                                        \
  result __real_##name(__VA_ARGS__);                                                                                   \
  __attribute__((weak)) result __wrap_##name(__VA_ARGS__)

static void *allocated(void *block, size_t size) {
  if (wavesim_hooks && block) wavesim_hooks->allocate(block, size);
  return block;
}

WRAP(void *, malloc, size_t size) { return allocated(__real_malloc(size), size); }

WRAP(void *, calloc, size_t count, size_t size) { return allocated(__real_calloc(count, size), count * size); }

WRAP(void *, realloc, void *block, size_t size) { return allocated(__real_realloc(block, size), size); }

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
  return allocated(__real_aligned_alloc(alignment, size), size);
}

WRAP(int, posix_memalign, void **block, size_t alignment, size_t size) {
  const int error = __real_posix_memalign(block, alignment, size);
  if (!error) allocated(*block, size);
  return error;
}

// C++'s `new` and `new[]`. A link leaves them out if nothing else needs their library, and they then mean `malloc`.
#define NEW(name)                                                                                                      \
  void *__real_##name(size_t size) __attribute__((weak));                                                              \
  WRAP(void *, name, size_t size) { return allocated(__real_##name ? __real_##name(size) : __real_malloc(size), size); }
NEW(_Znwm)
NEW(_Znam)

WRAP(void *, memset, void *to, int byte, size_t size) {
  WRITES(to, size);
  return __real_memset(to, byte, size);
}

#define COPY(name)                                                                                                     \
  WRAP(void *, name, void *to, const void *from, size_t size) {                                                        \
    READS(from, size);                                                                                                 \
    WRITES(to, size);                                                                                                  \
    return __real_##name(to, from, size);                                                                              \
  }
COPY(memcpy)
COPY(memmove)

// How many bytes decide a comparison of at most `size` bytes.
static size_t compared_bytes(const char *left, const char *right, size_t size, bool is_text) {
  size_t equal = 0;
  while (equal < size && left[equal] == right[equal] && (!is_text || left[equal])) equal++;
  return equal < size ? equal + 1 : size;
}

#define COMPARES(left, right, size, is_text)                                                                           \
  const size_t compared = wavesim_hooks ? compared_bytes(left, right, size, is_text) : 0;                              \
  READS(left, compared);                                                                                               \
  READS(right, compared)

WRAP(int, memcmp, const void *left, const void *right, size_t size) {
  COMPARES(left, right, size, false);
  return __real_memcmp(left, right, size);
}

WRAP(int, bcmp, const void *left, const void *right, size_t size) {
  COMPARES(left, right, size, false);
  return __real_bcmp(left, right, size);
}

WRAP(int, strcmp, const char *left, const char *right) {
  COMPARES(left, right, (size_t)-1, true);
  return __real_strcmp(left, right);
}

WRAP(int, strncmp, const char *left, const char *right, size_t size) {
  COMPARES(left, right, size, true);
  return __real_strncmp(left, right, size);
}

WRAP(size_t, strlen, const char *text) {
  const size_t length = __real_strlen(text);
  READS(text, length + 1);
  return length;
}

WRAP(char *, strcpy, char *to, const char *from) {
  READS(from, __real_strlen(from) + 1);
  WRITES(to, __real_strlen(from) + 1);
  return __real_strcpy(to, from);
}

WRAP(size_t, fread, void *to, size_t size, size_t count, FILE *stream) {
  const size_t done = __real_fread(to, size, count, stream);
  WRITES(to, done * size);
  return done;
}

WRAP(ssize_t, read, int file, void *to, size_t size) {
  const ssize_t done = __real_read(file, to, size);
  if (done > 0) WRITES(to, done);
  return done;
}

WRAP(size_t, fwrite, const void *from, size_t size, size_t count, FILE *stream) {
  READS(from, count * size);
  return __real_fwrite(from, size, count, stream);
}

WRAP(ssize_t, write, int file, const void *from, size_t size) {
  READS(from, size);
  return __real_write(file, from, size);
}

WRAP(int, puts, const char *text) {
  READS(text, __real_strlen(text) + 1);
  return __real_puts(text);
}

WRAP(int, fputs, const char *text, FILE *stream) {
  READS(text, __real_strlen(text) + 1);
  return __real_fputs(text, stream);
}

// Whether a format may print only the start of a string, which then need not have an end.
static bool may_cut_string(const char *format) {
  for (const char *dot = strchr(format, '.'); dot; dot = strchr(dot + 1, '.'))
    if (dot[1 + strspn(dot + 1, "0123456789*$")] == 's') return true;
  return false;
}

// Reports the strings that a format prints. The program itself has loaded the other arguments.
static void report_strings(const char *format, va_list arguments, const void *code) {
  enum { MOST_ARGUMENTS = 32 };
  int types[MOST_ARGUMENTS];
  const size_t count =
      wavesim_hooks && !may_cut_string(format) ? parse_printf_format(format, MOST_ARGUMENTS, types) : 0;
  va_list rest;
  va_copy(rest, arguments);
  for (size_t index = 0; index < count && index < MOST_ARGUMENTS; index++) {
    if (types[index] == (PA_DOUBLE | PA_FLAG_LONG_DOUBLE)) {
      (void)va_arg(rest, long double);
    } else if (types[index] == PA_DOUBLE) {
      (void)va_arg(rest, double);
    } else {
      // Every other argument takes the room of a pointer.
      const char *text = va_arg(rest, const char *);
      if (types[index] == PA_STRING && text) wavesim_hooks->read(text, __real_strlen(text) + 1, code);
    }
  }
  va_end(rest);
}

#define PRINTS(stream, format)                                                                                         \
  va_list arguments;                                                                                                   \
  va_start(arguments, format);                                                                                         \
  report_strings(format, arguments, __builtin_return_address(0));                                                      \
  const int length = vfprintf(stream, format, arguments);                                                              \
  va_end(arguments);                                                                                                   \
  return length

WRAP(int, printf, const char *format, ...) { PRINTS(stdout, format); }

WRAP(int, fprintf, FILE *stream, const char *format, ...) { PRINTS(stream, format); }
