//! The flags that the user typed, as opposed to their defaults.

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command};
use stackpipe_page::Flag;

use super::shaping_flags::shaping_flags;
use super::usage;

/// The flags of one run, by their long names.
pub struct Given {
    /// Each flag of the tool, and whether it was typed.
    flags: Vec<(String, bool)>,
    /// The typed flags that change weights or names, with their values.
    pub shaping_flags: Vec<Flag>,
}

impl Given {
    pub(super) fn new(command: &Command, matches: &ArgMatches) -> Self {
        let flag = |arg: &clap::Arg| {
            let source = matches.value_source(arg.get_id().as_str());
            Some((arg.get_long()?.to_owned(), source == Some(ValueSource::CommandLine)))
        };
        Self {
            flags: command.get_arguments().filter_map(flag).collect(),
            shaping_flags: shaping_flags(command, matches),
        }
    }

    /// Whether the tool has `flag`.
    pub(super) fn exists(&self, flag: &str) -> bool {
        self.flags.iter().any(|(name, _)| name == flag)
    }

    /// Whether `flag` was typed.
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|(name, is_typed)| *is_typed && name == flag)
    }

    /// Refuses each of `flags` that was typed, unless it `acts`. `why` follows the flag's name.
    pub fn only_if(&self, acts: bool, flags: &[&str], why: &str) -> Result<()> {
        match flags.iter().find(|flag| self.has(flag)) {
            Some(flag) if !acts => Err(usage(format!("--{flag} {why}"))),
            _ => Ok(()),
        }
    }
}
