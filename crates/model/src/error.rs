//! The error that readers, analyses and writers share.

use std::fmt;

use crate::{Advice, Note, NoteKind, Setting};

/// A result with the shared [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why an input could not be read or an output made.
#[derive(Debug)]
pub enum Error {
    /// The operating system failed.
    Io(std::io::Error),
    /// The input breaks its format's rules.
    Invalid {
        /// Where.
        place: Place,
        /// Which rule.
        cause: String,
    },
    /// The input is sound, but the request cannot be met.
    Refused(String),
    /// The input or the result is larger than a stated limit.
    PastLimit(String),
    /// A name or pattern of the query matches nothing.
    NoMatch {
        /// Where it was given.
        setting: Setting,
        /// What it was.
        typed: String,
        /// What it was to match, such as `process`.
        noun: &'static str,
        /// The most similar names that there are.
        nearest: Vec<String>,
    },
    /// The value of a setting cannot be used.
    Setting {
        /// Which.
        setting: Setting,
        /// Why not, in words that follow the setting's name.
        cause: String,
    },
    /// A sum of weights does not fit its column.
    Overflow,
    /// Something went wrong with one input.
    Input {
        /// The input's path, or `stdin`.
        name: String,
        /// What went wrong.
        error: Box<Self>,
    },
    /// An error that has ways out.
    Advised {
        /// What went wrong.
        error: Box<Self>,
        /// The ways out.
        advice: Vec<Advice>,
    },
}

impl Error {
    /// This error as one of the input called `name`.
    pub fn of_input(self, name: impl Into<String>) -> Self {
        Self::Input { name: name.into(), error: Box::new(self) }
    }

    /// This error with one more way out.
    pub fn advise(self, more: Advice) -> Self {
        match self {
            Self::Advised { error, mut advice } => {
                advice.push(more);
                Self::Advised { error, advice }
            }
            error => Self::Advised { error: Box::new(error), advice: vec![more] },
        }
    }

    /// The error itself, without its input and advice.
    pub fn cause(&self) -> &Self {
        match self {
            Self::Input { error, .. } | Self::Advised { error, .. } => error.cause(),
            error => error,
        }
    }

    /// The note for an input that is left out because of this error. Its wording is the error's.
    pub fn to_note(&self) -> Note {
        let note = |text: String| NoteKind::Unreadable.note(text);
        match self {
            Self::Io(error) => note(error.to_string()),
            Self::Invalid { place, cause } => note(format!("{place}{cause}")),
            Self::Refused(cause) | Self::PastLimit(cause) => note(cause.clone()),
            Self::NoMatch { setting, typed, noun, nearest } => {
                let hint = match nearest.as_slice() {
                    [] => format!("the input names no {noun}"),
                    names => format!("the nearest are {}", names.join(", ")),
                };
                note(format!("`{typed}` matches no {noun}; {hint}")).about(*setting)
            }
            Self::Setting { setting, cause } => note(cause.clone()).about(*setting),
            Self::Overflow => note(
                "the weights add up to more than a 64-bit integer holds; use a coarser unit".into(),
            ),
            Self::Input { name, error } => match error.to_note() {
                inner if inner.input.is_empty() => inner.of_input(name),
                inner => Note { input: format!("{name}: {}", inner.input), ..inner },
            },
            Self::Advised { error, advice } => {
                advice.iter().cloned().fold(error.to_note(), Note::advise)
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_note().fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}

/// A position in an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The input as a whole.
    Whole,
    /// A line, counted from 1.
    Line(u64),
    /// A byte offset.
    Offset(u64),
}

impl Place {
    /// The error for a broken rule at this place.
    pub fn invalid(self, cause: impl Into<String>) -> Error {
        Error::Invalid { place: self, cause: cause.into() }
    }
}

/// Prints as the prefix of a message.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole => Ok(()),
            Self::Line(line) => write!(f, "line {line}: "),
            Self::Offset(offset) => write!(f, "offset {offset}: "),
        }
    }
}
