//! The flags that say which stacks to make and how to show them.

use anyhow::Result;
use stackpipe_model::NameStyle;
use stackpipe_select::event_names::EventPair;
use stackpipe_stacks::present::{Presentation, Root};
use stackpipe_views::{VIEWS, ViewOptions};

use crate::usage;

/// Which samples to make from a trace.
#[derive(Debug, clap::Args)]
pub struct ViewArgs {
    #[arg(long, value_name = "VIEW", help = view_help(), help_heading = "View")]
    view: Option<String>,

    /// Keep the idle thread
    #[arg(long, help_heading = "View")]
    idle: bool,

    /// Label what a thread does between these two events; see --group-by request
    #[arg(long, value_name = "START_EVENT,STOP_EVENT", help_heading = "View")]
    request: Option<EventPair>,
}

fn view_help() -> String {
    let lines = VIEWS.iter().map(|view| format!("\n  {:18} {}", view.usage(), view.about));
    format!("What to measure in a trace [default: {}]{}", VIEWS[0].name, lines.collect::<String>())
}

impl ViewArgs {
    /// The checked options.
    pub fn options(&self) -> Result<ViewOptions> {
        let options = ViewOptions {
            view: self.view.clone(),
            idle: self.idle,
            request: self.request.clone(),
            names_wakers: false,
        };
        options.entry().map_err(usage)?;
        Ok(options)
    }
}

/// What frames' names show.
#[derive(Debug, clap::Args)]
pub struct NameArgs {
    /// Show the folders of modules, and keep those of source files
    #[arg(long, help_heading = "Frames")]
    module_paths: bool,

    /// Show the address of each frame that has no name, in place of `?`
    #[arg(long, help_heading = "Frames")]
    addresses: bool,

    /// Show source files and lines
    #[arg(long, help_heading = "Frames")]
    lines: bool,

    /// Leave out inlined frames
    #[arg(long, help_heading = "Frames")]
    no_inlines: bool,
}

impl NameArgs {
    /// The presentation that these flags ask for, with no roots and no locations.
    pub fn presentation(&self) -> Presentation {
        let style = NameStyle {
            module_paths: self.module_paths,
            addresses: self.addresses,
            lines: self.lines,
        };
        Presentation { style, no_inlines: self.no_inlines, ..Presentation::default() }
    }
}

/// Which labels become root frames.
#[derive(Debug, clap::Args)]
pub struct RootArgs {
    /// Roots to put under each stack: process, pid, thread, cpu, context (DPC or ISR), request,
    /// another label, or none
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Frames")]
    group_by: Vec<Root>,
}

impl RootArgs {
    /// The roots asked for; if none were, process and thread, since each thread has its own order.
    pub fn timeline_roots(&self) -> Vec<Root> {
        if self.group_by.is_empty() { vec![Root::Process, Root::Thread] } else { self.roots(false) }
    }

    /// The roots asked for; if none were, the process if `by_default`.
    pub fn roots(&self, by_default: bool) -> Vec<Root> {
        if self.group_by.is_empty() && by_default {
            return vec![Root::Process];
        }
        self.group_by.iter().filter(|&root| *root != Root::Label("none".into())).cloned().collect()
    }
}
