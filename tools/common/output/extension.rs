//! The format that the name of an output file asks for.

use std::path::Path;

use anyhow::Result;

use super::OutputFormat;
use crate::usage;

/// Extensions that promise a format. A tool that does not write that format refuses them.
#[rustfmt::skip]
const KNOWN: &[&str] = &[
    // What some tool here writes.
    "csv", "json", "jsonl", "ndjson", "stk", "svg", "folded", "collapsed", "pprof", "pb", "wt",
    // Traces, profiles and symbols.
    "etl", "etlx", "csvz", "diagsession", "nettrace", "cpuprofile", "pftrace", "dmp", "pdb", "exe", "dll",
    // Pictures and documents.
    "png", "jpg", "jpeg", "gif", "bmp", "webp", "tif", "tiff", "svgz", "pdf", "html", "htm", "md", "xml",
    "doc", "docx", "ppt", "pptx",
    // Tables.
    "xls", "xlsx", "ods", "tsv", "parquet", "arrow", "sqlite", "db",
    // Archives.
    "gz", "zip", "7z", "xz", "bz2", "zst", "tar", "tgz", "cab",
];

/// The one of `formats` with the longest extension that `path` has; else the first, unless the
/// extension is that of something else.
pub(super) fn format_of<'a, T>(
    path: &Path,
    formats: &'a [OutputFormat<T>],
) -> Result<&'a OutputFormat<T>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has = |extension: &&str| name.ends_with(&format!(".{extension}"));
    let longest = |format: &OutputFormat<T>| {
        format.extensions.iter().copied().filter(has).map(str::len).max()
    };
    // Of equal ones, `max_by_key` takes the last.
    let best = formats.iter().rev().max_by_key(|format| longest(format));
    if let Some(format) = best.filter(|format| longest(format).is_some()) {
        return Ok(format);
    }
    let default = &formats[0];
    let text_for_binary = default.binary.then_some("txt");
    let Some(extension) = KNOWN.iter().copied().chain(text_for_binary).find(has) else {
        return Ok(default);
    };
    let written = formats.iter().filter_map(|format| format.extensions.first());
    let written: Vec<_> = written.map(|extension| format!(".{extension}")).collect();
    Err(usage(format!(
        "-o {}: this tool does not write .{extension} files; it writes {}",
        path.display(),
        written.join(", ")
    )))
}
