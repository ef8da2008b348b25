//! Removes what keeps runs from lining up: names of columns, and ids that differ in every run.

use std::sync::LazyLock;

use regex::Regex;
use stackpipe_model::{Column, Error, Frame, FrameId, FrameKind, Interner, Profile, Result};

use crate::rewrite::rewrite;

const UNNAMED: &str = "?!?";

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

/// Takes process ids, thread ids and absolute addresses out of the names of a presented `profile`.
pub(super) fn remove_ids(profile: &mut Profile) {
    let tables = &mut profile.tables;
    let frames = tables.frames.values();
    let mut rename = |frame: &Frame| match without_ids(&tables.texts[frame.function]) {
        Some(name) => tables.texts.intern(&name),
        None => frame.function,
    };
    let names: Vec<_> = frames.iter().map(&mut rename).collect();
    if frames.iter().map(|frame| &frame.function).eq(&names) {
        return;
    }
    // As in any presented profile, a name is one frame, and so is a run of unnamed frames.
    let mut kinds = vec![FrameKind::Unknown; tables.texts.count()];
    for (frame, name) in frames.iter().zip(&names) {
        kinds[name.index()] = kinds[name.index()].max(frame.kind);
    }
    tables.frames = Interner::default();
    let mut new = vec![FrameId::NONE];
    new.extend(
        names[1..]
            .iter()
            .map(|&name| tables.frames.intern(Frame::named(kinds[name.index()], name))),
    );
    let unnamed = tables.texts.find(UNNAMED);
    let is_one_to_one = tables.frames.values().len() == names.len();
    if is_one_to_one && unnamed.is_none() {
        return;
    }
    rewrite(profile, |stacks, (caller, ()), _, old| {
        let frame = new[old.index()];
        let is_run = Some(names[old.index()]) == unnamed && stacks.frame(caller) == frame;
        (if is_run { caller } else { stacks.push(caller, frame) }, ())
    });
}

fn without_ids(name: &str) -> Option<String> {
    if is_absolute_address(name) {
        return Some(UNNAMED.into());
    }
    (name.contains(" (") && !is_code(name)).then(|| ID.replace_all(name, "").into_owned())
}

fn is_code(name: &str) -> bool {
    name.split_once(" (").is_some_and(|(start, _)| start.contains('!'))
}

fn is_absolute_address(name: &str) -> bool {
    let digits = name.strip_prefix("?!").unwrap_or(name).strip_prefix("0x");
    digits.is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit() || b == b'`'))
}
