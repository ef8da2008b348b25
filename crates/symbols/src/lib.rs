//! Finds PDB files and names addresses, on any OS.
//!
//! A [`Finder`] is a list of places. It fills [`Tables::symbols`](stackpipe_model::Tables) for the
//! frames that have no name yet, and never fails: what goes wrong costs names and gives a warning.

mod cache;
mod chain;
mod demangle;
mod finder;
mod image;
mod key;
mod naming;
mod observer;
mod path;
mod pdb;
mod places;
mod reading;
mod unnamed;
mod unpack;
mod url;

pub use finder::Finder;
pub use observer::Observer;
pub use path::{MICROSOFT_SERVER, Search};
pub use unnamed::describe_unnamed;
