//! The names of frames: read from JSON, and kept apart where only their files differ.

use std::borrow::Cow;
use std::fmt;

use hashbrown::HashMap;
use serde::de::{Deserialize, Deserializer, Visitor};

/// A JSON string. JavaScript can cut one between the halves of a surrogate pair; the half that is
/// left becomes U+FFFD.
pub(super) struct Text<'a>(pub(super) Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Only as bytes does serde_json give a string with a lone surrogate.
        deserializer.deserialize_bytes(TextVisitor)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(Text(String::from_utf8_lossy(bytes)))
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        const SURROGATE_LEAD: u8 = 0xED;
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text += chunk.valid();
            if chunk.invalid().starts_with(&[SURROGATE_LEAD]) {
                text.push(char::REPLACEMENT_CHARACTER);
            }
        }
        Ok(Text(text.into()))
    }
}

/// A function as a frame gives it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FunctionInFile<'a> {
    pub(super) name: &'a str,
    pub(super) file: &'a str,
}

/// A name such as `run (sorter.py)` for each function whose name another file has too. It holds
/// only as much of the path as tells the files apart.
pub(super) fn qualified_names<'a>(
    functions: impl Iterator<Item = FunctionInFile<'a>>,
) -> HashMap<FunctionInFile<'a>, String> {
    let parts = |file: &'a str| file.rsplit(['/', '\\']);
    let mut functions: Vec<_> = functions.filter(|function| !function.file.is_empty()).collect();
    // In this order, the path with the longest common end is a neighbour.
    functions
        .sort_unstable_by(|a, b| a.name.cmp(b.name).then_with(|| parts(a.file).cmp(parts(b.file))));
    functions.dedup();
    let mut names = HashMap::new();
    for namesakes in functions.chunk_by(|a, b| a.name == b.name).filter(|it| it.len() > 1) {
        for (at, &function) in namesakes.iter().enumerate() {
            let shared_parts = |other: &FunctionInFile<'a>| {
                parts(function.file).zip(parts(other.file)).take_while(|(a, b)| a == b).count()
            };
            let neighbours = namesakes[..at].last().into_iter().chain(namesakes.get(at + 1));
            let needed = neighbours.map(shared_parts).max().unwrap_or(0) + 1;
            let mut path: Vec<_> = parts(function.file).take(needed).collect();
            path.reverse();
            names.insert(function, format!("{} ({})", function.name, path.join("/")));
        }
    }
    names
}
