//! Tables of Windows Performance Analyzer that have a stack column: flat as wpaexporter writes
//! them, or a tree as copied from the window.

mod columns;
mod flat;
mod tree;

use std::io::Read;

use columns::WpaColumns;
use stackpipe_model::{FrameId, Profile, Result, Tables};
use stackpipe_text::{Header, Table};

use crate::collect::{self, ProfileCollector};
use crate::{Format, Head, ReadOptions, Reader};

pub(crate) const FORMAT: Format = Format {
    name: "wpa-csv",
    about: "a WPA or wpaexporter table with a Stack column, flat or as a copied tree",
    extensions: &[],
    reader: Some(Reader { recognises, read }),
    writer: None,
};

const ROOT: &str = "[Root]";
const NO_STACK: &str = "n/a";
/// Ends the name of a row that is no call, but the self weight of the row above it.
const ITSELF: &str = "<itself>";

fn recognises(head: &Head) -> bool {
    Header::is_in(head.text(), is_header)
}

fn is_header(header: &Header) -> bool {
    let is_table = header.names.iter().filter(|name| !name.is_empty()).count() > 1
        || header.names.first().is_some_and(|name| name == "Stack");
    // A row of any table can have the word `Stack` in a cell.
    let has_number = header.names.iter().any(|name| name.parse::<u64>().is_ok());
    is_table && !has_number && !header.ends_in_weight() && columns::stack(header).is_some()
}

fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let mut table = Table::open(input, options.encoding, is_header, "a Stack column")?;
    let stack = columns::stack(&table.header);
    table.set_free_text(stack);
    let mut has_paths = false;
    let mut has_branches = false;
    table.peek(|cells| {
        let stack = cells.get(stack);
        has_paths |= stack.starts_with("[Root]/");
        has_branches |= stack.starts_with('|') || stack == ROOT;
    });
    let is_copied = table.header.is_copied() || table.header.position(&[columns::LINE]).is_some();
    let is_tree = !has_paths && (has_branches || is_copied);
    let (columns, schema) = WpaColumns::of(&table, is_tree)?;
    let mut collector = ProfileCollector::new(Vec::new(), options.grain);
    collector.profile.schema = schema;
    let collector = if is_tree {
        tree::read(table, columns, collector)?
    } else {
        flat::read(table, &columns, &collector)?
    };
    Ok(collector.finish("the table has no rows with weight"))
}

/// The frame for `module!function`. WPA has several words for a function that it cannot name.
fn frame(tables: &mut Tables, name: &str) -> FrameId {
    const UNNAMED: [&str; 3] =
        ["!<PDB_not_found>", "!<Symbols disabled>", "!<Missing ImageId event>"];
    match UNNAMED.iter().find_map(|unnamed| name.strip_suffix(unnamed)) {
        Some(module) => collect::frame(tables, &format!("{module}!?")),
        None => collect::frame(tables, name),
    }
}
