//! The names of users and machines, found in any letter case.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::{MACHINE, USER};

/// Longer text is no name.
const LONGEST: usize = 255;
/// A shorter name is replaced only as a part of a path.
const SHORTEST_WORD: usize = 3;
/// A shorter name is replaced only where no letter touches it, so `mark` leaves `Benchmark` alone.
const SHORTEST_IN_A_WORD: usize = 6;

/// These are the same on every machine, or are our own stand-ins.
#[rustfmt::skip]
const IMPERSONAL: &[&str] = &[
    "public", "default", "default user", "all users", "shared", "desktop.ini", "administrator",
    "root", "app", "system", "localsystem", "local service", "localservice", "network service",
    "networkservice", "nt authority", "nt service", "builtin", "workgroup", "localhost", "local",
    "unknown", "none", "null", "n/a", "user", "machine", "host",
];

/// Names in lower case, each with its stand-in.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    known: BTreeMap<String, &'static str>,
    /// The same as a trie. Node 0 is the root.
    edges: HashMap<(usize, char), usize>,
    ends: HashMap<usize, &'static str>,
}

/// A name at the start of some text.
struct Found {
    bytes: usize,
    stand_in: &'static str,
}

impl Names {
    /// Adds a user. The parts of `ann.lee`, `Ann Lee` or `DOMAIN\ann` also occur alone, and so
    /// does the start of the short form `ANNLEE~1`.
    pub(crate) fn add_user(&mut self, name: &str) {
        let name = match name.split_once('\\') {
            Some((domain, name)) => {
                self.add_machine(domain);
                name
            }
            None => name,
        };
        if is_impersonal(name) {
            return;
        }
        self.add(name, USER);
        let before_the_rest = name.split(['~', '@']).next().unwrap_or(name);
        for part in before_the_rest.split(['.', ' ']) {
            if part.chars().count() >= SHORTEST_WORD {
                self.add(part, USER);
            }
        }
    }

    /// Adds a machine or a domain, and the first part of its full name.
    pub(crate) fn add_machine(&mut self, name: &str) {
        let name = name.trim_matches(['\\', '$']);
        self.add(name, MACHINE);
        self.add(name.split('.').next().unwrap_or(name), MACHINE);
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        for (name, stand_in) in &other.known {
            self.add(name, stand_in);
        }
    }

    fn add(&mut self, name: &str, stand_in: &'static str) {
        let name: String = name.trim().chars().map(lower_case).collect();
        if name.len() > LONGEST || !name.contains(char::is_alphabetic) || is_impersonal(&name) {
            return;
        }
        let mut node = 0;
        for c in name.chars() {
            let new_node = self.edges.len() + 1;
            node = *self.edges.entry((node, c)).or_insert(new_node);
        }
        // A name that is both gets the same stand-in, whichever was learnt first.
        let chosen = self.known.entry(name).or_insert(stand_in);
        *chosen = stand_in.max(chosen);
        self.ends.insert(node, chosen);
    }

    /// `text` with a stand-in for each name.
    pub(crate) fn replace(&self, text: &str) -> String {
        let mut replaced = String::with_capacity(text.len());
        let mut at = 0;
        while let Some(c) = text[at..].chars().next() {
            match self.longest(text[..at].chars().next_back(), &text[at..]) {
                Some(Found { bytes, stand_in }) => {
                    replaced.push_str(stand_in);
                    at += bytes;
                }
                None => {
                    replaced.push(c);
                    at += c.len_utf8();
                }
            }
        }
        replaced
    }

    /// The longest name that `text` starts with, if the character `before` it allows one.
    fn longest(&self, before: Option<char>, text: &str) -> Option<Found> {
        let mut found = None;
        let mut node = 0;
        for (length, (at, c)) in (1..).zip(text.char_indices()) {
            let Some(&next) = self.edges.get(&(node, lower_case(c))) else { break };
            node = next;
            let bytes = at + c.len_utf8();
            if let Some(stand_in) = self.ends.get(&node)
                && stands_apart(length, before, text[bytes..].chars().next())
            {
                found = Some(Found { bytes, stand_in });
            }
        }
        found
    }
}

/// Whether a name of `length` characters is meant where it has these neighbours.
fn stands_apart(length: usize, before: Option<char>, after: Option<char>) -> bool {
    // Scripts without letter case put no spaces between words either.
    let is_letter = |c: char| c.is_lowercase() || c.is_uppercase();
    let is_word = !before.is_some_and(is_letter) && !after.is_some_and(is_letter);
    match length {
        SHORTEST_IN_A_WORD.. => true,
        SHORTEST_WORD.. => is_word,
        _ => matches!(before, Some('\\' | '/')) && !after.is_some_and(char::is_alphanumeric),
    }
}

fn is_impersonal(name: &str) -> bool {
    IMPERSONAL.iter().any(|it| it.eq_ignore_ascii_case(name.trim()))
}

fn lower_case(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}
