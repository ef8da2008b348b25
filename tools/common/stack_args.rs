//! The flags that say which stacks to make and how to show them.

use anyhow::Result;
use stackpipe_model::NameStyle;
use stackpipe_select::event_names::EventPair;
use stackpipe_stacks::present::Root;
use stackpipe_views::{VIEWS, ViewOptions};

use super::transform_args::TransformArgs;
use super::{ReadArgs, usage};
use crate::{Input, Query};

/// The flags of every tool that shows stacks.
#[derive(Debug, clap::Args)]
pub struct ProfileArgs {
    #[command(flatten)]
    view: ViewArgs,

    /// Roots to put under each stack: process, pid, thread, cpu, context (DPC or ISR), request,
    /// another label, or none
    #[arg(long, value_name = "LIST", value_delimiter = ',', help_heading = "Frames")]
    group_by: Option<Vec<Root>>,

    #[command(flatten)]
    names: NameArgs,
    /// How to read.
    #[command(flatten)]
    pub read: ReadArgs,
    #[command(flatten)]
    transforms: TransformArgs,
}

impl ProfileArgs {
    /// The question that these flags ask of the weight `value` of `inputs`.
    pub fn query(&self, inputs: Vec<Input>, value: Option<&str>) -> Result<Query> {
        Ok(Query {
            view: self.view.options()?,
            value: value.map(String::from),
            transforms: self.transforms.transforms(),
            group_by: self.roots(),
            ..self.names.query(inputs)
        })
    }

    /// The roots that were asked for, if any were.
    pub fn roots(&self) -> Option<Vec<Root>> {
        let mut roots = self.group_by.clone()?;
        roots.retain(|root| *root != Root::Label("none".into()));
        Some(roots)
    }

    /// Whether stacks are filtered or changed.
    pub fn has_transforms(&self) -> bool {
        !self.transforms.transforms().is_empty()
    }
}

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
    let (default, lines) = (VIEWS[0].name, lines.collect::<String>());
    format!("What to measure, such as blocked or gc-alloc [default: {default}]{lines}")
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

/// The flags of [`NameArgs`].
pub const NAME_FLAGS: &[&str] = &["module-paths", "addresses", "lines", "no-inlines"];

impl NameArgs {
    /// A question about `inputs` whose frames are named as these flags say.
    pub fn query(&self, inputs: Vec<Input>) -> Query {
        let &Self { module_paths, addresses, lines, no_inlines } = self;
        Query {
            names: NameStyle { module_paths, addresses, lines },
            no_inlines,
            ..Query::new(inputs)
        }
    }
}
