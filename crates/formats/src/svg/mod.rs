//! Flame graphs, flame charts and differential flame graphs, with their roots at the top.

mod axis;
pub(crate) mod colour;
mod label;
mod layout;
mod page;

use std::io::Write;

use axis::Axis;
use colour::Hue;
use layout::Bars;
use page::{Appearance, FixedPercent, Page};
use stackpipe_model::{Column, Error, Frame, NoteKind, Profile, Result, StackId, Tables, units};

use crate::{Format, WriteOptions, Writer, order, output};

pub(crate) const FORMAT: Format = Format {
    name: "svg",
    about: "a flame graph to search and zoom in a browser",
    extensions: &["svg"],
    reader: None,
    writer: Some(Writer { timeline: true, ..Writer::of_stacks(write) }),
};

const DIFF_LEGEND: &str = "red: grew · blue: shrank · deepest: new or gone · width: before + after";

fn write(profile: &mut Profile, options: &WriteOptions, out: &mut dyn Write) -> Result<()> {
    output::name_empty_stacks(profile);
    let column = profile.schema.columns[options.column].clone();
    let total = profile.rows.total(options.column)?;
    let mut axis = None;
    let bars = if options.timeline {
        output::refuse_negative("svg", profile.rows.iter().map(|(_, it)| it[options.column]))?;
        let groups = order::groups(profile, options);
        let rows: Vec<_> = groups.into_iter().flat_map(|group| group.rows).collect();
        axis = Some(Axis::new(profile, options.column, &rows, total));
        Bars::by_time(profile, options.column, &rows, total)
    } else {
        refuse_negative_stacks(profile, options.column)?;
        Bars::by_name(profile, &profile.total_weights(options.column)?)
    };
    let omission = note_omission(profile, &bars);
    let tables = &profile.tables;
    let hue = |stack| Hue::of(leaf(tables, stack).kind, leaf_name(tables, stack));
    let legend = colour::legend(bars.list.iter().map(|bar| hue(bar.stack)));
    let caption = axis.as_ref().map(|axis| axis.caption.into());
    let page = Page {
        title: format!("{}: {}", heading(profile, options), units::amount(total, &column)),
        lines: [profile.schema.origin.describe(), legend, omission, caption]
            .into_iter()
            .flatten()
            .collect(),
        axis,
        total,
        bars: bars.list,
    };
    page.write(out, |stack, weight| {
        let name = leaf_name(tables, stack);
        let share = FixedPercent::<2>::of(weight, total);
        let details = format!("{}, {share}", counted(weight, &column));
        Appearance { name, details, colour: hue(stack).shade(name) }
    })?;
    output::warn_of_losses(profile, options, "svg", &[options.column], &[&column.unit]);
    Ok(())
}

/// Draws the change from the first column of a presented profile to the second, which has the same
/// unit and decimals. A frame is as wide as both together, so one that vanished is still there.
pub fn write_diff(profile: &mut Profile, title: Option<&str>, out: &mut dyn Write) -> Result<()> {
    output::name_empty_stacks(profile);
    for column in [0, 1] {
        refuse_negative_stacks(profile, column)?;
    }
    let before = profile.total_weights(0)?;
    let after = profile.total_weights(1)?;
    let both = before.iter().zip(&after).map(|(before, &after)| before.checked_add(after));
    let both = both.collect::<Option<Vec<_>>>().ok_or(Error::Overflow)?;
    let bars = Bars::by_name(profile, &both);
    let omission = note_omission(profile, &bars);
    let column = &profile.schema.columns[1];
    let change_of = |stack: StackId| change(before[stack.index()], after[stack.index()], column);
    let heading = title.unwrap_or("Differential flame graph");
    let page = Page {
        title: format!("{heading}: {}", change_of(StackId::NONE)),
        lines: std::iter::once(DIFF_LEGEND.into()).chain(omission).collect(),
        axis: None,
        total: both[0],
        bars: bars.list,
    };
    page.write(out, |stack, _| Appearance {
        name: leaf_name(&profile.tables, stack),
        details: change_of(stack),
        colour: colour::of_change(before[stack.index()], after[stack.index()]),
    })
}

/// A row may be negative if the others of its stack make up for it.
fn refuse_negative_stacks(profile: &Profile, column: usize) -> Result<()> {
    if profile.rows.iter().all(|(_, values)| values[column] >= 0) {
        return Ok(());
    }
    output::refuse_negative("svg", profile.self_weights(column)?)
}

fn heading(profile: &Profile, options: &WriteOptions) -> String {
    let kind = if options.timeline { "chart" } else { "graph" };
    match (&options.title, profile.schema.title.as_str()) {
        (Some(title), _) => title.clone(),
        (None, "") => format!("Flame {kind}"),
        (None, measure) => format!("{measure} flame {kind}"),
    }
}

/// Warns of the frames that a limit kept out of the picture, and returns the same words for it.
fn note_omission(profile: &mut Profile, bars: &Bars) -> Option<String> {
    if bars.omitted == 0 {
        return None;
    }
    let text = format!(
        "the picture lacks {} of its narrowest or deepest frames, so that a browser can open it; \
         their weight is in their callers",
        units::count(bars.omitted)
    );
    profile.ledger.warn(NoteKind::FormatLoss.note(&text));
    Some(text)
}

fn leaf(tables: &Tables, stack: StackId) -> &Frame {
    &tables.frames[tables.stacks.frame(stack)]
}

fn leaf_name(tables: &Tables, stack: StackId) -> &str {
    &tables.texts[leaf(tables, stack).function]
}

/// `300 → 330, +10.0%`.
fn change(before: i64, after: i64, column: &Column) -> String {
    let verdict = match (before, after) {
        _ if before == after => "unchanged".into(),
        (0, _) => "new".into(),
        (_, 0) => "gone".into(),
        _ => format!("{:+.1}%", 100.0 * (after - before) as f64 / before as f64),
    };
    format!("{} → {}, {verdict}", units::weight(before, column), units::weight(after, column))
}

/// `6,320 samples`, or `1.5 s`.
fn counted(weight: i64, column: &Column) -> String {
    if column.unit == Column::COUNT {
        units::amount(weight, column)
    } else {
        units::weight(weight, column)
    }
}
