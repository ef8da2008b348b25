//! The flags that name inputs.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use stackpipe_pipeline::Input;
use stackpipe_text::{Encoding, decode};

use super::{expand_wildcards, usage};

/// The inputs of a tool.
#[derive(Debug, clap::Args)]
pub struct InputArgs {
    /// Inputs, which add up; stdin if there is none, or for `-`
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,

    /// More inputs: a file with one path on each line, or `-` for such a list on stdin
    #[arg(long, value_name = "LIST", help_heading = "Input")]
    files_from: Option<PathBuf>,

    /// Another ETL file of the same recording; may be repeated
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    with: Vec<PathBuf>,
}

impl InputArgs {
    /// Whether the user named any.
    pub fn is_given(&self) -> bool {
        !self.paths.is_empty() || self.files_from.is_some()
    }

    /// The inputs; there is at least one. `encoding` is that of a list of them.
    pub fn inputs(&self, encoding: Option<&'static Encoding>) -> Result<Vec<Input>> {
        let mut inputs: Vec<_> = expand_wildcards(&self.paths)?.iter().map(Input::new).collect();
        if let Some(list) = &self.files_from {
            inputs.extend(Self::listed(list, encoding)?);
        } else if inputs.is_empty() {
            if io::stdin().is_terminal() {
                return Err(usage("no input: name a file, or pipe one in; -h has examples"));
            }
            inputs.push(Input::new("-"));
        }

        match inputs.as_mut_slice() {
            [only] => only.with = expand_wildcards(&self.with)?,
            _ if self.with.is_empty() => {}
            _ => return Err(usage("--with joins files to one input, but there are several")),
        }
        Ok(inputs)
    }

    /// The inputs in a file that has one path on each line.
    pub fn listed(list: &Path, encoding: Option<&'static Encoding>) -> Result<Vec<Input>> {
        let list = Input::new(list);
        let read = || -> io::Result<String> {
            let bytes: Box<dyn Read> = if list.is_stdin() {
                Box::new(io::stdin())
            } else {
                Box::new(std::fs::File::open(&list.path)?)
            };
            io::read_to_string(decode(bytes, encoding))
        };
        let text = match read() {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => anyhow::bail!(
                "{}: the list is not UTF-8; name its code page, as in --encoding windows-1252",
                list.name()
            ),
            text => text.with_context(|| list.name())?,
        };
        // Explorer's "Copy as path" puts quotes around each.
        let paths = text
            .split(['\n', '\r'])
            .map(|line| line.trim().trim_matches('"'))
            .filter(|line| !line.is_empty());
        let listed = |path| Input::new(path).listed_in(&list.path);
        let inputs: Vec<_> = paths.map(listed).collect();
        anyhow::ensure!(!inputs.is_empty(), "{}: the list names no file", list.name());
        Ok(inputs)
    }
}
