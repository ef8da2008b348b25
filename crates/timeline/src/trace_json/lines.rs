//! The syntax of trace events.

use std::io::Write;

use stackpipe_model::{Result, Window, units};
use stackpipe_text::escape;

const OPENING: &str = r#"{"displayTimeUnit":"ns","traceEvents":["#;

/// The track of an event.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) pid: u32,
    /// 0 for the process as a whole.
    pub(super) tid: u32,
}

/// `text` as JSON.
pub(super) fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("any text is valid JSON")
}

/// Writes events. Names and values are given as JSON, and keys as plain words.
pub(super) struct Lines<'a> {
    out: escape::Json<&'a mut dyn Write>,
    line: String,
    is_begun: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Self {
        Self { out: escape::Json(out), line: String::new(), is_begun: false }
    }

    pub(super) fn begin(&mut self, phase: &str, address: Address, name: &str) {
        let before = if self.is_begun { "," } else { OPENING };
        self.is_begun = true;
        self.line.clear();
        self.line.extend([before, "\n{\"ph\":\"", phase, "\""]);
        self.member("pid", itoa::Buffer::new().format(address.pid));
        self.member("tid", itoa::Buffer::new().format(address.tid));
        self.member("name", name);
    }

    pub(super) fn begin_slice(&mut self, address: Address, name: &str, window: Window) {
        self.begin("X", address, name);
        self.microseconds("ts", window.start);
        self.microseconds("dur", window.duration());
    }

    #[inline(always)]
    pub(super) fn member(&mut self, key: &str, value: &str) {
        self.line += ",\"";
        self.line += key;
        self.line += "\":";
        self.line += value;
    }

    #[inline(always)]
    pub(super) fn microseconds(&mut self, key: &str, nanoseconds: i64) {
        self.member(key, "");
        units::push_decimal(&mut self.line, nanoseconds, 3);
    }

    pub(super) fn arguments<const N: usize>(&mut self, arguments: [(&str, &str); N]) {
        self.member("args", "{");
        for (index, (key, value)) in arguments.into_iter().enumerate() {
            let separator = if index == 0 { "\"" } else { ",\"" };
            self.line.extend([separator, key, "\":", value]);
        }
        self.line.push('}');
    }

    pub(super) fn end(&mut self) -> Result<()> {
        self.line.push('}');
        Ok(self.out.write_all(self.line.as_bytes())?)
    }

    pub(super) fn metadata(
        &mut self,
        address: Address,
        name: &str,
        key: &str,
        value: &str,
    ) -> Result<()> {
        self.begin("M", address, &quoted(name));
        self.arguments([(key, value)]);
        self.end()
    }

    pub(super) fn sort_index(&mut self, address: Address, index: u32) -> Result<()> {
        self.metadata(address, "thread_sort_index", "sort_index", &index.to_string())
    }

    pub(super) fn close(&mut self) -> Result<()> {
        let before = if self.is_begun { "" } else { OPENING };
        Ok(write!(self.out, "{before}\n]}}\n")?)
    }
}
