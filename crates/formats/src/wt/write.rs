//! Writes the call tree as one trace in which each path is called once.

use std::io::Write;

use stackpipe_model::{CallTree, Column, Profile, Result, StackId};

use crate::kc::LITERAL;
use crate::{WriteOptions, output};

pub(super) fn write(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let (own, totals) =
        (profile.self_weights(options.column)?, profile.total_weights(options.column)?);
    output::refuse_negative("wt", own.iter().copied())?;
    output::refuse_fractions("wt", &profile.schema.columns[options.column])?;
    output::warn_of_losses(profile, options, "wt", &[options.column], &[Column::COUNT]);
    let mut names = output::frame_names(&profile.tables, output::on_one_line);
    profile
        .ledger
        .warnings
        .extend(output::changed_names(&profile.tables, &names, "wt").map(Into::into));
    for name in
        names.iter_mut().filter(|it| it.starts_with(LITERAL) || super::without_result(it) != **it)
    {
        name.to_mut().insert_str(0, LITERAL);
    }
    names[0] = LITERAL.into();
    let name = |stack| &names[profile.tables.stacks.frame(stack).index()];

    // A trace has one root. Several, or none, go under a nameless one that reading takes away.
    let tree = CallTree::new(profile);
    let top = match tree.callees(StackId::NONE) {
        &[root] if own[0] == 0 => root,
        _ => StackId::NONE,
    };
    output::buffered(out, |out| {
        writeln!(out, "Tracing {} to return address 00000000", name(top))?;
        // Each open call, its remaining callees, and the cost of those that have returned.
        let mut open = vec![(top, tree.callees(top).iter(), 0)];
        while let Some(depth) = open.len().checked_sub(1) {
            let (stack, callees, returned) = &mut open[depth];
            write_row(out, [own[stack.index()], *returned], depth, name(*stack))?;
            match callees.find(|callee| totals[callee.index()] > 0) {
                Some(&callee) => {
                    *returned += totals[callee.index()];
                    open.push((callee, tree.callees(callee).iter(), 0));
                }
                None => drop(open.pop()),
            }
        }
        let total = totals[0];
        Ok(writeln!(
            out,
            "\n{total} instructions were executed in {total} events (0 from other threads)"
        )?)
    })
}

fn write_row(out: &mut impl Write, counts: [i64; 2], depth: usize, name: &str) -> Result<()> {
    let mut buffer = itoa::Buffer::new();
    for (number, width, after) in
        [(counts[0], 5usize, " "), (counts[1], 5, " ["), (depth as i64, 3, "] ")]
    {
        let digits = buffer.format(number);
        for part in [output::indent(width.saturating_sub(digits.len())), digits, after] {
            out.write_all(part.as_bytes())?;
        }
    }
    [output::indent(2 * depth), name, "\n"]
        .iter()
        .try_for_each(|it| out.write_all(it.as_bytes()))?;
    Ok(())
}
