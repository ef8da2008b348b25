//! The last chunk of a segment, which holds its ledger.

use std::collections::BTreeSet;

use stackpipe_model::{Advice, Ledger, Note, NoteKind, Reason, Setting};

use crate::generated as wire;

/// The exit status of a tool that could not read all of its input.
const PARTLY_READ: u32 = 3;

/// Each note is written twice: typed, and as a line for readers that know no typed notes.
pub(crate) fn encode(ledger: Ledger) -> wire::End {
    let lines = |notes: &BTreeSet<Note>| notes.iter().map(Note::to_string).collect();
    let typed = |notes: &BTreeSet<Note>| notes.iter().map(encode_note).collect();
    let dropped = ledger.dropped.iter();
    wire::End {
        status: if ledger.unread.is_empty() { 0 } else { PARTLY_READ },
        dropped: dropped
            .map(|(why, &count)| wire::NamedCount { name: why.name(), count })
            .collect(),
        unread: lines(&ledger.unread),
        warnings: lines(&ledger.warnings),
        if_empty: lines(&ledger.if_empty),
        unread_notes: typed(&ledger.unread),
        warning_notes: typed(&ledger.warnings),
        if_empty_notes: typed(&ledger.if_empty),
    }
}

/// Adds what `end` holds to `ledger`.
pub(crate) fn decode(end: wire::End, ledger: &mut Ledger) {
    let unread = decode_notes(end.unread_notes, end.unread);
    if end.status != 0 && unread.is_empty() {
        ledger.unread(format!("the tool that wrote the stream ended with status {}", end.status));
    }
    for dropped in end.dropped {
        ledger.drop_weight(Reason::named(&dropped.name), dropped.count);
    }
    ledger.unread.extend(unread);
    ledger.warnings.extend(decode_notes(end.warning_notes, end.warnings));
    ledger.if_empty.extend(decode_notes(end.if_empty_notes, end.if_empty));
}

fn encode_note(note: &Note) -> wire::Note {
    let advice = |advice: &Advice| wire::Advice {
        setting: advice.setting.name(),
        value: advice.value.clone(),
        purpose: advice.purpose.clone(),
    };
    wire::Note {
        kind: note.kind.name(),
        input: note.input.clone(),
        setting: note.setting.map(Setting::name).unwrap_or_default(),
        text: note.text.clone(),
        advice: note.advice.iter().map(advice).collect(),
    }
}

fn decode_notes(typed: Vec<wire::Note>, lines: Vec<String>) -> Vec<Note> {
    if typed.is_empty() {
        lines.into_iter().map(|line| NoteKind::Other.note(line)).collect()
    } else {
        typed.into_iter().map(decode_note).collect()
    }
}

/// A setting of a later release stays in the text, and the advice to give one is left out.
fn decode_note(note: wire::Note) -> Note {
    let setting = Setting::named(&note.setting);
    let text = if setting.is_none() && !note.setting.is_empty() {
        format!("`{}` {}", note.setting, note.text)
    } else {
        note.text
    };
    let advice = |advice: wire::Advice| {
        Some(Setting::named(&advice.setting)?.to(advice.value).so(advice.purpose))
    };
    Note {
        input: note.input,
        text,
        kind: NoteKind::named(&note.kind),
        setting,
        advice: note.advice.into_iter().filter_map(advice).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ledger() -> Ledger {
        let mut ledger = Ledger::default();
        ledger.drop_weight(Reason::Filtered(Setting::Exclude), 7);
        ledger.unread.insert(NoteKind::Damage.note("line 3 is cut").of_input("a.folded"));
        ledger.warn(NoteKind::Unmatched.note("`x` matches nothing").about(Setting::RootAt));
        let advice = Setting::View.to("wall").so("to see waits");
        ledger.if_empty.insert(NoteKind::Empty.note("there are no samples").advise(advice));
        ledger
    }

    fn decoded(end: wire::End) -> Ledger {
        let mut ledger = Ledger::default();
        decode(end, &mut ledger);
        ledger
    }

    #[test]
    fn notes_keep_their_types() {
        assert_eq!(decoded(encode(ledger())), ledger());
    }

    #[test]
    fn lines_alone_give_notes_of_no_known_kind() {
        let end = wire::End { unread_notes: Vec::new(), ..encode(ledger()) };
        assert_eq!(decoded(end).unread, [NoteKind::Other.note("a.folded: line 3 is cut")].into());
    }

    #[test]
    fn a_note_of_a_later_release_is_kept() {
        let mut end = encode(ledger());
        end.warning_notes[0].kind = "new_kind".into();
        end.warning_notes[0].setting = "new_setting".into();
        let expected = NoteKind::Other.note("`new_setting` `x` matches nothing");
        assert_eq!(decoded(end).warnings, [expected].into());
    }
}
