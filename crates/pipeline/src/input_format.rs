//! Every format that can be read, and how content tells them apart.

use std::str::FromStr;

use stackpipe_formats::{FORMATS, Format, ReadOptions};
use stackpipe_model::{Error, Result, Setting};

use crate::bytes::Bytes;
use crate::traces::{self, TraceFormat};

const EMPTY: &str =
    "it is empty; if it comes from another tool, that tool failed or had nothing to write";
const REENCODED: &str = "this stream was re-encoded as text, as PowerShell before 7.4 does with \
    `|` and `>`. Give the trace straight to the last tool, let the tool save its stream in a file, \
    or use cmd.exe or PowerShell 7.4";

/// The formats that hold events, in the order in which they are tried.
const TRACE_FORMATS: &[TraceFormat] =
    &[traces::ETL, traces::NETTRACE, traces::STREAM, traces::XPERF];

/// A format that can be read.
#[derive(Clone, Copy, Debug)]
pub enum InputFormat {
    /// A trace, or our own stream, which may also hold samples.
    Trace(&'static TraceFormat),
    /// A profile.
    Profile(&'static Format),
}

impl InputFormat {
    /// Every such format.
    pub fn all() -> impl Iterator<Item = Self> {
        let profiles = FORMATS.iter().filter(|format| format.reader.is_some());
        TRACE_FORMATS.iter().map(Self::Trace).chain(profiles.map(Self::Profile))
    }

    /// What users call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Trace(format) => format.name,
            Self::Profile(format) => format.name,
        }
    }

    fn names() -> String {
        Self::all().map(Self::name).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn detect(bytes: &mut Bytes, options: &ReadOptions) -> Result<Self> {
        if bytes.magic().is_empty() {
            return Err(Error::Refused(EMPTY.into()));
        }
        for format in TRACE_FORMATS {
            if (format.recognises)(bytes, options)? {
                return Ok(Self::Trace(format));
            }
        }
        if stackpipe_stream::is_reencoded_stream(bytes.magic()) {
            return Err(Error::Refused(REENCODED.into()));
        }
        let format = stackpipe_formats::detect(bytes.head()?, options)?;
        format.map(Self::Profile).ok_or_else(|| {
            let advice =
                Setting::From.to("FORMAT").so(format!("if it is one of {}", Self::names()));
            Error::Refused("its format is not recognised".into()).advise(advice)
        })
    }
}

impl FromStr for InputFormat {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let format = Self::all().find(|format| format.name().eq_ignore_ascii_case(name));
        format.ok_or_else(|| format!("the formats are {}", Self::names()))
    }
}
