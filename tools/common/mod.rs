//! What the tools share: flags, messages, output files and exit status.
//!
//! This is no library API. Programs that want one start at the `stackpipe-pipeline` crate.

mod generate;
mod input_args;
mod output;
mod profile_args;
mod progress;
mod read_args;
mod run;
mod stack_args;
mod symbol_args;
mod wording;

pub use input_args::InputArgs;
pub use output::{Destination, OutputArgs, OutputFormat};
pub use profile_args::{Patterns, ProfileArgs, transform};
pub use read_args::{ReadArgs, Session};
pub use run::{Outcome, is_closed_pipe, run, usage};
pub use stack_args::{NameArgs, RootArgs, ViewArgs};
