// `print` and `stop` for flang on AMD GPUs, whose Fortran runtime distributions build only for the host.
#ifdef __AMDGCN__
#include "record.h"
#include <stdbool.h>
#include <stdlib.h>
#pragma omp begin declare target device_type(nohost)
#define IO(name) _FortranAio##name

Record *IO(BeginExternalListOutput)(int unit, const char *file, int line) {
  Record *record = malloc(sizeof *record);
  begin_record(record);
  return record;
}

// The items are printed as if there were no format.
Record *IO(BeginExternalFormattedOutput)(const char *format, size_t length, void *array, int unit,
                                         const char *file, int line) {
  return IO(BeginExternalListOutput)(unit, file, line);
}

bool IO(OutputAscii)(Record *record, const char *text, size_t length) { return add_text(record, text, length), 1; }
bool IO(OutputInteger8)(Record *record, int8_t value) { return add_integer(record, value), 1; }
bool IO(OutputInteger16)(Record *record, int16_t value) { return add_integer(record, value), 1; }
bool IO(OutputInteger32)(Record *record, int32_t value) { return add_integer(record, value), 1; }
bool IO(OutputInteger64)(Record *record, int64_t value) { return add_integer(record, value), 1; }
bool IO(OutputReal32)(Record *record, float value) { return add_real(record, value, 4), 1; }
bool IO(OutputReal64)(Record *record, double value) { return add_real(record, value, 8), 1; }
bool IO(OutputLogical)(Record *record, bool value) { return add_logical(record, value), 1; }

int IO(EndIoStatement)(Record *record) {
  end_record(record);
  free(record);
  return 0;
}

// A kernel cannot end the program in any other way than by a trap.
void _FortranAStopStatementText(const char *text, size_t length, bool is_error, bool is_quiet) {
  struct {
    const char *prefix;
    int length;
    const char *text;
  } arguments = {is_error ? "ERROR " : "", length, text};
  if (!is_quiet) print("%sSTOP %.*s\n", &arguments, sizeof arguments);
  __builtin_trap();
}

void _FortranAStopStatement(int code, bool is_error, bool is_quiet) {
  if (!is_quiet) print(is_error ? "ERROR STOP %d\n" : "STOP %d\n", &code, sizeof code);
  __builtin_trap();
}

void _FortranAReportFatalUserError(const char *message, const char *file, int line) {
  print("%s\n", &message, sizeof message);
  __builtin_trap();
}

#pragma omp end declare target
#endif
