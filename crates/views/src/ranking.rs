//! The ranking that answers a view's own question.

use stackpipe_model::Schema;

use crate::{VIEWS, ViewEntry};

/// How the samples of a view are ranked unless the user says how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViewRanking {
    /// The keys of a row: `function`, `site`, `process`, or labels that the view gives.
    pub keys: &'static [&'static str],
    /// A sample is a whole wait or operation, so the longest one means something.
    pub has_longest: bool,
}

impl ViewRanking {
    /// For samples that stand for time in a function.
    pub const FUNCTIONS: Self = Self { keys: &["function"], has_longest: false };

    /// For samples that are each one wait, operation or event.
    pub(crate) const fn by(keys: &'static [&'static str]) -> Self {
        Self { keys, has_longest: true }
    }

    /// That of the view that made samples with this `schema`. Every stream tells it by its title.
    pub fn of(schema: &Schema) -> Self {
        let has_made_them = |view: &&ViewEntry| match schema.title.strip_prefix(view.title) {
            Some(rest) if view.argument.is_some() => rest.starts_with(' '),
            Some(rest) => rest.is_empty(),
            None => false,
        };
        VIEWS.iter().find(has_made_them).map_or(Self::FUNCTIONS, |view| view.ranking)
    }
}
