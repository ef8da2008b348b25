//! Where output goes, and in which format.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use stackpipe_pipeline::Input;

use crate::usage;

const BUFFER_BYTES: usize = 64 << 10;
/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// The file that is being written, for the Ctrl-C handler to remove.
static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);

/// A format that a tool can write. `T` is the tool's own value for it.
#[derive(Clone, Copy, Debug)]
pub struct OutputFormat<T> {
    /// What `--to` calls it.
    pub name: &'static str,
    /// How the names of its files end, without the first dot.
    pub extensions: &'static [&'static str],
    /// It must not go to a terminal.
    pub binary: bool,
    /// What the tool gets back.
    pub value: T,
}

impl<T> OutputFormat<T> {
    /// A text format.
    pub const fn text(name: &'static str, extensions: &'static [&'static str], value: T) -> Self {
        Self { name, extensions, binary: false, value }
    }

    /// Our own stream.
    pub const fn stream(value: T) -> Self {
        Self { name: "stream", extensions: &["stk"], binary: true, value }
    }
}

/// The output flags.
#[derive(Debug, clap::Args)]
pub struct OutputArgs {
    /// Write to this file, in the format that its extension suggests; stdout by default
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,

    /// The output's format; the formats are listed below
    #[arg(long, value_name = "FORMAT", help_heading = "Output")]
    to: Option<String>,
}

impl OutputArgs {
    /// Picks one of `formats`, of which the first is the default, and checks it against `inputs`.
    pub fn open<T: Copy>(
        &self,
        formats: &[OutputFormat<T>],
        inputs: &[Input],
    ) -> Result<(T, Destination)> {
        if inputs.iter().filter(|input| input.is_stdin()).count() > 1 {
            return Err(usage("stdin can be read only once"));
        }
        let path = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let format = match &self.to {
            Some(name) => formats
                .iter()
                .find(|format| format.name.eq_ignore_ascii_case(name))
                .ok_or_else(|| {
                    let names: Vec<_> = formats.iter().map(|format| format.name).collect();
                    usage(format!(
                        "this tool cannot write `{name}`; --to takes {}",
                        names.join(", ")
                    ))
                })?,
            None => path.and_then(|path| by_extension(formats, path)).unwrap_or(&formats[0]),
        };
        if path.is_none() && format.binary && io::stdout().is_terminal() {
            let text = formats.iter().find(|format| !format.binary);
            let or_text = text
                .map(|text| format!(", or choose text, such as --to {}", text.name))
                .unwrap_or_default();
            return Err(usage(format!(
                "{} is binary; pipe it to another tool, or give -o FILE{or_text}",
                format.name
            )));
        }
        // Through a link, the file that it leads to is replaced.
        let path = path.map(|path| fs::canonicalize(path).unwrap_or(path.into()));
        let mut read = inputs.iter().flat_map(|input| input.with.iter().chain([&input.path]));
        if let Some(input) =
            read.find(|input| path.is_some() && fs::canonicalize(input).ok() == path)
        {
            return Err(usage(format!(
                "-o would replace the input {}; give another name",
                input.display()
            )));
        }
        Ok((format.value, Destination { path }))
    }
}

/// The format with the longest extension that `path` has; of several, the first.
fn by_extension<'a, T>(formats: &'a [OutputFormat<T>], path: &Path) -> Option<&'a OutputFormat<T>> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let extensions = formats
        .iter()
        .flat_map(|format| format.extensions.iter().map(move |extension| (extension, format)));
    let fitting = extensions.filter(|(extension, _)| name.ends_with(&format!(".{extension}")));
    fitting.rev().max_by_key(|(extension, _)| extension.len()).map(|(_, format)| format)
}

/// stdout or a file.
#[derive(Debug)]
pub struct Destination {
    path: Option<PathBuf>,
}

impl Destination {
    /// The columns of the terminal that the output goes to, or that `COLUMNS` says it has.
    pub fn width(&self) -> Option<usize> {
        let asked = || std::env::var("COLUMNS").ok()?.parse().ok();
        let measured =
            || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
        self.path.is_none().then(|| asked().or_else(measured))?
    }

    /// Calls `write` with the output. A file gets its name only once it is whole, so a failure
    /// leaves the earlier one as it was.
    pub fn write<T>(
        self,
        write: impl FnOnce(&mut (dyn Write + Send)) -> stackpipe_model::Result<T>,
    ) -> Result<T> {
        let Some(path) = &self.path else {
            #[cfg(target_os = "linux")]
            widen_pipe();
            return buffered(io::stdout(), "stdout", write);
        };
        let name = path.display().to_string();
        let cannot = || format!("cannot write {name}");
        let earlier = fs::metadata(path).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return buffered(File::create(path).with_context(cannot)?, &name, write);
        }
        let mut file = temporary_beside(path).with_context(cannot)?;
        let result = buffered(file.as_file_mut(), &name, write)?;
        if let Some(earlier) = earlier {
            file.as_file().set_permissions(earlier.permissions()).with_context(cannot)?;
        }
        file.persist(path).map_err(|failure| failure.error).with_context(cannot)?;
        Ok(result)
    }
}

/// A pipe of the default size makes the tools on its two ends wake each other far too often.
#[cfg(target_os = "linux")]
fn widen_pipe() {
    // It fails harmlessly if stdout is no pipe.
    let _ = rustix::pipe::fcntl_setpipe_size(io::stdout(), 1 << 20);
}

fn temporary_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let unfinished = || UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
    // This fails only if a handler is set already, and then it is this one.
    let _ = ctrlc::set_handler(move || {
        let path = unfinished();
        // The file may have got its final name just now.
        let _ = path.as_ref().map(fs::remove_file);
        std::process::exit(INTERRUPTED);
    });
    let mut registered = unfinished();
    // Made with `create_new`, so that it gets the permissions of any new file.
    let folder = path.parent().unwrap_or(Path::new("."));
    let file = tempfile::Builder::new()
        .prefix(".stackpipe-")
        .make_in(folder, |path| File::create_new(path))?;
    *registered = Some(file.path().into());
    Ok(file)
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
