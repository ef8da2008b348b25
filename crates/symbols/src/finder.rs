//! Goes through places in order until one has the right build of a file.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashMap;
use stackpipe_data::Data;
use stackpipe_model::{Error, Result};

use crate::Observer;
use crate::cache::Cache;
use crate::image::Image;
use crate::key::Key;
use crate::path::{Location, Search};
use crate::pdb::Pdb;
use crate::places::{Archive, Candidate, Folder, OneFile, Place, Server};

/// Places that may hold symbols, in the order in which they are searched. It lists each folder
/// once, so files that arrive later need a new finder.
#[derive(Default)]
pub struct Finder {
    /// Each with the cache that gets what is found there.
    places: Vec<(Box<dyn Place>, Option<Cache>)>,
    /// Exports are the last resort, so only the last finder of a run may use them.
    pub(crate) reads_images: bool,
    /// The folders of traces, so that a thousand traces in one do not each list it.
    trace_folders: Mutex<HashMap<PathBuf, Folder>>,
}

/// What happened in the search for one module.
#[derive(Default)]
pub(crate) struct Log {
    pub looked: Vec<String>,
    pub warnings: Vec<String>,
}

impl Finder {
    /// The places that `search` names. Fails if one of its `paths` is a missing or unreadable file.
    pub fn new(search: &Search) -> Result<Self> {
        let mut finder = Self { reads_images: true, ..Self::default() };
        for (location, cache) in search.steps()? {
            finder.places.push(match location {
                Location::Server(url) => {
                    (Box::new(Server::new(url, cache.clone(), search.timeout)), cache)
                }
                Location::Local(path) if path.is_file() => {
                    let unreadable = |error| Error::Refused(format!("{}: {error}", path.display()));
                    (open_file(&path).map_err(unreadable)?, None)
                }
                Location::Local(path) => (Box::new(Folder::new(path)), cache),
            });
        }
        Ok(finder)
    }

    /// Adds the PDBs inside the zip that holds a trace, if `content` is one.
    pub fn add_zip(&mut self, title: &str, content: Data) {
        if let Ok(archive) = Archive::new(title.into(), content) {
            self.places.push((Box::new(archive), None));
        }
    }

    /// Adds the PDBs beside `trace`, and in the folders that recording tools make there. A folder
    /// is listed once for all traces that pass the same `shared`.
    pub fn add_beside(&mut self, trace: &Path, shared: &Self) {
        let parent = trace.parent().filter(|parent| *parent != Path::new(""));
        let beside = shared.trace_folder(parent.unwrap_or(Path::new(".")));
        let mut names = vec!["symbols".to_owned(), "ngenpdbs".to_owned()];
        // For `app.etl.zip`, the folder can be named after that, `app.etl` or `app`.
        let own = trace.file_name().unwrap_or_default().to_string_lossy();
        let stems = std::iter::successors(Some(&*own), |name| Some(name.rsplit_once('.')?.0));
        names.extend(stems.take(3).map(|stem| format!("{stem}.ngenpdb")));
        let folders: Vec<_> = names.iter().flat_map(|name| beside.entries(name)).collect();
        for folder in
            [beside].into_iter().chain(folders.iter().map(|path| shared.trace_folder(path)))
        {
            self.places.push((Box::new(folder), None));
        }
    }

    fn trace_folder(&self, path: &Path) -> Folder {
        let mut folders = self.trace_folders.lock().unwrap_or_else(PoisonError::into_inner);
        folders.entry(path.into()).or_insert_with(|| Folder::new(path.into())).clone()
    }

    /// Whether there is nowhere to look.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub(crate) fn has_server(&self) -> bool {
        self.places.iter().any(|(place, _)| place.is_server())
    }

    pub(crate) fn may_hold(&self, key: &Key) -> bool {
        self.places.iter().any(|(place, _)| place.may_hold(key))
    }

    /// The first file with `key`, and what messages call it.
    pub(crate) fn find<T: Sought>(
        &self,
        key: &Key,
        observer: &dyn Observer,
        log: &mut Log,
    ) -> Option<(T, String)> {
        // Other builds matter only if the right one is nowhere.
        let mut stale = Vec::new();
        for (place, cache) in self.places.iter().filter(|(p, _)| T::DOWNLOADED || !p.is_server()) {
            let lines = log.looked.len();
            for candidate in place.candidates(key, observer) {
                let Some((file, content, title)) = log.open::<T>(key, &**place, candidate) else {
                    continue;
                };
                if file.id() != key.id() {
                    log.look(key, &title, &format!("stale, it is build {}", file.id()));
                    stale.push(format!(
                        "{title} is stale and was not used: it is build {}, and the trace needs {}",
                        file.id(),
                        key.id()
                    ));
                    continue;
                }
                log.look(key, &title, "found");
                if let Some(cache) = cache
                    && let Err(error) = cache.keep(key, &content)
                {
                    let cache = cache.0.display();
                    log.warnings.push(format!("cannot write the symbol cache {cache}: {error}"));
                }
                return Some((file, title));
            }
            if log.looked.len() == lines {
                log.look(key, &place.title(), "not there");
            }
        }
        log.warnings.extend(stale);
        None
    }
}

fn open_file(path: &Path) -> std::io::Result<Box<dyn Place>> {
    let content = Data::open(path)?;
    Ok(match &*content.head(2) {
        b"PK" => Box::new(Archive::new(path.display().to_string(), content)?),
        _ => Box::new(OneFile::new(path, content)),
    })
}

impl Log {
    fn look(&mut self, key: &Key, place: &str, outcome: &str) {
        self.looked.push(format!("{key}: {place}: {outcome}"));
    }

    /// Opens `candidate`, or notes why there is nothing to open.
    fn open<T: Sought>(
        &mut self,
        key: &Key,
        place: &dyn Place,
        candidate: Candidate,
    ) -> Option<(T, Data, String)> {
        match candidate {
            Candidate::Absent(reason) => self.look(key, &place.title(), &reason),
            Candidate::Failed(warning) => {
                self.look(key, &place.title(), "failed");
                self.warnings.push(warning);
            }
            Candidate::File(title, content) => {
                let content = content.and_then(crate::unpack::expanded).map_err(|e| e.to_string());
                if content.as_ref().is_ok_and(|content| content.head(4) == b"BSJB") {
                    self.look(key, &title, "a portable PDB, which holds no addresses");
                    return None;
                }
                match content.and_then(|content| Ok((T::open(&content)?, content))) {
                    Ok((file, content)) => return Some((file, content, title)),
                    Err(cause) => {
                        self.look(key, &title, "unreadable");
                        self.unusable(&title, &cause);
                    }
                }
            }
        }
        None
    }

    pub fn unusable(&mut self, title: &str, cause: &str) {
        self.warnings.push(format!("cannot read {title}: {cause}; replace it to get its names"));
    }
}

/// A kind of file that symbol stores hold.
pub(crate) trait Sought: Sized {
    /// Whether servers are asked for it.
    const DOWNLOADED: bool;

    fn open(content: &Data) -> std::result::Result<Self, String>;

    fn id(&self) -> &str;
}

impl Sought for Pdb {
    const DOWNLOADED: bool = true;

    fn open(content: &Data) -> std::result::Result<Self, String> {
        Self::open(content.clone()).map_err(|damage| damage.0.into())
    }

    fn id(&self) -> &str {
        &self.build_id
    }
}

impl Sought for Image {
    const DOWNLOADED: bool = false;

    fn open(content: &Data) -> std::result::Result<Self, String> {
        Self::parse(&content.head(content.size())).map_err(|error| error.to_string())
    }

    fn id(&self) -> &str {
        &self.id
    }
}
