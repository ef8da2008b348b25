//! Shortens a name so that the part which says the most is the last to go.

use std::ops::Range;

/// A shorter label says nothing.
const FEWEST_CHARACTERS: usize = 3;

/// Which characters of `name` are the method's or the file's own name.
///
/// ```text
/// mscorlib!System.IO.Stream.CopyTo(class System.IO.Stream)    CopyTo
/// C:\logs\today.txt                                           today.txt
/// ntdll!?                                                     ntdll!?
/// ```
pub(super) fn own_name(name: &str) -> Range<usize> {
    let bytes = match name.split_once('!') {
        Some((_, function)) if function == "?" || function.starts_with("0x") => 0..name.len(),
        Some((module, function)) => {
            let own = last_part(function, false);
            module.len() + 1 + own.start..module.len() + 1 + own.end
        }
        None if name.contains('\\') || name.starts_with('/') => {
            name.rfind(['\\', '/']).map_or(0, |slash| slash + 1)..name.len()
        }
        None => last_part(name, true),
    };
    if bytes.is_empty() {
        return 0..name.chars().count();
    }
    name[..bytes.start].chars().count()..name[..bytes.end].chars().count()
}

/// The last part of a qualified name, without its parameters and type arguments. `Type..ctor` is
/// one part, and so is `app.exe` if the name `may_be_file`.
fn last_part(name: &str, may_be_file: bool) -> Range<usize> {
    let mut start = 0;
    let mut end = None;
    let mut depth = 0usize;
    for (at, byte) in name.bytes().enumerate() {
        match byte {
            b'(' if depth == 0 && at > start => return start..end.unwrap_or(at),
            b'(' | b'<' | b'[' => {
                if depth == 0 && at > start {
                    end.get_or_insert(at);
                }
                depth += 1;
            }
            b')' | b'>' | b']' => depth = depth.saturating_sub(1),
            b'.' if name[at + 1..].starts_with('.') || name[..at].ends_with('.') => {}
            b'.' if may_be_file && is_extension(&name[at + 1..]) => {}
            b'.' | b':' | b'/' if depth == 0 => {
                start = at + 1;
                end = None;
            }
            _ => {}
        }
    }
    start..end.unwrap_or(name.len())
}

/// Whether `text` opens with a word such as `exe` or `py`.
fn is_extension(text: &str) -> bool {
    let letters = text.bytes().take_while(u8::is_ascii_lowercase).count();
    (1..=3).contains(&letters) && matches!(text.as_bytes().get(letters), None | Some(b' ' | b':'))
}

/// `name` in at most `room` characters, with as much as fits of the characters `own`. The page's
/// script does the same for the width of its window.
pub(super) fn fitted(name: &str, own: Range<usize>, room: usize) -> String {
    let from = |start: usize| name.chars().skip(start).take(room - 1).collect::<String>();
    if room < FEWEST_CHARACTERS {
        String::new()
    } else if name.chars().count() <= room {
        name.into()
    } else if own.end < room {
        from(0) + "…"
    } else if own.len() < room {
        format!("…{}", from(own.end + 1 - room))
    } else if own.len() == room {
        name.chars().skip(own.start).take(room).collect()
    } else {
        from(own.start) + "…"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_keeps_the_name_of_the_method_or_file() {
        for (name, room, label) in [
            ("mscorlib!System.IO.Stream.CopyTo(class System.IO.Stream)", 14, "…Stream.CopyTo"),
            ("mscorlib!System.IO.Stream.CopyTo(class System.IO.Stream)", 6, "CopyTo"),
            ("mscorlib!System.IO.Stream.CopyTo(class System.IO.Stream)", 5, "Copy…"),
            ("app!Run(int, int)", 9, "app!Run(…"),
            ("app!std::map<a::b,c::d>::find<e::f>", 5, "…find"),
            ("System!System.Net.Uri..ctor(string)", 10, "…Uri..ctor"),
            ("net/http.(*conn).serve", 6, "…serve"),
            ("C:\\größe\\täglich.txt", 12, "…täglich.txt"),
            ("powerpnt.exe (4012)", 9, "powerpnt…"),
            ("kernelbase!?", 7, "kernel…"),
            ("C:\\folder\\", 5, "C:\\f…"),
            ("app!Run", 2, ""),
        ] {
            assert_eq!(fitted(name, own_name(name), room), label, "{name}");
        }
    }
}
