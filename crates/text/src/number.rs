//! Weights as programs and people write them.

use std::borrow::Cow;

use stackpipe_model::{Column, Decimal};

use crate::faults::Cause;

const AMBIGUOUS: Cause = "a number such as 1,234 may have a decimal mark or a thousands \
                          separator; save the file without thousands separators";

/// How one file writes numbers. It learns the decimal mark from the first that leaves no doubt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Locale {
    mark: Option<char>,
}

impl Locale {
    /// Learns from `text`, if it is a number.
    pub fn observe(&mut self, text: &str) {
        let mut trial = *self;
        if trial.plain(text).is_ok_and(|plain| Decimal::parse(&plain).is_ok()) {
            *self = trial;
        }
    }

    /// Whether it has nothing left to learn, so that numbers can be read in any order.
    pub fn is_settled(self) -> bool {
        self.mark.is_some()
    }

    /// Takes the decimal mark for a point unless a number has shown otherwise.
    pub fn presume_point(&mut self) {
        self.mark.get_or_insert('.');
    }

    /// Reads a number.
    #[inline]
    pub fn number(&mut self, text: &str) -> Result<Decimal, Cause> {
        match self.whole(text) {
            Some(whole) => Ok(whole.into()),
            None => Decimal::parse(&self.plain(text)?),
        }
    }

    /// The common case: digits, perhaps in groups of three with the separator that the file uses.
    #[inline]
    fn whole(self, text: &str) -> Option<i64> {
        let separator = self.mark.map(|mark| if mark == '.' { b',' } else { b'.' });
        let length = text.len();
        let separator = separator.filter(|&it| length > 4 && text.as_bytes()[length - 4] == it);
        if !(1..=18).contains(&length) {
            return None;
        }
        let mut whole = 0;
        for (at, byte) in text.bytes().enumerate() {
            match byte {
                b'0'..=b'9' => whole = whole * 10 + i64::from(byte - b'0'),
                _ if Some(byte) == separator && whole > 0 && (length - at).is_multiple_of(4) => {}
                _ => return None,
            }
        }
        Some(whole)
    }

    /// Reads a number that is expected to be whole, so that `1,234` is no fraction unless the file
    /// has shown that it is.
    #[inline]
    pub fn count(&mut self, text: &str) -> Result<Decimal, Cause> {
        match self.number(text) {
            Err(AMBIGUOUS) => Decimal::parse(&text.replace(['.', ','], "")),
            other => other,
        }
    }

    /// `text` in the notation of programs.
    pub fn plain<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>, Cause> {
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        let is_plain = |(whole, fraction)| is_digits(whole) && is_digits(fraction);
        if self.mark == Some('.') && text.split_once('.').is_some_and(is_plain) {
            return Ok(text.into());
        }
        let mark = match Self::evident_mark(text) {
            Some(mark) => {
                self.mark.get_or_insert(mark);
                mark
            }
            None if text.contains(['.', ',']) => self.mark.ok_or(AMBIGUOUS)?,
            None => '.',
        };
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let mut groups = whole.split(['.', ',', ' ', '\'', '’', '\u{A0}', '\u{202F}']);
        let mut plain =
            groups.next().filter(|_| !text.is_empty()).ok_or(Decimal::MALFORMED)?.to_owned();
        let mut last = "000";
        for group in groups {
            // Indian numbers have groups of two before the last one.
            if !matches!(group.len(), 2 | 3) {
                return Err(Decimal::MALFORMED);
            }
            last = group;
            plain += group;
        }
        if !fraction.is_empty() {
            plain = plain + "." + fraction;
        }
        if last.len() == 3 { Ok(plain.into()) } else { Err(Decimal::MALFORMED) }
    }

    /// The decimal mark, if `text` can be read in only one way and has a point or a comma.
    fn evident_mark(text: &str) -> Option<char> {
        let at = text.rfind(['.', ','])?;
        let before = text[..at].trim_start_matches(['-', '+']);
        let after = &text[at + 1..];
        let (last, other) = if text[at..].starts_with('.') { ('.', ',') } else { (',', '.') };
        let could_group = after.len() == 3
            && after.bytes().all(|byte| byte.is_ascii_digit())
            && (1..=3).contains(&before.len())
            && !before.starts_with('0');
        if before.contains(last) {
            Some(other)
        } else if could_group {
            None
        } else {
            Some(last)
        }
    }
}

/// The power of ten that turns the unit of time called `unit` into nanoseconds.
pub fn nanosecond_shift(unit: &str) -> Option<u32> {
    match unit.to_lowercase().as_str() {
        "ns" | "nanosecond" | "nanoseconds" => Some(0),
        "us" | "µs" | "μs" | "microsecond" | "microseconds" => Some(3),
        "ms" | "millisecond" | "milliseconds" => Some(6),
        "s" | "sec" | "second" | "seconds" => Some(9),
        _ => None,
    }
}

/// The unit in which weights are kept.
#[derive(Clone, Copy, Debug)]
pub struct BaseUnit<'a> {
    /// As in [`Column::unit`].
    pub name: &'a str,
    /// How many of it make one of the unit in which the weights were given.
    pub factor: i64,
}

impl<'a> BaseUnit<'a> {
    /// That of weights given in `unit`.
    pub fn of(unit: &'a str) -> Self {
        if let Some(shift) = nanosecond_shift(unit) {
            return Self { name: Column::NANOSECONDS, factor: 10i64.pow(shift) };
        }
        let bytes = |factor| Self { name: Column::BYTES, factor };
        match unit.to_lowercase().trim_end_matches('s') {
            _ if unit.is_empty() => Self { name: Column::COUNT, factor: 1 },
            "b" | "byte" => bytes(1),
            "kb" | "kbyte" | "kilobyte" => bytes(1 << 10),
            "mb" | "mbyte" | "megabyte" => bytes(1 << 20),
            "gb" | "gbyte" | "gigabyte" => bytes(1 << 30),
            _ => Self { name: unit, factor: 1 },
        }
    }
}
