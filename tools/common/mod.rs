//! What the tools share: flags, messages, output files and exit status.

mod generate;
mod given;
mod help;
mod input_args;
mod output;
mod progress;
mod quotes;
mod read_args;
mod run;
mod shaping_flags;
mod stack_args;
mod symbol_args;
mod transform_args;
mod wildcards;
mod wording;

pub use given::Given;
pub use help::Help;
pub use input_args::InputArgs;
pub use output::{OutputArgs, formats_help};
pub use read_args::ReadArgs;
pub use run::{Request, Tool, command_of, run, run_without_tool, usage};
pub use stack_args::{NAME_FLAGS, NameArgs, ProfileArgs, ViewArgs};
pub use transform_args::Patterns;
pub use wildcards::expand_wildcards;
