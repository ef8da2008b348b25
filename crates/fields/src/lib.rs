//! The fields of event payloads.
//!
//! A source declares the events that it knows with [`events!`] and [`layouts!`]. One row gives
//! both the list of [`Field`]s, with which [`decode`] shows any payload, and a method per field for
//! the row's decoder.

mod cursor;
mod field;
mod guid;
pub mod layout;
mod payload;
mod table;
mod value;

pub use cursor::Cursor;
pub use field::{Count, Field, FieldType};
pub use guid::Guid;
pub use payload::{FromField, Malformed, Payload};
pub use value::{Value, decode, decode_text};
