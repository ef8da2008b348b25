//! What happened when: one model of a timeline, and the formats that show it.
//!
//! [`build`] reads a recording once, and hands each part of its timeline to a [`TimelineSink`] as
//! soon as that part is settled. A format is one module that implements the sink.

mod build;
mod feed;
mod firefox;
mod marks;
mod memory;
mod model;
mod requests;
mod samples;
mod schedule;
mod trace_json;
mod tracks;

pub use build::{Built, Contents, build};
pub use feed::MarkFeed;
pub use firefox::firefox;
pub use model::{
    Arrow, Counter, Doing, Fact, FactValue, Group, GroupId, Mark, MarkKind, Moment, SampleTrack,
    Slice, TimedSample, TimelineSink, Track, TrackId, TrackOwner,
};
pub use trace_json::trace_json;
