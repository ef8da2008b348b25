//! Redacts a whole recording or profile, whose tables are complete.

use stackpipe_model::{
    Detail, Events, Importer, Process, ProcessId, Profile, Recording, Selection, Tables,
};

use crate::role::Role;
use crate::tables::join;
use crate::{FieldRoles, Redactor};

impl Redactor {
    /// Learns the name of the machine of `recording`.
    pub fn learn_recording(&mut self, recording: &Recording) {
        self.learn_as(Role::Machine, &recording.machine);
    }

    /// `events`, redacted. Their selections keep the same processes as before.
    pub fn events<'a>(self, mut events: Events<'a>) -> Events<'a> {
        let Events { recording, tables, ledger, .. } = &mut events;
        let matches = mark_command_lines(&mut recording.selections, tables);
        self.tables(tables);
        for Match { process: id, mark } in matches {
            let process = tables.processes[id];
            let line = format!("{} {mark}", &tables.texts[process.command_line]);
            let command_line = tables.texts.intern(&line);
            tables.processes.replace(id, Process { command_line, ..process });
        }
        self.recording(recording);
        self.ledger(ledger);
        let mut roles = FieldRoles::default();
        events.edited(move |tables, batch| {
            for event in &mut batch.events {
                if let Detail::Cost(cost) = &mut event.detail {
                    join(&mut cost.subject, &tables.texts);
                    join(&mut cost.variant, &tables.texts);
                }
            }
            self.payloads(batch, tables, &mut roles)
        })
    }

    /// Redacts `profile`, which has been selected. Stacks that become equal get one id.
    pub fn profile(&self, profile: &mut Profile) {
        let mut redacted = std::mem::take(&mut profile.tables);
        self.tables(&mut redacted);
        let mut importer = Importer::default();
        for sample in &mut profile.rows.samples {
            *sample = importer.sample(&redacted, &mut profile.tables, sample);
        }
        importer.symbols(&redacted, &mut profile.tables);
        self.ledger(&mut profile.ledger);
        let schema = &mut profile.schema;
        schema.title = self.text(&schema.title);
        schema.origin.input = self.text(&schema.origin.input);
        schema.origin.choices = schema.origin.choices.iter().map(|it| self.text(it)).collect();
    }

    fn recording(&self, recording: &mut Recording) {
        recording.machine = self.text_as(Role::Machine, &recording.machine);
        recording.input = self.text(&recording.input);
        for selection in &mut recording.selections {
            for name in &mut selection.processes {
                *name = self.text(name);
            }
            if let Some(between) = &mut selection.between {
                between.start = self.text(&between.start);
                between.stop = self.text(&between.stop);
            }
        }
    }
}

/// A process whose command line holds the text of a selection.
struct Match {
    process: ProcessId,
    /// What the selection looks for from now on.
    mark: String,
}

/// The text that a selection looks for goes with the arguments, so a mark takes its place.
fn mark_command_lines(selections: &mut [Selection], tables: &Tables) -> Vec<Match> {
    let mut matches = Vec::new();
    let texts = selections.iter_mut().filter_map(|selection| selection.command_line.as_mut());
    for (number, text) in (1..).zip(texts) {
        let mark = format!("[selected {number}]");
        let running = tables.processes.iter().filter(|(_, process)| process.runs(text, tables));
        matches.extend(running.map(|(process, _)| Match { process, mark: mark.clone() }));
        *text = mark;
    }
    matches
}
