//! The shapes of text that give away a name, or are private whatever they hold.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// The one group of each is a user's name.
static USERS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r#"(?i)\\(?:users|documents and settings)\\+([^\\/:*?"<>|;,%]+)\\"#,
        // Without a closing slash, only the folder at the root of a drive is known to be a home.
        r#"(?i)(?::|volume\d+)[\\/]+users[\\/]+([^\\/:*?"<>|;,%\s]+)(?:$|["/;\s])"#,
        r#"/(?:home|Users)/([^/\\"{}:]+)/"#,
        r#"(?:(?i:USERNAME)=|LOGNAME=|HOME=/home/)([^\s;,"/]+)"#,
    ]
    .map(compile)
});

static MACHINES: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"(?:COMPUTERNAME|HOSTNAME|USERDOMAIN|USERDNSDOMAIN|LOGONSERVER)=([^\s;,"]+)"#)
});

/// What is replaced where it stands, and by what.
static PRIVATE: LazyLock<[(Regex, &str); 7]> = LazyLock::new(|| {
    [
        // The host of a URL, with its login and port.
        (r#"://[^/\\\s"'<>?#]+"#, "://HOST"),
        (r#"(://[^\s"<>?#]*)[?#][^\s"<>)]+"#, "${1}?QUERY"),
        (r#"((?:^|\s)/[^\s"?]*)\?[^\s"=]+=[^\s"]*"#, "${1}?QUERY"),
        // `\\host`, but not the `C:\\folder` of escaped text.
        (r#"((?:^|[^\w\\:]|\w\w:)\\\\)\w[\w.@$-]*"#, "${1}HOST"),
        // The kernel's forms of it, where `;` starts the name of a driver or a mapped drive.
        (r"(?i)(\\(?:UNC|Mup|LanmanRedirector|;\w:\w+)\\(?:;[^\\]*\\)*)[^\\;]+", "${1}HOST"),
        (r"[\w.+-]+@[A-Za-z][A-Za-z0-9-]*(?:\.[A-Za-z][A-Za-z0-9-]+)+", "USER@HOST"),
        // The SIDs of accounts. Shorter ones are the same on every machine.
        (r"(?i)(S-1-(?:5-21|12-1))(?:-\d+){3,}", "${1}-0-0-0-0"),
    ]
    .map(|(pattern, replacement)| (compile(pattern), replacement))
});

/// A program in quotes, or a full path up to `.exe`, which may hold spaces, or else one word.
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r#"^\s*(?:"[^"]*""#,
        r#"|(?i:(?:\w:|\\\?\?\\\w:)?(?:\\[^\\\s.:"=/]+(?: [\w(][\w()]*)*)*\\[^\\\s]+\.exe\b)"#,
        r"|\S*)",
    ))
});

pub(crate) fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are fixed, and tested")
}

fn groups<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    pattern.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// The users that `text` names in a path or a variable.
pub(crate) fn users(text: &str) -> impl Iterator<Item = &str> {
    let matching = USERS.iter().filter(|pattern| pattern.is_match(text));
    matching.flat_map(move |pattern| groups(pattern, text))
}

/// The machines and domains that `text` names in a variable.
pub(crate) fn machines(text: &str) -> impl Iterator<Item = &str> {
    groups(&MACHINES, text)
}

/// `text` without hosts, queries, mail addresses and SIDs.
pub(crate) fn replace(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for (pattern, replacement) in PRIVATE.iter() {
        if pattern.is_match(&text) {
            text = pattern.replace_all(&text, *replacement).into_owned().into();
        }
    }
    text
}

/// The program, and all that follows it.
pub(crate) fn split_command_line(line: &str) -> (&str, &str) {
    line.split_at(PROGRAM.find(line).map_or(0, |program| program.end()))
}
