//! The last step before output: frames get their final names, and stacks their roots.

use std::collections::BTreeSet;
use std::str::FromStr;

use hashbrown::HashMap;
use stackpipe_model::{
    Context, Error, Frame, FrameId, FrameKind, Grain, Importer, LabelValue, Locations, Module,
    NameStyle, Profile, ProfileBuilder, Result, Sample, Setting, StackId, StackMemo, Tables,
    TextId, file_name, nearest,
};

/// A label that can become a root frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Root {
    /// `app.exe`.
    Process,
    /// `app.exe (40)`.
    Pid,
    /// `Thread (44)`.
    Thread,
    /// `CPU 2`.
    Cpu,
    /// The value of the label with this key, such as `request` or `context`.
    Label(String),
}

impl FromStr for Root {
    type Err = std::convert::Infallible;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        Ok(match name {
            "process" => Self::Process,
            "pid" => Self::Pid,
            "thread" | "tid" => Self::Thread,
            "cpu" => Self::Cpu,
            key => Self::Label(key.into()),
        })
    }
}

impl Root {
    /// The root frame's name for `sample`, unless the sample lacks this label.
    pub fn name(&self, tables: &Tables, sample: &Sample) -> Option<String> {
        match self {
            Self::Process => {
                (!sample.process.is_none()).then(|| tables.process_name(sample.process))
            }
            Self::Pid => (!sample.process.is_none()).then(|| tables.process_title(sample.process)),
            Self::Thread => (!sample.thread.is_none()).then(|| tables.thread_title(sample.thread)),
            Self::Cpu => sample.cpu.map(|cpu| format!("CPU {cpu}")),
            Self::Label(key) => {
                let label = tables.labels[sample.labels]
                    .iter()
                    .find(|label| &tables.texts[label.key] == key)?;
                Some(match label.value {
                    LabelValue::Text(value) => tables.texts[value].into(),
                    LabelValue::Number(number, _) => format!("{key} {number}"),
                })
            }
        }
    }

    /// Refuses a key that is no label of `profile`. Few samples have a context, so that may be
    /// absent.
    pub(crate) fn check(&self, profile: &Profile, setting: Setting) -> Result<()> {
        let Self::Label(key) = self else { return Ok(()) };
        let tables = &profile.tables;
        let labels = tables.labels.values().iter().flatten();
        let keys = labels.map(|label| &tables.texts[label.key]);
        let keys: BTreeSet<_> = keys.chain([Context::LABEL]).collect();
        if keys.contains(key.as_str()) || profile.rows.is_empty() {
            return Ok(());
        }
        let nearest = nearest(key, keys.into_iter().chain(["process", "pid", "thread", "cpu"]));
        Err(Error::NoMatch { setting, typed: key.clone(), noun: "label", nearest })
    }

    /// `grain`, refined so that it keeps what `roots` show. A merger keeps pids only with threads.
    pub fn refine(roots: &[Self], grain: Grain) -> Grain {
        Grain {
            threads: grain.threads || roots.contains(&Self::Thread) || roots.contains(&Self::Pid),
            cpus: grain.cpus || roots.contains(&Self::Cpu),
            labels: grain.labels || roots.iter().any(|root| matches!(root, Self::Label(_))),
            ..grain
        }
    }
}

/// How a profile is to be shown.
#[derive(Clone, Debug, Default)]
pub struct Presentation {
    /// What names show.
    pub style: NameStyle,
    /// Leave out inlined frames.
    pub no_inlines: bool,
    /// What frames keep besides their names.
    pub locations: Locations,
    /// The roots to add, outermost first. They are [`FrameKind::Marker`] frames.
    pub roots: Vec<Root>,
}

impl Presentation {
    /// The path of the module or source file of `frame`. A folder can hold a user's name, so one
    /// from a trace or a PDB is shown only on request. What a profile brought stays as it is.
    fn shown_path<'a>(&self, frame: &Frame, path: &'a str) -> &'a str {
        if self.style.module_paths || frame.verbatim { path } else { file_name(path) }
    }
}

/// A profile for writers and reports: every frame is verbatim, so its `function` is its whole name;
/// symbols are applied; a run of equal unnamed frames is one frame; equal rows are merged at
/// `grain`.
pub fn present(mut profile: Profile, how: &Presentation, grain: Grain) -> Result<Profile> {
    for root in &how.roots {
        root.check(&profile, Setting::GroupBy)?;
    }
    if is_presented(&profile, how) {
        crate::rewrite::add_up(&mut profile, grain)?;
        return Ok(profile);
    }
    let from = &profile.tables;
    let mut tables = Tables::default();
    let mut importer = Importer::default();
    let shown = show_frames(&profile, how, &mut importer, &mut tables);

    // Rows are taken root by root, so that the stacks under each root are mapped only once.
    let mut rooted = root_stacks(&profile, &how.roots, &mut tables);
    let mut order: Vec<u32> = (0..rooted.len() as u32).collect();
    order.sort_by_key(|&row| rooted[row as usize]);
    let mut memo = StackMemo::new(StackId::NONE);
    let mut current_root = StackId::NONE;
    for row in order {
        let root = rooted[row as usize];
        if root != current_root {
            memo.restart(root);
            current_root = root;
        }
        let stack = profile.rows.samples[row as usize].stack;
        rooted[row as usize] =
            memo.get(&from.stacks, stack, |caller, frame| match &shown[frame.index()] {
                ShownFrame::Unnamed(frame) if tables.stacks.frame(caller) == *frame => caller,
                ShownFrame::Unnamed(frame) | ShownFrame::Named(frame) => {
                    tables.stacks.push(caller, *frame)
                }
                ShownFrame::Inlined(frames) => tables.stacks.extend(caller, frames.iter().copied()),
            });
    }
    drop(memo);

    let mut builder = ProfileBuilder::new(grain);
    for ((sample, values), stack) in profile.rows.iter().zip(rooted) {
        builder.add(Sample { stack, ..importer.origin(from, &mut tables, sample) }, values)?;
    }
    Ok(Profile { tables, rows: builder.finish(), ..profile })
}

/// Whether the tables hold only bare names, all in use, and no row gets a root. Most text formats
/// give such profiles, which then need not be copied.
fn is_presented(profile: &Profile, how: &Presentation) -> bool {
    let tables = &profile.tables;
    let samples = &profile.rows.samples;
    let is_bare = |frame: &Frame| *frame == Frame::named(FrameKind::Unknown, frame.function);
    let has_root = |sample| how.roots.iter().any(|root| root.name(tables, sample).is_some());
    tables.frames.iter().all(|(_, frame)| is_bare(frame))
        && !samples.iter().any(has_root)
        && !tables.stacks.reached_from(samples.iter().map(|sample| sample.stack)).contains(&false)
        && profile.used_frames().len() == tables.frames.iter().count()
}

/// What one frame becomes.
#[derive(Clone)]
enum ShownFrame {
    Unnamed(FrameId),
    Named(FrameId),
    Inlined(Box<[FrameId]>),
}

/// One of the functions at the address of a frame.
struct NamedFrame {
    /// The frame at that address.
    origin: FrameId,
    frame: Frame,
    name: TextId,
}

/// What each frame, by id, becomes in the tables `into`.
fn show_frames(
    profile: &Profile,
    how: &Presentation,
    importer: &mut Importer,
    into: &mut Tables,
) -> Vec<ShownFrame> {
    let from = &profile.tables;
    let used = profile.used_frames();
    let mut named = Vec::with_capacity(used.len());
    for &id in &used {
        for frame in from.expand(id).filter(|frame| !(frame.inlined && how.no_inlines)) {
            let name = into.texts.intern(&from.frame_name(&frame, how.style));
            named.push(NamedFrame { origin: id, frame, name });
        }
    }
    // One name can stand for several kinds of code, as `?!?` does. It must still be one frame.
    let mut kinds = vec![FrameKind::Unknown; into.texts.count()];
    for NamedFrame { frame, name, .. } in &named {
        kinds[name.index()] = kinds[name.index()].max(frame.kind);
    }
    let mut first_lines = HashMap::new();
    if how.locations == Locations::FirstLine {
        for NamedFrame { frame, name, .. } in named.iter().filter(|named| named.frame.line != 0) {
            let place = (how.shown_path(frame, &from.texts[frame.file]), frame.line);
            let first = first_lines.entry(*name).or_insert(place);
            *first = place.min(*first);
        }
    }
    let mut shown = vec![ShownFrame::Inlined(Box::default()); from.frames.values().len()];
    for chain in named.chunk_by(|a, b| a.origin == b.origin) {
        let is_anonymous = chain[0].frame.is_unnamed() && !how.style.addresses;
        let mut frames = chain.iter().map(|NamedFrame { frame, name, .. }| {
            let mut new = Frame::named(kinds[name.index()], *name);
            if how.locations == Locations::Exact {
                let module = from.modules[frame.module];
                let path = into.texts.intern(how.shown_path(frame, &from.texts[module.path]));
                let module = importer.module(from, into, frame.module);
                new.module = into.modules.intern(Module { path, ..into.modules[module] });
                new.address = frame.address.filter(|_| !is_anonymous);
                new.file = into.texts.intern(how.shown_path(frame, &from.texts[frame.file]));
                new.line = frame.line;
                new.inlined = frame.inlined;
            } else if let Some(&(file, line)) = first_lines.get(name) {
                new.file = into.texts.intern(file);
                new.line = line;
            }
            into.frames.intern(new)
        });
        shown[chain[0].origin.index()] = match (chain.len(), frames.next()) {
            (1, Some(frame)) if is_anonymous => ShownFrame::Unnamed(frame),
            (1, Some(frame)) => ShownFrame::Named(frame),
            (_, first) => ShownFrame::Inlined(first.into_iter().chain(frames).collect()),
        };
    }
    shown
}

/// For each row, the stack of its roots.
fn root_stacks(profile: &Profile, roots: &[Root], into: &mut Tables) -> Vec<StackId> {
    let mut stack_by_origin = HashMap::new();
    let stack_of = |sample: &Sample| {
        let origin = (sample.process, sample.thread, sample.cpu, sample.labels);
        *stack_by_origin.entry(origin).or_insert_with(|| {
            let mut stack = StackId::NONE;
            for name in roots.iter().filter_map(|root| root.name(&profile.tables, sample)) {
                let root = frame_called(into, &name);
                stack = into.stacks.push(stack, root);
            }
            stack
        })
    };
    profile.rows.samples.iter().map(stack_of).collect()
}

/// The frame for a root. Folded text holds its roots as plain frames, and those are reused so that
/// the same root from two inputs is one frame.
fn frame_called(tables: &mut Tables, name: &str) -> FrameId {
    let name = tables.texts.intern(name);
    let frames = &mut tables.frames;
    frames
        .find(&Frame::named(FrameKind::Unknown, name))
        .unwrap_or_else(|| frames.intern(Frame::named(FrameKind::Marker, name)))
}
