#include "support.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void die(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fflush(stdout);
  fputs("differential: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(2);
}

void *resize(void *block, size_t bytes) {
  block = realloc(block, bytes);
  if (!block) die("out of memory");
  return block;
}

static void append_list(char **string, const char *format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  size_t used = *string ? strlen(*string) : 0, more = vsnprintf(NULL, 0, format, copy) + 1;
  va_end(copy);
  *string = resize(*string, used + more);
  vsnprintf(*string + used, more, format, arguments);
}

char *text(const char *format, ...) {
  char *string = NULL;
  va_list arguments;
  va_start(arguments, format);
  append_list(&string, format, arguments);
  va_end(arguments);
  return string;
}

void append(char **string, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  append_list(string, format, arguments);
  va_end(arguments);
}

// The constants are those of the SplitMix64 generator.
u64 mix(u64 state, u64 value) {
  u64 x = (state ^ value) + 0x9e3779b97f4a7c15u;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
  x = (x ^ x >> 27) * 0x94d049bb133111ebu;
  return x ^ x >> 31;
}

u64 mix_text(u64 state, const char *string) {
  for (; *string; string++) state = mix(state, (unsigned char)*string);
  return state;
}
