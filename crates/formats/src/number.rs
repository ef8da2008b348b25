//! Weights as programs and people write them.

use std::borrow::Cow;

use stackpipe_model::Column;

/// An exact decimal number: `digits` divided by ten to the power `places`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Decimal {
    pub(crate) digits: i64,
    pub(crate) places: u32,
}

/// Why a number could not be read.
pub(crate) type Cause = &'static str;

const NO_NUMBER: Cause = "a number is missing or malformed";
const TOO_LARGE: Cause = "a number does not fit in 64 bits";
const AMBIGUOUS: Cause = "a number such as 1,234 may have a decimal mark or a thousands \
                          separator; save the file without thousands separators";

impl From<i64> for Decimal {
    fn from(digits: i64) -> Self {
        Self { digits, places: 0 }
    }
}

impl Decimal {
    /// More places than these are the noise of binary floating point, and would leave no room for
    /// the whole part.
    pub(crate) const PLACES: u32 = 9;

    /// Reads the notation of programs, such as `-2.5` or `1e3`.
    pub(crate) fn parse(text: &str) -> Result<Self, Cause> {
        Self::parse_scaled(text, 0, Self::PLACES)
    }

    /// Like [`Self::parse`], times ten to the power `shift`, rounded to `places`.
    pub(crate) fn parse_scaled(text: &str, shift: u32, places: u32) -> Result<Self, Cause> {
        if let Ok(whole) = text.parse::<i64>() {
            return whole.checked_mul(10i64.pow(shift)).map(Self::from).ok_or(TOO_LARGE);
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i16 = exponent.parse().map_err(|_| NO_NUMBER)?;
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut figures = whole.bytes().chain(fraction.bytes());
        if figures.clone().next().is_none() || !figures.clone().all(|byte| byte.is_ascii_digit()) {
            return Err(NO_NUMBER);
        }
        let kept = whole.len() as i64 + i64::from(exponent) + i64::from(shift + places);
        let mut digits = 0i128;
        for _ in 0..kept {
            let figure = i128::from(figures.next().map_or(0, |byte| byte - b'0'));
            digits =
                digits.checked_mul(10).and_then(|it| it.checked_add(figure)).ok_or(TOO_LARGE)?;
        }
        digits = digits.saturating_add((kept >= 0 && figures.next() >= Some(b'5')).into());
        let mut places = places;
        while places > 0 && digits % 10 == 0 {
            (digits, places) = (digits / 10, places - 1);
        }
        let digits = if mantissa.starts_with('-') { -digits } else { digits };
        Ok(Self { digits: digits.try_into().map_err(|_| TOO_LARGE)?, places })
    }

    /// The difference, unless it overflows.
    pub(crate) fn minus(self, other: Self) -> Option<Self> {
        let places = self.places.max(other.places);
        let mut rest = Self { digits: self.at(places)?.checked_sub(other.at(places)?)?, places };
        while rest.places > 0 && rest.digits % 10 == 0 {
            rest = Self { digits: rest.digits / 10, places: rest.places - 1 };
        }
        Some(rest)
    }

    /// The number without its fraction.
    pub(crate) fn whole(self) -> i64 {
        self.digits / 10i64.pow(self.places)
    }

    /// The number in units of its smallest possible place.
    pub(crate) fn fine(self) -> i128 {
        i128::from(self.digits) * i128::from(10i64.pow(Self::PLACES.saturating_sub(self.places)))
    }

    /// The digits at `places`, which are no fewer than its own.
    #[inline]
    pub(crate) fn at(self, places: u32) -> Option<i64> {
        self.digits.checked_mul(10i64.checked_pow(places - self.places)?)
    }
}

/// How one file writes numbers. It learns the decimal mark from the first that leaves no doubt.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Locale {
    mark: Option<char>,
}

impl Locale {
    /// Learns from `text`, if it is a number.
    pub(crate) fn observe(&mut self, text: &str) {
        let mut trial = *self;
        if trial.plain(text).is_ok_and(|plain| Decimal::parse(&plain).is_ok()) {
            *self = trial;
        }
    }

    /// Whether it has nothing left to learn, so that numbers can be read in any order.
    pub(crate) fn is_settled(self) -> bool {
        self.mark.is_some()
    }

    /// Takes the decimal mark for a point unless a number has shown otherwise.
    pub(crate) fn presume_point(&mut self) {
        self.mark.get_or_insert('.');
    }

    /// Reads a number.
    #[inline]
    pub(crate) fn number(&mut self, text: &str) -> Result<Decimal, Cause> {
        match self.whole(text) {
            Some(whole) => Ok(whole.into()),
            None => Decimal::parse(&self.plain(text)?),
        }
    }

    /// The common case: digits, perhaps in groups of three with the separator that the file uses.
    #[inline]
    fn whole(self, text: &str) -> Option<i64> {
        let separator = self.mark.map(|mark| if mark == '.' { b',' } else { b'.' });
        let (mut whole, length) = (0, text.len());
        let separator = separator.filter(|&it| length > 4 && text.as_bytes()[length - 4] == it);
        if !(1..=18).contains(&length) {
            return None;
        }
        for (at, byte) in text.bytes().enumerate() {
            match byte {
                b'0'..=b'9' => whole = whole * 10 + i64::from(byte - b'0'),
                _ if Some(byte) == separator && whole > 0 && (length - at) % 4 == 0 => {}
                _ => return None,
            }
        }
        Some(whole)
    }

    /// Reads a number that is expected to be whole, so that `1,234` is no fraction unless the file
    /// has shown that it is.
    #[inline]
    pub(crate) fn count(&mut self, text: &str) -> Result<Decimal, Cause> {
        match self.number(text) {
            Err(AMBIGUOUS) => Decimal::parse(&text.replace(['.', ','], "")),
            other => other,
        }
    }

    /// `text` in the notation of programs.
    pub(crate) fn plain<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>, Cause> {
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
        let mut plain = groups.next().filter(|_| !text.is_empty()).ok_or(NO_NUMBER)?.to_owned();
        let mut last = "000";
        for group in groups {
            // Indian numbers have groups of two before the last one.
            last = Some(group).filter(|group| matches!(group.len(), 2 | 3)).ok_or(NO_NUMBER)?;
            plain += group;
        }
        if !fraction.is_empty() {
            plain = plain + "." + fraction;
        }
        if last.len() == 3 { Ok(plain.into()) } else { Err(NO_NUMBER) }
    }

    /// The decimal mark, if `text` can be read in only one way and has a point or a comma.
    fn evident_mark(text: &str) -> Option<char> {
        let at = text.rfind(['.', ','])?;
        let (before, after) = (text[..at].trim_start_matches(['-', '+']), &text[at + 1..]);
        let (last, other) = if text[at..].starts_with('.') { ('.', ',') } else { (',', '.') };
        let could_group = after.len() == 3
            && after.bytes().all(|byte| byte.is_ascii_digit())
            && (1..=3).contains(&before.len())
            && !before.starts_with('0');
        if before.contains(last) { Some(other) } else { (!could_group).then_some(last) }
    }
}

/// The power of ten that turns the unit of time called `unit` into nanoseconds.
pub(crate) fn nanosecond_shift(unit: &str) -> Option<u32> {
    match unit.to_lowercase().as_str() {
        "ns" | "nanosecond" | "nanoseconds" => Some(0),
        "us" | "µs" | "μs" | "microsecond" | "microseconds" => Some(3),
        "ms" | "millisecond" | "milliseconds" => Some(6),
        "s" | "sec" | "second" | "seconds" => Some(9),
        _ => None,
    }
}

/// The unit in which weights given in `unit` are kept, and how many of it make one `unit`.
pub(crate) fn base_unit(unit: &str) -> (&str, i64) {
    match unit.to_lowercase().trim_end_matches('s') {
        _ if unit.is_empty() => (Column::COUNT, 1),
        "b" | "byte" => (Column::BYTES, 1),
        "kb" | "kbyte" | "kilobyte" => (Column::BYTES, 1 << 10),
        "mb" | "mbyte" | "megabyte" => (Column::BYTES, 1 << 20),
        "gb" | "gbyte" | "gigabyte" => (Column::BYTES, 1 << 30),
        _ => nanosecond_shift(unit).map_or((unit, 1), |it| (Column::NANOSECONDS, 10i64.pow(it))),
    }
}
