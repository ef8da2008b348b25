//! Redacts the texts that ids stand for.

use stackpipe_model::{FrameId, LabelValue, Tables, TextId, Texts, file_name};

use crate::Redactor;
use crate::role::Role;

impl Redactor {
    /// Learns the names in `tables`.
    pub fn learn_tables(&mut self, tables: &Tables) {
        for (id, role) in (0..).map(TextId).zip(roles(tables)) {
            self.learn_as(role, &tables.texts[id]);
        }
    }

    /// The frames whose symbols cannot be found afterwards, because the name of their module's
    /// file or PDB changes.
    pub fn frames_to_name_first(&self, tables: &Tables) -> Vec<FrameId> {
        let changes = |path: TextId| {
            let path = &tables.texts[path];
            file_name(&self.text(path)) != file_name(path)
        };
        let modules = tables.modules.values().iter();
        let is_renamed: Vec<_> =
            modules.map(|it| changes(it.path) || changes(it.pdb_name)).collect();
        let frames = tables.frames.iter().filter(|(_, frame)| is_renamed[frame.module.index()]);
        frames.map(|(id, _)| id).collect()
    }

    /// Learns from the symbols in `tables`, and redacts them. The rest has been redacted.
    pub fn symbols(&mut self, tables: &mut Tables) {
        let mut is_of_symbol = vec![false; tables.texts.count()];
        for symbol in tables.symbols.values().flatten() {
            is_of_symbol[symbol.function.index()] = true;
            is_of_symbol[symbol.file.index()] = true;
        }
        for (id, _) in (0..).map(TextId).zip(&is_of_symbol).filter(|(_, is_one)| **is_one) {
            self.learn(&tables.texts[id]);
        }
        edit_texts(tables, |id, text| match is_of_symbol[id.index()] {
            true => self.text(text),
            false => text.into(),
        });
    }

    /// Redacts every text in `tables`.
    pub(crate) fn tables(&self, tables: &mut Tables) {
        let roles = roles(tables);
        edit_texts(tables, |id, text| self.text_as(roles[id.index()], text));
        tables.event_types.edit(|event_type| {
            event_type.provider = self.text(&event_type.provider);
            event_type.name = self.text(&event_type.name);
            for field in &mut event_type.fields {
                field.name = self.text(&field.name);
            }
        });
    }
}

/// Replaces each text with what `edit` makes of it. All ids stay valid.
fn edit_texts(tables: &mut Tables, edit: impl Fn(TextId, &str) -> String) {
    let mut texts = Texts::default();
    for id in (1..tables.texts.count() as u32).map(TextId) {
        texts.push(&edit(id, &tables.texts[id]));
    }
    tables.texts = texts;
    join_equal_texts(tables);
}

/// The role of each text, by id.
fn roles(tables: &Tables) -> Vec<Role> {
    let mut roles = vec![Role::Other; tables.texts.count()];
    for label in tables.labels.values().iter().flatten() {
        let role = Role::of(&tables.texts[label.key]);
        if let LabelValue::Text(value) = label.value
            && role != Role::Other
        {
            roles[value.index()] = role;
        }
    }
    for (_, process) in tables.processes.iter() {
        // A name with spaces, such as `Secure System`, can stand in for the command line.
        if process.command_line != process.name {
            roles[process.command_line.index()] = Role::CommandLine;
        }
    }
    roles
}

/// Lets `id` be the first of the ids that now have its text, since consumers compare ids.
pub(crate) fn join(id: &mut TextId, texts: &Texts) {
    *id = texts.find(&texts[*id]).unwrap_or(*id);
}

fn join_equal_texts(tables: &mut Tables) {
    let texts = &tables.texts;
    tables.modules.edit(|module| {
        join(&mut module.name, texts);
        join(&mut module.path, texts);
        join(&mut module.pdb_name, texts);
    });
    tables.frames.edit(|frame| {
        join(&mut frame.function, texts);
        join(&mut frame.file, texts);
    });
    tables.processes.edit(|process| join(&mut process.name, texts));
    tables.threads.edit(|thread| join(&mut thread.name, texts));
    tables.labels.edit(|labels| {
        for label in labels {
            join(&mut label.key, texts);
            if let LabelValue::Text(value) = &mut label.value {
                join(value, texts);
            }
        }
    });
    for symbol in tables.symbols.values_mut().flatten() {
        join(&mut symbol.function, texts);
        join(&mut symbol.file, texts);
    }
}
