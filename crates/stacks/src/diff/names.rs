//! Takes out of names what differs between equal runs: ids, addresses, and whether symbols were
//! found.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use hashbrown::HashMap;
use regex::Regex;
use stackpipe_model::{Frame, FrameId, FrameKind, Interner, NameStyle, NoteKind, Profile};

use super::roots::RootNames;
use crate::rewrite::rewrite;

const UNNAMED: &str = "?!?";

/// The classes that a JVM makes as it runs, with the counter, address or hash that follows them.
static GENERATED_CLASS: LazyLock<Regex> = LazyLock::new(|| {
    let lambda = r"(?<lambda>\$\$Lambda|LambdaForm\$\w*MH)(\$\d+)?([./+_](0x[0-9a-f]+|\d+))?\b";
    let numbered = r"(?<numbered>\$Proxy|Generated\w+Accessor)\d+";
    let enhanced = r"(?<enhanced>CGLIB\$\$)[0-9a-f]+\b";
    let hidden = r"[./]0x0000[0-9a-f]{12}\b";
    Regex::new(&[lambda, numbered, enhanced, hidden].join("|")).expect("the regex is valid")
});

/// Renames the frames of a presented `profile` so that equal runs line up. Each of the `whole`
/// modules becomes one frame.
pub(super) fn line_up(profile: &mut Profile, roots: &RootNames, whole: &BTreeSet<String>) {
    if !whole.is_empty() {
        profile.ledger.warn(NoteKind::Mismatch.note(format!(
            "only some runs have symbols for these modules, so each is compared as a whole: {}",
            Vec::from_iter(whole.iter().map(String::as_str)).join(", ")
        )));
    }
    rename(profile, |name| {
        if let Some(root) = roots.without_id(name) {
            return Some(root.into());
        }
        if is_address(name.strip_prefix("?!").unwrap_or(name)) {
            return Some(UNNAMED.into());
        }
        if let Some((module, _)) = name.split_once('!')
            && whole.contains(module)
        {
            return Some(format!("{module}!?"));
        }
        match GENERATED_CLASS.replace_all(name, "${lambda}${numbered}${enhanced}") {
            Cow::Borrowed(_) => None,
            Cow::Owned(name) => Some(name),
        }
    });
}

fn is_address(text: &str) -> bool {
    let digits = text.strip_prefix("0x");
    digits.is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit() || b == b'`'))
}

/// How much of one module has names in one run.
#[derive(Clone, Copy, Default)]
struct Naming {
    has_names: bool,
    named_self: f64,
    unnamed_self: f64,
}

impl Naming {
    /// Whether this run lacks symbols that `other` has. A few names can come without symbols, as
    /// those of jitted methods do.
    fn lacks_symbols_of(&self, other: &Self) -> bool {
        let is_nameless = !self.has_names && other.has_names;
        let is_nearly_nameless = self.unnamed_self > 9.0 * self.named_self;
        is_nameless || is_nearly_nameless && other.named_self > other.unnamed_self
    }
}

/// The modules for which only some `runs` have symbols. This is asked before they are merged, when
/// one run's symbols come to name those addresses of another that the two happen to share.
pub(super) fn modules_named_in_some(runs: &[Profile], style: NameStyle) -> BTreeSet<String> {
    let mut modules: BTreeMap<String, Vec<Naming>> = BTreeMap::new();
    for (module, naming) in runs.iter().flat_map(|run| naming_by_module(run, style)) {
        modules.entry(module).or_default().push(naming);
    }
    modules.retain(|module, runs| {
        module != "?" && runs.iter().any(|run| runs.iter().any(|it| run.lacks_symbols_of(it)))
    });
    modules.into_keys().collect()
}

fn naming_by_module(run: &Profile, style: NameStyle) -> HashMap<String, Naming> {
    let tables = &run.tables;
    let mut self_weights = vec![0.0; tables.frames.values().len()];
    for (sample, values) in run.rows.iter() {
        let weight = values[run.schema.default_column].unsigned_abs() as f64;
        self_weights[tables.stacks.frame(sample.stack).index()] += weight;
    }
    let mut modules: HashMap<String, Naming> = HashMap::new();
    for id in run.used_frames() {
        let Some(frame) = tables.expand(id).next() else { continue };
        let name = tables.frame_name(&frame, NameStyle { lines: false, ..style });
        let Some((module, function)) = name.split_once('!') else { continue };
        let naming = modules.entry_ref(module).or_default();
        if function == "?" || is_address(function) {
            naming.unnamed_self += self_weights[id.index()];
        } else {
            naming.has_names = true;
            naming.named_self += self_weights[id.index()];
        }
    }
    modules
}

/// Gives frames the names that `new_name` has for them.
fn rename(profile: &mut Profile, new_name: impl Fn(&str) -> Option<String>) {
    let tables = &mut profile.tables;
    let frames = tables.frames.values();
    let mut rename = |frame: &Frame| match new_name(&tables.texts[frame.function]) {
        Some(name) => tables.texts.intern(&name),
        None => frame.function,
    };
    let names: Vec<_> = frames.iter().map(&mut rename).collect();
    let has_unnamed = names.iter().any(|&name| tables.texts[name].ends_with("!?"));
    if !has_unnamed && frames.iter().map(|frame| &frame.function).eq(&names) {
        return;
    }
    // As in any presented profile, a name is one frame, and so is a run of unnamed frames.
    let mut kinds = vec![FrameKind::Unknown; tables.texts.count()];
    for (frame, name) in frames.iter().zip(&names) {
        kinds[name.index()] = kinds[name.index()].max(frame.kind);
    }
    tables.frames = Interner::default();
    let mut new = vec![FrameId::NONE];
    new.extend(
        names[1..]
            .iter()
            .map(|&name| tables.frames.intern(Frame::named(kinds[name.index()], name))),
    );
    let is_one_to_one = tables.frames.values().len() == names.len();
    if is_one_to_one && !has_unnamed {
        return;
    }
    let is_unnamed: Vec<_> = names.iter().map(|&name| tables.texts[name].ends_with("!?")).collect();
    rewrite(profile, |stacks, (caller, ()), _, old| {
        let frame = new[old.index()];
        let is_run = is_unnamed[old.index()] && stacks.frame(caller) == frame;
        (if is_run { caller } else { stacks.push(caller, frame) }, ())
    });
}
