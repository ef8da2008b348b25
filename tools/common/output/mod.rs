//! The flags that say where output goes, and in which format.

pub(super) mod destination;
mod extension;
mod replace;
mod unfinished;

use std::path::{Path, PathBuf};

use anyhow::Result;
use stackpipe_pipeline::Input;

use self::destination::Destination;
use super::usage;
use crate::{Format, Job, Output};

/// The output flags.
#[derive(Debug, clap::Args)]
pub struct OutputArgs {
    /// Write to this file, in the format of its extension; stdout by default
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,

    /// The output's format; the formats are listed below
    #[arg(long, value_name = "FORMAT", help_heading = "Output")]
    to: Option<String>,
}

impl OutputArgs {
    /// Whether the output goes to stdout.
    pub fn is_stdout(&self) -> bool {
        self.output.as_deref().is_none_or(|path| path == Path::new("-"))
    }

    /// Picks one of the formats of `job`, and checks the destination against what the run reads.
    pub(super) fn open(&self, job: &dyn Job, inputs: &[Input]) -> Result<(Format, Destination)> {
        let inputs = [inputs, job.other_inputs()].concat();
        if inputs.iter().filter(|input| input.is_stdin()).count() > 1 {
            return Err(usage("stdin can be read only once"));
        }
        let path = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let mut destination = Destination::new(path);
        if let Some(file) = destination.changed_file() {
            replace::check_unread(file, &inputs)?;
        }
        let outputs = outputs_of(job);
        let output = match (&self.to, path) {
            (Some(name), _) => by_name(&outputs, name)?,
            (None, Some(path)) => extension::output_for(path, &outputs)?,
            (None, None) => outputs[0],
        };
        if let Some(file) = destination.replaced_file() {
            let trace = job.writes_a_trace(output.format).then_some(output.format);
            replace::check_content(file, trace)?;
        }
        if output.binary && destination.is_terminal() {
            let text = outputs.iter().find(|output| !output.binary);
            let or_text =
                text.map(|text| format!(", or choose text, such as --to {}", text.format));
            return Err(usage(format!(
                "{} is binary; pipe it to another tool, or give -o FILE{}",
                output.format,
                or_text.unwrap_or_default()
            )));
        }
        // A binary format, such as pprof, does its own packing.
        let is_gz = path.and_then(Path::extension).is_some_and(|it| it.eq_ignore_ascii_case("gz"));
        destination.gzip =
            is_gz && !output.binary && output.extensions.iter().any(|it| it.ends_with(".gz"));
        Ok((output.format, destination))
    }
}

fn outputs_of(job: &dyn Job) -> Vec<Output> {
    job.formats().into_iter().filter_map(Format::output).collect()
}

fn by_name(outputs: &[Output], name: &str) -> Result<Output> {
    let named = outputs.iter().find(|output| output.format.0.eq_ignore_ascii_case(name));
    named.copied().ok_or_else(|| {
        let names: Vec<_> = outputs.iter().map(|output| output.format.0).collect();
        usage(format!("this tool cannot write `{name}`; --to takes {}", names.join(", ")))
    })
}

/// The formats of `job` for `--help`, one on each line.
pub fn formats_help(job: &dyn Job) -> String {
    let outputs = outputs_of(job);
    let lines = outputs.iter().map(|output| format!("  {:14}{}\n", output.format.0, output.about));
    format!("Formats ({} by default):\n{}", outputs[0].format, lines.collect::<String>())
}
