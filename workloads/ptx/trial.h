// One run of one form, with each result beside its reference.
#pragma once
#include "forms.h"

typedef struct {
  const Form *form;
  Lane lanes[MAX_LANES];
  Result results[MAX_LANES * MAX_ELEMENTS];
  int result_count;
  int complaints; // the form has failed if there are any
} Trial;

// Returns false, after a complaint, if the kernel did not run.
bool run_trial(Trial *trial, const Form *f, u64 seed);
void check_references(Trial *trial);

// The first complaint prints the form's name, and only the first few print anything.
void complain(Trial *trial, const char *message);
void complain_of_result(Trial *trial, const Result *result, const char *source, Allowed expected);
void finish_complaints(const Trial *trial);
