//! The stackpipe library.

#[path = "../tools/common/mod.rs"]
mod cli;
mod event_filter;
mod event_rows;
mod streams;
mod timeline;

pub use cli::*;
pub use event_filter::EventFilter;
pub use event_rows::{write_dump, write_event_rows};
pub use streams::{write_events, write_profile, write_samples};
pub use timeline::write_timeline;
