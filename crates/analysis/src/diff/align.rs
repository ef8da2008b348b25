//! Removes what keeps runs from lining up: names of columns, and ids that differ in every run.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use stackpipe_model::{Column, Error, Frame, FrameId, FrameKind, Grain, Profile, Result};

use crate::present::{Presentation, present};
use crate::rewrite::replace_frames;

/// The name of the column to compare, which all `runs` then have in one unit. Without a `wanted`
/// one it is a run's default; formats call one measure by different names, so if no name is common
/// to all, the defaults are compared.
pub(super) fn agree_on_column(
    runs: &mut [Profile],
    wanted: Option<&str>,
) -> Result<Option<String>> {
    let mut runs: Vec<_> = runs.iter_mut().filter(|run| !run.rows.is_empty()).collect();
    let pick = |run: &&mut Profile| Ok(run.schema.columns[run.schema.column(wanted)?].clone());
    let picked = runs.iter().map(pick).collect::<Result<Vec<Column>>>()?;
    let is_common = |column: &&Column| {
        let is_same = |other: &Column| other.name == column.name && other.unit == column.unit;
        runs.iter().all(|run| run.schema.columns.iter().any(is_same))
    };
    if let Some(column) = picked.iter().filter(is_common).min() {
        return Ok(Some(column.name.clone()));
    }
    let Some(first) = picked.first() else { return Ok(None) };
    for (run, column) in runs.iter_mut().zip(&picked) {
        let both = format!("{} ({}) and {} ({})", first.name, first.unit, column.name, column.unit);
        if column.unit != first.unit {
            return Err(Error::Refused(format!(
                "{both} are different units and cannot be compared; pick a weight that all inputs \
                 have with --value"
            )));
        } else if column.name != first.name {
            run.ledger.warn(format!("{both} are compared as if they measured the same"));
            let index = run.schema.column(wanted)?;
            run.schema.columns[index].name.clone_from(&first.name);
        }
    }
    Ok(Some(first.name.clone()))
}

/// `app.exe (40)`, `Thread (44)`, and PerfView's roots, which go on with arguments or CPU time.
static ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r" \(\d+\)( Args:.*| CPU=.*)?").expect("the regex is valid"));

/// The presented `profile` without process ids, thread ids and absolute addresses in its names.
pub(super) fn without_ids(mut profile: Profile, grain: Grain) -> Result<Profile> {
    let tables = &mut profile.tables;
    let mut new: Vec<_> = (0..tables.frames.values().len() as u32).map(FrameId).collect();
    let known = new.clone();
    for id in &mut new {
        let frame = tables.frames[*id];
        let name = &tables.texts[frame.function];
        if is_absolute_address(name) {
            *id = tables.frames.intern(Frame { kind: FrameKind::Native, ..Frame::default() });
        } else if name.contains(" (")
            && !is_code(name)
            && let Cow::Owned(name) = ID.replace_all(name, "")
        {
            *id = tables.named_frame(frame.kind, &name);
        }
    }
    if new == known {
        return Ok(profile);
    }
    replace_frames(&mut profile, |frame| [new[frame.index()]]);
    present(profile, &Presentation::default(), grain)
}

fn is_code(name: &str) -> bool {
    name.split_once(" (").is_some_and(|(start, _)| start.contains('!'))
}

fn is_absolute_address(name: &str) -> bool {
    let digits = name.strip_prefix("?!").unwrap_or(name).strip_prefix("0x");
    digits.is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit() || b == b'`'))
}
