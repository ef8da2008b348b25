//! The labels that become frames above each stack.

use std::collections::BTreeSet;
use std::str::FromStr;

use hashbrown::HashMap;
use stackpipe_model::{
    Context, Error, Frame, FrameId, FrameKind, Grain, LabelValue, Profile, Result, Sample, Setting,
    StackId, Tables, nearest,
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

/// For each row, the stack of its roots.
pub(super) fn root_stacks(profile: &Profile, roots: &[Root], into: &mut Tables) -> Vec<StackId> {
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
