// The CUDA driver, opened at run time so that building needs no CUDA toolkit.
#pragma once
#include "kernel.h"

typedef struct {
  char name[256];
  int driver_version;
} Device;

Device open_device(void);
// Loads and launches a form's kernel. Returns NULL, or on the heap the reason why it did not run.
char *run_kernel(const Form *f, const Lane *lanes, Row *outputs);
