//! The notes of a ledger, as a report that is handed on may show them: without folders.

use stackpipe_model::{Note, NoteKind, file_name};

/// The text of `note`, unless it can name a folder, as notes on symbols and those of old streams do.
pub(crate) fn message(note: &Note) -> Option<&str> {
    let may_name_a_folder = matches!(note.kind, NoteKind::Symbols | NoteKind::Other);
    (!may_name_a_folder).then_some(&note.text)
}

/// `note` as one line, without the ways out, which are for whoever runs the tool.
pub(crate) fn line(note: &Note) -> String {
    let stand_in = match note.kind {
        NoteKind::Symbols => {
            "a symbol file or server could not be used; the run's messages name it"
        }
        _ => "see the run's messages",
    };
    let shown = Note {
        input: file_name(&note.input).into(),
        text: message(note).unwrap_or(stand_in).into(),
        advice: Vec::new(),
        ..*note
    };
    shown.to_string()
}
