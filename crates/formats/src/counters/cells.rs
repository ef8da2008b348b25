//! The cells of a counter file: numbers, dates and times of day.

use jiff::civil::Date;
use stackpipe_model::{Error, Place};
use stackpipe_text::{Cause, Delimiter, Locale, Splitter};

pub(super) const SECOND: i64 = 1_000_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;

pub(super) const WRONG_WIDTH: Cause = "the row is cut short, or has too many cells";
pub(super) const NO_NUMBER: Cause = "a number is malformed";
pub(super) const NO_TIME: Cause = "the time lacks its hour, minute or second, as happens when a \
                                   spreadsheet saves the file; give it as it was recorded";

/// Calls `each` with the trimmed cells of `line`, without the empty ones at its end.
pub(super) fn with_cells<T>(line: &str, delimiter: u8, each: impl FnOnce(&[&str]) -> T) -> T {
    let mut splitter = Splitter::default();
    let cells: Vec<_> = splitter.split(line, Delimiter::Byte(delimiter)).all().collect();
    each(&cells[..cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)])
}

pub(super) fn is(cell: &str, name: &str) -> bool {
    cell.eq_ignore_ascii_case(name)
}

/// Reads the numbers of one file.
#[derive(Default)]
pub(super) struct Numbers(Option<Locale>);

impl Numbers {
    /// Learns the decimal mark from the numbers of the first row.
    pub(super) fn learn(&mut self, cells: &[&str]) {
        self.0.get_or_insert_with(|| {
            let mut locale = Locale::default();
            cells.iter().for_each(|cell| locale.observe(cell));
            locale.presume_point();
            locale
        });
    }

    /// The number, or none for the many ways in which PCM says that it has none.
    pub(super) fn read(&self, text: &str) -> Result<Option<f64>, Cause> {
        let may_be_grouped = matches!(text.as_bytes(), [.., b'.', _, _, _]);
        let number = match text.parse::<f64>() {
            Ok(number) if !may_be_grouped => number,
            _ if is_absent(text) => return Ok(None),
            _ => {
                let text = text.replace('−', "-");
                let plain = self.0.unwrap_or_default().plain(&text);
                plain.ok().and_then(|plain| plain.parse().ok()).ok_or(NO_NUMBER)?
            }
        };
        Ok((number.is_finite() && number.is_sign_positive()).then_some(number))
    }
}

/// The C libraries of Windows write `-nan(ind)` and `1.#INF`.
fn is_absent(text: &str) -> bool {
    let text = text.to_lowercase();
    text.is_empty() || text == "-" || ["n/a", "nan", ".#"].iter().any(|sign| text.contains(sign))
}

/// Nanoseconds since midnight for `14:03:07.025`, or for Harvester's `14:3:7:25`, whose
/// milliseconds can pass 999.
pub(super) fn time_of_day(cell: &str) -> Option<i64> {
    let text = cell.to_lowercase();
    let (clock, half) = text.split_at(text.find(['a', 'p']).unwrap_or(text.len()));
    let mut parts = clock.trim_end().split(':');
    let hour: u8 = parts.next()?.parse().ok()?;
    let minute: u8 = parts.next()?.parse().ok()?;
    let second: f64 = parts.next()?.replace(',', ".").parse().ok()?;
    let milliseconds: u16 = parts.next().map_or(Some(0), |part| part.parse().ok())?;
    let hour = match half {
        "" => hour,
        "am" => hour % 12,
        "pm" => hour % 12 + 12,
        _ => return None,
    };
    let is_time = hour < 24 && minute < 60 && (0.0..61.0).contains(&second);
    (is_time && parts.next().is_none()).then(|| {
        (i64::from(hour) * 60 + i64::from(minute)) * 60 * SECOND
            + (second * 1e9).round() as i64
            + i64::from(milliseconds) * 1_000_000
    })
}

/// Nanoseconds from 1970 to the midnight of `2016-11-02`, or of the `05-02-14` of early releases,
/// which put the day first.
pub(super) fn midnight(text: &str) -> Option<i64> {
    let (year, month, day) = match text.split(['-', '/', '.']).collect::<Vec<_>>()[..] {
        [year, month, day] if year.len() == 4 => (year.parse().ok()?, month, day),
        [day, month, year] if year.len() == 2 && text.contains('-') => {
            (2000 + year.parse::<i16>().ok()?, month, day)
        }
        _ => return None,
    };
    let date = Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()?;
    let seconds = date.duration_since(Date::constant(1970, 1, 1)).as_secs();
    (1970..2200).contains(&year).then(|| seconds * SECOND)
}

pub(super) fn out_of_order(line: u64) -> Error {
    Place::Line(line).invalid(
        "its time is not after that of the row before. If the clock was set back or recordings \
         were joined, split the file here; if a spreadsheet \
         sorted or rounded it, give the original",
    )
}
