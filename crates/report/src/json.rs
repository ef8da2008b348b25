//! The frame of every JSON report.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};
use stackpipe_model::{Ledger, Note, Result, file_name};
use stackpipe_text::escape;

use crate::notes;

#[derive(Serialize)]
struct WithLedger<'a, T> {
    #[serde(flatten)]
    document: &'a T,
    ledger: Value,
}

/// Writes `document`, an object, as indented JSON, with `ledger` as its last member.
pub fn write_json(out: &mut dyn Write, document: &impl Serialize, ledger: &Ledger) -> Result<()> {
    let left_out = ledger.dropped.iter();
    let left_out =
        left_out.map(|(reason, weight)| json!({"reason": reason.name(), "weight": weight}));
    let ledger = json!({
        "unread": Value::from_iter(ledger.unread.iter().map(note)),
        "warnings": Value::from_iter(ledger.warnings.iter().map(note)),
        "left_out": Value::from_iter(left_out),
    });
    serde_json::to_writer_pretty(escape::Json(&mut *out), &WithLedger { document, ledger })
        .map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}

fn note(note: &Note) -> Value {
    json!({
        "kind": note.kind.name(),
        "input": (!note.input.is_empty()).then(|| file_name(&note.input)),
        "setting": note.setting.map(|setting| setting.name()),
        "message": notes::message(note),
    })
}
