//! What writers share: names, the choice of a column, and the word on what a format loses.

use std::borrow::Cow;
use std::io::{BufWriter, Write};

use stackpipe_model::{
    CallTree, Column, Error, FrameKind, Grain, Locations, Profile, Result, StackId, StackMemo,
    Tables, units,
};
use stackpipe_text::escape;

use crate::{WriteOptions, Writer};

impl Writer {
    /// A writer of text that has no place for labels.
    pub(crate) const fn of_stacks(
        write: fn(&mut Profile, &WriteOptions, &mut dyn Write) -> Result<()>,
    ) -> Self {
        Self {
            binary: false,
            grain: Grain::COARSE,
            locations: Locations::Dropped,
            roots_by_default: true,
            timeline: false,
            write,
        }
    }

    /// This writer for a format that keeps labels as labels.
    pub(crate) const fn with_labels(self) -> Self {
        Self { grain: Grain::LABELLED, roots_by_default: false, ..self }
    }
}

/// Runs `write` on a buffer in front of `out`.
pub(crate) fn buffered(
    out: &mut dyn Write,
    write: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(256 << 10, out);
    write(&mut out)?;
    Ok(out.flush()?)
}

/// Writes a stored weight exactly.
pub(crate) fn write_weight(out: &mut impl Write, value: i64, decimals: u32) -> Result<()> {
    match decimals {
        0 => out.write_all(itoa::Buffer::new().format(value).as_bytes())?,
        _ => out.write_all(units::decimal(value, decimals).as_bytes())?,
    }
    Ok(())
}

/// The name of each frame, by id, as `spell` gives it.
pub(crate) fn frame_names<'a>(
    tables: &'a Tables,
    spell: impl FnMut(&'a str) -> Cow<'a, str>,
) -> Vec<Cow<'a, str>> {
    tables.frames.values().iter().map(|frame| &tables.texts[frame.function]).map(spell).collect()
}

/// A warning, if `format` writes a frame under another name than its own.
pub(crate) fn changed_names(tables: &Tables, names: &[Cow<str>], format: &str) -> Option<String> {
    let pairs =
        tables.frames.iter().map(|(id, it)| (&tables.texts[it.function], &names[id.index()]));
    let (old, new) = pairs.filter(|(old, new)| old != *new).min()?;
    let spell =
        |c: char| if escape::is_unsafe(c) { c.escape_default().to_string() } else { c.into() };
    let old: String = old.chars().map(spell).collect();
    Some(format!(
        "{format} cannot hold every name: `{old}` is written as `{new}`; pprof and jsonl can"
    ))
}

/// `name` as far as a line of text can hold it.
pub(crate) fn on_one_line(name: &str) -> Cow<'_, str> {
    escape::printable(Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or("?"))
}

/// Gives the rows with an empty stack the frame `[no stack]`, so that their weight is not lost.
pub(crate) fn name_empty_stacks(profile: &mut Profile) {
    for sample in profile.rows.samples.iter_mut().filter(|sample| sample.stack.is_none()) {
        sample.stack = crate::collect::call(&mut profile.tables, StackId::NONE, Tables::NO_STACK);
    }
}

/// The user's title, else the profile's, else the column's name.
pub(crate) fn title(profile: &Profile, options: &WriteOptions) -> String {
    let own = Some(&profile.schema.title).filter(|title| !title.is_empty());
    options.title.as_ref().or(own).unwrap_or(&profile.schema.columns[options.column].name).clone()
}

/// Refuses weights below zero on behalf of `format`.
pub(crate) fn refuse_negative(format: &str, weights: impl IntoIterator<Item = i64>) -> Result<()> {
    if weights.into_iter().any(|weight| weight < 0) {
        return Err(Error::Refused(format!(
            "{format} cannot hold negative weights; use --to pprof, csv or jsonl"
        )));
    }
    Ok(())
}

/// Refuses a column with fractions on behalf of `format`.
pub(crate) fn refuse_fractions(format: &str, column: &Column) -> Result<()> {
    if column.decimals > 0 {
        return Err(Error::Refused(format!(
            "{format} cannot hold fractional weights; use --to folded, speedscope or csv"
        )));
    }
    Ok(())
}

/// Says in one line what `format` loses: the columns not `kept`, and any unit but `units`.
pub(crate) fn warn_of_losses(
    profile: &mut Profile,
    options: &WriteOptions,
    format: &str,
    kept: &[usize],
    units: &[&str],
) {
    let columns = &profile.schema.columns;
    let Column { name, unit, .. } = &columns[options.column];
    // The CPU view's two columns are one measure in two units.
    let is_cpu = columns.iter().map(|column| &column.name).eq(["samples", "cpu"]);
    let has_weight = |index: usize| profile.rows.iter().any(|(_, values)| values[index] != 0);
    let others = (0..columns.len()).filter(|&it| !is_cpu && !kept.contains(&it) && has_weight(it));
    let others = others.map(|it| columns[it].name.as_str()).collect::<Vec<_>>().join(", ");
    let lost = match (others.is_empty(), units.contains(&unit.as_str())) {
        _ if options.column_chosen => return,
        (true, true) => return,
        (true, false) => "the unit".into(),
        (false, true) => others,
        (false, false) => format!("the unit and {others}"),
    };
    profile.ledger.warn(format!(
        "the weights are {name} ({unit}); {format} has no place for {lost}, but pprof and csv do"
    ));
}

/// The rows under one root of `--group-by`.
pub(crate) struct Group {
    /// The stack of the root frames; empty for the rows that have none.
    pub(crate) root: StackId,
    /// In order of time for a timeline, else of stack.
    pub(crate) rows: Vec<u32>,
}

/// The numbers of the rows: in order of time for a timeline, else of stack.
pub(crate) fn ordered_rows(profile: &Profile, options: &WriteOptions) -> Vec<u32> {
    let samples = &profile.rows.samples;
    let mut order = match options.timeline && !profile.schema.timed {
        true => (0..samples.len() as u32).collect(),
        false => profile.sorted_rows(),
    };
    if options.timeline && profile.schema.timed {
        order.sort_by_key(|&row| samples[row as usize].time);
    }
    order
}

/// The rows of `profile` by root, in order of name.
pub(crate) fn groups(profile: &Profile, options: &WriteOptions) -> Vec<Group> {
    let Profile { tables, rows, .. } = profile;
    let is_root = |stack| {
        let frame = &tables.frames[tables.stacks.frame(stack)];
        frame.kind == FrameKind::Marker && &tables.texts[frame.function] != Tables::BROKEN
    };
    let mut groups = vec![Group { root: StackId::NONE, rows: Vec::new() }];
    let mut group_of = hashbrown::HashMap::new();
    let tree = CallTree::new(profile);
    for (root, depth) in tree.walk_where(is_root) {
        if depth < options.root_frames {
            group_of.insert((tables.stacks.caller(root), tables.stacks.frame(root)), groups.len());
            groups.push(Group { root, rows: Vec::new() });
        }
    }
    // The fold carries the group so far, and whether the frames so far were all roots.
    let mut memo = StackMemo::new((0, true));
    for row in ordered_rows(profile, options) {
        let stack = rows.samples[row as usize].stack;
        let (group, _) = memo.get(&tables.stacks, stack, |(group, open), frame| {
            let inner = open.then(|| group_of.get(&(groups[group].root, frame))).flatten();
            inner.map_or((group, false), |&inner| (inner, true))
        });
        groups[group].rows.push(row);
    }
    groups.retain(|group| !group.rows.is_empty());
    groups
}

/// The frames of one stack after another. Moving to a stack costs only the frames that differ.
#[derive(Default)]
pub(crate) struct Path {
    /// The current stack and its callers, root first.
    pub(crate) stacks: Vec<StackId>,
    entered: Vec<StackId>,
}

impl Path {
    /// Moves to `stack`, and returns how many frames it shares with the last one. `leave` is
    /// called for each of the others, innermost first.
    pub(crate) fn move_to(
        &mut self,
        tables: &Tables,
        mut stack: StackId,
        mut leave: impl FnMut(StackId),
    ) -> usize {
        // A caller's id is smaller than its callee's, so the larger id cannot be shared.
        loop {
            let last = self.stacks.last().copied().unwrap_or_default();
            if last == stack {
                break;
            } else if last > stack {
                leave(last);
                self.stacks.pop();
            } else {
                self.entered.push(stack);
                stack = tables.stacks.caller(stack);
            }
        }
        let shared = self.stacks.len();
        self.stacks.extend(self.entered.drain(..).rev());
        shared
    }
}

/// The text of one stack after another: each frame's piece, root first.
#[derive(Default)]
pub(crate) struct Joined {
    path: Path,
    text: String,
    ends: Vec<usize>,
}

impl Joined {
    /// The `pieces` of the frames of `stack`, with `separator` between them.
    pub(crate) fn of(
        &mut self,
        tables: &Tables,
        stack: StackId,
        pieces: &[impl AsRef<str>],
        separator: char,
    ) -> &str {
        let shared = self.path.move_to(tables, stack, |_| {});
        self.ends.truncate(shared);
        self.text.truncate(self.ends.last().copied().unwrap_or(0));
        for &stack in &self.path.stacks[shared..] {
            if !self.ends.is_empty() {
                self.text.push(separator);
            }
            self.text += pieces[tables.stacks.frame(stack).index()].as_ref();
            self.ends.push(self.text.len());
        }
        &self.text
    }
}

/// `width` spaces, up to a limit that keeps the size of a deep tree linear.
pub(crate) fn indent(width: usize) -> &'static str {
    const SPACES: &str = match str::from_utf8(&[b' '; 128]) {
        Ok(spaces) => spaces,
        Err(_) => "",
    };
    &SPACES[..width.min(SPACES.len())]
}
