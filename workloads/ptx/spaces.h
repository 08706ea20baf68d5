// What loads, stores and atomics share: a pointer `p` into the state space that the form names.
#pragma once
#include "forms.h"

enum { CELL_BYTES = 32 };

// "global", "shared" and so on. A form with generic addressing names its space in a note: "// generic shared".
const char *space_of(const Form *f);
// The number of elements of a .v2, .v4 or .v8, or else one.
int vector_length(const Form *f);
// Declares `cell`, the address of CELL_BYTES bytes that are the thread's own, or its team's if `one_per_team`.
void make_cell(Form *f, bool one_per_team);
// Declares `p`: `base` plus the 32-bit `offset`, as a generic address if the form uses one.
void make_pointer(Form *f, const char *base, const char *offset);
