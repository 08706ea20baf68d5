//! Files that the user asked for.

use std::fs::{File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// An output that is known to be writable before a long run starts, and is replaced whole when it ends.
pub struct OutputFile {
    path: PathBuf,
    destination: Destination,
}

enum Destination {
    /// Beside the real file, and renamed over it.
    Draft(NamedTempFile),
    /// A pipe or a device, which cannot be replaced.
    Stream(File),
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<Self> {
        // `/dev/stdout` leads to a regular file when output is redirected, but is not ours to replace.
        let is_stream =
            path.metadata().is_ok_and(|it| !it.is_file()) || (path.starts_with("/dev") && path.is_symlink());
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let destination = if is_stream {
            File::options().append(true).open(path).map(Destination::Stream)
        } else {
            let folder = real.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
            let mut draft = tempfile::Builder::new();
            draft.prefix(".wavesim-").permissions(Permissions::from_mode(0o666));
            folder.metadata().and_then(|_| draft.tempfile_in(folder)).map(Destination::Draft)
        };
        Ok(Self {
            destination: destination.with_context(|| format!("cannot write {}", path.display()))?,
            path: real,
        })
    }

    pub fn write(self, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut out = BufWriter::new(file);
            contents(&mut out)?;
            Ok(out.flush()?)
        };
        let written: Result<()> = match self.destination {
            Destination::Stream(file) => fill(&file),
            Destination::Draft(draft) => {
                fill(draft.as_file()).and_then(|()| Ok(draft.persist(&self.path).map(drop)?))
            }
        };
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
