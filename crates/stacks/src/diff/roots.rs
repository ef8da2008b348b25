//! Finds the names that stand for a process or a thread, and so hold an id.
//!
//! A trace says which they are. Text such as folded stacks has them as plain frames at the root,
//! where `worker (44)` can be a thread and `stage (1)` a function. An id changes from run to run,
//! so there the numbers are kept if both sides mostly have the same ones.

use std::sync::LazyLock;

use hashbrown::{HashMap, HashSet};
use regex::Regex;
use stackpipe_model::{FrameId, Profile, Tables};

use super::sides::Sides;
use crate::rewrite::descend;

/// The id in `app.exe (40)`, and in PerfView's roots, which go on with arguments or CPU time.
static ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r" \(\d+\)( Args:.*| CPU=.*)?").expect("the regex is valid"));

/// Roots that cannot be functions.
static SURE_ROOT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i:\.exe)( \(\d+\)|$)|^(Thread|Process(32|64)? .*|Process) \(\d+\)|\) (Args:|CPU=)|^CPU \d+$|^(System|Idle|Registry|MemCompression)$";
    Regex::new(pattern).expect("the regex is valid")
});

/// Each name that holds an id, and what it is without.
pub(super) struct RootNames(HashMap<String, String>);

impl RootNames {
    /// Those of a `profile` that is not yet transformed, and whose slices are runs.
    pub fn of(profile: &Profile, runs_before: usize) -> Self {
        let mut names = Self(HashMap::new());
        names.add_plain_frames(profile, runs_before);
        names.add_tasks(profile);
        names
    }

    pub fn without_id(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn add_tasks(&mut self, profile: &Profile) {
        let tasks: HashSet<_> =
            profile.rows.samples.iter().map(|sample| (sample.process, sample.thread)).collect();
        for (process, thread) in tasks {
            let process = profile.tables.process_title(process);
            let thread = profile.tables.thread_title(thread);
            let bare_process = stem(&process).unwrap_or(&process).to_owned();
            let bare_thread = stem(&thread).unwrap_or(&thread).to_owned();
            // A ranking of threads puts both in one name.
            self.0.insert(format!("{process} {thread}"), format!("{bare_process} {bare_thread}"));
            self.0.insert(process, bare_process);
            self.0.insert(thread, bare_thread);
        }
    }

    fn add_plain_frames(&mut self, profile: &Profile, runs_before: usize) {
        let tables = &profile.tables;
        let mut doubtful: HashMap<&str, Vec<(&str, bool)>> = HashMap::new();
        for (frame, sides) in frames_at_the_root(profile, runs_before) {
            let name = plain_name(tables, frame);
            if let Some(stem) = stem(name).filter(|_| !SURE_ROOT.is_match(name)) {
                doubtful.entry(stem).or_default().push((name, sides.before && sides.after));
            }
        }
        for (stem, names) in doubtful {
            let on_both_sides = names.iter().filter(|(_, is_on_both)| *is_on_both).count();
            if on_both_sides * 2 < names.len() {
                self.0.extend(names.into_iter().map(|(name, _)| (name.into(), stem.into())));
            }
        }
        for (frame, _) in tables.frames.iter() {
            let name = plain_name(tables, frame);
            if name.contains(" (") && SURE_ROOT.is_match(name) {
                self.0.insert(name.into(), ID.replace_all(name, "").into());
            }
        }
    }
}

/// The frames that have nothing but possible processes and threads above them, and on which sides.
fn frames_at_the_root(profile: &Profile, runs_before: usize) -> HashMap<FrameId, Sides<bool>> {
    let tables = &profile.tables;
    let stacks = &tables.stacks;
    let mut found: HashMap<_, Sides<bool>> = HashMap::new();
    if !tables.frames.iter().any(|(frame, _)| stem(plain_name(tables, frame)).is_some()) {
        return found;
    }
    // For each stack, the part of it that is all possible roots.
    let roots = descend(profile, |of_caller, stack, frame| {
        let can_be_root = |name| stem(name).is_some() || SURE_ROOT.is_match(name);
        let is_root = of_caller == stacks.caller(stack) && can_be_root(plain_name(tables, frame));
        if is_root { stack } else { of_caller }
    });
    let rows = profile.rows.samples.iter();
    let rooted: HashSet<_> =
        rows.map(|it| (roots[it.stack.index()], (it.time as usize) < runs_before)).collect();
    for (root, is_before) in rooted {
        // A process and a thread, and at most a CPU and a label with them.
        for frame in stacks.leaf_first(root).take(4) {
            let sides = found.entry(frame).or_default();
            sides.before |= is_before;
            sides.after |= !is_before;
        }
    }
    found
}

/// The name of a frame that is only a name and is in no module; else nothing.
fn plain_name(tables: &Tables, frame: FrameId) -> &str {
    let frame = &tables.frames[frame];
    let name = &tables.texts[frame.function];
    let start = name.split_once(" (").map_or(name, |(start, _)| start);
    if frame.verbatim && !start.contains('!') { name } else { "" }
}

/// What stands before the ` (44)` at the end of `name`.
fn stem(name: &str) -> Option<&str> {
    let (stem, id) = name.strip_suffix(')')?.rsplit_once(" (")?;
    id.parse::<u64>().ok().map(|_| stem)
}
