// Bit counts and fields, logic, shifts and byte permutations. The references work one bit at a time.
#include "forms.h"

#define NOT_FOUND 0xffffffff
#define SHIFTS "<b|b=0|b=1|b=15|b=16|b=31|b=32|b=33|b=63|b=64|b=256|b=0xffffffff>"

static u64 bit(u64 word, int index) { return word >> index & 1; }

static int highest_set(u64 word) {
  int index = 63;
  while (index >= 0 && !bit(word, index)) index--;
  return index;
}

static void count_bits(const Form *f, const Lane *x, Allowed *want) {
  int bits = f->types[0].bits, set = 0;
  for (int i = 0; i < bits; i++) set += bit(x->a, i);
  *want = exactly(has(f, "popc") ? set : bits - 1 - highest_set(x->a));
}

static void find_highest(const Form *f, const Lane *x, Allowed *want) {
  Integer a = integer(f->types[0], x->a);
  int found = highest_set(a < 0 ? ~a : a);
  *want = exactly(found < 0 ? NOT_FOUND : (u64)(has(f, "shiftamt") ? f->types[0].bits - 1 - found : found));
}

static void find_nth(const Form *f, const Lane *x, Allowed *want) {
  Integer offset = extend(x->c, 32, true), left = magnitude(offset);
  *want = exactly(offset == 0 && bit(x->a, x->b) ? x->b : NOT_FOUND);
  for (int i = x->b; left && i >= 0 && i < 32; i += offset > 0 ? 1 : -1)
    if (bit(x->a, i) && --left == 0) *want = exactly(i);
}

// A base above 31 is undefined, and a large offset finds nothing.
static void near_offsets(const Form *f, Lane *x, Random *r) {
  x->b %= 32;
  if (x->index % 4) x->c = random_below(r, 17) - 8;
}

static void reverse(const Form *f, const Lane *x, Allowed *want) {
  u64 r = 0;
  for (int i = 0; i < f->types[0].bits; i++) r = r << 1 | bit(x->a, i);
  *want = exactly(r);
}

static void extract(const Form *f, const Lane *x, Allowed *want) {
  int top = f->types[0].bits - 1, start = x->b & 0xff, length = x->c & 0xff;
  u64 fill = f->types[0].class == SIGNED && length ? bit(x->a, least(start + length - 1, top)) : 0, r = 0;
  for (int i = 0; i <= top; i++) r |= (i < length && start + i <= top ? bit(x->a, start + i) : fill) << i;
  *want = exactly(r);
}

static void insert(const Form *f, const Lane *x, Allowed *want) {
  int start = x->c & 0xff, length = x->d & 0xff;
  u64 r = 0;
  for (int i = 0; i < f->types[0].bits; i++)
    r |= (i >= start && i < start + length ? bit(x->a, i - start) : bit(x->b, i)) << i;
  *want = exactly(r);
}

static int clamp_or_wrap(const Form *f, u64 count) { return has(f, "clamp") ? least(count, 32) : count % 32; }

static void extend_field(const Form *f, const Lane *x, Allowed *want) {
  int width = clamp_or_wrap(f, x->b);
  *want = exactly(width ? extend(x->a, width, f->types[0].class == SIGNED) : 0);
}

static void make_mask(const Form *f, const Lane *x, Allowed *want) {
  *want = exactly(ones(clamp_or_wrap(f, x->b)) << clamp_or_wrap(f, x->a));
}

void bit_forms(void) {
  FORMS(count_bits, "u32 = $1", "<popc|clz>.<b32|b64> r, a");
  FORMS(find_highest, "u32 = $1", "bfind<|.shiftamt>.<u32|u64|s32|s64> r, a");
  FORMS(find_nth, "b32 = b32 count s32", "fns.b32 r, a, <b|b=0|b=31>, <c|c=0|c=1|c=-2>", .adjust = near_offsets);
  FORMS(reverse, "$1 = $1", "brev.<b32|b64> r, a");
  FORMS(extract, "$1 = $1 count count",
        "bfe.<u32|u64|s32|s64> r, a, <b|b=0|b=5|b=31|b=40|b=70>, <c|c=0|c=8|c=32|c=255>");
  FORMS(insert, "$1 = $1 $1 count count", "bfi.<b32|b64> r, a, b, <c|c=0|c=5|c=31|c=40|c=70>, <d|d=0|d=8|d=32|d=255>");
  FORMS(extend_field, "$1 = $1 count", "szext.<clamp|wrap>.<u32|s32> r, a, <b|b=0|b=8|b=32|b=37>");
  FORMS(make_mask, "b32 = count count", "bmsk.<clamp|wrap>.b32 r, <a|a=3|a=32>, <b|b=0|b=7|b=32>");
}

static void logic(const Form *f, const Lane *x, Allowed *want) {
  u64 r = has(f, "and")   ? x->a & x->b
          : has(f, "or")  ? x->a | x->b
          : has(f, "xor") ? x->a ^ x->b
          : has(f, "not") ? ~x->a
                          : !x->a;
  *want = exactly(r & ones(f->types[0].bits));
}

static u64 look_up(const Lane *x, u64 table) {
  u64 r = 0;
  for (int i = 0; i < 32; i++) r |= bit(table, 4 * bit(x->a, i) + 2 * bit(x->b, i) + bit(x->c, i)) << i;
  return r;
}

static void three_way(const Form *f, const Lane *x, Allowed *want) { *want = exactly(look_up(x, x->d)); }

// The table 0x28 is (a ^ b) & c, which is often zero.
static void three_way_test(const Form *f, const Lane *x, Allowed *want) {
  u64 r = look_up(x, 0x28);
  want[0] = exactly(has(f, "and") ? r && x->d : r || x->d);
  want[1] = exactly(r);
}

static void shift(const Form *f, const Lane *x, Allowed *want) {
  int count = least(x->b, f->types[0].bits);
  *want = exactly(has(f, "shl") ? (u64)((unsigned __int128)x->a << count) : (u64)(integer(f->types[0], x->a) >> count));
}

static void funnel(const Form *f, const Lane *x, Allowed *want) {
  u64 both = x->b << 32 | x->a;
  int count = clamp_or_wrap(f, x->c);
  *want = exactly(has(f, "l") ? both << count >> 32 : both >> count);
}

static void permute(const Form *f, const Lane *x, Allowed *want) {
  // What each mode does for each value of c's low two bits, as a selector of the plain form.
  static const struct { const char *name; int selectors[4]; } MODES[] = {
      {"f4e", {0x3210, 0x4321, 0x5432, 0x6543}}, {"b4e", {0x5670, 0x6701, 0x7012, 0x0123}},
      {"rc8", {0x0000, 0x1111, 0x2222, 0x3333}}, {"ecl", {0x3210, 0x3211, 0x3222, 0x3333}},
      {"ecr", {0x0000, 0x1110, 0x2210, 0x3210}}, {"rc16", {0x1010, 0x3232, 0x1010, 0x3232}},
  };
  u64 selector = x->c, both = x->b << 32 | x->a, r = 0;
  for (int i = 0; i < LENGTH(MODES); i++)
    if (has(f, MODES[i].name)) selector = MODES[i].selectors[x->c % 4];
  for (int i = 0; i < 4; i++, selector >>= 4) {
    u64 byte = both >> 8 * (selector & 7) & 0xff;
    r |= (selector & 8 ? 0xff * bit(byte, 7) : byte) << 8 * i;
  }
  *want = exactly(r);
}

void logic_forms(void) {
  FORMS(logic, "$1 = $1 $1", "<and|or|xor>.<b16|b32|b64> r, a, <b|b=0xff0|b=-2>");
  FORMS(logic, "$1 = $1 $1", "<and|or|xor>.pred r, a, <b|b=0|b=1>");
  FORMS(logic, "$1 = $1", "<not.pred|not.b16|not.b32|not.b64|cnot.b16|cnot.b32|cnot.b64> r, a");
  for (int table = 0; table < 256; table++)
    FORMS(three_way, "b32 = b32 b32 b32 b32", text("lop3.b32 r, a, b, c, d=0x%02x", table), .lanes = TEAM);
  FORMS(three_way, "b32 = b32 b32 b32 b32", "lop3.b32 r, a, <b|b=0x0f0f00ff>, c=0x64006400, <d=0xea|d=0x1b>");
  FORMS(three_way_test, "pred b32 = b32 b32 b32 pred", "lop3.<and|or>.b32 s|r, a, b, c, 0x28, d");
  FORMS(three_way_test, "pred = b32 b32 b32 pred", "lop3.<and|or>.b32 _|r, a, b, c, 0x28, d");
  FORMS(shift, "$1 = $1 count", "shl.<b16|b32|b64> r, a, " SHIFTS);
  FORMS(shift, "$1 = $1 count", "shr.<b16|b32|b64|u16|u32|u64|s16|s32|s64> r, a, " SHIFTS);
  FORMS(shift, "$1 = $1 count", "<shl.b32|shl.b64|shr.s32|shr.u64> r, <a=1|a=-8>, b");
  FORMS(funnel, "b32 = b32 b32 count", "shf.<l|r>.<clamp|wrap>.b32 r, a, b, <c|c=0|c=1|c=31|c=32|c=45>");
  FORMS(permute, "b32 = bytes bytes b32", "prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16> r, a, b, <c|c=0|c=1|c=2|c=7>");
  FORMS(permute, "b32 = bytes bytes b32", "prmt.b32 r, a, <b|b=0>, <c=0x0123|c=0x7531|c=0xba98|c=0x9910|c=0xffff5410>");
}
