//! Quotes that a Windows shell took in another way than the user meant.

use std::any::TypeId;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Arg, ArgMatches, Command};

use super::usage;

/// Refuses a value that shows such a mistake, which could else give a wrong result without a word.
pub(super) fn check(command: &Command, matches: &ArgMatches) -> Result<()> {
    for arg in command.get_arguments() {
        for value in matches.get_raw(arg.get_id().as_str()).into_iter().flatten() {
            let value = value.to_string_lossy();
            // No name of a file can hold a double quote.
            if is_path(arg) && value.contains('"') {
                return Err(usage(format!(
                    "the path `{value}` holds a quote, because \\\" does not end one; drop the \
                     backslash before the closing quote"
                )));
            }
            if value.starts_with('\'') && !Path::new(&*value).exists() {
                return Err(usage(format!(
                    "`{value}` starts with a single quote, which cmd.exe does not take for \
                     quoting; use double quotes"
                )));
            }
        }
    }
    Ok(())
}

fn is_path(arg: &Arg) -> bool {
    let value_type = arg.get_value_parser().type_id();
    value_type == TypeId::of::<PathBuf>() || value_type == TypeId::of::<OsString>()
}
