//! Lines, cells and numbers: what the readers and writers of text share.
//!
//! A reader [`decode`]s its input and cuts it into [`Line`]s, or opens it as a [`Table`] of
//! [`Cells`] whose numbers a [`Locale`] reads. It books what it cannot read in [`Faults`]. A writer
//! passes users' text through [`escape`], and writes the values of events with [`json`].

mod cells;
mod damage;
mod encoding;
pub mod escape;
mod faults;
pub mod json;
mod lines;
mod number;
mod table;

pub use cells::{CUT_ROW, Cells, Delimiter, Splitter};
pub use damage::{HOLE, check_is_text, has_hole, is_damaged_packing};
pub use encoding::{code_page_advice, decode, escape_invalid};
pub use encoding_rs::Encoding;
pub use faults::{Cause, Faults};
pub use lines::{Block, Blocks, Line, LineState, each_line, is_fence, lines_of, trim};
pub use number::{BaseUnit, Locale, nanosecond_shift};
pub use table::{Header, Table};
