//! Writes the tree, with the calls of a profile that has them.

use std::io::Write;

use stackpipe_model::{CallTree, Column, Profile, Result};
use stackpipe_text::escape::csv_cell;

use super::{CALLS, HEADER};
use crate::WriteOptions;
use crate::output::{self, write_weight};

pub(super) fn write(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    output::name_empty_stacks(profile);
    let time = options.column;
    let own = profile.self_weights(time)?;
    let totals = profile.total_weights(time)?;
    output::refuse_negative("profiler-tab", own.iter().copied())?;
    let calls_at = profile.schema.columns.iter().position(|column| column.name == CALLS);
    let calls = calls_at.map_or(Ok(vec![0; own.len()]), |column| profile.self_weights(column))?;
    let kept = [time, calls_at.unwrap_or(time)];
    output::warn_of_losses(profile, options, "profiler-tab", &kept, &[Column::COUNT]);
    let decimals = kept.map(|column| profile.schema.columns[column].decimals);
    let names = output::frame_names(&profile.tables, output::on_one_line);
    profile.ledger.warnings.extend(output::changed_names(&profile.tables, &names, "profiler-tab"));
    let cells: Vec<_> = names.iter().map(|name| name_cells(name)).collect();
    let unused = "\t".repeat(HEADER.len() - 9) + "\n";

    output::buffered(out, |out| {
        writeln!(out, "{}", HEADER.join("\t"))?;
        for (order, (stack, depth)) in (1..).zip(CallTree::new(profile).walk()) {
            let own = own[stack.index()];
            let total = totals[stack.index()];
            let share = |part| (i128::from(part) * 10_000 / i128::from(totals[0].max(1))) as i64;
            let calls = (calls[stack.index()], decimals[1]);
            for (value, decimals) in
                [(order, 0), calls, (share(total), 2), (share(own), 2), (depth as i64, 0)]
            {
                write_weight(out, value, decimals)?;
                out.write_all(b"\t")?;
            }
            let frame = profile.tables.stacks.frame(stack).index();
            let name = if depth == 0 { &root_cells(&names[frame]) } else { &cells[frame] };
            out.write_all(output::indent(depth).as_bytes())?;
            out.write_all(name.as_bytes())?;
            for value in [total, own] {
                out.write_all(b"\t")?;
                write_weight(out, value, decimals[0])?;
            }
            out.write_all(unused.as_bytes())?;
        }
        Ok(())
    })
}

/// The Function and Module cells of a row that is no root.
fn name_cells(name: &str) -> String {
    let is_whole = |part: &str| !part.is_empty() && part.trim() == part;
    match name.split_once('!').filter(|&(module, function)| is_whole(module) && is_whole(function))
    {
        Some((module, function)) => format!("{}\t{}", cell(function), cell(module)),
        None => root_cells(name),
    }
}

/// Readers ignore a root's module, so its whole name goes in Function.
fn root_cells(name: &str) -> String {
    cell(name) + "\t"
}

/// The format has no quoting, but spreadsheets do; a space keeps a leading quote from opening any.
fn cell(text: &str) -> String {
    format!("{}{}", if text.starts_with('"') { " " } else { "" }, csv_cell(text))
}
