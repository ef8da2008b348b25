//! Quotes words for the shells of the system that the report is made on.

/// `words` as one line.
pub(crate) fn line(words: &[String]) -> String {
    let quote = if cfg!(windows) { for_windows } else { for_posix };
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// Whether no shell gives `word` a meaning, where `also` are harmless too.
fn is_plain(word: &str, also: &str) -> bool {
    let is_harmless = |c: char| c.is_alphanumeric() || "-_./:+".contains(c) || also.contains(c);
    !word.is_empty() && !word.starts_with('=') && word.chars().all(is_harmless)
}

fn for_posix(word: &str) -> String {
    if is_plain(word, "=") {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Only double quotes keep `&` from starting a command in both cmd and PowerShell. What PowerShell
/// would expand inside them gets its escape, with which cmd finds no file.
fn for_windows(word: &str) -> String {
    if is_plain(word, "=\\") {
        return word.into();
    }
    let mut quoted = String::from('"');
    for c in word.chars() {
        match c {
            '"' => quoted.push('"'),
            '$' | '`' | '“' | '”' | '„' => quoted.push('`'),
            _ => {}
        }
        quoted.push(c);
    }
    // An odd number of backslashes would swallow the closing quote.
    let last_backslashes = &word[word.trim_end_matches('\\').len()..];
    quoted + last_backslashes + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_words_are_quoted_for_both_shells_where_that_can_be_done() {
        assert_eq!(for_windows(r"C:\traces\app.etl"), r"C:\traces\app.etl");
        assert_eq!(for_windows(r"My Traces\a&b.etl"), r#""My Traces\a&b.etl""#);
        assert_eq!(for_windows("it's $HOME&a.etl"), r#""it's `$HOME&a.etl""#);
        assert_eq!(for_windows(r#"a"&b c\"#), r#""a""&b c\\""#);
    }
}
