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
    let own = profile.self_weights(options.column)?;
    let totals = profile.total_weights(options.column)?;
    output::refuse_negative("wt", own.iter().copied())?;
    output::refuse_fractions("wt", &profile.schema.columns[options.column])?;
    output::warn_of_losses(profile, options, "wt", &[options.column], &[Column::COUNT]);
    let mut names = output::frame_names(&profile.tables, output::on_one_line);
    profile.ledger.warnings.extend(output::changed_names(&profile.tables, &names, "wt"));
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
        let enter = |stack| OpenCall { stack, callees: tree.callees(stack).iter(), returned: 0 };
        let mut open = vec![enter(top)];
        while let Some(depth) = open.len().checked_sub(1) {
            let call = &mut open[depth];
            write_row(out, [own[call.stack.index()], call.returned], depth, name(call.stack))?;
            if let Some(&callee) = call.callees.find(|callee| totals[callee.index()] > 0) {
                call.returned += totals[callee.index()];
                open.push(enter(callee));
            } else {
                open.pop();
            }
        }
        let total = totals[0];
        Ok(writeln!(
            out,
            "\n{total} instructions were executed in {total} events (0 from other threads)"
        )?)
    })
}

struct OpenCall<'a> {
    stack: StackId,
    /// Those that are still to be called.
    callees: std::slice::Iter<'a, StackId>,
    /// The cost of those that have returned.
    returned: i64,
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
