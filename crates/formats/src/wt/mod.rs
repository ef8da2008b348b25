//! The output of WinDbg's `wt`: instructions per call path.

mod read;
mod write;

use crate::{Format, Reader, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "wt",
    about: "instruction counts from WinDbg's wt command",
    extensions: &["wt"],
    reader: Some(Reader { recognises: read::recognises, read: read::read }),
    writer: Some(Writer::of_stacks(write::write)),
};

/// `name` without the return value that `-or` and `-oR` put after it, such as ` rax = 1570`.
fn without_result(name: &str) -> &str {
    let Some(at) = memchr::memchr_iter(b'=', name.as_bytes())
        .find(|&at| name[..at].ends_with(' ') && name[at + 1..].starts_with(' '))
    else {
        return name;
    };
    // A type can have several words, and so can a function's name.
    const TYPE_WORDS: [&str; 11] = [
        "unsigned", "signed", "long", "short", "struct", "class", "union", "enum", "const", "void",
        "volatile",
    ];
    let typed = name[..at].trim_end_matches([' ', '*', '&']);
    let Some((mut function, _)) = typed.rsplit_once(' ') else { return name };
    while let Some((rest, _)) = function.rsplit_once(' ').filter(|it| TYPE_WORDS.contains(&it.1)) {
        function = rest;
    }
    function.trim_end()
}
