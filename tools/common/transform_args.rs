//! The flags that filter, group and fold stacks.

use stackpipe_stacks::pattern::{GroupRule, Pattern};
use stackpipe_stacks::transform::{By, LabelFilter, Percent, Transforms};

/// The patterns of one flag. The alias keeps clap from taking them for several values.
pub type Patterns = Vec<Pattern>;
type GroupRules = Vec<GroupRule>;

/// The transforms, in the order in which they apply.
#[derive(Clone, Debug, clap::Args)]
#[command(
    next_help_heading = "Transforms, in this order (PAT is a PerfView pattern; @ starts a regex)"
)]
pub(super) struct TransformArgs {
    /// Keep samples with this label, such as context=DPC or cpu=2
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<LabelFilter>,
    /// Rename frames: "PAT->NAME", or "PAT=>NAME" to keep the frame that enters the group
    #[arg(long, value_name = "RULE", value_parser = GroupRule::list)]
    group: Vec<GroupRules>,
    /// Drop samples with a matching frame, process or thread
    #[arg(long, value_name = "PAT", value_parser = Pattern::list)]
    exclude: Vec<Patterns>,
    /// Keep samples with a matching frame, process or thread; of several, all must match
    #[arg(long, value_name = "PAT", value_parser = Pattern::list)]
    include: Vec<Patterns>,
    /// Remove matching frames, and charge their callers
    #[arg(long, value_name = "PAT", value_parser = Pattern::list)]
    fold: Vec<Patterns>,
    /// Keep .NET frames, and charge the runtime and the JIT to the method that called them
    #[arg(long)]
    managed_only: bool,
    /// Start stacks at the outermost matching frame, and drop those with none
    #[arg(long, value_name = "PAT", value_parser = Pattern::list)]
    root_at: Vec<Patterns>,
    /// End stacks at the outermost matching frame
    #[arg(long, value_name = "PAT", value_parser = Pattern::list)]
    prune_at: Vec<Patterns>,
    /// What a frame or row stands for: a list of function, line, module, site, process, pid,
    /// thread, cpu, and labels such as file [default: function; in stack-top, what the view is about]
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    by: Vec<By>,
    /// Make one frame of a function that calls itself
    #[arg(long)]
    merge_recursion: bool,
    /// Charge functions below this share of the total, such as 1%, to their callers
    #[arg(long, value_name = "SHARE")]
    fold_below: Option<Percent>,
    /// Make leaves the roots
    #[arg(long)]
    invert: bool,
}

impl TransformArgs {
    pub(super) fn transforms(&self) -> Transforms {
        Transforms {
            labels: self.label.clone(),
            group: self.group.concat(),
            exclude: self.exclude.concat(),
            include: self.include.concat(),
            fold: self.fold.concat(),
            managed_only: self.managed_only,
            root_at: self.root_at.concat(),
            prune_at: self.prune_at.concat(),
            by: self.by.clone(),
            keys_are_columns: false,
            merge_recursion: self.merge_recursion,
            fold_below: self.fold_below,
            invert: self.invert,
        }
    }
}
