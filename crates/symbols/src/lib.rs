//! Finds PDB files and names addresses, on any OS.
//!
//! A [`Finder`] is a list of places. It fills [`Tables::symbols`](stackpipe_model::Tables) for the
//! frames that have no name yet, and never fails: what goes wrong costs names and gives a warning.

mod cache;
mod demangle;
mod finder;
mod image;
mod key;
mod naming;
mod path;
mod pdb;
mod places;
mod reading;
mod unnamed;
mod unpack;
mod url;

pub use finder::Finder;
pub use path::{MICROSOFT_SERVER, Search};
pub use unnamed::describe_unnamed;

/// Is told what a [`Finder`] does. `()` ignores it.
pub trait Observer: Sync {
    /// A place was looked in. The line names the file, the place and the outcome.
    fn looked(&self, _line: &str) {}

    /// So many more bytes of `file` have come from a server.
    fn downloaded(&self, _file: &str, _bytes: u64) {}
}

impl Observer for () {}

/// The functions at one address, outermost first. It is empty if the address is in none.
type Chain = Vec<Name>;

#[derive(Clone, Debug, Default)]
struct Name {
    function: String,
    file: String,
    line: u32,
}

impl From<String> for Name {
    fn from(function: String) -> Self {
        Self { function, ..Self::default() }
    }
}
