//! Tells from the start of a file which fields it has.

use stackpipe_text::{is_fence, lines_of};

use super::frame::{FrameLine, SourceLine, is_padded_frame, looks_like_frame};
use super::header::{Anchor, SampleHeader};

const JUDGED_LINES: usize = 300;

/// What holds for all samples of a file.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) anchor: Anchor,
    /// The time of the first sample, which becomes time 0.
    pub(super) start_ns: i64,
    /// Frames end in their file, so one that does not may be cut.
    pub(super) has_files: bool,
    /// No other format looks like this.
    pub(super) is_certain: bool,
}

impl Layout {
    /// The layout of the text that starts with `head`; none if it has no header and no frame.
    pub(super) fn of(head: &str) -> Option<Self> {
        let is_content = |line: &&str| !line.trim_ascii().is_empty() && !is_comment(line);
        let lines: Vec<_> = lines_of(head).filter(is_content).take(JUDGED_LINES).collect();
        let anchor = anchor_of(&lines)?;
        let mut headers = Vec::new();
        let mut frames = Vec::new();
        let mut others = 0;
        for &line in &lines {
            if let Some(header) = SampleHeader::parse(line, anchor) {
                frames.extend(FrameLine::text_in(header.rest));
                headers.push(header);
            } else if looks_like_frame(line) || has_path(line) {
                frames.push(line);
            } else if SourceLine::parse(line).is_none() {
                others += 1;
            }
        }
        let has_files = frames.iter().any(|&frame| has_path(frame));
        let has_whole_header = headers.iter().any(|header| {
            header.tid.is_some() && header.time_ns.is_some() && !header.event.is_empty()
        });
        let has_task = headers.iter().any(|header| header.tid.is_some());
        let has_own_frames = has_files
            || lines.iter().any(|line| is_padded_frame(line))
            || matches!(anchor, Anchor::Time | Anchor::Event) && has_task && !frames.is_empty();
        Some(Self {
            anchor,
            start_ns: headers.first().and_then(|header| header.time_ns).unwrap_or(0),
            has_files,
            // perf's own messages can be in the file too.
            is_certain: (has_whole_header || has_own_frames) && others <= (lines.len() / 2).max(3),
        })
    }

    /// Tells the lines before which the text can be cut into parts that are read on their own.
    pub(super) fn starts_sample(self) -> fn(&str) -> bool {
        fn is_header(line: &str, anchor: Anchor) -> bool {
            !line.trim_ascii().is_empty()
                && !is_comment(line)
                && SampleHeader::parse(line, anchor).is_some()
        }
        match self.anchor {
            Anchor::Time => |line| is_header(line, Anchor::Time),
            Anchor::Event => |line| is_header(line, Anchor::Event),
            Anchor::LineEnd => {
                |line| is_header(line, Anchor::LineEnd) && SourceLine::parse(line).is_none()
            }
            Anchor::Frame => |line| is_header(line, Anchor::Frame),
            Anchor::Blank => |line| line.trim_ascii().is_empty(),
        }
    }
}

/// The best anchor that any of the headers among `lines` has.
fn anchor_of(lines: &[&str]) -> Option<Anchor> {
    if lines.iter().any(|line| SampleHeader::parse(line, Anchor::Time).is_some()) {
        return Some(Anchor::Time);
    }
    let first = *lines.first()?;
    let is_in_chain = |line: &str| looks_like_frame(line) || SourceLine::parse(line).is_some();
    let before_chain = lines.windows(2).find(|it| !is_in_chain(it[0]) && looks_like_frame(it[1]));
    if let Some(&[header, _]) = before_chain {
        return Some(if has_event(header) { Anchor::Event } else { Anchor::LineEnd });
    }
    if first.starts_with('\t') {
        return Some(Anchor::Blank);
    }
    let header = first.strip_suffix(FrameLine::padded_in(first)?)?;
    Some(if has_event(header) { Anchor::Event } else { Anchor::Frame })
}

/// A name can have a colon too. But an event ends the header, unless it is a tracepoint.
fn has_event(header: &str) -> bool {
    let parsed = SampleHeader::parse(header, Anchor::Event);
    parsed.is_some_and(|it| it.rest.trim_ascii().is_empty() || it.event.contains(':'))
}

fn has_path(frame: &str) -> bool {
    FrameLine::parse(frame).is_some_and(|frame| frame.has_path())
}

/// What `--header` prints.
pub(super) fn is_comment(line: &str) -> bool {
    is_fence(line)
        || line.strip_prefix('#').is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}
