//! The flags that turn inputs into a profile, and filter, group and fold its stacks.

use stackpipe_model::{Grain, Profile, Result};
use stackpipe_stacks::pattern::{GroupRule, Pattern};
use stackpipe_stacks::present::{Presentation, Root};
use stackpipe_stacks::transform::{By, LabelFilter, Percent, Transforms};
use stackpipe_symbols::describe_unnamed;
use stackpipe_views::ViewOptions;

use crate::{NameArgs, ReadArgs, RootArgs, ViewArgs};

/// The patterns of one flag. The alias keeps clap from taking them for several values.
pub type Patterns = Vec<Pattern>;
type GroupRules = Vec<GroupRule>;

/// The flags of every tool that shows stacks.
#[derive(Debug, clap::Args)]
pub struct ProfileArgs {
    /// Which samples to make.
    #[command(flatten)]
    pub view: ViewArgs,
    /// Which labels become roots.
    #[command(flatten)]
    pub roots: RootArgs,
    #[command(flatten)]
    names: NameArgs,
    /// How to read.
    #[command(flatten)]
    pub read: ReadArgs,
    #[command(flatten)]
    transforms: TransformArgs,
}

/// The transforms, in the order in which they apply.
#[derive(Clone, Debug, clap::Args)]
#[command(
    next_help_heading = "Transforms, in this order (PAT is a PerfView pattern; @ starts a regex)"
)]
struct TransformArgs {
    /// Keep samples with this label, such as context=DPC or cpu=2
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<LabelFilter>,
    /// Rename frames: 'PAT->NAME', or 'PAT=>NAME' to keep the frame that enters the group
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
    /// What a frame or row stands for: function, line, module, process, pid, thread, cpu, or the
    /// key of a label
    #[arg(long, value_name = "WHAT", default_value = "function")]
    by: By,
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

impl ProfileArgs {
    /// The checked options of the view.
    pub fn view_options(&self) -> anyhow::Result<ViewOptions> {
        let waker = Root::Label("waker".into());
        let names_wakers = self.roots.roots(false).contains(&waker)
            || self.transforms.label.iter().any(|label| label.key() == "waker")
            || self.transforms.by == By::Origin(waker);
        Ok(ViewOptions { names_wakers, ..self.view.options()? })
    }

    /// How frames are named, and their roots: the process if `rooted` and none was asked for,
    /// unless `--by` already puts such a thing in place of the stack.
    pub fn presentation(&self, rooted: bool) -> Presentation {
        let by = &self.transforms.by;
        let roots = self.roots.roots(rooted && !matches!(by, By::Origin(_)));
        let mut how = Presentation { roots, ..self.names.presentation() };
        how.style.lines |= *by == By::Line;
        how
    }

    /// The transforms that were asked for.
    pub fn transforms(&self) -> Transforms {
        let flags = &self.transforms;
        Transforms {
            labels: flags.label.clone(),
            group: flags.group.concat(),
            exclude: flags.exclude.concat(),
            include: flags.include.concat(),
            fold: flags.fold.concat(),
            managed_only: flags.managed_only,
            root_at: flags.root_at.concat(),
            prune_at: flags.prune_at.concat(),
            by: flags.by.clone(),
            merge_recursion: flags.merge_recursion,
            fold_below: flags.fold_below,
            invert: flags.invert,
        }
    }
}

/// Applies `transforms`, and says how much of the weight that is left has no name.
pub fn transform(
    profile: &mut Profile,
    transforms: &Transforms,
    how: &Presentation,
    column: usize,
    grain: Grain,
) -> Result<Option<String>> {
    // Leaves are judged before they become roots.
    Transforms { invert: false, ..transforms.clone() }.apply(profile, how, column, grain)?;
    let unnamed = describe_unnamed(profile, column);
    Transforms { invert: transforms.invert, ..Transforms::default() }
        .apply(profile, how, column, grain)?;
    Ok(unnamed)
}
