//! The format that the name of an output file asks for.

use std::path::Path;

use anyhow::Result;

use crate::cli::usage;
use crate::{Output, outputs};

/// The extensions of formats that no tool here writes.
#[rustfmt::skip]
const FOREIGN: &[&str] = &[
    // Traces, profiles and symbols.
    "etl", "etlx", "csvz", "diagsession", "nettrace", "cpuprofile", "pftrace", "dmp", "pdb", "exe", "dll",
    // Pictures and documents.
    "png", "jpg", "jpeg", "gif", "bmp", "webp", "tif", "tiff", "svgz", "pdf", "html", "htm", "xml",
    "doc", "docx", "ppt", "pptx",
    // Tables.
    "xls", "xlsx", "ods", "tsv", "arrow", "sqlite", "db",
    // Archives.
    "gz", "zip", "7z", "xz", "bz2", "zst", "tar", "tgz", "cab",
];

/// The one of `written` with the longest extension that `path` has; else the first, unless the
/// extension promises another format.
pub(super) fn output_for(path: &Path, written: &[Output]) -> Result<Output> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has = |extension: &&str| name.ends_with(&format!(".{}", extension.to_lowercase()));
    let longest =
        |output: &Output| output.extensions.iter().copied().filter(has).map(str::len).max();
    // Of equal ones, `max_by_key` takes the last.
    let best = written.iter().rev().max_by_key(|output| longest(output));
    if let Some(&output) = best.filter(|output| longest(output).is_some()) {
        return Ok(output);
    }
    let default = written[0];
    let ours = outputs().flat_map(|output| output.extensions);
    // Any text may go into a `.txt` file.
    let is_broken = |extension: &&str| default.binary || !extension.ends_with("txt");
    let Some(extension) = FOREIGN.iter().chain(ours).copied().filter(is_broken).find(has) else {
        return Ok(default);
    };
    let extensions = written.iter().filter_map(|output| output.extensions.first());
    let extensions: Vec<_> = extensions.map(|extension| format!(".{extension}")).collect();
    Err(usage(format!(
        "-o {}: this tool does not write .{extension} files; it writes {}",
        path.display(),
        extensions.join(", ")
    )))
}
