//! The transforms that drop samples.

use std::str::FromStr;

use hashbrown::HashMap;
use stackpipe_model::{
    Error, FrameKind, Grain, LabelValue, NameStyle, NoteKind, ProcessId, Profile, Reason, Result,
    Rows, Sample, Setting, StackId, Tables, ThreadId, module_name, nearest,
};

use crate::matching::{no_match, warn_unmatched};
use crate::pattern::Pattern;
use crate::present::Root;
use crate::rewrite::{FrameNames, descend};

/// Drops the rows that fail `keep`, and books their weight under `filter`.
pub(super) fn retain(
    profile: &mut Profile,
    filter: Setting,
    mut keep: impl FnMut(&Tables, &Sample) -> bool,
) {
    let mut kept = Rows::default();
    let mut dropped = 0i64;
    for (sample, values) in profile.rows.iter() {
        if keep(&profile.tables, sample) {
            kept.push(*sample, values);
        } else {
            dropped = dropped.saturating_add(values[profile.schema.default_column]);
        }
    }
    if kept.is_empty() && !profile.rows.is_empty() {
        let why = NoteKind::Empty.note("dropped every sample that was left").about(filter);
        profile.ledger.if_empty.insert(why);
    }
    profile.ledger.drop_weight(Reason::Filtered(filter), dropped);
    profile.rows = kept;
}

/// A label that samples must have, typed as `KEY=VALUE`.
#[derive(Clone, Debug)]
pub struct LabelFilter {
    key: String,
    value: String,
}

impl FromStr for LabelFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, value) = text.split_once('=').ok_or_else(|| {
            Error::Refused(format!("`{text}` is no label; give KEY=VALUE, such as cpu=2"))
        })?;
        Ok(Self { key: key.trim().into(), value: value.trim().into() })
    }
}

impl LabelFilter {
    /// The label that it looks at.
    pub fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn refine(&self, grain: Grain) -> Grain {
        let Ok(root) = self.key.parse();
        Root::refine(&[root], Grain { labels: true, ..grain })
    }

    /// The error for a filter that no sample of `profile` passes.
    fn no_match(&self, profile: &Profile) -> Error {
        let Self { key, value } = self;
        let Ok(root) = key.parse::<Root>();
        if let Err(unknown_key) = root.check(profile, Setting::Label) {
            return unknown_key;
        }
        let values = profile.rows.samples.iter().filter_map(|it| root.name(&profile.tables, it));
        let typed = format!("{key}={value}");
        let nearest = nearest(value, values);
        if nearest.is_empty() {
            let cause = format!("`{typed}` matches nothing; no sample has a {key}");
            return Error::Setting { setting: Setting::Label, cause };
        }
        Error::NoMatch { setting: Setting::Label, typed, noun: "sample", nearest }
    }

    fn passes(&self, tables: &Tables, sample: &Sample) -> bool {
        let is_text = |text| tables.texts[text].eq_ignore_ascii_case(&self.value);
        let is_number = |number: i64| self.value.parse() == Ok(number);
        let is_id = |id: Option<u32>| id.is_some_and(|id| is_number(id.into()));
        let process = &tables.processes[sample.process];
        let thread = &tables.threads[sample.thread];
        let is_built_in = match self.key.as_str() {
            "process" => is_text(process.name),
            "pid" => is_id(process.pid),
            "thread" | "tid" => is_text(thread.name) || is_id(thread.tid),
            "cpu" => is_id(sample.cpu.map(u32::from)),
            _ => false,
        };
        let mut labels = tables.labels[sample.labels].iter();
        is_built_in
            || labels.any(|label| {
                tables.texts[label.key] == self.key
                    && match label.value {
                        LabelValue::Text(text) => is_text(text),
                        LabelValue::Number(number, _) => is_number(number),
                    }
            })
    }
}

pub(super) fn by_labels(profile: &mut Profile, filters: &[LabelFilter]) -> Result<()> {
    if filters.is_empty() || profile.rows.is_empty() {
        return Ok(());
    }
    for filter in filters {
        if !profile.rows.samples.iter().any(|sample| filter.passes(&profile.tables, sample)) {
            return Err(filter.no_match(profile));
        }
    }
    retain(profile, Setting::Label, |tables, sample| {
        filters.iter().all(|wanted| {
            filters.iter().any(|other| other.key == wanted.key && other.passes(tables, sample))
        })
    });
    Ok(())
}

/// Drops the samples that any of `patterns` matches, even in a frame that will be folded.
pub(super) fn exclude(profile: &mut Profile, patterns: &[Pattern], names: &FrameNames) {
    for pattern in patterns {
        let matches = PatternMatches::new(profile, pattern, names, |_| false);
        if !matches.any {
            warn_unmatched(&mut profile.ledger, Setting::Exclude, pattern, names);
        }
        retain(profile, Setting::Exclude, |_, sample| !matches.has(sample));
    }
}

/// Keeps the samples that each of `patterns` matches. A frame that will be folded does not count.
pub(super) fn include(
    profile: &mut Profile,
    patterns: &[Pattern],
    is_folded: impl Fn(&Profile, StackId) -> bool,
    names: &FrameNames,
    style: NameStyle,
) -> Result<()> {
    for pattern in patterns {
        let matches =
            PatternMatches::new(profile, pattern, names, |stack| is_folded(profile, stack));
        if !matches.any {
            if !profile.rows.is_empty() {
                return Err(no_match(profile, Setting::Include, pattern, style));
            }
            warn_unmatched(&mut profile.ledger, Setting::Include, pattern, names);
        }
        retain(profile, Setting::Include, |_, sample| matches.has(sample));
    }
    Ok(())
}

/// The samples that one pattern matches, by a frame, their process or their thread.
struct PatternMatches {
    /// By stack id.
    stacks: Vec<bool>,
    tasks: HashMap<(ProcessId, ThreadId), bool>,
    /// It matches some name, if only that of an ignored frame.
    any: bool,
}

impl PatternMatches {
    /// The leaf of a stack that `is_ignored` does not count.
    fn new(
        profile: &Profile,
        pattern: &Pattern,
        names: &FrameNames,
        is_ignored: impl Fn(StackId) -> bool,
    ) -> Self {
        let frames = names.judge(|name| pattern.matches(name));
        let stacks = descend(profile, |in_callers: bool, stack, frame| {
            in_callers || (frames[frame.index()] && !is_ignored(stack))
        });
        let mut tasks = HashMap::new();
        for sample in &profile.rows.samples {
            let task = tasks.entry((sample.process, sample.thread));
            task.or_insert_with(|| matches_task(pattern, &profile.tables, sample));
        }
        let any = frames.contains(&true) || tasks.values().any(|&matches| matches);
        Self { stacks, tasks, any }
    }

    fn has(&self, sample: &Sample) -> bool {
        self.tasks[&(sample.process, sample.thread)] || self.stacks[sample.stack.index()]
    }
}

fn matches_task(pattern: &Pattern, tables: &Tables, sample: &Sample) -> bool {
    let mut names: Vec<_> =
        [Root::Pid, Root::Thread].iter().filter_map(|root| root.name(tables, sample)).collect();
    // PerfView's spellings serve pasted patterns such as `Process% app (40)`. A lone word does not
    // see them, or `process` would match every sample.
    if pattern.as_str().contains(' ') {
        let process = &tables.processes[sample.process];
        if !sample.process.is_none() {
            let name = module_name(&tables.texts[process.name]);
            let pid = process.pid.map(|pid| format!(" ({pid})")).unwrap_or_default();
            names.extend(["", "32", "64"].map(|bits| format!("Process{bits} {name}{pid}")));
        }
        names.extend(tables.threads[sample.thread].tid.map(|tid| format!("Thread ({tid})")));
    }
    names.iter().any(|name| pattern.matches(name))
}

pub(super) fn managed(profile: &mut Profile) {
    let kind = |frame| profile.tables.frames[frame].kind;
    let stacks =
        descend(profile, |found: bool, _, frame| found || kind(frame) == FrameKind::Managed);
    if !stacks.contains(&true) {
        let why = "needs a trace with .NET events: no frame is known to be managed";
        profile.ledger.if_empty.insert(NoteKind::Empty.note(why).about(Setting::ManagedOnly));
    }
    retain(profile, Setting::ManagedOnly, |_, sample| stacks[sample.stack.index()]);
}
