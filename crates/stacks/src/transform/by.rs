//! What a frame, and so a row of a ranking, stands for.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::str::FromStr;

use hashbrown::{HashMap, HashSet};
use stackpipe_model::{
    Context, Error, Frame, FrameId, FrameKind, Grain, NameStyle, NoteKind, Profile, Result, Sample,
    Setting, StackId, StackMemo, Stacks, Tables,
};

use super::group::Groups;
use super::reshape::merge_recursion;
use super::site::keep_sites;
use crate::present::Root;
use crate::rewrite::{replace_frames, rewrite};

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
    /// The innermost frame outside the system and the runtimes: it replaces the whole stack.
    Site,
    /// Where the sample was taken: it replaces the whole stack.
    Origin(Root),
}

impl FromStr for By {
    type Err = Infallible;

    fn from_str(name: &str) -> std::result::Result<Self, Infallible> {
        Ok(match name.trim() {
            "function" => Self::Function,
            "line" => Self::Line,
            "module" => Self::Module,
            "site" => Self::Site,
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
            Self::Site => "site",
            Self::Origin(Root::Process) => "process",
            Self::Origin(Root::Pid) => "pid",
            Self::Origin(Root::Thread) => "thread",
            Self::Origin(Root::Cpu) => "cpu",
            Self::Origin(Root::Label(key)) => key,
        }
    }

    /// A list of keys, as it is typed.
    pub fn list_name(keys: &[Self]) -> String {
        if keys.is_empty() {
            return Self::Function.name().into();
        }
        keys.iter().map(Self::name).collect::<Vec<_>>().join(",")
    }

    /// Of the `keys` that are parts of a frame, the one that decides the others.
    pub fn finest_frame(keys: &[Self]) -> Option<&Self> {
        let order = [Self::Site, Self::Line, Self::Function, Self::Module];
        order.iter().find_map(|finest| keys.iter().find(|&key| key == finest))
    }

    /// Where a sample was taken, if that is what it stands for.
    pub fn root(&self) -> Option<&Root> {
        match self {
            Self::Origin(root) => Some(root),
            _ => None,
        }
    }

    /// Whether it is a process or a thread, which an interrupt merely borrows.
    fn is_task(&self) -> bool {
        matches!(self.root(), Some(Root::Process | Root::Pid | Root::Thread))
    }

    /// `grain`, refined so that it keeps this key apart.
    pub fn refine(&self, grain: Grain) -> Grain {
        let Self::Origin(root) = self else { return grain };
        Root::refine(std::slice::from_ref(root), Grain { labels: true, ..grain })
    }
}

/// Makes frames stand for the finest of `keys` that is part of a frame, or removes them all.
pub(super) fn reshape_frames(
    profile: &mut Profile,
    keys: &[By],
    groups: &Groups,
    style: NameStyle,
) {
    let Some(finest) = By::finest_frame(keys) else {
        // No stack is shown, so a broken one cannot mislead.
        profile.ledger.warnings.retain(|warning| warning.kind != NoteKind::BrokenStacks);
        profile.tables.stacks = Stacks::default();
        for sample in &mut profile.rows.samples {
            sample.stack = StackId::NONE;
        }
        return;
    };
    if *finest == By::Site {
        keep_sites(profile);
        return;
    }
    if keys.iter().any(|key| matches!(key, By::Origin(Root::Label(_)))) {
        remove_added_leaves(profile);
    }
    if *finest == By::Module {
        by_module(profile, groups, style);
        merge_recursion(profile, style);
    }
}

/// Removes the leaves that a view added. Its labels say the same, and code says more.
fn remove_added_leaves(profile: &mut Profile) {
    let tables = &profile.tables;
    let is_added = |frame: &Frame| {
        frame.kind == FrameKind::Marker && &tables.texts[frame.function] != Tables::BROKEN
    };
    let is_added: Vec<_> = tables.frames.values().iter().map(is_added).collect();
    // The state is the stack with its added leaves, which stay where code follows them.
    rewrite(profile, |stacks, (caller, whole): (StackId, StackId), _, frame| {
        let whole = stacks.push(whole, frame);
        (if is_added[frame.index()] { caller } else { whole }, whole)
    });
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
pub(crate) fn module_of(tables: &Tables, frame: Frame, style: NameStyle) -> String {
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

/// Gives each stack a frame for each of `keys` that is no part of a frame, in their order.
/// Interrupts merely borrow a thread. They become its callees, so they are no part of its own cost.
pub(super) fn add_origins(profile: &mut Profile, keys: &[By]) -> Result<()> {
    if keys.iter().all(|key| key.root().is_none()) {
        return Ok(());
    }
    let origins = Origins::of(profile, keys)?;
    let frames_at = keys.iter().position(|key| key.root().is_none()).unwrap_or(keys.len());
    let last_task = keys.iter().rposition(By::is_task);
    let tables = &mut profile.tables;
    let old = std::mem::take(&mut tables.stacks);
    let mut rows: Vec<_> = origins.of_rows.iter().zip(&mut profile.rows.samples).collect();
    rows.sort_by_key(|(origin, _)| **origin);
    let mut memo = StackMemo::new(StackId::NONE);
    for rows in rows.chunk_by_mut(|a, b| a.0 == b.0) {
        let origin = &origins.distinct[*rows[0].0 as usize];
        let mut above = Vec::new();
        let mut below = Vec::new();
        for (index, _) in keys.iter().enumerate().filter(|(_, key)| key.root().is_some()) {
            let interrupt = origin.interrupt.as_ref().filter(|_| last_task == Some(index));
            let names = [&origin.values[index]].into_iter().chain(interrupt);
            let frames = names.map(|name| tables.named_frame(FrameKind::Marker, name));
            if index < frames_at { above.extend(frames) } else { below.extend(frames) }
        }
        let stacks = &mut tables.stacks;
        memo.restart(stacks.extend(StackId::NONE, above));
        for (_, sample) in rows {
            let stack = memo.get(&old, sample.stack, |caller, frame| stacks.push(caller, frame));
            sample.stack = stacks.extend(stack, below.iter().copied());
        }
    }
    Ok(())
}

/// Where the samples of a profile were taken, in terms of some keys.
pub(crate) struct Origins {
    pub distinct: Vec<Origin>,
    /// For each sample, its index in `distinct`.
    pub of_rows: Vec<u32>,
}

/// Where some samples were taken.
pub(crate) struct Origin {
    /// The value of each key; empty for one that is part of a frame.
    values: Vec<String>,
    /// `[DPC]` or `[ISR]`, unless a key tells that already.
    interrupt: Option<String>,
}

impl Origin {
    /// The value of each key, with an interrupt in place of the process or thread that it borrowed.
    pub fn charged<'a>(&'a self, keys: &'a [By]) -> impl Iterator<Item = &'a str> {
        keys.iter().zip(&self.values).map(|(key, value)| match &self.interrupt {
            Some(interrupt) if key.is_task() => interrupt.as_str(),
            _ => value,
        })
    }
}

impl Origins {
    /// Refuses a key that no sample has.
    pub fn of(profile: &Profile, keys: &[By]) -> Result<Self> {
        let tables = &profile.tables;
        let context = Root::Label(Context::LABEL.into());
        let shows_context = keys.iter().any(|key| key.root() == Some(&context));
        let is_interrupt =
            |name: &String| [Context::Dpc, Context::Isr].iter().any(|c| c.label() == Some(name));
        let mut is_found: Vec<_> = keys.iter().map(|key| key.root().is_none()).collect();
        let mut distinct = Vec::new();
        let mut numbers = HashMap::new();
        let mut of_rows = Vec::with_capacity(profile.rows.samples.len());
        for sample in &profile.rows.samples {
            let place = (sample.process, sample.thread, sample.cpu, sample.labels);
            of_rows.push(*numbers.entry(place).or_insert_with(|| {
                let value = |(key, is_found): (&By, &mut bool)| {
                    let Some(root) = key.root() else { return String::new() };
                    let name = origin_name(root, keys, tables, sample);
                    *is_found |= name.is_some();
                    name.unwrap_or_else(|| format!("[no {}]", key.name()))
                };
                let values = keys.iter().zip(&mut is_found).map(value).collect();
                let interrupt = context.name(tables, sample).filter(is_interrupt);
                let interrupt = interrupt.filter(|_| !shows_context).map(|it| format!("[{it}]"));
                distinct.push(Origin { values, interrupt });
                distinct.len() as u32 - 1
            }));
        }
        match is_found.iter().position(|is_found| !is_found) {
            Some(missing) if !of_rows.is_empty() => Err(no_such_key(profile, &keys[missing])),
            _ => Ok(Self { distinct, of_rows }),
        }
    }
}

fn no_such_key(profile: &Profile, key: &By) -> Error {
    let labels: Vec<_> = label_keys(profile).into_iter().collect();
    let mut cause = format!(
        "takes function, module, line, site, and where the input has them process, pid, thread, \
         cpu or the key of a label; no sample has a `{}`",
        key.name()
    );
    if !labels.is_empty() {
        cause += &format!("; the labels here are {}", labels.join(", "));
    }
    Error::Setting { setting: Setting::By, cause }
}

/// The keys of the labels that the samples of `profile` have.
pub(crate) fn label_keys(profile: &Profile) -> BTreeSet<&str> {
    let tables = &profile.tables;
    let sets: HashSet<_> = profile.rows.samples.iter().map(|sample| sample.labels).collect();
    let labels = sets.into_iter().flat_map(|set| &tables.labels[set]);
    labels.map(|label| &tables.texts[label.key]).collect()
}

/// Threads of different processes can share a name and, in time, an id. So a thread is named with
/// its process, unless another of `keys` gives that.
fn origin_name(root: &Root, keys: &[By], tables: &Tables, sample: &Sample) -> Option<String> {
    let name = root.name(tables, sample)?;
    let is_process = |key: &By| matches!(key.root(), Some(Root::Process | Root::Pid));
    if *root != Root::Thread || keys.iter().any(is_process) {
        return Some(name);
    }
    Some(Root::Pid.name(tables, sample).map(|process| format!("{process} {name}")).unwrap_or(name))
}
