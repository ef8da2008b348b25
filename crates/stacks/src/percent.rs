//! Shares as people type them.

use std::fmt;
use std::str::FromStr;

use stackpipe_model::{Decimal, Error, Result};

/// A share as people type it: `2.5%` is `Percent(2.5)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Percent(pub f64);

impl Percent {
    /// This share of `whole`. Dividing last keeps 7% of 100 exactly 7.
    pub fn of(self, whole: f64) -> f64 {
        self.0 * whole / 100.0
    }
}

impl FromStr for Percent {
    type Err = Error;

    /// The sign is required, because `0.05` could mean 5% or 0.05%.
    fn from_str(text: &str) -> Result<Self> {
        let no_share =
            || Error::Refused(format!("`{text}` is no share; give one such as 5% or 0.5%"));
        let number = text.trim().strip_suffix('%').ok_or_else(no_share)?;
        let Decimal { digits, places } =
            Decimal::parse(number.trim_end()).map_err(|_| no_share())?;
        if digits < 0 {
            return Err(no_share());
        }
        Ok(Self(digits as f64 / 10f64.powi(places as i32)))
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}
