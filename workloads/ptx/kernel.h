// The PTX module of a form. Each thread reads a row of four 64-bit inputs, and writes a row of outputs.
#pragma once
#include "forms.h"

#define KERNEL_NAME "form"
typedef u64 Row[MAX_OPERANDS];

// Returns a string on the heap, whose first line starts with "// form: ".
char *module_text(const Form *f);
