//! What a run has to say about its result.

use std::fmt;

use enumset::{EnumSet, EnumSetType};

use crate::setting::{FieldNames, snake_case};
use crate::{Advice, Setting, Wording};

/// What a note is about.
#[derive(Debug, EnumSetType, PartialOrd, Ord)]
pub enum NoteKind {
    /// An input could not be read at all.
    Unreadable,
    /// Part of an input is damaged or cut, and was left out.
    Damage,
    /// The recording lacks records that it should have.
    LostRecords,
    /// Something was never recorded, so the result tells less than it could.
    NotRecorded,
    /// Many stacks are missing or cut.
    BrokenStacks,
    /// The input does not settle a value, so one was assumed.
    Assumed,
    /// The input contradicts itself, or was given twice.
    Inconsistent,
    /// Weight lies in functions that have no name.
    Unnamed,
    /// A symbol file or server could not be used.
    Symbols,
    /// A pattern matched nothing.
    Unmatched,
    /// Inputs differ in what they measure, or in how.
    Mismatch,
    /// The output cannot hold all of the result.
    FormatLoss,
    /// Why the result is empty.
    Empty,
    /// It came from a stream that does not give its kind.
    Other,
}

impl NoteKind {
    /// A note of this kind.
    pub fn note(self, text: impl Into<String>) -> Note {
        Note {
            input: String::new(),
            text: text.into(),
            kind: self,
            setting: None,
            advice: Vec::new(),
        }
    }

    /// Its name in `snake_case`.
    pub fn name(self) -> String {
        snake_case(&format!("{self:?}"))
    }

    /// The kind with that [`Self::name`].
    pub fn named(name: &str) -> Self {
        EnumSet::all().iter().find(|kind: &Self| kind.name() == name).unwrap_or(Self::Other)
    }
}

/// One thing that a reader of a result should know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    /// The path of the input that it is about; may be empty.
    pub input: String,
    /// The facts, in words that name no flag.
    pub text: String,
    /// What it is about.
    pub kind: NoteKind,
    /// The setting that the text follows, as in "`exclude` `x` matches nothing".
    pub setting: Option<Setting>,
    /// The ways out.
    pub advice: Vec<Advice>,
}

impl Note {
    /// This note with one more way out.
    pub fn advise(mut self, advice: Advice) -> Self {
        self.advice.push(advice);
        self
    }

    /// This note as one about `setting`.
    pub fn about(self, setting: Setting) -> Self {
        Self { setting: Some(setting), ..self }
    }

    /// This note as one about the input called `name`.
    pub fn of_input(self, name: impl Into<String>) -> Self {
        Self { input: name.into(), ..self }
    }

    /// The whole note as one line.
    pub fn worded(&self, wording: &dyn Wording) -> String {
        let input = if self.input.is_empty() { String::new() } else { format!("{}: ", self.input) };
        let setting = self.setting.map(|it| wording.setting(it) + " ").unwrap_or_default();
        format!("{input}{setting}{}{}", self.text, wording.advice(&self.advice))
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.worded(&FieldNames))
    }
}
