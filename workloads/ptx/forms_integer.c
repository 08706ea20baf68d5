// Integer arithmetic, and carry chains.
#include "forms.h"

#define INTEGERS ".<u16|u32|u64|s16|s32|s64>"

static Integer input(const Form *f, const Lane *x, int index) { return integer(f->in[index], x->in[index]); }

static u64 limited(const Form *f, Integer value) { return has(f, "sat") ? saturate(value, 32, true) : value; }

static void elementwise(const Form *f, const Lane *x, Allowed *want) {
  Type type = f->types[0];
  for (int i = 0; i < type.count; i++) {
    Integer a = integer(type, element(type, x->a, i)), b = integer(type, element(type, x->b, i));
    Integer r = has(f, "add")   ? a + b
                : has(f, "sub") ? a - b
                : has(f, "min") ? least(a, b)
                : has(f, "max") ? greatest(a, b)
                : has(f, "abs") ? magnitude(a)
                                : -a;
    want[i] = exactly(limited(f, has(f, "relu") ? greatest(r, 0) : r));
  }
}

// The part of a * b that .lo, .hi or .wide picks.
static Integer product(const Form *f, const Lane *x) {
  unsigned __int128 whole = (unsigned __int128)input(f, x, 0) * (unsigned __int128)input(f, x, 1);
  return integer(f->out[0], has(f, "hi") ? whole >> f->in[0].bits : whole);
}

static void multiply(const Form *f, const Lane *x, Allowed *want) {
  *want = exactly(limited(f, product(f, x) + (f->inputs == 3 ? input(f, x, 2) : 0)));
}

static void multiply_24(const Form *f, const Lane *x, Allowed *want) {
  Type type = f->types[0];
  Integer whole = extend(x->a, 24, type.class == SIGNED) * extend(x->b, 24, type.class == SIGNED);
  *want = exactly(limited(f, integer(type, has(f, "hi") ? whole >> 16 : whole) + integer(type, x->c)));
}

static void absolute_difference(const Form *f, const Lane *x, Allowed *want) {
  *want = exactly(magnitude(input(f, x, 0) - input(f, x, 1)) + x->c);
}

// The manual leaves the rounding of a negative quotient to the machine, but compilers count on truncation.
static void divide(const Form *f, const Lane *x, Allowed *want) {
  Type type = f->types[0];
  Integer a = input(f, x, 0), b = input(f, x, 1);
  if (b == 0) *want = unspecified();
  else if (has(f, "rem")) *want = exactly(a % b);
  else *want = a / b == integer(type, a / b) ? exactly(a / b) : unclear();
}

static void dot_product(const Form *f, const Lane *x, Allowed *want) {
  int terms = has(f, "dp4a") ? 4 : 2, width = 32 / terms, first = has(f, "hi") ? 2 : 0;
  Integer sum = x->c;
  for (int i = 0; i < terms; i++)
    sum += extend(x->a >> i * width, width, f->types[0].class == SIGNED) *
           extend(x->b >> 8 * (first + i), 8, f->types[1].class == SIGNED);
  *want = exactly(sum);
}

void integer_forms(void) {
  FORMS(elementwise, "$1 = $1 $1", "<add|sub|min|max>" INTEGERS " r, a, <b|b=1|b=-3>");
  FORMS(elementwise, "$1 = $1 $1", "sub" INTEGERS " r, a=5, b");
  FORMS(elementwise, "$1 = $1 $1", "add.s64 r, a, <b=0x80000000|b=0xffffffff|b=0x8000000000000000|b=017>");
  FORMS(elementwise, "$1 = $1 $1", "<add|sub>.sat.s32 r, a, b");
  FORMS(elementwise, "$1 = $1 $1", "<add|min|max>.<u16x2|s16x2> r, a, b");
  FORMS(elementwise, "$1 = $1 $1", "<min|max>.relu.<s16x2|s32> r, a, b");
  FORMS(elementwise, "$1 = $1", "<abs|neg>.<s16|s32|s64> r, a");
  FORMS(multiply, "$1 = $1 $1", "mul.<lo|hi>" INTEGERS " r, a, <b|b=8|b=-3>");
  FORMS(multiply, "$W = $1 $1", "mul.wide.<u16|u32|s16|s32> r, a, <b|b=8|b=-3>");
  FORMS(multiply, "$1 = $1 $1 $1", "mad.<lo|hi>" INTEGERS " r, a, <b, c|b=-3, c|b, c=-1>");
  FORMS(multiply, "$W = $1 $1 $W", "mad.wide.<u16|u32|s16|s32> r, a, <b, c|b=-3, c|b, c=-1>");
  FORMS(multiply, "$1 = $1 $1 $1", "mad.hi.sat.s32 r, a, b, c");
  FORMS(multiply_24, "$1 = $1 $1", "mul24.<lo|hi>.<u32|s32> r, a, b");
  FORMS(multiply_24, "$1 = $1 $1 $1", "mad24.<lo.u32|lo.s32|hi.u32|hi.s32|hi.sat.s32> r, a, b, c");
  FORMS(absolute_difference, "$1 = $1 $1 $1", "sad" INTEGERS " r, a, b, c");
  FORMS(divide, "$1 = $1 $1", "<div|rem>" INTEGERS " r, a, <b|b=1|b=7|b=16|b=-3>");
  FORMS(dot_product, "u32 = bytes bytes u32", "<dp4a|dp2a.lo|dp2a.hi>.<u32|s32>.<u32|s32> r, a, b, c");
}

// The last input is the carry flag before the instruction, and output s is the flag after it. Additions set and read
// the flag around an addition, and subtractions around a subtraction: the manual does not say how the two mix.
static bool subtracts(const Form *f) { return has(f, "sub") || has(f, "subc"); }

static void expose_flag(Form *f) {
  append(&f->before, "selp.u32 word, 1, 0, %c;", INPUT_NAMES[f->inputs - 1]);
  append(&f->before, subtracts(f) ? "sub.cc.u32 word, 0, word;" : "add.cc.u32 word, word, 0xffffffff;");
  append(&f->after, subtracts(f) ? "subc.u32 s, 0, 0; neg.s32 s, s;" : "addc.u32 s, 0, 0;");
}

static void carry(const Form *f, const Lane *x, Allowed *want) {
  int bits = f->types[0].bits;
  bool flag = x->in[f->inputs - 1], in = flag && (has(f, "addc") || has(f, "subc") || has(f, "madc"));
  Integer whole = subtracts(f)     ? (Integer)x->a - x->b - in
                  : f->inputs == 3 ? (Integer)x->a + x->b + in
                                   : extend(product(f, x), bits, false) + x->c + in;
  want[0] = exactly(whole);
  want[1] = exactly(has(f, "cc") ? whole >> bits != 0 : flag);
}

// {s, r} = {b, a} + {d, c} or their difference, as a program would write it.
static void chain(const Form *f, const Lane *x, Allowed *want) {
  int bits = f->types[0].bits;
  unsigned __int128 left = (unsigned __int128)x->b << bits | x->a, right = (unsigned __int128)x->d << bits | x->c;
  unsigned __int128 whole = subtracts(f) ? left - right : left + right;
  want[0] = exactly(whole);
  want[1] = exactly(whole >> bits);
}

static void continue_chain(Form *f) { append(&f->after, "%sc.%s s, b, d;", f->words[0], f->types[0].name); }

void carry_forms(void) {
  FORMS(carry, "$1 u32 = $1 $1 pred", "<add.cc|addc|addc.cc|sub.cc|subc|subc.cc>.<u32|s32|u64|s64> r, a, <b|b=0|b=-1>",
        .build = expose_flag);
  FORMS(carry, "$1 u32 = $1 $1 $1 pred", "mad<|c>.<lo|hi>.cc.<u32|s32|u64|s64> r, a, b, c", .build = expose_flag);
  FORMS(carry, "$1 u32 = $1 $1 $1 pred", "madc.<lo|hi>.<u32|s32|u64|s64> r, a, b, c", .build = expose_flag);
  FORMS(chain, "$1 $1 = $1 $1 $1 $1", "<add|sub>.cc.<u32|u64> r, a, c // chained", .build = continue_chain);
}
