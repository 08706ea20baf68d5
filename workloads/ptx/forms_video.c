// Video instructions. Types and modifiers are crossed in full, and selectors with a few types.
#include "forms.h"
#include <string.h>

#define SIGNS ".<u32|s32>"
#define MIXED ".<u32.u32.u32|s32.s32.s32|u32.s32.u32>"
#define SCALAR "<vadd|vsub|vabsdiff|vmin|vmax>"
#define SIMD "<vadd|vsub|vavrg|vabsdiff|vmin|vmax>"
#define TESTS ".<eq|ne|lt|le|gt|ge>"

// What follows "a." in the operands, such as "b2, ...", or NULL.
static const char *selector(const Form *f, char operand) {
  const char *found = strstr(strchr(f->name, ' '), (char[]){operand, '.', 0});
  return found ? found + 2 : NULL;
}

static int selected_bits(const char *part) { return !part ? 32 : *part == 'b' ? 8 : 16; }
static int selected_shift(const char *part) { return part ? (part[1] - '0') * selected_bits(part) : 0; }
static bool is(const Form *f, const char *stem) { return !strncmp(f->name, stem, strlen(stem)); }

// The sources' types come last. vset names no type for its destination, which is unsigned.
static bool source_is_signed(const Form *f, int input) { return f->types[f->type_count - 2 + input].class == SIGNED; }
static bool result_is_signed(const Form *f) { return f->type_count == 3 && f->types[0].class == SIGNED; }

static Integer source(const Form *f, const Lane *x, int input) {
  const char *part = selector(f, INPUT_NAMES[input]);
  return extend(x->in[input] >> selected_shift(part), selected_bits(part), source_is_signed(f, input));
}

static Integer operate(const Form *f, Integer a, Integer b) {
  if (is(f, "vadd")) return a + b;
  if (is(f, "vsub")) return a - b;
  if (is(f, "vavrg")) return (a + b + (a + b >= 0)) >> 1;
  if (is(f, "vabsdiff")) return magnitude(a - b);
  if (is(f, "vmin")) return least(a, b);
  if (is(f, "vmax")) return greatest(a, b);
  if (is(f, "vset")) return holds(f, a, b);
  int count = has(f, "clamp") ? least(b, 32) : b % 32;
  return is(f, "vshl") ? a * ((Integer)1 << count) : a >> count;
}

static void scalar(const Form *f, const Lane *x, Allowed *want) {
  const char *part = selector(f, 'r');
  bool is_signed = result_is_signed(f), sat = has(f, "sat"), compares = has(f, "min") || has(f, "max");
  Integer r = operate(f, source(f, x, 0), source(f, x, 1)), c = extend(x->c, 32, is_signed);
  // The manual's intermediate result has 34 bits, and 33 in the second operation. It does not say what overflow does.
  if ((sat || compares) && r != saturate(r, sat ? 34 : 33, true)) {
    *want = unclear();
    return;
  }
  if (sat) r = saturate(r, selected_bits(part), is_signed);
  r = has(f, "add") ? r + c : has(f, "min") ? least(r, c) : has(f, "max") ? greatest(r, c) : r;
  u64 field = ones(selected_bits(part)) << selected_shift(part);
  *want = exactly(((u64)r << selected_shift(part) & field) | (x->c & ~field));
}

static u64 scaled(const Form *f, Integer sum, bool is_signed) {
  sum >>= has(f, "shr7") ? 7 : has(f, "shr15") ? 15 : 0;
  return (uint32_t)(has(f, "sat") ? saturate(sum, 32, is_signed) : sum);
}

static void multiply_add(const Form *f, const Lane *x, Allowed *want) {
  bool minus_product = !strstr(f->name, "-a") != !strstr(f->name, "-b"), minus_c = strstr(f->name, "-c");
  bool signed_product = source_is_signed(f, 0) || source_is_signed(f, 1) || minus_product;
  bool signed_sum = signed_product || minus_c;
  Integer product = source(f, x, 0) * source(f, x, 1) * (minus_product ? -1 : 1) + has(f, "po");
  // The manual's prose gives c the sign of the product, and its pseudocode that of the sum.
  Integer by_prose = extend(x->c, 32, signed_product), by_code = extend(x->c, 32, signed_sum);
  *want = either(scaled(f, product + (minus_c ? -by_prose : by_prose), signed_sum),
                 scaled(f, product + (minus_c ? -by_code : by_code), signed_sum));
}

static void simd(const Form *f, const Lane *x, Allowed *want) {
  int count = strchr(f->words[0], '2') ? 2 : 4, bits = 32 / count;
  const char *mask = selector(f, 'r');
  u64 both = x->b << 32 | x->a, r = x->c;
  for (int i = 0; i < count; i++) {
    if (mask && !memchr(mask, '0' + i, strcspn(mask, ","))) continue;
    Integer sources[2];
    for (int input = 0; input < 2; input++) {
      const char *parts = selector(f, INPUT_NAMES[input]);
      int part = parts ? parts[count - i] - '0' : input * count + i;
      sources[input] = extend(both >> part * bits, bits, source_is_signed(f, input));
    }
    Integer value = operate(f, sources[0], sources[1]);
    if (has(f, "sat")) value = saturate(value, bits, result_is_signed(f));
    u64 field = ones(bits) << i * bits;
    r = has(f, "add") ? r + (u64)value : (r & ~field) | ((u64)value << i * bits & field);
  }
  *want = exactly(r);
}

#define VIDEO(reference, types, pattern) FORMS(reference, types, pattern, .lanes = 3 * TEAM)

void video_forms(void) {
  const char *two = "b32 = bytes bytes", *three = "b32 = bytes bytes bytes";
  FORMS(scalar, two, SCALAR SIGNS SIGNS SIGNS "<|.sat> r, a, b");
  VIDEO(scalar, two, SCALAR MIXED " r, <a.b0, b.b3|a.b1, b.h0|a.h1, b.b2|a, b.h1>");
  VIDEO(scalar, three, SCALAR MIXED "<|.sat>.<add|min|max> r, <a, b|a.h0, b.b1>, c");
  VIDEO(scalar, three, SCALAR MIXED "<|.sat> <r.b0, a, b|r.b2, a.b3, b.b0|r.h1, a.h0, b.h1>, c");
  VIDEO(scalar, three, "vadd.s32.s32.s32.sat <r.b1|r.b3|r.h0>, a.b2, b.h0, c");

  VIDEO(scalar, "b32 = bytes count", "<vshl|vshr>" SIGNS SIGNS ".u32<|.sat>.<clamp|wrap> r, <a, b|a.h1, b.b0>");
  VIDEO(scalar, "b32 = bytes count bytes", "<vshl|vshr>.<u32.u32|s32.s32>.u32.<clamp|wrap>.<add|min|max> r, a, b, c");
  VIDEO(scalar, "b32 = bytes count bytes", "<vshl|vshr>.<u32.u32|s32.s32>.u32<|.sat>.wrap <r.b1|r.h0>, a.b2, b, c");

  FORMS(scalar, two, "vset" SIGNS SIGNS TESTS " r, a, b");
  VIDEO(scalar, three, "vset" SIGNS SIGNS ".<lt|ne>.<add|min|max> r, a.b1, b.h1, c");
  VIDEO(scalar, three, "vset" SIGNS SIGNS ".ge <r.b3|r.h0>, a.h0, b, c");

  VIDEO(multiply_add, three, "vmad" SIGNS SIGNS SIGNS "<|.po><|.sat><|.shr7|.shr15> r, a, b, c");
  VIDEO(multiply_add, three, "vmad.s32" SIGNS SIGNS "<|.sat><|.shr7> r, <-a, b, c|a, -b, c|-a, -b, c|a, b, -c>");
  VIDEO(multiply_add, three, "vmad" MIXED "<|.sat><|.shr15> r, <a.b0, b.b3|a.h1, b.h0|a.b2, b>, c");

  VIDEO(simd, three, SIMD "<2|4>" SIGNS SIGNS SIGNS "<|.sat|.add> r, a, b, c");
  VIDEO(simd, three, SIMD "2" MIXED "<|.sat|.add> <r.h0, a.h01, b.h23|r.h1, a.h32, b.h00|r.h10, a.h21, b.h13>, c");
  VIDEO(simd, three, SIMD "4" MIXED "<|.sat|.add> <r.b0, a.b0123, b.b4567|r.b31, a.b7250, b.b1166|r.b320, a, b>, c");
  VIDEO(simd, three, "vset<2|4>" SIGNS SIGNS TESTS "<|.add> r, a, b, c");
  VIDEO(simd, three, "vset2" SIGNS SIGNS ".lt<|.add> <r.h0, a.h01, b.h23|r.h1, a.h32, b.h00>, c");
  VIDEO(simd, three, "vset4" SIGNS SIGNS ".lt<|.add> <r.b21, a.b0123, b.b4567|r.b3, a.b7250, b.b1166>, c");
}
