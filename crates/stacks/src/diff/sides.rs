//! The two sides of a comparison.

/// A value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sides<T> {
    /// Before the change.
    pub before: T,
    /// After it.
    pub after: T,
}

impl<T> Sides<T> {
    /// `convert` of each side.
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides { before: convert(self.before), after: convert(self.after) }
    }
}

impl Sides<i64> {
    /// After less before.
    pub fn change(self) -> i64 {
        self.after.saturating_sub(self.before)
    }
}
