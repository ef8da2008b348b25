//! Keeps text from acting as Markdown, as a link or as a mention.

use stackpipe_text::escape;

/// It takes no room, and keeps a site from seeing `@name`, `#12` or an address.
const WORD_JOINER: char = '\u{2060}';

/// The most characters of a name in a table, and of an item in a list. With the default number of
/// rows, a report then fits in the 65,536 characters of a comment on GitHub.
const LONGEST_CELL: usize = 240;
const LONGEST_ITEM: usize = 360;
/// Each space of indentation takes many characters.
const DEEPEST_INDENT: usize = 16;

/// `text` for an item of a list.
pub(crate) fn item(text: &str) -> String {
    prose(&shortened(text.trim(), LONGEST_ITEM))
}

/// `text` without its middle, if it has more than `most` characters.
fn shortened(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.into();
    }
    let head: String = text.chars().take(most / 2).collect();
    let tail: String = text.chars().skip(length - most / 2).collect();
    format!("{head}…{tail}")
}

/// `text` for a paragraph or a heading.
pub(crate) fn prose(text: &str) -> String {
    let text = escape::printable(text);
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let opens_a_list =
            at == 0 && "-+=".contains(c) || at == digits && at > 0 && ".)".contains(c);
        if "\\`*_[]<>|~&#$".contains(c) || opens_a_list {
            escaped.push('\\');
        }
        escaped.push(c);
        let opens_an_address =
            text[at..].starts_with("://") || text[..at + c.len_utf8()].ends_with("www");
        if "@#".contains(c) || opens_an_address {
            escaped.push(WORD_JOINER);
        }
    }
    escaped
}

/// `text` as code in a cell of a table. Its indentation stays.
pub(crate) fn code_cell(text: &str) -> String {
    let text = escape::printable(text);
    let code = text.trim_start_matches(' ');
    if code.is_empty() {
        return String::new();
    }
    let indent = "&nbsp;".repeat(2 * (text.len() - code.len()).min(DEEPEST_INDENT));
    let code = &shortened(code, LONGEST_CELL);
    let ticks = "`".repeat(longest_run_of_backticks(code) + 1);
    let space = if code.contains('`') || code.ends_with('\\') { " " } else { "" };
    format!("{indent}{ticks}{space}{}{space}{ticks}", code.replace('|', "\\|"))
}

/// Printable `lines` as a block of code.
pub(crate) fn fenced(lines: &str) -> String {
    let fence = "`".repeat((longest_run_of_backticks(lines) + 1).max(3));
    format!("{fence}text\n{lines}\n{fence}")
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(code_cell("a|b`1"), "`` a\\|b`1 ``");
        assert_eq!(code_cell(" <b>"), "&nbsp;&nbsp;`<b>`");
        assert_eq!(prose("- *a* [b](c) @d"), "\\- \\*a\\* \\[b\\](c) @\u{2060}d");
        assert_eq!(prose("é http://x"), "é http:\u{2060}//x");
        assert_eq!(fenced("```"), "````text\n```\n````");
    }
}
