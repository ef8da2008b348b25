//! What a frame, and so a row of a ranking, stands for.

use std::convert::Infallible;
use std::str::FromStr;

use hashbrown::HashMap;
use stackpipe_model::{
    Context, Error, Frame, FrameId, FrameKind, Grain, NameStyle, NoteKind, Profile, Result, Sample,
    Setting, StackId, Stacks, Tables,
};

use super::group::Groups;
use crate::present::Root;
use crate::rewrite::replace_frames;

/// What a frame stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum By {
    /// A function.
    #[default]
    Function,
    /// A line of a function. Only names change: see [`NameStyle::lines`].
    Line,
    /// A run of frames in one module.
    Module,
    /// Where the sample was taken: it replaces the whole stack.
    Origin(Root),
}

impl FromStr for By {
    type Err = Infallible;

    fn from_str(name: &str) -> std::result::Result<Self, Infallible> {
        Ok(match name {
            "function" => Self::Function,
            "line" => Self::Line,
            "module" => Self::Module,
            root => Self::Origin(root.parse()?),
        })
    }
}

impl By {
    /// Its name, as it is typed.
    pub fn name(&self) -> &str {
        match self {
            Self::Function => "function",
            Self::Line => "line",
            Self::Module => "module",
            Self::Origin(Root::Process) => "process",
            Self::Origin(Root::Pid) => "pid",
            Self::Origin(Root::Thread) => "thread",
            Self::Origin(Root::Cpu) => "cpu",
            Self::Origin(Root::Label(key)) => key,
        }
    }

    pub(super) fn refine(&self, grain: Grain) -> Grain {
        let Self::Origin(root) = self else { return grain };
        Root::refine(std::slice::from_ref(root), Grain { labels: true, ..grain })
    }

    pub(super) fn apply(
        &self,
        profile: &mut Profile,
        groups: &Groups,
        style: NameStyle,
    ) -> Result<()> {
        match self {
            Self::Function | Self::Line => {}
            Self::Module => by_module(profile, groups, style),
            Self::Origin(root) => by_origin(profile, root, self.name())?,
        }
        Ok(())
    }
}

fn by_module(profile: &mut Profile, groups: &Groups, style: NameStyle) {
    let mut modules = vec![FrameId::NONE; profile.tables.frames.values().len()];
    for id in profile.used_frames() {
        let tables = &mut profile.tables;
        let frame = tables.frames[id];
        let name = match groups.get(&id) {
            Some(&group) => tables.texts[group].into(),
            None => module_of(tables, frame, style),
        };
        modules[id.index()] = tables.named_frame(frame.kind, &name);
    }
    replace_frames(profile, |frame| [modules[frame.index()]]);
}

/// A frame that is only a name has its module before the `!`. One that is no code stays as it is.
fn module_of(tables: &Tables, frame: Frame, style: NameStyle) -> String {
    let verbatim = frame.verbatim && frame.module.is_none();
    let name = tables.frame_name(&Frame { verbatim, line: 0, ..frame }, style);
    match name.split_once('!') {
        _ if frame.kind == FrameKind::Marker || name == Tables::BROKEN => name,
        Some((module, _)) if !module.is_empty() && !module.ends_with("operator") => module.into(),
        // Folded text has its processes as plain frames.
        None if name.contains(".exe") => name,
        _ => "?".into(),
    }
}

/// Interrupts merely borrow a thread. They become its callees, so they are no part of its own cost.
fn by_origin(profile: &mut Profile, root: &Root, key: &str) -> Result<()> {
    // No stack is shown, so a broken one cannot mislead.
    profile.ledger.warnings.retain(|warning| warning.kind != NoteKind::BrokenStacks);
    let tables = &mut profile.tables;
    tables.stacks = Stacks::default();
    let context =
        (!matches!(root, Root::Cpu | Root::Label(_))).then(|| Root::Label(Context::LABEL.into()));
    let is_interrupt =
        |name: &String| [Context::Dpc, Context::Isr].iter().any(|c| c.label() == Some(name));
    let mut stack_by_origin = HashMap::new();
    let mut any_has_it = false;
    for sample in &mut profile.rows.samples {
        let origin = (sample.process, sample.thread, sample.cpu, sample.labels);
        sample.stack = *stack_by_origin.entry(origin).or_insert_with(|| {
            let name = origin_name(root, tables, sample);
            any_has_it |= name.is_some();
            let stack = tables.push_marker(StackId::NONE, &name.unwrap_or(format!("[no {key}]")));
            let interrupt =
                context.as_ref().and_then(|c| c.name(tables, sample)).filter(is_interrupt);
            interrupt.map_or(stack, |name| tables.push_marker(stack, &format!("[{name}]")))
        });
    }
    if any_has_it || stack_by_origin.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "takes function, module, line, and where the input has them process, pid, thread, cpu or \
         the key of a label; no sample has a `{key}`"
    );
    Err(Error::Setting { setting: Setting::By, cause })
}

/// Threads of different processes can share a name and, in time, an id.
fn origin_name(root: &Root, tables: &Tables, sample: &Sample) -> Option<String> {
    let name = root.name(tables, sample)?;
    let process = Root::Pid.name(tables, sample).filter(|_| *root == Root::Thread);
    Some(process.map(|process| format!("{process} {name}")).unwrap_or(name))
}
