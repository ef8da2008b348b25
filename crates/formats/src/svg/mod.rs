//! Flame graphs, flame charts and differential flame graphs. inferno draws them.

mod colour;
mod draw;
mod layout;

use std::io::Write;

use draw::{Look, Picture};
use stackpipe_model::{Column, Error, Profile, Result, StackId, units};

use crate::{Format, WriteOptions, Writer, output};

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
    let (kind, spans) = if options.timeline {
        output::refuse_negative("svg", profile.rows.iter().map(|(_, it)| it[options.column]))?;
        ("flame chart", layout::by_time(profile, options, total))
    } else {
        output::refuse_negative("svg", profile.self_weights(options.column)?)?;
        ("flame graph", layout::by_name(profile, &profile.total_weights(options.column)?))
    };
    let what = Some(&profile.schema.title).filter(|title| !title.is_empty());
    let heading = options.title.clone().unwrap_or_else(|| match what {
        Some(what) => format!("{what} {kind}"),
        None => format!("F{}", &kind[1..]),
    });
    let tables = &profile.tables;
    let code = |stack| {
        let frame = &tables.frames[tables.stacks.frame(stack)];
        let name = &tables.texts[frame.function];
        (name, colour::kind_of(frame.kind, name))
    };
    let picture = Picture {
        title: format!("{heading}: {}", units::amount(total, &column)),
        legend: colour::legend(spans.iter().map(|span| code(span.stack).1)),
        unit: unit(&column).into(),
        decimals: column.decimals,
        total,
        spans,
    };
    picture.draw(out, |stack| {
        let (name, kind) = code(stack);
        Look { label: name.into(), colour: colour::of_code(kind, name) }
    })?;
    output::warn_of_losses(profile, options, "svg", &[options.column], &[&column.unit]);
    Ok(())
}

/// Draws the change from the first column of a presented profile to the second, which has the same
/// unit and decimals. A frame is as wide as both together, so one that vanished is still there.
pub fn write_diff(profile: &mut Profile, title: Option<&str>, out: &mut dyn Write) -> Result<()> {
    output::name_empty_stacks(profile);
    for column in [0, 1] {
        output::refuse_negative("svg", profile.self_weights(column)?)?;
    }
    let (before, after) = (profile.total_weights(0)?, profile.total_weights(1)?);
    let both = before.iter().zip(&after).map(|(before, &after)| before.checked_add(after));
    let both = both.collect::<Option<Vec<_>>>().ok_or(Error::Overflow)?;
    let column = &profile.schema.columns[1];
    let change = |stack: StackId| {
        let [before, after] = [&before, &after].map(|it| units::weight(it[stack.index()], column));
        format!("{before} → {after}")
    };
    let picture = Picture {
        title: format!(
            "{}: {}",
            title.unwrap_or("Differential flame graph"),
            change(StackId::NONE)
        ),
        legend: Some(DIFF_LEGEND.into()),
        unit: format!(
            "{}before + after",
            if column.unit == Column::COUNT { String::new() } else { format!("{} ", column.unit) }
        ),
        decimals: column.decimals,
        total: both[0],
        spans: layout::by_name(profile, &both),
    };
    let tables = &profile.tables;
    picture.draw(out, |stack| {
        let name = &tables.texts[tables.frames[tables.stacks.frame(stack)].function];
        Look {
            label: format!("{name} [{}]", change(stack)).into(),
            colour: colour::of_change(before[stack.index()], after[stack.index()]),
        }
    })
}

/// What follows a number of `column`: `samples`, `bytes`.
fn unit(column: &Column) -> &str {
    if column.unit == Column::COUNT { &column.name } else { &column.unit }
}
