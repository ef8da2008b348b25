//! The older form of a `.cpuprofile`, in which each node holds its children.
//!
//! serde would descend by recursion, so the brackets are followed here and only values are parsed.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use stackpipe_model::Result;

use super::invalid;
use super::v8::Node;
use crate::collect::check_entries;
use crate::json::Text;
use crate::limits::WHOLE_FILE_ENTRIES;

/// The nodes of the tree whose root is `head`.
pub(super) fn nodes(head: &RawValue) -> Result<Vec<Node<'_>>> {
    let mut nodes = Vec::new();
    let mut open: Vec<Node> = Vec::new();
    let mut rest = head.get();
    // A raw value is valid JSON, so commas, colons and the brackets of lists tell nothing more.
    while let Some(start) = rest.find(['{', '}', '"']) {
        rest = &rest[start..];
        if let Some(after) = rest.strip_prefix('{') {
            open.push(Node::default());
            check_entries(nodes.len() + open.len(), WHOLE_FILE_ENTRIES)?;
            rest = after;
        } else if let Some(after) = rest.strip_prefix('}') {
            let node = open.pop().ok_or_else(|| invalid("head is no tree"))?;
            if let Some(parent) = open.last_mut() {
                parent.children.push(node.id);
            }
            nodes.push(node);
            rest = after;
        } else {
            let node = open.last_mut().ok_or_else(|| invalid("head is no tree"))?;
            take_field(&mut rest, node)?;
        }
    }
    Ok(nodes)
}

/// Takes a key from `rest`, and its value unless that is the list of children.
fn take_field<'a>(rest: &mut &'a str, node: &mut Node<'a>) -> Result<()> {
    let key: Text = take_value(rest)?;
    *rest = rest.trim_start().trim_start_matches(':');
    let frame = &mut node.call_frame;
    // This form counts lines and columns from 1.
    let from_zero = |number: i64| Some(number.saturating_sub(1));
    match &*key.0 {
        "children" => {}
        "id" => node.id = take_value(rest)?,
        "hitCount" => node.hit_count = take_value(rest)?,
        "functionName" => frame.function_name = take_value(rest)?,
        "url" => frame.url = take_value(rest)?,
        "lineNumber" => frame.line_number = from_zero(take_value(rest)?),
        "columnNumber" => frame.column_number = from_zero(take_value(rest)?),
        _ => drop(take_value::<IgnoredAny>(rest)?),
    }
    Ok(())
}

fn take_value<'a, T: Deserialize<'a>>(rest: &mut &'a str) -> Result<T> {
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    let value = values.next().ok_or_else(|| invalid("head is no tree"))?.map_err(invalid)?;
    *rest = &rest[values.byte_offset()..];
    Ok(value)
}
