//! The names that Fortran compilers give to variables and procedures.

/// The name in the source of a symbol that gfortran or flang made, such as `grid::step` for `__grid_MOD_step` or
/// `_QMgridPstep`. The main program is called `main`. Any other symbol gives `None`.
pub fn demangled_fortran(symbol: &str) -> Option<String> {
    if matches!(symbol, "MAIN__" | "_QQmain") {
        return Some("main".into());
    }
    let by_gfortran = symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_"));
    match by_gfortran {
        Some((module, name)) => Some(format!("{module}::{name}")),
        None => demangled_flang(symbol.strip_prefix("_Q")?),
    }
}

/// Flang writes each name in lower case, after a capital that says what it is: a module or submodule, a host procedure,
/// a numbered block, and last a variable, a constant, a procedure or a common block.
fn demangled_flang(tagged: &str) -> Option<String> {
    let tags = String::from_iter(tagged.chars().filter(char::is_ascii_uppercase));
    let is_known = tagged.starts_with(|it: char| it.is_ascii_uppercase())
        && tags.chars().all(|tag| "MSFBECP".contains(tag))
        && tags.ends_with(['E', 'C', 'P']);
    let names = tags.chars().zip(tagged.split(|it: char| it.is_ascii_uppercase()).skip(1));
    let names =
        Vec::from_iter(names.filter(|&(tag, name)| tag != 'B' && !name.is_empty()).map(|(_, name)| name));
    (is_known && !names.is_empty()).then(|| names.join("::"))
}

#[cfg(test)]
mod tests {
    use super::demangled_fortran;

    #[test]
    fn both_compilers_names_read_as_in_the_source() {
        for (symbol, name) in [
            ("__grid_MOD_step", "grid::step"),
            ("_QMgridPstep", "grid::step"),
            ("_QMgridEdx", "grid::dx"),
            ("_QMgridFstepB2Esum", "grid::step::sum"),
            ("_QFEfield", "field"),
            ("_QPsolve", "solve"),
            ("_QQmain", "main"),
            ("MAIN__", "main"),
        ] {
            assert_eq!(demangled_fortran(symbol).as_deref(), Some(name));
        }
        for symbol in ["main", "_Z4stepv", "_Quick", "_QQclX6869", "__kmpc_barrier"] {
            assert_eq!(demangled_fortran(symbol), None, "{symbol}");
        }
    }
}
