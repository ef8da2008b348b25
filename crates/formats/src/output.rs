//! What writers share: names, the choice of a column, and the word on what a format loses.

use std::borrow::Cow;
use std::io::{BufWriter, Write};

use stackpipe_model::{
    Column, Error, Grain, Locations, Note, NoteKind, Profile, Result, Setting, StackId, Tables,
    units,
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

/// The name of each frame, by id, as `written` gives it.
pub(crate) fn frame_names<'a>(
    tables: &'a Tables,
    written: impl FnMut(&'a str) -> Cow<'a, str>,
) -> Vec<Cow<'a, str>> {
    tables.frames.values().iter().map(|frame| &tables.texts[frame.function]).map(written).collect()
}

/// A warning, if `format` writes a frame under another name than its own.
pub(crate) fn changed_names(tables: &Tables, names: &[Cow<str>], format: &str) -> Option<Note> {
    let pairs =
        tables.frames.iter().map(|(id, it)| (&tables.texts[it.function], &names[id.index()]));
    let (old, new) = pairs.filter(|(old, new)| old != *new).min()?;
    let shown =
        |c: char| if escape::is_unsafe(c) { c.escape_default().to_string() } else { c.into() };
    let old: String = old.chars().map(shown).collect();
    Some(NoteKind::FormatLoss.note(format!(
        "{format} cannot hold every name: `{old}` is written as `{new}`; pprof and jsonl can"
    )))
}

/// `name` as far as a line of text can hold it.
pub(crate) fn on_one_line(name: &str) -> Cow<'_, str> {
    let name = name.trim();
    escape::printable(if name.is_empty() { "?" } else { name })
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
        let error = Error::Refused(format!("{format} cannot hold negative weights"));
        return Err(error.advise(Setting::To.to("pprof, csv or jsonl")));
    }
    Ok(())
}

/// Refuses a column with fractions on behalf of `format`.
pub(crate) fn refuse_fractions(format: &str, column: &Column) -> Result<()> {
    if column.decimals > 0 {
        let error = Error::Refused(format!("{format} cannot hold fractional weights"));
        return Err(error.advise(Setting::To.to("folded, speedscope or csv")));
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
    if options.column_chosen {
        return;
    }
    let columns = &profile.schema.columns;
    let Column { name, unit, .. } = &columns[options.column];
    // The CPU view's two columns are one measure in two units.
    let is_cpu = columns.iter().map(|column| &column.name).eq(["samples", "cpu"]);
    let has_weight = |index: usize| profile.rows.iter().any(|(_, values)| values[index] != 0);
    let others = (0..columns.len()).filter(|&it| !is_cpu && !kept.contains(&it) && has_weight(it));
    let others = others.map(|it| columns[it].name.as_str()).collect::<Vec<_>>().join(", ");
    let lost = match (others.is_empty(), units.contains(&unit.as_str())) {
        (true, true) => return,
        (true, false) => "the unit".into(),
        (false, true) => others,
        (false, false) => format!("the unit and {others}"),
    };
    profile.ledger.warn(NoteKind::FormatLoss.note(format!(
        "the weights are {name} ({unit}); {format} has no place for {lost}, but pprof and csv do"
    )));
}

/// `width` spaces, up to a limit that keeps the size of a deep tree linear.
pub(crate) fn indent(width: usize) -> &'static str {
    const SPACES: &str = match str::from_utf8(&[b' '; 128]) {
        Ok(spaces) => spaces,
        Err(_) => "",
    };
    &SPACES[..width.min(SPACES.len())]
}
