//! Splits a row into its fields.
//!
//! This is not RFC 4180: quotes have no escape, and names and command lines hold bare commas. A
//! real separator has a space after it, and what a column holds tells where its field ends.

use crate::header::{Role, RowLayout};

/// Brackets are counted again at each separator, so the search for their end must stop somewhere.
const LONGEST_NAME: usize = 64 << 10;

/// Each line and where it starts.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    ends.filter_map(move |end| {
        let line_start = start;
        start = end + 1;
        (line_start < end).then(|| (line_start, &text[line_start..end]))
    })
}

/// Cuts a line at its separators.
#[derive(Clone, Copy)]
pub(crate) struct Pieces<'a> {
    rest: Option<&'a [u8]>,
    separator: u8,
}

impl<'a> Pieces<'a> {
    /// Spreadsheets pad short rows with separators, so those at the end are dropped.
    #[inline]
    pub(crate) fn new(line: &'a [u8], separator: u8) -> Self {
        let end = line.iter().rposition(|byte| *byte != separator && !byte.is_ascii_whitespace());
        Self { rest: end.map(|end| line[..=end].trim_ascii_start()), separator }
    }

    /// All that is left, as one piece.
    #[inline]
    pub(crate) fn rest(self) -> &'a [u8] {
        self.rest.unwrap_or_default()
    }

    /// The next piece, which stays in place.
    #[inline]
    pub(crate) fn peek(mut self) -> Option<&'a [u8]> {
        self.next()
    }

    /// The next field, which is a symbol and the last of its row's columns.
    #[inline]
    pub(crate) fn last_symbol(mut self) -> &'a [u8] {
        self.field(Some(Role::Symbol), &[], true).unwrap_or_default()
    }

    /// The next field, which has `role` and is followed by columns with the `later` roles. In a row
    /// that `is_spaced`, a comma with no space after it is bare, and lies inside a field.
    ///
    /// ```text
    /// a.exe!at<int,0>, 1      the comma is bare
    /// a.exe!at<int, 0>, 1     a count must follow the symbol, and `0>` is none
    /// "one, two", 1           the quote is open
    /// ```
    #[inline]
    fn field(
        &mut self,
        role: Option<Role>,
        later: &[Option<Role>],
        is_spaced: bool,
    ) -> Option<&'a [u8]> {
        let all = self.rest?;
        let mut end = self.next()?.len();
        while let Some(next) = self.peek() {
            let so_far = all[..end].trim_ascii();
            let word = next.trim_ascii();
            let is_bare = is_spaced && !next.starts_with(b" ") && !next.is_empty();
            let goes_on = match role {
                Some(Role::CommandLine) => {
                    self.clone().nth(later.len()).is_some() || is_bare || !is_package(word)
                }
                Some(Role::Process | Role::OtherProcess) => {
                    is_bare && !trim_quotes(so_far).ends_with(b")")
                }
                Some(Role::Symbol | Role::StartSymbol) => match later.first() {
                    Some(Some(Role::Symbol)) => is_bare || !begins_symbol(word),
                    Some(Some(Role::Count)) => is_bare || number(word).is_none(),
                    _ => is_bare || so_far.len() < LONGEST_NAME && has_open_bracket(so_far),
                },
                _ if so_far.starts_with(b"\"") => so_far.len() == 1 || !so_far.ends_with(b"\""),
                _ => is_bare && so_far.first().is_some_and(|first| !first.is_ascii_digit()),
            };
            if !goes_on {
                break;
            }
            end += 1 + self.next()?.len();
        }
        Some(all[..end].trim_ascii())
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let rest = self.rest.take()?;
        let end = memchr::memchr(self.separator, rest);
        self.rest = end.map(|end| &rest[end + 1..]);
        Some(&rest[..end.unwrap_or(rest.len())])
    }
}

/// The `<` of an operator opens nothing.
pub(crate) fn has_open_bracket(name: &[u8]) -> bool {
    let count = |brackets: &[u8]| name.iter().filter(|byte| brackets.contains(byte)).count();
    count(b"<([") > count(b">)]") && !name.ends_with(b"<") && !name.ends_with(b"<=")
}

/// Whether `word` can be one of the columns that follow a command line.
fn is_package(word: &[u8]) -> bool {
    word.is_empty() || word == b"<none>" || word != unquoted(word) || !word.contains(&b' ')
}

/// Whether `word` begins with `module!`.
pub(crate) fn begins_symbol(word: &[u8]) -> bool {
    word.iter().find(|byte| b"!<>:(".contains(byte)) == Some(&b'!')
}

/// The fields of one row.
pub(crate) struct DumpRow<'a, 'b> {
    pub(crate) name: &'a [u8],
    pub(crate) layout: &'b RowLayout,
    /// Those after the name and time. There can be more or fewer than columns.
    pub(crate) fields: &'b [&'a [u8]],
}

impl<'a, 'b> DumpRow<'a, 'b> {
    pub(crate) fn split(
        name: &'a [u8],
        layout: &'b RowLayout,
        mut pieces: Pieces<'a>,
        fields: &'b mut Vec<&'a [u8]>,
    ) -> Self {
        let is_spaced = pieces.rest().windows(2).any(|pair| pair == b", ");
        fields.clear();
        loop {
            let role = layout.roles.get(fields.len()).copied().flatten();
            let later = layout.roles.get(fields.len() + 1..).unwrap_or_default();
            match pieces.field(role, later, is_spaced) {
                Some(field) => fields.push(field),
                None => return Self { name, layout, fields },
            }
        }
    }

    /// A field as it stands.
    #[inline]
    pub(crate) fn raw(&self, role: Role) -> Option<&'a [u8]> {
        self.fields.get(self.layout.position(role)?).copied()
    }

    #[inline]
    pub(crate) fn text(&self, role: Role) -> Option<&'a [u8]> {
        self.raw(role).map(unquoted)
    }

    #[inline]
    pub(crate) fn number(&self, role: Role) -> Option<u64> {
        number(self.raw(role)?)
    }

    /// A number whose column may be missing, but must be readable if it is there.
    #[inline]
    pub(crate) fn number_or(&self, role: Role, default: u64) -> Option<u64> {
        if self.layout.has(role) { self.number(role) } else { Some(default) }
    }
}

/// A field without the blanks and the one pair of quotes around it.
#[inline]
pub(crate) fn unquoted(field: &[u8]) -> &[u8] {
    let mut field = field.trim_ascii();
    if !matches!(field, [b'"', .., b'"']) || trim_quotes(field).contains(&b'"') {
        return field;
    }
    // A spreadsheet quotes a quoted field again, and doubles the quotes inside.
    while let [b'"', inner @ .., b'"'] = field {
        field = inner.trim_ascii();
    }
    field
}

fn trim_quotes(text: &[u8]) -> &[u8] {
    let is_text = |byte: &u8| !matches!(byte, b'"' | b' ');
    let start = text.iter().position(is_text).unwrap_or(text.len());
    &text[start..text.iter().rposition(is_text).map_or(start, |end| end + 1)]
}

/// A decimal or `0x` hexadecimal number. A negative one wraps, as `-1` does in the trace.
#[inline]
pub(crate) fn number(field: &[u8]) -> Option<u64> {
    match unquoted(field) {
        [b'0', b'x' | b'X', hex @ ..] => digits(hex, 16),
        [b'-', decimal @ ..] => digits(decimal, 10).map(u64::wrapping_neg),
        decimal => digits(decimal, 10),
    }
}

#[inline]
fn digits(text: &[u8], radix: u32) -> Option<u64> {
    if text.is_empty() {
        return None;
    }
    let mut number = 0u64;
    for &byte in text {
        let digit = char::from(byte).to_digit(radix)?;
        number = number.checked_mul(radix.into())?.checked_add(digit.into())?;
    }
    Some(number)
}

/// A field such as `name.exe ( 288)`.
pub(crate) struct ProcessField<'a> {
    /// Empty if unknown.
    pub(crate) name: &'a [u8],
    pub(crate) pid: u32,
}

#[inline]
pub(crate) fn process(field: &[u8]) -> Option<ProcessField<'_>> {
    let field = unquoted(field).strip_suffix(b")")?;
    let open = field.iter().rposition(|&byte| byte == b'(')?;
    let name = unquoted(&field[..open]);
    let pid = number(&field[open + 1..])? as u32;
    Some(ProcessField { name: if name == b"Unknown" { &[] } else { name }, pid })
}
