//! One file that the user named. A PDB is known by its identity, even under another name.

use std::path::{Path, PathBuf};

use stackpipe_data::Data;

use super::place::{Candidate, Candidates, SymbolPlace};
use crate::key::SymbolKey;
use crate::observer::Observer;
use crate::pdb::Pdb;

pub(crate) struct OneFile {
    path: PathBuf,
    content: Data,
    build_id: Option<String>,
}

impl OneFile {
    pub fn new(path: &Path, content: Data) -> Self {
        let build_id = Pdb::open(content.clone()).ok().map(|pdb| pdb.build_id);
        Self { path: path.into(), content, build_id }
    }
}

impl SymbolPlace for OneFile {
    fn title(&self) -> String {
        self.path.display().to_string()
    }

    fn may_hold(&self, key: &SymbolKey) -> bool {
        let own = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        self.build_id.as_deref() == Some(key.id())
            || key.local_names().iter().any(|name| name.to_lowercase() == own)
    }

    fn candidates<'a>(&'a self, key: &'a SymbolKey, _: &'a dyn Observer) -> Candidates<'a> {
        if !self.may_hold(key) {
            return Box::new(std::iter::empty());
        }
        let file = Candidate::File { title: self.title(), content: Ok(self.content.clone()) };
        Box::new(std::iter::once(file))
    }
}
