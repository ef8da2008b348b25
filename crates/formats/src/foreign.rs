//! Formats that people give us and that are not read. Each is refused by its name, before a reader
//! of loosely defined text can take it for its own.

use stackpipe_model::{Advice, Error, Result, Setting};

use crate::Head;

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
const GIVE_SOURCE: &str = "give the trace or profile that it was made from";
const GIVE_PROFILE: &str = "give a trace or a profile";
const COLLAPSE_PERF: &str = "make folded text with `perf script | inferno-collapse-perf`";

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
    foreign("an OLE compound file, such as a Visual Studio .diagsession", Sign::Magic(b"\xD0\xCF\x11\xE0"),
        "unpack it, with 7-Zip or `VSDiagnostics.exe expandDiagSession`, and give the .etl inside"),
    foreign("Linux perf.data", Sign::Magic(b"PERFILE2"), COLLAPSE_PERF),
    foreign("a Java Flight Recorder file (.jfr)", Sign::Magic(b"FLR\0"), "convert it to folded text or pprof"),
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
    foreign("trace-event JSON, for Chrome or Perfetto", Sign::Json(&["traceEvents"]), AS_SPEEDSCOPE),
    foreign("trace-event JSON, for Chrome or Perfetto", Sign::Json(&["ph", "pid"]), AS_SPEEDSCOPE),
    foreign("a V8 .cpuprofile", Sign::Json(&["functionName"]), AS_SPEEDSCOPE),
    foreign("PerfView JSON", Sign::Json(&["StackSource"]), "give the ETL file, or save it for speedscope"),
    foreign("JSON, but no speedscope profile", Sign::Test(is_other_json), GIVE_SOURCE),
    foreign("PerfView XML", Sign::Markup("<StackSource"), "give the ETL file, or save it for speedscope"),
    foreign("an HTML page", Sign::Markup("<html"), "if it was downloaded, get the raw file"),
    foreign("an SVG picture", Sign::Markup("<svg"), GIVE_SOURCE),
    foreign("XML", Sign::Markup("<?xml"), GIVE_PROFILE),
    foreign("a Git LFS pointer", Sign::Test(|head| head.text().starts_with("version https://git-lfs")),
        "get the file itself with `git lfs pull`"),
    foreign("the text of `perf script`", Sign::Test(is_perf_script), "make folded text with `inferno-collapse-perf`"),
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
            Self::Json(keys) => is_json(head) && keys.iter().all(|key| has_key(head.text(), key)),
            Self::Markup(tag) => {
                is_markup(head) && head.lines().take(20).any(|it| it.contains(tag))
            }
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

/// Folded text can open with a bracket too, as in `[unknown]` and `{main}`.
fn is_json(head: &Head) -> bool {
    let mut signs = head.text().chars().filter(|c| !c.is_whitespace());
    matches!([signs.next(), signs.next()], [Some('{'), Some('"')] | [Some('['), Some('{' | '"')])
}

fn is_other_json(head: &Head) -> bool {
    is_json(head) && !crate::speedscope::recognises(head)
}

fn has_key(json: &str, key: &str) -> bool {
    let quoted = format!("\"{key}\"");
    json.split(&quoted).skip(1).any(|after| after.trim_start().starts_with(':'))
}

/// Folded text can open with `<module>`, but its lines end in weights.
fn is_markup(head: &Head) -> bool {
    let first = head.lines().next().unwrap_or_default();
    let opens = ["<?xml", "<!DOCTYPE", "<!doctype", "<svg ", "<html "];
    opens.iter().any(|open| first.starts_with(open))
        || first.starts_with('<') && first.ends_with('>')
}

fn is_tar(head: &Head) -> bool {
    head.bytes.get(256..262) == Some(b"\0ustar")
}

/// A sample is `name pid seconds: event:`. Its frames are `address function (file)`, on the same
/// line or the next.
fn is_perf_script(head: &Head) -> bool {
    let is_time = |word: &str| {
        word.contains('.') && word.strip_suffix(':').is_some_and(|it| it.parse::<f64>().is_ok())
    };
    let is_frame =
        |line: &str| line.ends_with(')') && (line.contains(" (/") || line.contains(" (["));
    let mut lines = head.lines().filter(|line| !line.starts_with('#'));
    let first = lines.next().unwrap_or_default();
    let second = lines.next().unwrap_or_default();
    let is_sample = first.split_whitespace().any(is_time) || first.ends_with(':');
    is_sample && (is_frame(first) || is_frame(second))
}

fn is_callgrind(head: &Head) -> bool {
    let has = |start| head.lines().take(100).any(|line| line.starts_with(start));
    has("# callgrind format") || has("events: ") && has("fn=")
}
