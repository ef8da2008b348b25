//! Writes folded text that every reader takes in the same way.

use std::array;
use std::borrow::Cow;
use std::io::Write;

use rayon::prelude::*;
use stackpipe_model::{CallTree, Column, Note, Profile, Result, StackId};

use crate::path::JoinedFrames;
use crate::{WriteOptions, output, parallel};

pub(super) fn write(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    write_columns(profile, [options.column], out)?;
    output::warn_of_losses(profile, options, "folded", &[options.column], &[Column::COUNT]);
    Ok(())
}

/// Writes `stack before after` from the first two columns of a presented profile.
pub fn write_diff(profile: &mut Profile, out: &mut dyn Write) -> Result<()> {
    write_columns(profile, [0, 1], out)
}

struct FoldedLine<const N: usize> {
    stack: StackId,
    weights: [i64; N],
}

fn write_columns<const N: usize>(
    profile: &mut Profile,
    columns: [usize; N],
    out: &mut dyn Write,
) -> Result<()> {
    output::name_empty_stacks(profile);
    let weights = columns.iter().map(|&column| profile.self_weights(column));
    let weights = weights.collect::<Result<Vec<_>>>()?;
    output::refuse_negative("folded", weights.iter().flatten().copied())?;
    let (names, warning) = portable_names(profile, N == 1);
    let line = |stack: StackId| FoldedLine {
        stack,
        weights: array::from_fn(|at| weights[at][stack.index()]),
    };
    let stacks = CallTree::new(profile).preorder().into_par_iter();
    let lines: Vec<_> = stacks.map(line).filter(|line| line.weights != [0; N]).collect();
    parallel::write_items(
        out,
        &lines,
        |joined: &mut JoinedFrames, &FoldedLine { stack, weights }, out| {
            out.write_all(joined.of(&profile.tables, stack, &names, ';').as_bytes())?;
            for (weight, column) in weights.into_iter().zip(columns) {
                out.write_all(b" ")?;
                let decimals = profile.schema.columns[column].decimals;
                output::write_weight(out, weight, decimals)?;
            }
            Ok(out.write_all(b"\n")?)
        },
    )?;
    profile.ledger.warnings.extend(warning);
    Ok(())
}

/// The frames' names by id, and a warning if one had to change. A name changes everywhere or
/// nowhere, so that it stays one frame.
fn portable_names(profile: &Profile, one_weight: bool) -> (Vec<Cow<'_, str>>, Option<Note>) {
    let tables = &profile.tables;
    let mut names = output::frame_names(tables, |name| {
        let name = output::on_one_line(name);
        if name.contains(';') { name.replace(';', ":").into() } else { name }
    });
    if one_weight && names.iter().any(|name| super::ends_in_number(name.as_bytes())) {
        for sample in &profile.rows.samples {
            let leaf = &mut names[tables.stacks.frame(sample.stack).index()];
            if super::ends_in_number(leaf.as_bytes())
                && let Some(space) = leaf.rfind(' ')
            {
                leaf.to_mut().replace_range(space..=space, "_");
            }
        }
    }
    for stack in tables.stacks.ids().filter(|&stack| tables.stacks.caller(stack).is_none()) {
        let root = &mut names[tables.stacks.frame(stack).index()];
        if root.starts_with('#') {
            root.to_mut().insert(0, '_');
        }
    }
    let warning = output::changed_names(tables, &names, "folded text");
    (names, warning)
}
