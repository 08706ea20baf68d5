//! Small pieces that the compiler lacks. Each is built once, and kept in the user's cache.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use wavesim_isa::cdna::PRINT_TRAP;
use wavesim_omprt::Support;

/// ROCm's device libraries, with the one that names `target` added if they are too old to have it.
pub fn device_libraries(clang: &Path, installed: &Path, target: &str) -> Result<PathBuf> {
    let version = target.trim_start_matches("gfx");
    let name = format!("oclc_isa_version_{version}.bc");
    if installed.join(&name).exists() {
        return Ok(installed.into());
    }
    cached(clang, (installed, &name), |folder| {
        for entry in fs::read_dir(installed)? {
            let entry = entry?;
            symlink(entry.path(), folder.join(entry.file_name()))?;
        }
        // The file defines one constant: gfx942 is version 9.4.2, written 9402.
        let digits = u32::from_str_radix(version, 16)?;
        let number = 1000 * (digits >> 8) + 100 * (digits >> 4 & 15) + (digits & 15);
        let source = format!(
            "target triple = \"amdgcn-amd-amdhsa\"\n\
             @__oclc_ISA_version = linkonce_odr protected local_unnamed_addr addrspace(4) constant i32 {number}\n"
        );
        let flags =
            ["--target=amdgcn-amd-amdhsa", "-nogpulib", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]
                .map(OsString::from);
        compile(clang, &flags, ("version.ll", &source), &folder.join(&name))
    })
}

/// The object file of some device support code.
pub fn object(clang: &Path, support: &Support, offload_flags: &[OsString]) -> Result<PathBuf> {
    const OBJECT: &str = "support.o";
    let own = ["-O2".into(), "-fPIC".into(), format!("-DPRINT_TRAP={PRINT_TRAP}").into()];
    let flags = [offload_flags, &own].concat();
    let build = |folder: &Path| compile(clang, &flags, (support.name, support.source), &folder.join(OBJECT));
    Ok(cached(clang, (support, &flags), build)?.join(OBJECT))
}

fn compile(clang: &Path, flags: &[OsString], (name, text): (&str, &str), output: &Path) -> Result<()> {
    let source = output.with_file_name(name);
    fs::write(&source, text)?;
    let done = Command::new(clang).args(flags).arg("-c").arg(&source).arg("-o").arg(output).output()?;
    ensure!(
        done.status.success(),
        "{} failed on {name}:\n{}",
        clang.display(),
        String::from_utf8_lossy(&done.stderr)
    );
    Ok(())
}

/// The folder that `fill` makes for this compiler and key. It appears whole, so parallel builds can share it.
fn cached(clang: &Path, key: impl Hash, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), clang.canonicalize()?, clang.metadata()?.modified()?, key).hash(&mut hasher);
    let root = cache_root()?;
    let folder = root.join(format!("{:016x}", hasher.finish()));
    if !folder.exists() {
        let draft =
            tempfile::tempdir_in(&root).with_context(|| format!("cannot write to {}", root.display()))?;
        fill(draft.path())?;
        if let Err(error) = fs::rename(draft.path(), &folder) {
            ensure!(folder.exists(), "cannot create {}: {error}", folder.display());
        }
    }
    Ok(folder)
}

fn cache_root() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let root = chosen
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("set HOME or XDG_CACHE_HOME")?
        .join("wavesim");
    fs::create_dir_all(&root).with_context(|| {
        format!("cannot create {}; XDG_CACHE_HOME can name another place", root.display())
    })?;
    Ok(root)
}
