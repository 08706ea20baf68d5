#include "spaces.h"
#include <string.h>

const char *space_of(const Form *f) {
  static const char *const SPACES[] = {"shared", "local", "const", "param"};
  for (int i = 0; i < LENGTH(SPACES); i++)
    if (strstr(f->name, SPACES[i])) return SPACES[i];
  return "global";
}

int vector_length(const Form *f) { return has(f, "v2") ? 2 : has(f, "v4") ? 4 : has(f, "v8") ? 8 : 1; }

void make_cell(Form *f, bool one_per_team) {
  const char *space = space_of(f);
  append(&f->before, ".reg .b64 cell; mov.u32 word, %%tid.x;");
  if (!strcmp(space, "global")) {
    append(&f->before, "mad.wide.s32 cell, word, %d, output_row;", one_per_team ? -CELL_BYTES : 0);
  } else if (!strcmp(space, "shared")) {
    append(&f->before, ".shared .align 16 .b8 cells[%d]; mov.u64 cell, cells;", TEAM * CELL_BYTES);
    if (!one_per_team) append(&f->before, "mad.wide.u32 cell, word, %d, cell;", CELL_BYTES);
  } else {
    append(&f->before, ".local .align 16 .b8 cells[%d]; mov.u64 cell, cells;", CELL_BYTES);
  }
}

void make_pointer(Form *f, const char *base, const char *offset) {
  append(&f->before, ".reg .b64 p; mad.wide.u32 p, %s, 1, %s;", offset, base);
  if (has(f, "generic")) append(&f->before, "cvta.%s.u64 p, p;", space_of(f));
  if (strstr(f->name, "policy"))
    append(&f->before, ".reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy, 1.0;");
}
