// One line of Fortran's list-directed output, gathered as a format so that threads do not mix their items.
#include "print.h"
#include <stdint.h>
#pragma omp declare target

enum { MOST_CHARACTERS = 200, MOST_VALUES = 16 };

typedef struct {
  union {
    int64_t integer;
    double real;
  } values[MOST_VALUES];
  char format[MOST_CHARACTERS + 1];
  uint8_t length, count, follows_text;
} Record;

static void begin_record(Record *record) { record->length = record->count = record->follows_text = 0; }

static void flush_record(Record *record) {
  record->format[record->length] = 0;
  print(record->format, record->values, record->count * sizeof *record->values);
  record->length = record->count = 0;
}

// Adds a few characters of format, and leaves room for one value.
static void add_format(Record *record, const char *format) {
  if (record->length + 8 > MOST_CHARACTERS || record->count == MOST_VALUES) flush_record(record);
  while (*format) record->format[record->length++] = *format++;
  record->follows_text = 0;
}

static void add_integer(Record *record, int64_t value) {
  add_format(record, " %lld");
  record->values[record->count++].integer = value;
}

static void add_real(Record *record, double value, int bytes) {
  add_format(record, bytes == 4 ? " %.7g" : " %.16g");
  record->values[record->count++].real = value;
}

static void add_logical(Record *record, int value) { add_format(record, value ? " T" : " F"); }

static void add_text(Record *record, const char *text, size_t length) {
  if (!record->follows_text) add_format(record, " ");
  for (size_t i = 0; i < length; i++) {
    char format[] = {text[i], text[i] == '%' ? '%' : 0, 0};
    add_format(record, format);
  }
  record->follows_text = 1;
}

static void end_record(Record *record) {
  add_format(record, "\n");
  flush_record(record);
}

#pragma omp end declare target
