//! Formats that people give us and that are not read. Each is refused by its name, before a reader
//! of loosely defined text can take it for its own.

use stackpipe_model::{Advice, Error, Result, Setting};

use crate::{Head, collapsers, cpuprofile, perfview, speedscope};

/// A format that is not read.
struct Foreign {
    /// What completes "this is".
    name: &'static str,
    sign: Sign,
    /// What to do instead.
    remedy: &'static str,
    /// A setting that can be the way out too.
    advice: Option<fn() -> Advice>,
}

/// What a format is known by.
enum Sign {
    /// These bytes at the start. Text can start with some of them, so it must be no plain text.
    Magic(&'static [u8]),
    /// JSON that has all of these keys.
    Json(&'static [&'static str]),
    /// XML or HTML that has this text near its start.
    Markup(&'static str),
    Test(fn(&Head) -> bool),
}

const UNPACK: &str = "unpack it first; only gzip and zip are opened";
const AS_SPEEDSCOPE: &str =
    "open it in speedscope.app and export it, which gives a file that is read";
const GHC_TITLE: &str = "Time and Allocation Profiling Report";
const GIVE_SOURCE: &str = "give the trace or profile that it was made from";
const GIVE_PROFILE: &str = "give a trace or a profile";

const fn foreign(name: &'static str, sign: Sign, remedy: &'static str) -> Foreign {
    Foreign { name, sign, remedy, advice: None }
}

const fn symbol_file(name: &'static str, sign: Sign) -> Foreign {
    let advice = || Setting::Symbols.to("DIR").so("for this file's folder");
    Foreign { name, sign, remedy: "the input must be the trace", advice: Some(advice) }
}

/// The first that fits names the input.
#[rustfmt::skip]
const FOREIGN: &[Foreign] = &[
    foreign("zstd data", Sign::Magic(b"\x28\xB5\x2F\xFD"), UNPACK),
    foreign("xz data", Sign::Magic(b"\xFD7zXZ\0"), UNPACK),
    foreign("bzip2 data", Sign::Magic(b"BZh"), UNPACK),
    foreign("LZ4 data", Sign::Magic(b"\x04\x22\x4D\x18"), UNPACK),
    foreign("LZMA data", Sign::Magic(b"\x5D\0\0"), UNPACK),
    foreign("a 7-Zip archive", Sign::Magic(b"7z\xBC\xAF\x27\x1C"), UNPACK),
    foreign("a RAR archive", Sign::Magic(b"Rar!\x1A\x07"), UNPACK),
    foreign("a cabinet (.cab)", Sign::Magic(b"MSCF\0"), UNPACK),
    foreign("a tar archive", Sign::Test(is_tar), UNPACK),
    foreign("Linux perf.data", Sign::Magic(b"PERFILE2"),
        "make text of it where it was recorded, with `perf script -F +pid -i perf.data > perf.txt`"),
    foreign("a Java Flight Recorder file (.jfr)", Sign::Magic(b"FLR\0"), 
        "convert it with async-profiler's `jfrconv -o collapsed in.jfr out.folded`"),
    foreign("a Windows event log (.evtx)", Sign::Magic(b"ElfFile\0"), GIVE_PROFILE),
    foreign("a crash dump (minidump)", Sign::Magic(b"MDMP"), "open it in WinDbg, and give the log of `~*k`"),
    symbol_file("a PDB", Sign::Magic(b"Microsoft C/C++ ")),
    foreign("a compressed PDB", Sign::Magic(b"Microsoft MSFZ Container"), GIVE_PROFILE),
    foreign("a portable PDB", Sign::Magic(b"BSJB"), GIVE_PROFILE),
    symbol_file("a Windows executable or DLL (PE)", Sign::Magic(b"MZ")),
    foreign("an ELF executable or core file", Sign::Magic(b"\x7FELF"), GIVE_PROFILE),
    foreign("an SQLite database", Sign::Magic(b"SQLite format 3\0"), GIVE_SOURCE),
    foreign("a Parquet file", Sign::Magic(b"PAR1"), "export it as CSV"),
    foreign("a PNG image", Sign::Magic(b"\x89PNG"), GIVE_SOURCE),
    foreign("a JPEG image", Sign::Magic(b"\xFF\xD8\xFF"), GIVE_SOURCE),
    foreign("a PDF document", Sign::Test(|head| head.bytes.starts_with(b"%PDF-")), GIVE_SOURCE),
    foreign("a Firefox profile", Sign::Json(&["libs"]), AS_SPEEDSCOPE),
    foreign("a Firefox profile", Sign::Json(&["meta", "threads"]), AS_SPEEDSCOPE),
    foreign("a V8 heap profile (.heapprofile)", Sign::Json(&["head", "selfSize"]), AS_SPEEDSCOPE),
    foreign("a V8 heap snapshot", Sign::Json(&["snapshot", "node_fields"]), GIVE_PROFILE),
    foreign("a Safari recording", Sign::Json(&["recording", "sampleStackTraces"]), AS_SPEEDSCOPE),
    foreign("JSON, but no profile in a known format", Sign::Test(is_other_json), GIVE_SOURCE),
    foreign("an HTML page", Sign::Markup("<html"), "if it was downloaded, get the raw file"),
    foreign("an SVG picture", Sign::Markup("<svg"), GIVE_SOURCE),
    foreign("XML", Sign::Test(is_other_xml), GIVE_PROFILE),
    foreign("a Git LFS pointer", Sign::Test(|head| head.text().starts_with("version https://git-lfs")),
        "get the file itself with `git lfs pull`"),
    foreign("the log of `node --prof`", Sign::Test(|head| head.text().starts_with("v8-version,")),
        "record with `node --cpu-prof` instead"),
    foreign("the text of `perf report`", Sign::Test(is_perf_report), "give the text of `perf script` instead"),
    foreign("a GHC profile (.prof)", Sign::Test(|head| head.lines().take(5).any(|it| it.contains(GHC_TITLE))),
        "make folded text with `inferno-collapse-ghcprof`"),
    foreign("a Callgrind profile", Sign::Test(is_callgrind), AS_SPEEDSCOPE),
    Foreign {
        name: "folded text with two weights on each line, as in a diff",
        sign: Sign::Test(crate::folded::is_diff),
        remedy: "stack-diff takes the two profiles",
        advice: Some(|| Setting::From.to("folded").so("if the first number is part of the name")),
    },
];

/// Refuses an input that starts with `head`, if it is in one of these formats.
pub(crate) fn refuse(head: &Head) -> Result<()> {
    let Some(format) = FOREIGN.iter().find(|format| format.sign.is_in(head)) else { return Ok(()) };
    let Foreign { name, remedy, advice, .. } = format;
    let error = Error::Refused(format!("this is {name}, which is not read; {remedy}"));
    match advice {
        Some(advice) => Err(error.advise(advice())),
        None => Err(error),
    }
}

impl Sign {
    fn is_in(&self, head: &Head) -> bool {
        match self {
            Self::Magic(magic) => head.bytes.starts_with(magic) && !is_plain_text(head.bytes),
            Self::Json(keys) => head.has_keys(keys),
            Self::Markup(tag) => head.has_markup(tag),
            Self::Test(test) => test(head),
        }
    }
}

fn is_plain_text(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(256)];
    // The last character may be incomplete.
    let is_utf8 = str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    is_utf8 && start.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace())
}

fn is_other_json(head: &Head) -> bool {
    let read = [cpuprofile::FORMAT, perfview::FORMAT, speedscope::FORMAT];
    head.is_json() && !read.iter().any(|format| format.recognises(head))
}

fn is_other_xml(head: &Head) -> bool {
    let read = [perfview::FORMAT, collapsers::XCTRACE];
    head.has_markup("<?xml") && !read.iter().any(|format| format.recognises(head))
}

fn is_perf_report(head: &Head) -> bool {
    let has = |start| head.lines().take(100).any(|line| line.starts_with(start));
    has("# Samples: ") && (has("# Overhead ") || has("# Children "))
}

fn is_tar(head: &Head) -> bool {
    head.bytes.get(256..262) == Some(b"\0ustar")
}

fn is_callgrind(head: &Head) -> bool {
    let has = |start| head.lines().take(100).any(|line| line.starts_with(start));
    has("# callgrind format") || has("events: ") && has("fn=")
}
