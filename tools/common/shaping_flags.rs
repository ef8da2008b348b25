//! The flags that a page repeats in the command that it shows.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use stackpipe_model::file_name;
use stackpipe_page::Flag;

/// How the headings begin under which every flag changes weights or names.
const HEADINGS: [&str; 4] = ["View", "Frames", "Selection", "Transforms"];

/// The other flags that do. Those for symbols are left out, since they hold folders.
const OTHERS: [&str; 5] = ["with", "from", "encoding", "unit", "redact"];

/// The typed flags of this run that `stack-top` needs to give the same result.
pub(super) fn shaping_flags(command: &Command, matches: &ArgMatches) -> Vec<Flag> {
    let mut flags = Vec::new();
    for arg in command.get_arguments() {
        let id = arg.get_id().as_str();
        let Some(name) = arg.get_long().filter(|name| shapes(arg, name)) else { continue };
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        for value in matches.get_raw(id).into_iter().flatten() {
            let value = value.to_string_lossy();
            let value = if name == "with" { file_name(&value) } else { &value };
            let value = arg.get_action().takes_values().then(|| value.into());
            flags.push(Flag { name: name.into(), value });
        }
    }
    flags
}

fn shapes(arg: &Arg, name: &str) -> bool {
    let heading = arg.get_help_heading().unwrap_or_default();
    let is_under_one = HEADINGS.iter().any(|start| heading.starts_with(start));
    // Roots are no rows of the table.
    (is_under_one && name != "group-by") || OTHERS.contains(&name)
}
