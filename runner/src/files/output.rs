//! Writes the files that the user asked for, without losing any file of theirs.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::{Handle, is_same_file};
use tempfile::NamedTempFile;
use wavesim_toolchain::Language;

/// The extensions of the files that a source may include.
pub(crate) const HEADERS: [&str; 5] = ["h", "hh", "hpp", "hxx", "inc"];

/// An output that is known to be writable before a long run starts, and is replaced whole when it ends.
pub struct OutputFile {
    path: PathBuf,
    /// The open file, if the path is a pipe or a device and so cannot be replaced.
    stream: Option<File>,
}

impl OutputFile {
    /// Checks that `path` can be written, and leaves any file there as it is.
    pub fn create(path: &Path) -> Result<Self> {
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let stream = match is_stream(path) {
            true => File::options().append(true).open(path).map(Some),
            false => draft(&real).map(|_| None),
        };
        Ok(Self { stream: stream.with_context(|| format!("cannot write {}", path.display()))?, path: real })
    }

    /// The path, if writing the output would replace a file that is not empty.
    pub(crate) fn existing_path(&self) -> Option<&Path> {
        let has_contents = self.stream.is_none() && self.path.metadata().is_ok_and(|it| it.len() > 0);
        has_contents.then_some(&self.path)
    }

    /// Fails if a file that is not of the output's `format` has appeared at the path since the first check.
    pub(crate) fn check_again(self, option: &str, format: Format) -> Result<Self> {
        self.existing_path().map_or(Ok(()), |path| check_replaceable(option, format, path)).map(|()| self)
    }

    /// Writes what `contents` gives. A regular file is replaced only once the new one is complete.
    pub fn write(self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |file: &File| {
            let mut out = BufWriter::new(file);
            contents(&mut out).and_then(|()| out.flush())
        };
        let written = match &self.stream {
            Some(stream) => fill(stream),
            None => draft(&self.path).and_then(|draft| {
                fill(draft.as_file())?;
                Ok(draft.persist(&self.path).map(drop)?)
            }),
        };
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// What an output holds.
#[derive(Clone, Copy)]
pub enum Format {
    /// A report, test results or a trace.
    Json,
    /// A page.
    Html,
    /// JUnit's test results.
    Xml,
    /// Findings for code review.
    Sarif,
    /// One of a run's tables.
    Table,
}

impl Format {
    /// The format's name, the extensions of its files, and how those files start, in lower case and without white
    /// space.
    fn signature(self) -> (&'static str, &'static [&'static str], &'static [&'static str]) {
        match self {
            Self::Json => ("JSON", &["json"], &["{\""]),
            Self::Html => ("HTML", &["html", "htm"], &["<!doctypehtml", "<html"]),
            Self::Xml => ("XML", &["xml"], &["<?xml", "<testsuite"]),
            Self::Sarif => ("SARIF", &["sarif", "json"], &["{\""]),
            // The user has not named the file, so its extension is no sign that it may be replaced.
            Self::Table => ("one of wavesim's tables", &[], &["kernel"]),
        }
    }

    /// Whether a file has this format's extension, starts as this format does, or is blank.
    fn fits(self, file: &Path) -> bool {
        const START_BYTES: u64 = 256;
        let (_, extensions, starts) = self.signature();
        let is_named =
            file.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)));
        let mut start = Vec::new();
        let read = File::open(file).and_then(|it| it.take(START_BYTES).read_to_end(&mut start));
        start.retain(|byte| !byte.is_ascii_whitespace());
        start.make_ascii_lowercase();
        let is_blank = start.is_empty() && read.is_ok_and(|count| (count as u64) < START_BYTES);
        is_named || is_blank || starts.iter().any(|it| start.starts_with(it.as_bytes()))
    }
}

/// Refuses to replace a file that is not an earlier output of the same format.
fn check_replaceable(option: &str, format: Format, path: &Path) -> Result<()> {
    // Writing through a symbolic link would replace the link's target.
    let Some(file) = path.canonicalize().ok().filter(|_| !is_stream(path)) else { return Ok(()) };
    let shown = path.display();
    ensure!(!is_code(&file), "{option} would replace {shown}, which is a source file or a program");
    let name = format.signature().0;
    ensure!(
        format.fits(&file),
        "{option} would replace {shown}, which is not {name}: remove it, or give another name"
    );
    Ok(())
}

/// Refuses outputs, each given with its option, that would replace one another, an input, or a file of another kind.
pub fn check_no_clash(outputs: &[(&str, Format, Option<&Path>)], inputs: &[PathBuf]) -> Result<()> {
    let files = outputs.iter().filter_map(|&(option, format, path)| Some((option, format, path?)));
    let files: Vec<_> = files.filter(|(.., path)| !is_stream(path)).collect();
    for (index, &(option, format, path)) in files.iter().enumerate() {
        let (shown, is_same) = (path.display(), |other: &Path| is_same_file(path, other).unwrap_or(false));
        if let Some((other, ..)) =
            files[..index].iter().find(|(.., it)| is_same(it) || resolved(it) == resolved(path))
        {
            bail!("{other} and {option} both name {shown}, so one would be lost");
        }
        let streams = [Handle::stdin(), Handle::stdout(), Handle::stderr()];
        let is_redirected =
            Handle::from_path(path).is_ok_and(|file| streams.iter().flatten().any(|it| *it == file));
        ensure!(!is_redirected, "{option} would replace {shown}, to which a standard stream is redirected");
        let is_input = inputs.iter().any(|input| input.is_file() && is_same(input));
        ensure!(!is_input, "{option} would replace {shown}, which is an input of this command");
        check_replaceable(option, format, path)?;
    }
    Ok(())
}

/// The absolute path at which a file is or would be, with the symbolic links among its folders resolved.
fn resolved(path: &Path) -> PathBuf {
    folder_of(path).canonicalize().map_or(path.into(), |it| it.join(path.file_name().unwrap_or_default()))
}

fn is_code(path: &Path) -> bool {
    let is_header = path.extension().is_some_and(|it| HEADERS.iter().any(|header| it == *header));
    let mut start = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && (is_header || Language::of(path).is_some() || start == *b"\x7fELF" || start.starts_with(b"#!"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// Whether a path is a pipe or a device.
pub(crate) fn is_stream(path: &Path) -> bool {
    // `/dev/stdout` leads to a regular file when output is redirected, but that file must not be replaced.
    path.starts_with("/dev") && path.is_symlink() || path.metadata().is_ok_and(|it| !it.is_file())
}

/// Replaces a file whole.
pub(crate) fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    OutputFile::create(path)?.write(|out| out.write_all(contents.as_ref()))
}

/// A new file beside `path`, to be renamed over it.
fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let folder = folder_of(path);
    folder.metadata()?;
    tempfile::Builder::new()
        .prefix(".wavesim-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
}
