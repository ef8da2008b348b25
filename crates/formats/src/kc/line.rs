//! The shapes of a listing's lines: its header, and the columns before a call site.

/// What a header says about the lines below it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ListingLayout {
    /// Frames have addresses before their call sites.
    pub(super) addresses: bool,
    /// Frames have numbers. A debugger can also add them unannounced.
    pub(super) numbers: bool,
    /// `kf`: frames have their size, which looks like a number.
    pub(super) sizes: bool,
    /// `!clrstack`.
    pub(super) managed: bool,
}

impl ListingLayout {
    /// The layout that the trimmed `line` announces, if it is a header.
    pub(super) fn of_header(line: &str) -> Option<Self> {
        if !line.starts_with(['#', 'C', 'M', 'R', 'S']) {
            return None;
        } else if line == "STACK_TEXT:" {
            return Some(Self { addresses: true, ..Self::default() });
        }
        let mut layout = Self::default();
        let mut is_header = line == "#";
        for word in line.split_whitespace() {
            match word {
                "#" => layout.numbers = true,
                "Memory" => layout.sizes = true,
                "RetAddr" => {
                    layout.addresses = true;
                    is_header = true;
                }
                "IP" => {
                    layout.addresses = true;
                    layout.managed = true;
                }
                "Site" => is_header = true,
                "Child-SP" | "ChildEBP" | "Child" | "SP" | "Args" | "to" | ":" | "Call" => {}
                _ => return None,
            }
        }
        is_header.then_some(layout)
    }
}

/// A line taken apart as if it were a frame.
pub(super) struct FrameColumns<'a> {
    pub(super) number: Option<u32>,
    pub(super) addresses: usize,
    /// The line is laid out like a dump of memory, which `dps` gives with symbols.
    pub(super) is_dump: bool,
    /// The rest of the line.
    pub(super) site: &'a str,
}

impl<'a> FrameColumns<'a> {
    pub(super) fn of(line: &'a str, layout: ListingLayout) -> Self {
        let mut columns = Self { number: None, addresses: 0, is_dump: false, site: line };
        let mut short_words = 0;
        loop {
            let rest = columns.site;
            let length = leading_word(rest);
            let (word, after) = rest.split_at(length);
            if after.is_empty() && !is_address(word)
                || !after.starts_with([' ', '\t']) && !after.is_empty()
            {
                return columns;
            } else if is_address(word) || word.starts_with('(') {
                columns.is_dump |=
                    rest.len() == line.len() && !layout.managed && after.starts_with("  ");
                columns.addresses += 1;
            } else if columns.addresses == 0
                && short_words <= usize::from(layout.sizes)
                && length > 0
            {
                let is_number =
                    short_words == 0 && length >= 2 && (layout.numbers || !layout.sizes);
                columns.number =
                    columns.number.or(u32::from_str_radix(word, 16).ok().filter(|_| is_number));
                short_words += 1;
                if columns.number.is_none() && !layout.sizes {
                    return columns;
                }
            } else if word != ":" {
                return columns;
            }
            columns.site = after.trim_ascii_start();
        }
    }
}

/// The length of the column that `text` could open with.
fn leading_word(text: &str) -> usize {
    let is_part = |byte: u8| byte.is_ascii_hexdigit() | (byte == b'`') | (byte == b'-');
    // Testing a whole 64-bit address without a branch per byte is several times as fast.
    if let Some((address, [b' ', ..])) = text.as_bytes().split_first_chunk::<17>()
        && address[8] == b'`'
        && address.iter().fold(true, |all, &byte| all & is_part(byte))
    {
        return address.len();
    }
    match text.as_bytes().first() {
        Some(b':') => 1,
        Some(b'(') => ["(Inline Function)", "(Inline)"]
            .iter()
            .find(|it| text.starts_with(**it))
            .map_or(0, |it| it.len()),
        _ => text.bytes().take_while(|&byte| is_part(byte)).count(),
    }
}

fn is_address(word: &str) -> bool {
    matches!(word.len(), 8 | 16 | 17)
}
