//! Exact decimal numbers, and the one parser for them.

const TOO_LARGE: &str = "a number does not fit in 64 bits";

/// An exact decimal number: `digits` divided by ten to the power `places`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    /// The number without its decimal mark.
    pub digits: i64,
    /// How many of the digits follow the mark.
    pub places: u32,
}

impl From<i64> for Decimal {
    #[inline]
    fn from(digits: i64) -> Self {
        Self { digits, places: 0 }
    }
}

impl Decimal {
    /// More places than these are the noise of binary floating point, and would leave no room for
    /// the whole part.
    pub const PLACES: u32 = 9;
    /// The error for text that is no number.
    pub const MALFORMED: &str = "a number is missing or malformed";

    /// Reads the notation of programs, such as `-2.5` or `1e3`, rounded to [`Self::PLACES`].
    #[inline]
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        Self::parse_scaled(text, 0, Self::PLACES)
    }

    /// Like [`Self::parse`], times ten to the power `shift`, rounded to `places`. Neither of those
    /// may pass 18.
    pub fn parse_scaled(text: &str, shift: u32, mut places: u32) -> Result<Self, &'static str> {
        if let Ok(whole) = text.parse::<i64>() {
            return whole.checked_mul(10i64.pow(shift)).map(Self::from).ok_or(TOO_LARGE);
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i16 = exponent.parse().map_err(|_| Self::MALFORMED)?;
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut figures = whole.bytes().chain(fraction.bytes());
        let is_empty = whole.is_empty() && fraction.is_empty();
        if is_empty || !figures.clone().all(|byte| byte.is_ascii_digit()) {
            return Err(Self::MALFORMED);
        }
        let kept_figures = whole.len() as i64 + i64::from(exponent) + i64::from(shift + places);
        let mut digits = 0i128;
        for _ in 0..kept_figures {
            let figure = i128::from(figures.next().map_or(0, |byte| byte - b'0'));
            digits =
                digits.checked_mul(10).and_then(|it| it.checked_add(figure)).ok_or(TOO_LARGE)?;
        }
        if kept_figures >= 0 && figures.next().is_some_and(|figure| figure >= b'5') {
            digits = digits.saturating_add(1);
        }
        while places > 0 && digits % 10 == 0 {
            digits /= 10;
            places -= 1;
        }
        if mantissa.starts_with('-') {
            digits = -digits;
        }
        Ok(Self { digits: digits.try_into().map_err(|_| TOO_LARGE)?, places })
    }

    /// The difference, unless it overflows.
    #[inline]
    pub fn minus(self, other: Self) -> Option<Self> {
        let places = self.places.max(other.places);
        let mut rest = Self { digits: self.at(places)?.checked_sub(other.at(places)?)?, places };
        while rest.places > 0 && rest.digits % 10 == 0 {
            rest = Self { digits: rest.digits / 10, places: rest.places - 1 };
        }
        Some(rest)
    }

    /// The number without its fraction.
    #[inline]
    pub fn whole(self) -> i64 {
        self.digits / 10i64.pow(self.places)
    }

    /// The number in billionths, which is exact for what [`Self::parse`] gives.
    #[inline]
    pub fn billionths(self) -> i128 {
        i128::from(self.digits) * i128::from(10i64.pow(Self::PLACES.saturating_sub(self.places)))
    }

    /// The digits at `places`, which are no fewer than its own.
    #[inline]
    pub fn at(self, places: u32) -> Option<i64> {
        self.digits.checked_mul(10i64.checked_pow(places - self.places)?)
    }
}
