//! The line that opens a sample: `comm pid/tid [cpu] flags time: period event: rest`.
//!
//! The name `comm` can hold spaces, digits and colons. So a field that is easy to tell is found
//! first, and the others are taken outwards from it.

use memchr::memchr_iter;
use stackpipe_model::{Decimal, limits};

use super::frame::{FrameLine, looks_like_frame};
use super::{first_word, is_digits, last_word};

/// The kernel cuts a thread's name to this length.
const COMM_BYTES: usize = 15;
/// perf pads a period to ten columns, after the space that ends the field before it.
const PERIOD_COLUMNS: usize = 11;
/// The letters of `-F +misc`.
const FLAGS: &[u8] = b"KUHGgMESp";

/// The field by which a file's headers are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Anchor {
    Time,
    Event,
    /// Headers have neither, and are the lines that are no frames.
    LineEnd,
    /// Headers have neither, and there are no call chains: each line ends in its frame.
    Frame,
    /// Headers are empty, so a blank line starts a sample.
    Blank,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct SampleHeader<'a> {
    pub(super) comm: &'a str,
    pub(super) pid: Option<u32>,
    pub(super) tid: Option<u32>,
    pub(super) cpu: Option<u16>,
    pub(super) time_ns: Option<i64>,
    pub(super) period: Option<i64>,
    /// As printed, without its last colon; empty if there is none.
    pub(super) event: &'a str,
    /// The fields of a tracepoint, and the frame of a sample without a call chain.
    pub(super) rest: &'a str,
}

impl<'a> SampleHeader<'a> {
    /// The header that `line` is, if it is one.
    pub(super) fn parse(line: &'a str, anchor: Anchor) -> Option<Self> {
        let mut header = Self::default();
        let task = match anchor {
            Anchor::Time => header.take_from_time(line)?,
            Anchor::Frame => {
                header.rest = FrameLine::padded_in(line)?;
                header.take_period_at_end(&line[..line.len() - header.rest.len()])
            }
            _ if looks_like_frame(line) => return None,
            Anchor::Event => header.take_from_event(line)?,
            Anchor::LineEnd => header.take_period_at_end(line),
            Anchor::Blank => return None,
        };
        header.take_task(task);
        Some(header)
    }

    /// Takes the time and all after it. Returns the text before it.
    fn take_from_time(&mut self, line: &'a str) -> Option<&'a str> {
        let (task, time, after) = words_before_colons(line)
            .find_map(|(task, word, after)| Some((task, nanoseconds(word)?, after)))?;
        self.time_ns = Some(time);
        self.rest = after;
        let (word, after) = first_word(self.rest);
        // An address can be all digits too, but is padded further.
        let columns = self.rest.len() - after.len();
        if is_digits(word) && (columns < 16 || first_word(after).0.ends_with(':')) {
            self.period = Some(word.parse().ok()?);
            self.rest = after;
        }
        let (word, after) = first_word(self.rest);
        if let Some(event) = word.strip_suffix(':') {
            self.event = event;
            self.rest = after;
        }
        Some(task)
    }

    /// Takes the period, the event and all after it. Returns the text before them.
    fn take_from_event(&mut self, line: &'a str) -> Option<&'a str> {
        let line = line.trim_ascii_start();
        let is_past_comm = |after: &str| line.len() - after.len() > COMM_BYTES;
        let first_past_comm = words_before_colons(line).find(|(_, _, after)| is_past_comm(after));
        let (before, event, after) =
            first_past_comm.or_else(|| words_before_colons(line).last())?;
        self.event = event;
        self.rest = after;
        Some(self.take_period_at_end(before))
    }

    /// Only its padding tells a period from a thread id. Returns the text before it.
    fn take_period_at_end(&mut self, text: &'a str) -> &'a str {
        let (before, word) = last_word(text);
        let columns = text.trim_ascii_end().len() - before.trim_ascii_end().len();
        self.period = word.parse().ok().filter(|_| is_digits(word) && columns >= PERIOD_COLUMNS);
        if self.period.is_some() { before } else { text }
    }

    /// Takes `comm pid/tid [cpu] flags`, from the end.
    fn take_task(&mut self, mut text: &'a str) {
        let (before, word) = last_word(text);
        let follows_id =
            before.trim_ascii_end().ends_with(|c: char| c.is_ascii_digit() || c == ']');
        if follows_id && word.bytes().all(|byte| FLAGS.contains(&byte)) {
            text = before;
        }
        let (before, word) = last_word(text);
        let cpu = word.strip_prefix('[').and_then(|word| word.strip_suffix(']'));
        if let Some(cpu) = cpu.filter(|&cpu| is_digits(cpu) || cpu == "-01") {
            self.cpu = cpu.parse().ok().filter(|&cpu| cpu < limits::CPUS);
            text = before;
        }
        let (before, word) = last_word(text);
        if is_task_id(word) {
            let (pid, tid) = word.split_once('/').unwrap_or(("", word));
            self.pid = pid.parse().ok();
            self.tid = tid.parse().ok();
            text = before;
        }
        self.comm = text.trim_ascii();
    }
}

/// Whether `word` is `tid` or `pid/tid`. An id is -1 once its task is gone.
pub(super) fn is_task_id(word: &str) -> bool {
    word.splitn(2, '/').all(|id| is_digits(id) || id == "-1")
}

/// Each word that ends in a colon, without that, and the texts before and after it.
fn words_before_colons(line: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let ends_word = |&at: &usize| line.as_bytes().get(at + 1).is_none_or(u8::is_ascii_whitespace);
    memchr_iter(b':', line.as_bytes()).filter(ends_word).map(|colon| {
        let (before, word) = last_word(&line[..colon]);
        (before, word, &line[colon + 1..])
    })
}

fn nanoseconds(seconds: &str) -> Option<i64> {
    let (whole, fraction) = seconds.split_once('.')?;
    if !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    Some(Decimal::parse_scaled(seconds, 9, 0).ok()?.digits)
}
