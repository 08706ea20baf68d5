//! Has the host's code report its accesses and allocations to the driver, through the files in the folder `host`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use include_dir::{Dir, include_dir};

use crate::command::joined;
use crate::command_line::CommandLine;
use crate::compiler::Compiler;
use crate::support;

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/host");

/// The symbols by which an instrumented object starts the hooks, under LLVM and under GCC.
pub const STARTERS: [&str; 2] = ["wavesim_start_hooks", "__tsan_init"];

const OBJECT: &str = "hooks.o";
const SPECS: &str = "hooks.specs";

/// Adds flags to the host's compiler proper. On GCC's own command line, they would link ThreadSanitizer's runtime and
/// reach the device's compiler. GCC does not instrument the copies and fills that it expands, so it must call them.
/// Nor may it load a member ahead of its condition, which it does only for the host.
const GCC_SPECS: &str = "*cc1_options:\n\
    + -fsanitize=thread --param=tsan-instrument-func-entry-exit=0 -Wno-tsan -mstringop-strategy=libcall \
    -fno-hoist-adjacent-loads\n\n";

/// The functions that have wrappers in `libc.c`.
const LIBC: &str = "malloc calloc realloc aligned_alloc posix_memalign _Znwm _Znam memset memcpy memmove memcmp bcmp \
    strcmp strncmp strlen strcpy fread read fwrite write puts fputs printf fprintf";

/// The types whose input and output have wrappers in `fortran.c`.
const FORTRAN_TYPES: [&str; 5] = ["integer", "logical", "real", "complex", "array"];

/// Whether a build can have the hooks. A sanitizer has instrumentation and an allocator of its own, and a static link
/// would send the C library's own calls to the wrappers.
pub fn are_possible(line: &CommandLine) -> bool {
    !line.has_flag("-fsanitize=") && !line.arguments.iter().any(|word| word == "-static")
}

/// The flag that makes GCC instrument the host's code.
pub fn gcc_flag(gcc: &Compiler) -> Result<OsString> {
    Ok(joined("-specs=", &build(gcc)?.join(SPECS)))
}

/// The flags that link the hooks. `compiler` must be able to compile C.
pub fn link_flags(compiler: &Compiler) -> Result<[OsString; 5]> {
    let transfers =
        FORTRAN_TYPES.iter().flat_map(|it| ["", "_write"].map(|end| format!("_gfortran_transfer_{it}{end}")));
    let wrapped = LIBC.split_whitespace().map(String::from).chain(transfers);
    let wraps = wrapped.fold(String::from("-Wl"), |flag, name| format!("{flag},--wrap={name}"));
    // `-x none` undoes any `-x` of the user's.
    Ok(["-x".into(), "none".into(), build(compiler)?.join(OBJECT).into(), wraps.into(), "-ldl".into()])
}

/// Builds the hooks if need be, and gives their folder.
fn build(compiler: &Compiler) -> Result<PathBuf> {
    // The wrappers must not be turned into calls of the functions that they wrap.
    const FLAGS: [&str; 8] =
        ["-O2", "-fPIC", "-fvisibility=hidden", "-fno-builtin", "-U_FORTIFY_SOURCE", "-mcx16", "-w", "-c"];
    let sources = Vec::from_iter(SOURCES.files().map(|file| (file.path(), file.contents())));
    support::cached(compiler, (&sources, FLAGS, GCC_SPECS), |folder| {
        sources.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        fs::write(folder.join(SPECS), GCC_SPECS)?;
        let is_c = |name: &&Path| name.extension().is_some_and(|it| it == "c");
        let files = sources.iter().map(|(name, _)| *name).filter(is_c);
        let includes = String::from_iter(files.map(|name| format!("#include \"{}\"\n", name.display())));
        fs::write(folder.join("all.c"), format!("#define _GNU_SOURCE\n{includes}"))?;
        let mut command = compiler.command();
        support::run_tool(
            command
                .args(FLAGS)
                .args(["-x", "c"])
                .arg(folder.join("all.c"))
                .arg("-o")
                .arg(folder.join(OBJECT)),
        )
    })
}
