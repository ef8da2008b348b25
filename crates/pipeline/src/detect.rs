//! Tells formats apart by their content.

use std::io::Read;
use std::str::FromStr;

use stackpipe_formats::{FORMATS, Format, ReadOptions};
use stackpipe_model::{Error, Result};

use crate::bytes::Bytes;

const EMPTY: &str =
    "it is empty; if it comes from another tool, that tool failed or had nothing to write";
const REENCODED: &str = "this stream was re-encoded as text, as PowerShell before 7.4 does with \
    `|` and `>`. Give the trace straight to the last tool, save streams with -o FILE, or use \
    cmd.exe or PowerShell 7.4";

/// A format that can be read.
#[derive(Clone, Copy, Debug)]
pub enum InputFormat {
    /// A Windows trace.
    Etl,
    /// The text that `xperf -a dumper` makes of one.
    Xperf,
    /// Our own stream of events or samples.
    Stream,
    /// A profile.
    Profile(&'static Format),
}

impl InputFormat {
    /// Every such format, and what `--from` calls it.
    pub fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let profiles = FORMATS.iter().filter(|format| format.reader.is_some());
        [("etl", Self::Etl), ("xperf-csv", Self::Xperf), ("stream", Self::Stream)]
            .into_iter()
            .chain(profiles.map(|it| (it.name, Self::Profile(it))))
    }

    fn names() -> String {
        Self::all().map(|format| format.0).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn detect(bytes: &mut Bytes, options: &ReadOptions) -> Result<Self> {
        let refusal = match bytes.magic() {
            magic if stackpipe_etl::is_etl(magic) => return Ok(Self::Etl),
            magic if stackpipe_stream::is_stream(magic) => return Ok(Self::Stream),
            [] => EMPTY,
            magic if stackpipe_stream::is_reencoded_stream(magic) => REENCODED,
            _ => return Self::of_text(bytes.head()?, options),
        };
        Err(Error::Refused(refusal.into()))
    }

    fn of_text(head: &[u8], options: &ReadOptions) -> Result<Self> {
        if stackpipe_xperf::is_dump(&decoded_start(head, options)?) {
            return Ok(Self::Xperf);
        }
        let unknown = || {
            format!(
                "its format is not recognised; if it is one of {}, say which with --from",
                Self::names()
            )
        };
        stackpipe_formats::detect(head, options)?
            .map(Self::Profile)
            .ok_or_else(|| Error::Refused(unknown()))
    }
}

/// The first lines of `head` in UTF-8.
pub(crate) fn decoded_start(head: &[u8], options: &ReadOptions) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    stackpipe_formats::text::decode(head, options.encoding)
        .take(16 << 10)
        .read_to_end(&mut text)?;
    Ok(text)
}

impl FromStr for InputFormat {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let format = Self::all().find(|format| format.0.eq_ignore_ascii_case(name));
        format.map(|format| format.1).ok_or_else(|| format!("the formats are {}", Self::names()))
    }
}
