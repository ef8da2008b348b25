//! Opens any input, and gives its selected events, its samples, or the sum of many as a profile.
//!
//! The `stackpipe` crate builds on it, and goes on from there to reports and output.

mod bytes;
mod compact;
mod container;
mod content;
mod counter_file;
mod cut;
mod diagsession;
mod input;
mod input_format;
mod naming;
mod open;
mod pipeline;
mod purpose;
mod redaction;
mod sum;
mod survey;
mod traces;
mod xpress_huffman;

pub use compact::Compacted;
pub use content::Content;
pub use cut::cut;
pub use input::Input;
pub use input_format::InputFormat;
pub use naming::Namer;
pub use open::Opened;
pub use pipeline::Pipeline;
pub use purpose::needs_of;
pub use redaction::Redaction;
pub use stackpipe_stream::Segment;
pub use stackpipe_trace::Progress;
pub use traces::TraceFormat;
pub use {stackpipe_formats as formats, stackpipe_model as model};

/// The stages whose options and results the calls of [`Pipeline`] have.
pub mod analysis {
    pub use stackpipe_stacks::*;
    pub use stackpipe_views as views;
}
