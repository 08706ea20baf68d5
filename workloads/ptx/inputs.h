// A form's inputs: edge cases crossed with each other, then random values.
#pragma once
#include "forms.h"

// The inputs depend on the seed and the form's name alone, so they do not change when other forms come or go.
void make_inputs(const Form *f, u64 seed, Lane *lanes);
