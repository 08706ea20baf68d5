//! VOPC.

use crate::form::{F16, F32, F64, I16, I32, I64, Op, SETS_EXEC, SHORT, Type, U16, U32, U64, float, int};
use crate::harness::check;
use crate::real::{self, Format, is_signalling, power};

const PREFIXES: [(&str, u32); 2] = [("cmp", SHORT), ("cmpx", SHORT | SETS_EXEC)];

type Relation<T> = (&'static str, fn(T, T) -> bool);

#[test]
fn integers() {
    let relations: [Relation<i128>; 8] = [
        ("f", |_, _| false),
        ("lt", |a, b| a < b),
        ("eq", |a, b| a == b),
        ("le", |a, b| a <= b),
        ("gt", |a, b| a > b),
        ("ne", |a, b| a != b),
        ("ge", |a, b| a >= b),
        ("t", |_, _| true),
    ];
    let mut ops = Vec::new();
    for (suffix, kind) in [("i16", I16), ("u16", U16), ("i32", I32), ("u32", U32), ("i64", I64), ("u64", U64)]
    {
        for (prefix, flags) in PREFIXES {
            ops.extend(relations.map(|(name, holds)| {
                let name = format!("{prefix}_{name}_{suffix}");
                int(&name, &[Type::Mask, kind, kind], flags, move |[a, b, _]| holds(a, b).into())
            }));
        }
    }
    check(ops.into_iter().flat_map(Op::cases));
}

#[test]
fn floats() {
    // Each relation, with the name of its negation.
    let relations: [(&str, Relation<f64>); 8] = [
        ("tru", ("f", |_, _| false)),
        ("nlt", ("lt", |a, b| a < b)),
        ("neq", ("eq", |a, b| a == b)),
        ("nle", ("le", |a, b| a <= b)),
        ("ngt", ("gt", |a, b| a > b)),
        ("nlg", ("lg", |a, b| a != b && !a.is_nan() && !b.is_nan())),
        ("nge", ("ge", |a, b| a >= b)),
        ("u", ("o", |a, b| !a.is_nan() && !b.is_nan())),
    ];
    let mut ops = Vec::new();
    for (suffix, kind) in [("f16", F16), ("f32", F32), ("f64", F64)] {
        for (prefix, flags) in PREFIXES {
            for (negation, (name, holds)) in relations {
                ops.extend([(name, true), (negation, false)].map(|(name, wanted)| {
                    let name = format!("{prefix}_{name}_{suffix}");
                    float(&name, &[Type::Mask, kind, kind], flags, move |_, [a, b, _]| {
                        (holds(a, b) == wanted).into()
                    })
                }));
            }
        }
    }
    check(ops.into_iter().flat_map(Op::cases));
}

fn class(format: Format, value: f64) -> u32 {
    let size = match value.abs() {
        _ if value.is_nan() => return (!is_signalling(value)).into(),
        0.0 => 0,
        f64::INFINITY => 3,
        size if size < power(format.least()) => 1,
        _ => 2,
    };
    if value.is_sign_negative() { 5 - size } else { 6 + size }
}

#[test]
fn classes() {
    let mut ops = Vec::new();
    for (format, classes) in [(real::F16, U16), (real::F32, U32), (real::F64, U32)] {
        ops.extend(PREFIXES.map(|(prefix, flags)| {
            let (name, types) =
                (format!("{prefix}_class_f{}", format.bits()), [Type::Mask, Type::Raw(format), classes]);
            int(&name, &types, flags, move |[a, b, _]| b >> class(format, format.decode(a as u128)) & 1)
        }));
    }
    check(ops.into_iter().flat_map(Op::cases));
}
