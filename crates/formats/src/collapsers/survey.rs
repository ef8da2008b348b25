//! Looks at a text before a collapser gets it. Each of its lines ends in LF.

use hashbrown::HashMap;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use stackpipe_model::{Error, Place, Result, Tables};

use super::ascii;

pub(super) const SAMPLE_START: &str = "Call graph:";

/// A collapser spells out every stack in memory, which can take the square of a tree's size.
const MOST_FOLDED_BYTES: u64 = 1 << 30;

pub(super) struct Survey {
    /// What the collapser is to read, in [`ascii`].
    pub(super) text: String,
    /// The sum of the file's weights, where the collapser may give less.
    pub(super) total: Option<u64>,
}

/// Adds up the size of the folded text.
#[derive(Default)]
pub(super) struct FoldedSize {
    bytes: u64,
    /// The size of the stack of the last row of a tree, and of each of its callers.
    path: Vec<u64>,
}

impl FoldedSize {
    fn add(&mut self, bytes: u64) -> Result<()> {
        self.bytes += bytes;
        if self.bytes > MOST_FOLDED_BYTES {
            let limit = MOST_FOLDED_BYTES >> 30;
            return Err(Error::PastLimit(format!(
                "its stacks take more than the limit of {limit} GiB once spelled out; export a part"
            )));
        }
        Ok(())
    }

    /// Adds a row of a tree, which has `depth` callers.
    pub(super) fn add_row(&mut self, depth: usize, row: &str) -> Result<()> {
        self.path.truncate(depth);
        let bytes = self.path.last().unwrap_or(&0) + row.len() as u64;
        self.path.push(bytes);
        self.add(bytes)
    }
}

pub(super) fn is_dtrace_frame(line: &str) -> bool {
    let is_address = |text: &str| {
        text.strip_prefix("0x").is_some_and(|hex| u64::from_str_radix(hex, 16).is_ok())
    };
    line.contains('`') || is_address(line.trim())
}

/// The collapser skips all before the first blank line, takes any later text for a frame, and
/// fails on an empty stack. So it gets only the stacks, each with a frame.
pub(super) fn dtrace(text: &str) -> Result<Survey> {
    let mut stacks = String::from("\n");
    let mut total = 0u64;
    let mut stack_start = stacks.len();
    let mut is_in_stack = false;
    let is_table = |line: &str| line.contains("FUNCTION:NAME") || line.contains(" :tick-");
    let is_frame = |line: &str| {
        let is_indented = line.starts_with([' ', '\t']) && !is_table(line);
        is_indented || is_dtrace_frame(line) && !line.starts_with("dtrace:")
    };
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if let Ok(count) = line.trim().parse::<u64>() {
            total = total.checked_add(count).ok_or(Error::Overflow)?;
            let frame = if is_in_stack { "" } else { Tables::NO_STACK };
            stacks += &format!("{frame}\n{count}\n");
            stack_start = stacks.len();
            is_in_stack = false;
        } else if is_frame(line) {
            stacks += line;
            stacks.push('\n');
            is_in_stack = true;
        } else if stack_start > 1 && is_in_stack {
            return Err(
                Place::Whole.invalid(format!("`{line}` is inside a stack, but not indented"))
            );
        } else {
            // It is a message, or the table of the probes that fired.
            stacks.truncate(stack_start);
            is_in_stack = false;
        }
    }
    Ok(Survey { text: ascii::hide(&stacks), total: None })
}

/// A row is four spaces, two signs for each caller, a count and a name.
pub(super) fn sample(text: &str) -> Result<Survey> {
    let mut size = FoldedSize::default();
    let mut total = 0u64;
    let mut lines = text.lines().filter(|line| !line.is_empty());
    if !lines.any(|line| line.starts_with(SAMPLE_START)) {
        return Err(Place::Whole.invalid(format!("no line starts with `{SAMPLE_START}`")));
    }
    for line in lines.take_while(|line| line.starts_with(' ')) {
        let row = line.trim_start_matches([' ', '+', '|', ':', '!']);
        let depth = (line.len() - row.len()).saturating_sub(4) / 2;
        size.add_row(depth, row)?;
        if depth == 0 {
            let count = row.split(' ').next().and_then(|count| count.parse().ok());
            total = total.saturating_add(count.unwrap_or(0));
        }
    }
    Ok(Survey { text: ascii::hide(text), total: Some(total) })
}

/// A `row` has a `backtrace` of `frame`s. A frame has an `id` and a `name`, or the `ref` of one.
pub(super) fn xctrace(text: &str) -> Result<Survey> {
    let text = hide_character_references(&ascii::hide(text));
    let mut size = FoldedSize::default();
    let mut name_bytes = HashMap::<u64, u64>::new();
    let mut rows = 0;
    let mut reader = Reader::from_str(&text);
    loop {
        let element = match reader.read_event() {
            Ok(Event::Start(element) | Event::Empty(element)) => element,
            Ok(Event::Eof) => break,
            Ok(_) => continue,
            Err(error) => {
                return Err(Place::Offset(reader.error_position()).invalid(error.to_string()));
            }
        };
        match element.name().as_ref() {
            b"row" => rows += 1,
            b"frame" => {
                let own_bytes = element.len() as u64;
                if let Some(id) = number(&element, "id") {
                    let known = name_bytes.entry(id).or_default();
                    *known = own_bytes.max(*known);
                }
                let earlier = number(&element, "ref").and_then(|id| name_bytes.get(&id));
                size.add(earlier.map_or(own_bytes, |&bytes| bytes.max(own_bytes)))?;
            }
            _ => {}
        }
    }
    Ok(Survey { text, total: Some(rows) })
}

fn number(element: &BytesStart, name: &str) -> Option<u64> {
    str::from_utf8(&element.try_get_attribute(name).ok()??.value).ok()?.parse().ok()
}

/// `&#233;` would become a character that is not ASCII.
fn hide_character_references(xml: &str) -> String {
    let mut parts = xml.split("&#");
    let mut hidden = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let (digits, rest) = part.split_once(';').unwrap_or(("", part));
        let number =
            digits.strip_prefix('x').map_or(digits.parse(), |hex| u32::from_str_radix(hex, 16));
        hidden += &ascii::hidden(number.unwrap_or(char::REPLACEMENT_CHARACTER.into()));
        hidden += rest;
    }
    hidden
}
