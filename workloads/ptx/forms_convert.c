// Conversions, and moves that pack or unpack.
#include "forms.h"
#include <math.h>
#include <string.h>

#define INTEGERS ".<u8|u16|u32|u64|s8|s16|s32|s64>"
#define FLOATS ".<f16|bf16|f32|f64>"
#define ROUNDED "<.rn|.rz|.rm|.rp>"
#define TO_INTEGER "<.rni|.rzi|.rmi|.rpi>"

static bool flushes(const Form *f, Type type) { return has(f, "ftz") && is_type(type, "f32"); }
static bool to_integer(const Form *f) { return has(f, "rni") || has(f, "rzi") || has(f, "rmi") || has(f, "rpi"); }
static bool rounds(const Form *f) { return has(f, "rn") || has(f, "rz") || has(f, "rm") || has(f, "rp"); }

static Allowed convert_one(const Form *f, Type to, Type from, u64 bits) {
  Real value = from.class == FLOAT ? decode(from, flushes(f, from) ? flush(from, bits) : bits) : integer(from, bits);
  if (to_integer(f)) value = round_to_integer(value, rounding_of(f));
  if (to.class == FLOAT) return float_result(f, to, value, flushes(f, to));
  if (isnan(value)) return exactly(from.bits == 64 || to.bits == 64 ? integer(to, sign_bit(to)) : 0);
  Integer whole = fminl(fmaxl(value, -0x1p70), 0x1p70);
  if (from.class == FLOAT || has(f, "sat")) whole = saturate(whole, to.bits, to.class == SIGNED);
  return exactly(integer(to, whole));
}

static void convert(const Form *f, const Lane *x, Allowed *want) {
  Type to = f->types[0], from = f->types[1];
  // Of two separate sources, the first goes to the upper half.
  for (int i = 0; i < to.count; i++)
    want[i] = convert_one(f, to, from, f->inputs == 2 ? element(from, x->in[1 - i], 0) : element(from, x->a, i));
}

// A value of the destination type or the tie just beyond it, give or take one step of the source type.
static u64 near_boundary(Type to, Type from, Random *r) {
  u64 target = random_element(r, to), step = random_below(r, 3) - 1;
  Real value, gap = random_below(r, 2) ? 1 : -1;
  if (to.class == FLOAT) {
    value = decode(to, target);
    gap = copysignl(ldexpl(1, greatest(ilogbl(value), 1 - exponent_bias(to)) - to.fraction), value);
  } else {
    value = integer(to, target);
  }
  // Half added to a huge integer would be rounded, and hosts differ in the precision of a long double.
  if (random_below(r, 4) && (to.class == FLOAT || fabsl(value) < 0x1p62)) value += gap / 2;
  if (from.class == FLOAT) return encode(from, value, NEAREST) + step;
  return fabsl(value) < 0x1p64 ? (u64)(Integer)value + step : random_element(r, from);
}

static void seek_boundaries(const Form *f, Lane *x, Random *r) {
  Type to = f->types[0], from = f->types[1];
  if (x->index < f->lanes / 2) return;
  if (to_integer(f) && to.class == FLOAT) parse_type(from.bits == 64 ? "s64" : from.bits == 32 ? "s32" : "s8", &to);
  for (int input = 0; input < f->inputs; input++) {
    x->in[input] &= ~ones(from.bits * from.count);
    for (int i = 0; i < from.count; i++)
      x->in[input] |= (near_boundary(to, from, r) & ones(from.bits)) << i * from.bits;
  }
}

static bool exists(const Form *f) {
  Type to = f->types[0], from = f->types[1];
  bool bfloat = is_type(to, "bf16") || is_type(from, "bf16");
  if (has(f, "ftz") && !is_type(to, "f32") && !is_type(from, "f32")) return false;
  if (bfloat && (has(f, "sat") || to.bits == 8 || from.bits == 8)) return false;
  if (to.class != FLOAT && from.class != FLOAT) {
    bool always_fits = to.class == from.class ? to.bits >= from.bits : to.class == SIGNED && to.bits > from.bits;
    return !has(f, "sat") || !always_fits;
  }
  if (to.class != FLOAT || from.class != FLOAT) return true;
  if (is_type(to, from.name)) return !rounds(f);
  return !to_integer(f) && (bfloat ? rounds(f) || to.bits >= from.bits : rounds(f) == (to.bits < from.bits));
}

static bool wide_exists(const Form *f) {
  Type to = f->out[0], from = f->in[0];
  return to.register_bits >= to.bits && from.register_bits >= from.bits && exists(f);
}

static void pack_saturated(const Form *f, const Lane *x, Allowed *want) {
  Type to = f->types[0];
  u64 r = x->c;
  for (int i = 0; i < 2; i++)
    r = r << to.bits | (saturate(extend(x->in[i], 32, true), to.bits, to.class == SIGNED) & ones(to.bits));
  *want = exactly(r);
}

static void near_limits(const Form *f, Lane *x, Random *r) {
  int bits = f->types[0].bits;
  if (x->index >= f->lanes - TEAM)
    for (int i = 0; i < 2; i++) x->in[i] = random_below(r, 3 << bits) - (1 << bits);
}

#define CONVERT(types, ...) FORMS(convert, types, __VA_ARGS__, .adjust = seek_boundaries)

void convert_forms(void) {
  CONVERT("$1 = $2", "cvt<|.sat>" INTEGERS INTEGERS " r, a", .exists = exists);
  CONVERT("$1 = $2", "cvt" TO_INTEGER "<|.ftz><|.sat>" INTEGERS FLOATS " r, a", .exists = exists, .lanes = 4 * TEAM);
  CONVERT("$1 = $2", "cvt" ROUNDED "<|.ftz><|.sat>" FLOATS INTEGERS " r, a", .exists = exists, .lanes = 4 * TEAM);
  CONVERT("$1 = $2", "cvt<|.rn|.rz|.rm|.rp|.rni|.rzi|.rmi|.rpi><|.ftz><|.sat>" FLOATS FLOATS " r, a", .exists = exists,
          .lanes = 6 * TEAM);
  CONVERT("$1 = $2", "cvt.<rn|rz><.relu|.satfinite|.relu.satfinite>.<f16|bf16>.f32 r, a", .lanes = 6 * TEAM);
  CONVERT("$1 = $2 $2", "cvt.<rn|rz><|.relu><|.satfinite>.<f16x2|bf16x2>.f32 r, a, b", .lanes = 9 * TEAM);
  CONVERT("$1 = $2", "cvt.<rna|rna.satfinite|rn|rz|rn.relu|rz.relu>.tf32.f32 r, a", .after = "shr.b32 r, r, 13;",
          .lanes = 6 * TEAM);
  CONVERT("$1 = $2 $2", "cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f32 r, a, b", .lanes = 9 * TEAM);
  CONVERT("$1 = $2", "cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f16x2 r, a", .lanes = 8 * TEAM);
  FORMS(convert, "$1 = $2", "cvt.rn<|.relu>.f16x2.<e4m3x2|e5m2x2> r, a", .lanes = 8 * TEAM);
  FORMS(convert, "$1 = $2", "cvt.<s64.s32|u64.u32|u16.u32|rn.f32.s32|rn.f64.u32> r, a=-7");
  FORMS(convert, "$1 = $2", "cvt.<rzi.s32.f32|rn.f16.f32|f64.f32|rn.f32.f64> r, a=-2.7");

  // Registers that are not as wide as the type.
  for (int bits = 8; bits <= 64; bits *= 2) {
    if (bits == 16) continue;
    const char *types = text("$1:%d = $2:%d", bits, bits);
    CONVERT(types, text("cvt<|.sat>" INTEGERS INTEGERS " r, a // in %d-bit registers", bits), .exists = wide_exists);
    CONVERT(types, text("cvt.rzi" INTEGERS ".<f16|f32> r, a // in %d-bit registers", bits), .exists = wide_exists);
    CONVERT(types, text("cvt.rn.<f16|f32>" INTEGERS " r, a // in %d-bit registers", bits), .exists = wide_exists);
    CONVERT(types, text("cvt.<f32.f16|rn.f16.f32> r, a // in %d-bit registers", bits), .exists = wide_exists);
  }

  FORMS(pack_saturated, "u32 = s32 s32", "cvt.pack.sat.<u16|s16>.s32 r, a, b", .adjust = near_limits);
  FORMS(pack_saturated, "u32 = s32 s32 b32", "cvt.pack.sat.<u2|s2|u4|s4|u8|s8>.s32.b32 r, a, b, <c|c=0>",
        .adjust = near_limits);
}

// The inputs laid end to end, and cut up into the outputs.
static void regroup(const Form *f, const Lane *x, Allowed *want) {
  unsigned __int128 all = 0;
  for (int i = f->inputs - 1; i >= 0; i--) all = all << f->in[i].bits | x->in[i];
  for (int i = 0; i < f->outputs; all >>= f->out[i++].bits) want[i] = exactly(all);
}

static void upper_half(const Form *f, const Lane *x, Allowed *want) { *want = exactly(x->a >> f->out[0].bits); }

static void swap(const Form *f, const Lane *x, Allowed *want) {
  want[0] = exactly(x->b);
  want[1] = exactly(x->a);
}

static void guarded(const Form *f, const Lane *x, Allowed *want) {
  *want = exactly(x->c != (strchr(f->name, '!') != NULL) ? x->a : x->b);
}

void move_forms(void) {
  FORMS(regroup, "$1 = $1", "mov.<pred|b16|b32|b64|u16|u32|u64|s16|s32|s64> r, <a|a=0|a=1|a=-1>");
  FORMS(regroup, "$1 = $1", "mov.<f32|f64> r, <a|a=0.1|a=-1e-3|a=0d3ff8000000000000>");
  FORMS(regroup, "$1 = $1", "mov.<f32|b32> r, <a=0f7fa00001|a=0f80000001>");
  FORMS(regroup, "b16 = b8:8 b8:8", "mov.b16 r, {a, b}");
  FORMS(regroup, "b32 = b16 b16", "mov.b32 r, {a, <b|b=0x3c00>}");
  FORMS(regroup, "b64 = b32 b32", "mov.b64 r, {<a|a=0>, b}");
  FORMS(regroup, "b32 = b8:8 b8:8 b8:8 b8:8", "mov.b32 r, {a, b, c, d}");
  FORMS(regroup, "b64 = b16 b16 b16 b16", "mov.b64 r, {a, b, c, d}");
  FORMS(regroup, "b8:8 b8:8 = b16", "mov.b16 {r, s}, a");
  FORMS(regroup, "b16 b16 = b32", "mov.b32 {r, s}, a");
  FORMS(regroup, "b32 b32 = b64", "mov.b64 {r, s}, a");
  FORMS(regroup, "b8:8 b8:8 b8:8 b8:8 = b32", "mov.b32 {r, s, t, u}, a");
  FORMS(regroup, "b16 b16 b16 b16 = b64", "mov.b64 {r, s, t, u}, a");
  FORMS(regroup, "b16 = b32", "mov.b32 {r, _}, a");
  FORMS(regroup, "b32 = b64", "mov.b64 {r, _}, a");
  FORMS(upper_half, "b16 = b32", "mov.b32 {_, r}, a");
  FORMS(upper_half, "b32 = b64", "mov.b64 {_, r}, a");
  FORMS(regroup, "b64 b64 = b64 b64", "mov.b128 whole, {a, b}", .before = ".reg .b128 whole;",
        .after = "mov.b128 {r, s}, whole;");
  FORMS(swap, "b32 b32 = b32 b32", "mov.v2.b32 {r, s}, {b, a}");
  FORMS(guarded, "b32 = b32 b32 pred", "@<c|!c> mov.b32 r, a", .before = "mov.b32 r, b;");
}
