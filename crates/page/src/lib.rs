//! One HTML file in which to explore a trace or a profile. It works offline and makes no request.
//!
//! Rust names the frames, builds each view's call tree and sorts its samples by thread and time.
//! The script in `web/` only adds up the samples that the reader selects, and draws them.
//!
//! A [`PageBuilder`] makes the page of a trace, with all its views. [`Page::of_profile`] makes
//! that of one profile.

mod builder;
mod coarsen;
mod collect;
mod heading;
mod html;
mod marks;
mod pack;
mod page;
mod tree;
mod view;

pub use builder::PageBuilder;
pub use heading::{Flag, Heading};
pub use page::Page;
