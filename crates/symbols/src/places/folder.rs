//! A plain folder or a symbol store, in any letter case.
//!
//! The top level is listed once, so a module with nothing to find costs no call to the OS.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use stackpipe_data::Data;

use super::place::{Candidate, Candidates, SymbolPlace};
use crate::key::SymbolKey;
use crate::observer::Observer;

#[derive(Clone)]
pub(crate) struct Folder {
    root: PathBuf,
    listing: Arc<OnceLock<Listing>>,
}

/// The entries of a folder by their names in lower case.
type Listing = HashMap<String, Vec<OsString>>;

impl Folder {
    pub fn new(root: PathBuf) -> Self {
        Self { root, listing: Arc::default() }
    }

    /// The entries called `name`.
    pub fn entries(&self, name: &str) -> Vec<PathBuf> {
        listed(self.listing.get_or_init(|| list(&self.root)), &self.root, name)
    }

    /// The folders that a two-tier store would put `key` under.
    fn tiers(&self, key: &SymbolKey) -> Vec<PathBuf> {
        self.entries(&key.name().chars().take(2).collect::<String>())
    }
}

impl SymbolPlace for Folder {
    fn title(&self) -> String {
        self.root.display().to_string()
    }

    fn may_hold(&self, key: &SymbolKey) -> bool {
        key.local_names().iter().any(|name| !self.entries(name).is_empty())
            || !self.tiers(key).is_empty()
    }

    fn candidates<'a>(&'a self, key: &'a SymbolKey, _: &'a dyn Observer) -> Candidates<'a> {
        let named = [self.entries(key.name()), children(&self.tiers(key), key.name())].concat();
        let builds = children(&named, key.id());
        let files = key
            .local_names()
            .into_iter()
            .flat_map(move |name| [children(&builds, &name), self.entries(&name)].concat());
        let open = |path: PathBuf| Candidate::File {
            title: path.display().to_string(),
            content: Data::open(&path),
        };
        Box::new(files.filter(|path| path.is_file()).map(open))
    }
}

/// The entries called `name` in each of `folders`. A store can hold very many builds of one
/// program, so a folder is listed only if the exact spelling is not there.
fn children(folders: &[PathBuf], name: &str) -> Vec<PathBuf> {
    let inside = |folder: &PathBuf| match folder.join(name) {
        exact if exact.exists() => vec![exact],
        _ => listed(&list(folder), folder, name),
    };
    folders.iter().flat_map(inside).collect()
}

fn list(folder: &Path) -> Listing {
    let mut listing = Listing::new();
    for entry in fs::read_dir(folder).into_iter().flatten().map_while(Result::ok) {
        let name = entry.file_name();
        listing.entry(name.to_string_lossy().to_lowercase()).or_default().push(name);
    }
    listing
}

fn listed(listing: &Listing, folder: &Path, name: &str) -> Vec<PathBuf> {
    let names = listing.get(&name.to_lowercase()).into_iter().flatten();
    let mut paths: Vec<_> = names.map(|name| folder.join(name)).collect();
    paths.sort();
    paths
}
