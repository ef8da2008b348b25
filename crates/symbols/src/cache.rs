//! A symbol store that downloads are kept in. Several runs can share it at once.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use stackpipe_data::Data;

use crate::key::SymbolKey;
use crate::url::ServerUrl;

/// Short, because a build's symbols can reach a server soon after they were first asked for.
const MISS_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cache(pub PathBuf);

impl Cache {
    /// Adds a file. It gets its name only when it is whole.
    pub fn keep(&self, key: &SymbolKey, content: &Data) -> io::Result<()> {
        let folder = self.0.join(key.name()).join(key.id());
        fs::create_dir_all(&folder)?;
        // Made as any other file is, so that those who share the cache can read it.
        let create = |path: &Path| fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(&folder, create)?;
        io::copy(&mut io::BufReader::with_capacity(1 << 20, content.reader()), &mut file)?;
        file.as_file().sync_all()?;
        let path = folder.join(key.name());
        // `NamedTempFile::persist` fails on Windows for a path of over 260 characters.
        match fs::rename(file.into_temp_path(), &path) {
            // Windows replaces no file that is open, as when another run has just added this one.
            Err(_) if fs::metadata(&path).is_ok_and(|it| it.len() == content.size()) => Ok(()),
            result => result,
        }
    }

    /// Whether `server` lately said that it lacks this file.
    pub fn has_miss(&self, server: &ServerUrl, key: &SymbolKey) -> bool {
        let written = fs::metadata(self.miss(server, key)).and_then(|file| file.modified());
        written.is_ok_and(|written| written.elapsed().unwrap_or_default() < MISS_LIFETIME)
    }

    pub fn keep_miss(&self, server: &ServerUrl, key: &SymbolKey) -> io::Result<()> {
        let path = self.miss(server, key);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, "\n")
    }

    /// Credentials stay out of the name, since a hash of them would let a guess be checked. Only
    /// whether there were any is in it: some servers hide files from strangers with a 404.
    fn miss(&self, server: &ServerUrl, key: &SymbolKey) -> PathBuf {
        let server = crc32fast::hash(format!("{server} {}", server.has_credentials()).as_bytes());
        self.0.join("000Misses").join(key.name()).join(format!("{}-{server:08x}", key.id()))
    }
}
