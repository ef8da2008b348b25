//! Stack listings in WinDbg and cdb logs. Each stack weighs 1.

mod line;
mod read;
mod site;
mod tasks;
mod write;

use crate::{Format, Reader, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "kc",
    about: "stacks in a WinDbg or cdb log: k, kc, kb, kv, kp, ~*k, !clrstack, !thread",
    extensions: &["cdbstack", "windbgstack", "kc"],
    reader: Some(Reader { recognises: read::recognises, read: read::read }),
    writer: Some(Writer::of_stacks(write::write)),
};

/// Written before a name that debugger text would otherwise change; what follows is read as it
/// stands. It has the shape of a module because PerfView drops a frame without one.
pub(crate) const LITERAL: &str = "_!";

/// Whether `line` is the `...` with which people shorten a log.
pub(crate) fn is_ellipsis(line: &str) -> bool {
    let dots = line.trim_matches(['[', ']', '<', '>', '(', ')']);
    dots == "…"
        || dots == "snip"
        || dots.len() >= 3 && dots.bytes().all(|it| matches!(it, b'.' | b' '))
}

/// The command after the prompt, and the prompt, if `line` opens with one such as `0:000>`,
/// `0:000:x86>` or `3: kd>`.
pub(crate) fn split_prompt(line: &str) -> Option<(&str, &str)> {
    let end = line.bytes().take(24).position(|byte| byte == b'>')?;
    let prompt = &line[..end];
    let core =
        prompt.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, '|' | ':' | ' '));
    let is_user =
        prompt.contains(':') && matches!(core, "" | "x86" | "AMD64" | "ARM64" | "ARM64EC");
    let is_kernel = core.starts_with("kd") || core.starts_with("lkd");
    (prompt.is_empty() || is_user || is_kernel).then(|| (line[end + 1..].trim_start(), prompt))
}
