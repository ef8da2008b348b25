//! Writes to stdout, to a device, or to a file that gets its name once it is whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Component, Path, PathBuf, Prefix};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::unfinished::{self, Unfinished};

const BUFFER_BYTES: usize = 64 << 10;
/// How many symbolic links are followed, as in Linux.
const MOST_LINKS: usize = 40;

/// Where output goes.
#[derive(Debug)]
pub struct Destination {
    target: Target,
    /// What messages call it.
    name: String,
    /// The output is packed on its way.
    pub(super) gzip: bool,
}

#[derive(Debug)]
enum Target {
    Stdout,
    /// A device, a named pipe or an open descriptor. It is written to, and never replaced.
    Device(PathBuf),
    File(PathBuf),
}

impl Destination {
    pub(super) fn new(path: Option<&Path>) -> Self {
        let Some(path) = path else {
            return Self { target: Target::Stdout, name: "stdout".into(), gzip: false };
        };
        let target = if is_device(path) {
            Target::Device(path.into())
        } else {
            unfinished::remove_on_signal();
            // Through a link, the file that it leads to is replaced.
            Target::File(links_from(path).last().unwrap_or(path.into()))
        };
        Self { target, name: path.display().to_string(), gzip: false }
    }

    /// The file that is there now, and will be gone after the run.
    pub(super) fn replaced_file(&self) -> Option<&Path> {
        match &self.target {
            Target::File(path) if path.exists() => Some(path),
            _ => None,
        }
    }

    /// The file that is there now, and that the run replaces or, through a descriptor, adds to.
    pub(super) fn changed_file(&self) -> Option<&Path> {
        match &self.target {
            Target::Device(path) if path.is_file() => Some(path),
            _ => self.replaced_file(),
        }
    }

    /// Whether people see the output as it is written.
    pub fn is_terminal(&self) -> bool {
        matches!(self.target, Target::Stdout) && io::stdout().is_terminal()
    }

    /// The columns of the terminal that the output goes to, or that `COLUMNS` says it has.
    pub fn width(&self) -> Option<usize> {
        if !matches!(self.target, Target::Stdout) {
            return None;
        }
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        asked.or_else(|| terminal_size::terminal_size_of(io::stdout()).map(|size| size.0.0.into()))
    }

    /// Calls `write` with the output. A failure leaves an earlier file as it was.
    pub fn write<T>(
        self,
        write: impl FnOnce(&mut (dyn Write + Send)) -> stackpipe_model::Result<T>,
    ) -> Result<T> {
        let cannot = || format!("cannot write {}", self.name);
        let write = |out: &mut (dyn Write + Send)| {
            if !self.gzip {
                return write(out);
            }
            let mut packer = GzEncoder::new(out, Compression::new(2));
            let result = write(&mut packer)?;
            packer.finish()?;
            Ok(result)
        };
        match &self.target {
            Target::Stdout => {
                #[cfg(target_os = "linux")]
                widen_pipe();
                buffered(io::stdout(), &self.name, write)
            }
            Target::Device(path) => {
                let device = File::options().append(true).open(path).with_context(cannot)?;
                buffered(device, &self.name, write)
            }
            Target::File(path) => {
                let mut file = Unfinished::beside(path).with_context(cannot)?;
                let result = buffered(file.as_file_mut(), &self.name, write)?;
                file.finish().with_context(cannot)?;
                Ok(result)
            }
        }
    }
}

fn is_device(path: &Path) -> bool {
    // On Windows, `NUL` and `CON` stand for `\\.\NUL` and `\\.\CON`.
    let is_windows_device = std::path::absolute(path).is_ok_and(|path| {
        matches!(path.components().next(), Some(Component::Prefix(prefix))
            if matches!(prefix.kind(), Prefix::DeviceNS(_)))
    });
    is_windows_device
        || links_from(path).any(|link| is_descriptor(&link))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// Whether `path` is like `/dev/fd/1`, which may lead on to a file that the shell has opened.
fn is_descriptor(path: &Path) -> bool {
    let folder = path.parent().and_then(|folder| fs::canonicalize(folder).ok());
    folder.is_some_and(|it| it == Path::new("/dev/fd") || it.starts_with("/proc"))
}

/// `path`, and then each path that a symbolic link leads to.
fn links_from(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS)
}

/// A pipe of the default size makes the tools on its two ends wake each other far too often.
#[cfg(target_os = "linux")]
fn widen_pipe() {
    // It fails harmlessly if stdout is no pipe.
    let _ = rustix::pipe::fcntl_setpipe_size(io::stdout(), 1 << 20);
}

/// A failure to write is reported as such, however the reading code that met it described it.
fn buffered<T>(
    out: impl Write + Send,
    name: &str,
    write: impl FnOnce(&mut (dyn Write + Send)) -> stackpipe_model::Result<T>,
) -> Result<T> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, Watched { out, failure: None });
    let result = write(&mut out).and_then(|result| Ok(out.flush().map(|()| result)?));
    // After an error, what is still buffered is not written.
    match out.into_parts().0.failure {
        Some(failure) => Err(failure).with_context(|| format!("cannot write {name}")),
        None => Ok(result?),
    }
}

struct Watched<W> {
    out: W,
    failure: Option<io::Error>,
}

impl<W> Watched<W> {
    fn note(&mut self, error: io::Error) -> io::Error {
        let kind = error.kind();
        if kind != io::ErrorKind::Interrupted {
            self.failure = Some(error);
        }
        kind.into()
    }
}

impl<W: Write> Write for Watched<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).map_err(|error| self.note(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush().map_err(|error| self.note(error))
    }
}
