//! The flags that say where output goes, and in which format.

mod destination;
mod extension;
mod replace;
mod unfinished;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use stackpipe_pipeline::{Input, Trace};

pub use destination::Destination;

use crate::usage;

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
        self.open_for_traces(formats, inputs, |_| None)
    }

    /// Like [`Self::open`], for a tool that writes traces. `trace` says which sort a format is.
    pub fn open_for_traces<T: Copy>(
        &self,
        formats: &[OutputFormat<T>],
        inputs: &[Input],
        trace: impl Fn(T) -> Option<Trace>,
    ) -> Result<(T, Destination)> {
        if inputs.iter().filter(|input| input.is_stdin()).count() > 1 {
            return Err(usage("stdin can be read only once"));
        }
        let path = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let destination = Destination::new(path);
        if let Some(file) = destination.replaced_file() {
            replace::check_unread(file, inputs)?;
        }
        let format = match (&self.to, path) {
            (Some(name), _) => by_name(formats, name)?,
            (None, Some(path)) => extension::format_of(path, formats)?,
            (None, None) => &formats[0],
        };
        if let Some(file) = destination.replaced_file() {
            replace::check_content(file, trace(format.value))?;
        }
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
        Ok((format.value, destination))
    }
}

fn by_name<'a, T>(formats: &'a [OutputFormat<T>], name: &str) -> Result<&'a OutputFormat<T>> {
    formats.iter().find(|format| format.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let names: Vec<_> = formats.iter().map(|format| format.name).collect();
        usage(format!("this tool cannot write `{name}`; --to takes {}", names.join(", ")))
    })
}
