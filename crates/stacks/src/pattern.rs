//! PerfView's pattern language: `*`, `%`, `^`, `|`, `{ }`, and a leading `@` for a regex.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use stackpipe_model::{Error, Result};

/// One pattern. It ignores letter case, and matches anywhere in a name.
#[derive(Clone, Debug)]
pub struct Pattern {
    typed: String,
    regex: Regex,
}

impl Pattern {
    /// Whether it matches `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.regex.is_match(&self.with_parameter_list(name))
    }

    /// PerfView's methods have parameter lists, and patterns such as `{%!*}.%(` count on the `(`.
    fn with_parameter_list<'a>(&self, name: &'a str) -> Cow<'a, str> {
        let wants_list = self.typed.contains('(') && !self.typed.starts_with('@');
        let lacks_list =
            || name.split_once('!').is_some_and(|(_, it)| it != "?" && !it.contains('('));
        if wants_list && lacks_list() { format!("{name}()").into() } else { name.into() }
    }

    /// The pattern as it was typed.
    pub fn as_str(&self) -> &str {
        &self.typed
    }

    /// The patterns in `text`, which `;` separates.
    pub fn list(text: &str) -> Result<Vec<Self>> {
        entries(text).map(str::parse).collect()
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let (source, way_out) = match typed.strip_prefix('@') {
            Some(regex) => (regex.into(), "without the leading @ its characters are literal"),
            None => (typed.chars().map(translate).collect::<String>(), "match a brace with *"),
        };
        let regex = RegexBuilder::new(&source).case_insensitive(true).build().map_err(|error| {
            // The lines before the last draw the regex, which the user may not have typed.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::Refused(format!("`{typed}` is no pattern: {cause}; {way_out}"))
        })?;
        Ok(Self { typed: typed.into(), regex })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

fn translate(token: char) -> String {
    match token {
        '*' => "(?s:.*)".into(),
        '%' => r"[\w.?]*".into(),
        '{' => "(".into(),
        '}' => ")".into(),
        '^' | '|' => token.into(),
        literal => regex::escape(literal.encode_utf8(&mut [0; 4])),
    }
}

fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.split(';').map(str::trim).filter(|entry| !entry.is_empty())
}

/// A rule that groups frames: `PAT->NAME`, `PAT=>NAME`, or a bare `PAT`.
#[derive(Clone, Debug)]
pub struct GroupRule {
    pub(crate) pattern: Pattern,
    /// The group's name, with captures written as the regex library does.
    name: String,
    pub(crate) is_entry: bool,
}

impl GroupRule {
    /// The rules in `text`, which `;` separates and a `[label]` may open.
    pub fn list(text: &str) -> Result<Vec<Self>> {
        let unlabelled = text.trim_start().strip_prefix('[').and_then(|text| text.split_once(']'));
        // In `[unknown]->other` the brackets are the pattern.
        let rules = unlabelled
            .map(|(_, rules)| rules.trim_start())
            .filter(|rules| !rules.starts_with("->") && !rules.starts_with("=>"));
        entries(rules.unwrap_or(text)).map(Self::new).collect()
    }

    fn new(rule: &str) -> Result<Self> {
        let arrow = ["->", "=>"].into_iter().filter_map(|arrow| rule.find(arrow)).min();
        let (pattern, name) = arrow.map_or((rule, "$&"), |at| (&rule[..at], &rule[at + 2..]));
        Ok(Self {
            pattern: pattern.trim_end().parse()?,
            name: brace_captures(name.trim_start()),
            is_entry: arrow.is_some_and(|at| rule[at..].starts_with('=')),
        })
    }

    /// The group of the frame called `name`, if the rule matches. It is empty for an exception.
    pub(crate) fn group_of(&self, name: &str) -> Option<String> {
        let mut group = String::new();
        self.pattern
            .regex
            .captures(&self.pattern.with_parameter_list(name))?
            .expand(&self.name, &mut group);
        Some(group)
    }
}

/// The regex library would read `$1x` as the capture called `1x`, and knows no `$&`.
fn brace_captures(name: &str) -> String {
    let mut braced = String::new();
    let mut chars = name.chars().peekable();
    while let Some(c) = chars.next() {
        braced.push(c);
        if c == '$' && chars.peek() != Some(&'{') {
            match chars.next_if(|&next| matches!(next, '0'..='9' | '&' | '$')) {
                Some('$') | None => braced.push('$'),
                Some('&') => braced.push_str("{0}"),
                Some(digit) => braced.extend(['{', digit, '}']),
            }
        }
    }
    braced
}
