//! Flame graphs, flame charts and differential flame graphs. inferno supplies the page and its
//! script.

mod colour;
mod draw;
mod layout;

use std::io::Write;

use draw::{Look, Percent, Picture};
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
        total,
        spans,
    };
    picture.draw(out, |stack, width| {
        let (name, kind) = code(stack);
        let details = format!("{}, {}", counted(width, &column), Percent::<2>::of(width, total));
        Look { name, details, colour: colour::of_code(kind, name) }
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
        let (before, after) = (before[stack.index()], after[stack.index()]);
        let verdict = match (before, after) {
            _ if before == after => "unchanged".into(),
            (0, _) => "new".into(),
            (_, 0) => "gone".into(),
            _ => format!("{:+.1}%", 100.0 * (after - before) as f64 / before as f64),
        };
        format!("{} → {}, {verdict}", units::weight(before, column), units::weight(after, column))
    };
    let picture = Picture {
        title: format!(
            "{}: {}",
            title.unwrap_or("Differential flame graph"),
            change(StackId::NONE)
        ),
        legend: Some(DIFF_LEGEND.into()),
        total: both[0],
        spans: layout::by_name(profile, &both),
    };
    let tables = &profile.tables;
    picture.draw(out, |stack, _| Look {
        name: &tables.texts[tables.frames[tables.stacks.frame(stack)].function],
        details: change(stack),
        colour: colour::of_change(before[stack.index()], after[stack.index()]),
    })
}

/// `6,320 samples`, or `1.5 s`.
fn counted(weight: i64, column: &Column) -> String {
    if column.unit == Column::COUNT {
        units::amount(weight, column)
    } else {
        units::weight(weight, column)
    }
}
