//! The files in a zip. Nothing is extracted under a name, so no member can lead anywhere.

use std::io;

use hashbrown::HashMap;
use positioned_io::SizeCursor;
use stackpipe_data::Data;
use stackpipe_model::{file_name, limits};
use zip::ZipArchive;

use super::place::{Candidate, Candidates, SymbolPlace};
use crate::key::SymbolKey;
use crate::observer::Observer;

pub(crate) struct Archive {
    title: String,
    zip: ZipArchive<SizeCursor<Data>>,
    /// By file name in lower case.
    members: HashMap<String, Vec<Member>>,
}

struct Member {
    index: usize,
    path: String,
}

impl Archive {
    pub fn new(title: String, content: Data) -> io::Result<Self> {
        let zip = ZipArchive::new(content.reader())?;
        let mut members = HashMap::<_, Vec<_>>::new();
        for (index, path) in zip.file_names().enumerate() {
            let path = path?;
            let name = file_name(&path).to_lowercase();
            members.entry(name).or_default().push(Member { index, path: path.into() });
        }
        Ok(Self { title, zip, members })
    }

    fn named(&self, key: &SymbolKey) -> impl Iterator<Item = &Member> {
        let names = key.local_names().into_iter();
        names.filter_map(|name| self.members.get(&name.to_lowercase())).flatten()
    }

    fn extract(&self, index: usize) -> io::Result<Data> {
        let mut zip = self.zip.clone();
        let member = zip.by_index(index)?;
        let limit = limits::expanded_bytes(member.compressed_size());
        crate::unpack::spool(member, limit)
    }
}

impl SymbolPlace for Archive {
    fn title(&self) -> String {
        self.title.clone()
    }

    fn may_hold(&self, key: &SymbolKey) -> bool {
        self.named(key).next().is_some()
    }

    fn candidates<'a>(&'a self, key: &'a SymbolKey, _: &'a dyn Observer) -> Candidates<'a> {
        // In the layout of a store, the folder tells another build without unpacking it.
        let is_other_build = |path: &str| {
            let folder = path.rsplit(['\\', '/']).nth(1).unwrap_or_default();
            folder.len() > 32
                && folder.bytes().all(|byte| byte.is_ascii_hexdigit())
                && !folder.eq_ignore_ascii_case(key.id())
        };
        let members = self.named(key).filter(move |member| !is_other_build(&member.path));
        Box::new(members.map(|member| Candidate::File {
            title: format!("{} in {}", member.path, self.title),
            content: self.extract(member.index),
        }))
    }
}
