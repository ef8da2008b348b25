//! Writes each stack as often as it weighs.

use std::io::Write;

use stackpipe_model::{
    CallTree, Column, Error, FrameId, Profile, Result, Setting, StackId, StackMemo, units,
};

use super::LITERAL;
use super::site::{self, Site};
use crate::{WriteOptions, output};

const HEADER: &str = "Call Site\n";
const MOST_BYTES: i64 = 1 << 30;

pub(super) fn write(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    output::name_empty_stacks(profile);
    let weights = profile.self_weights(options.column)?;
    output::refuse_negative("kc", weights.iter().copied())?;
    output::refuse_fractions("kc", &profile.schema.columns[options.column])?;
    let names = output::frame_names(&profile.tables, output::on_one_line);
    let lines: Vec<_> = names.iter().map(|name| line(name)).collect();
    refuse_endless(profile, &weights, &lines)?;
    profile.ledger.warnings.extend(output::changed_names(&profile.tables, &names, "kc"));
    output::warn_of_losses(profile, options, "kc", &[options.column], &[Column::COUNT]);
    let mut listing = String::new();
    output::buffered(out, |out| {
        for stack in
            CallTree::new(profile).preorder().into_iter().filter(|it| weights[it.index()] > 0)
        {
            listing.replace_range(.., HEADER);
            listing.extend(profile.tables.stacks.leaf_first(stack).map(|it| &*lines[it.index()]));
            (0..weights[stack.index()]).try_for_each(|_| out.write_all(listing.as_bytes()))?;
        }
        // PerfView stores a stack only when it meets the next header.
        Ok(out.write_all(HEADER.as_bytes())?)
    })
}

fn line(name: &str) -> String {
    let is_plain = site::has_module(name) && !name.ends_with(':') && Site::parse(name).name == name;
    format!("{}{name}\n", if is_plain { "" } else { LITERAL })
}

fn refuse_endless(profile: &Profile, weights: &[i64], lines: &[String]) -> Result<()> {
    let mut lengths = StackMemo::new(HEADER.len() as i64);
    let add_line = |length, frame: FrameId| length + lines[frame.index()].len() as i64;
    let mut size = 0i64;
    for (stack, &weight) in (0..).map(StackId).zip(weights) {
        let length = lengths.get(&profile.tables.stacks, stack, add_line);
        size = size.saturating_add(length.saturating_mul(weight));
    }
    if size > MOST_BYTES {
        let error = Error::PastLimit(format!(
            "kc repeats a stack once per unit of weight, which would take {} (the limit is {})",
            units::bytes(size),
            units::bytes(MOST_BYTES)
        ));
        return Err(
            error.advise(Setting::To.to("wt").so("or profiler-tab, which PerfView opens too"))
        );
    }
    Ok(())
}
