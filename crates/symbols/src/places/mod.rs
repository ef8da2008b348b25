//! The kinds of place that can hold a PDB or an executable.

mod archive;
mod file;
mod folder;
mod place;
mod server;

pub(crate) use archive::Archive;
pub(crate) use file::OneFile;
pub(crate) use folder::Folder;
pub(crate) use place::{Candidate, SymbolPlace};
pub(crate) use server::Server;
