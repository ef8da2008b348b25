//! The error that readers, analyses and writers share.

use std::fmt;

/// A result with the shared [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why an input could not be read or an output made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The input breaks its format's rules.
    #[error("{place}{cause}")]
    Invalid {
        /// Where.
        place: Place,
        /// Which rule, and the way out.
        cause: String,
    },
    /// The input is sound, but the request cannot be met. The text gives the way out.
    #[error("{0}")]
    Refused(String),
    /// Something went wrong with one input.
    #[error("{name}: {error}")]
    Input {
        /// The input's path, or `stdin`.
        name: String,
        /// What went wrong.
        error: Box<Self>,
    },
    /// A sum of weights does not fit its column.
    #[error("the weights add up to more than a 64-bit integer holds; use a coarser unit")]
    Overflow,
}

impl Error {
    /// This error as one of the input called `name`.
    pub fn of_input(self, name: impl Into<String>) -> Self {
        Self::Input { name: name.into(), error: Box::new(self) }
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
