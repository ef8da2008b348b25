//! Numbers as people type and read them. All scaling for display is here.

use crate::{Column, Decimal, limits};

/// The Unix epoch in the 100 ns units since 1601 that Windows counts in.
pub const FILETIME_AT_UNIX_EPOCH: i128 = 116_444_736_000_000_000;

const TIME_UNITS: [(&str, i64); 6] = [
    ("h", 3_600_000_000_000),
    ("min", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("ns", 1),
];

/// Nanoseconds from text such as `1.5s`, `1800ms` or `-2min`.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    let wrong = || {
        format!(
            "`{text}` is no time; give a number and a unit, such as \
             1.5s or 200ms (ns, us, ms, s, min, h)"
        )
    };
    let plain = text.trim().to_lowercase().replace(['µ', 'μ'], "u");
    let (number, unit) = plain.split_at(plain.find(char::is_alphabetic).unwrap_or(plain.len()));
    let Decimal { digits, places } =
        Decimal::parse_scaled(number.trim_end(), 0, limits::DECIMALS).map_err(|_| wrong())?;
    let factor = match TIME_UNITS.iter().find(|(name, _)| *name == unit) {
        Some(&(_, factor)) => factor,
        None if unit == "m" => TIME_UNITS[1].1,
        None if unit.is_empty() && digits == 0 => 1,
        None => return Err(wrong()),
    };
    let nanoseconds = i128::from(digits) * i128::from(factor) / 10i128.pow(places);
    if nanoseconds.abs() > limits::TIME_NS.into() {
        return Err(format!("`{text}` is too long a time"));
    }
    Ok(nanoseconds as i64)
}

/// Like [`parse_duration`], for a time that must be above zero.
pub fn parse_length(text: &str) -> Result<i64, String> {
    let length = parse_duration(text)?;
    if length <= 0 {
        return Err("give a time above zero, such as 100ms".into());
    }
    Ok(length)
}

/// Nanoseconds since the Unix epoch for a time in 100 ns units since 1601, if they fit.
pub fn filetime_to_unix_ns(filetime: u64) -> Option<i64> {
    i64::try_from((i128::from(filetime) - FILETIME_AT_UNIX_EPOCH) * 100).ok()
}

/// A stored weight exactly, with no needless zeros: `(250, 2)` gives `2.5`.
pub fn decimal(value: i64, decimals: u32) -> String {
    let mut text = String::new();
    push_decimal(&mut text, value, decimals);
    text
}

/// Appends what [`decimal`] gives.
pub fn push_decimal(text: &mut String, value: i64, decimals: u32) {
    let decimals = decimals as usize;
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));
    text.extend([if value < 0 { "-" } else { "" }, if whole.is_empty() { "0" } else { whole }]);
    let kept = fraction.trim_end_matches('0');
    if !kept.is_empty() {
        text.push('.');
        text.extend(std::iter::repeat_n('0', decimals - fraction.len()));
        text.push_str(kept);
    }
}

/// A number with thousands separators: `29,533`.
pub fn count(number: impl Into<i128>) -> String {
    with_separators(&number.into().to_string())
}

fn with_separators(number: &str) -> String {
    let mut text = number.to_owned();
    let first_digit = usize::from(number.starts_with('-'));
    let point = number.find('.').unwrap_or(number.len());
    for at in (first_digit + 1..=point).rev().step_by(3).skip(1) {
        text.insert(at, ',');
    }
    text
}

/// A time in the largest unit up to seconds that suits it: `8.339 s`, `250 us`.
pub fn duration(nanoseconds: i64) -> String {
    let fits = |&&(_, factor): &&(&str, i64)| nanoseconds.unsigned_abs() >= factor as u64;
    let &(unit, factor) = TIME_UNITS[2..].iter().find(fits).unwrap_or(&TIME_UNITS[5]);
    let thousandths = (nanoseconds as f64 / factor as f64 * 1000.0).round() as i64;
    format!("{} {unit}", with_separators(&decimal(thousandths, 3)))
}

/// A moment in RFC 3339, in UTC: `2020-07-29T00:07:00.6236167Z`.
pub fn timestamp(unix_ns: i64) -> String {
    jiff::Timestamp::from_nanosecond(unix_ns.into())
        .map(|time| time.to_string())
        .unwrap_or_default()
}

/// A size in the largest unit that suits it: `1.5 MiB`, `512 B`.
pub fn bytes(size: i64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = size.unsigned_abs().checked_ilog(1024).unwrap_or(0);
    let hundredths = (size as f64 / 1024f64.powi(power as i32) * 100.0).round() as i64;
    format!("{} {}", decimal(hundredths, 2), UNITS[power as usize])
}

/// A share such as `12.5%`; `0.0%` of nothing.
pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.1}%", if whole == 0.0 { 0.0 } else { 100.0 * part / whole })
}

/// A weight of `column` for people: times and sizes scaled, anything else exact.
pub fn weight(value: i64, column: &Column) -> String {
    match (column.unit.as_str(), column.decimals) {
        (Column::NANOSECONDS, 0) => duration(value),
        (Column::BYTES, 0) => bytes(value),
        (Column::COUNT, decimals) => with_separators(&decimal(value, decimals)),
        (unit, decimals) => {
            format!("{} {unit}", with_separators(&decimal(value, decimals))).trim_end().into()
        }
    }
}

/// A weight with what it measures: `6,320 samples`, or `1.5 s (cpu)`.
pub fn amount(total: i64, column: &Column) -> String {
    let number = weight(total, column);
    match column.unit.as_str() {
        Column::COUNT => format!("{number} {}", column.name),
        _ => format!("{number} ({})", column.name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_exact_and_need_a_unit() {
        assert_eq!(parse_duration("1.5s"), Ok(1_500_000_000));
        assert_eq!(parse_duration("-.25 MS"), Ok(-250_000));
        assert_eq!(parse_duration("3µs"), Ok(3_000));
        assert_eq!(parse_duration("0"), Ok(0));
        for wrong in ["5", "s", "1,5s", "1.-5s", "9999999999h", "."] {
            assert!(parse_duration(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn decimals_round_trip() {
        for text in ["2.5", "-0.001", "0", "120", "-9223372036854775808"] {
            let Decimal { digits, places } = Decimal::parse(text).unwrap();
            assert_eq!(decimal(digits, places), text);
        }
    }

    #[test]
    fn numbers_read_well() {
        assert_eq!([count(-100), count(1_000), count(-1_234_567)], ["-100", "1,000", "-1,234,567"]);
        assert_eq!([duration(8_339_450_000), duration(0)], ["8.339 s", "0 ns"]);
        assert_eq!([bytes(1_572_864), bytes(-512)], ["1.5 MiB", "-512 B"]);
    }
}
