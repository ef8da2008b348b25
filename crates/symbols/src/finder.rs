//! Goes through places in order until one has the right build of a file.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashMap;
use stackpipe_data::Data;
use stackpipe_model::{Error, Note, NoteKind, Result};

use crate::cache::Cache;
use crate::key::SymbolKey;
use crate::observer::Observer;
use crate::path::{Location, Search, SearchStep};
use crate::places::{Archive, Candidate, Folder, OneFile, Server, SymbolPlace};
use crate::reading::{Found, Reading, SymbolFile};

/// Places that may hold symbols, in the order in which they are searched. It lists each folder
/// once, so files that arrive later need a new finder.
#[derive(Default)]
pub struct Finder {
    places: Vec<CachedPlace>,
    /// Exports are the last resort, so only the last finder of a run may use them.
    pub(crate) reads_images: bool,
    /// The folders of traces, so that a thousand traces in one do not each list it.
    trace_folders: Mutex<HashMap<PathBuf, Folder>>,
    /// What is wrong with the list of places. It is told once there is something to look for.
    pub(crate) warnings: Vec<Note>,
}

struct CachedPlace {
    place: Box<dyn SymbolPlace>,
    /// It gets what is found there.
    cache: Option<Cache>,
}

/// What happened in the search for one module.
#[derive(Default)]
pub(crate) struct SearchLog {
    pub looked: Vec<String>,
    pub warnings: Vec<Note>,
    /// The index of each place that refused a file which no other place had.
    pub refused_by: Vec<usize>,
}

/// Why places gave no whole copy of a file. It matters only if none does.
#[derive(Default)]
struct PendingWarnings {
    warnings: Vec<Note>,
    refused_by: Vec<usize>,
}

impl Finder {
    /// The places that `search` names. Fails if one of its `paths` is a missing or unreadable file.
    pub fn new(search: &Search) -> Result<Self> {
        let mut finder = Self { reads_images: true, ..Self::default() };
        for SearchStep { location, cache } in search.steps(&mut finder.warnings)? {
            match location {
                Location::Server(url) => {
                    finder.add(Server::new(url, cache.clone(), search.timeout), cache);
                }
                Location::Local(path) if path.is_file() => {
                    let name = path.display().to_string();
                    finder.add_file(&path).map_err(|error| Error::Io(error).of_input(name))?;
                }
                Location::Local(path) => finder.add(Folder::new(path), cache),
            }
        }
        Ok(finder)
    }

    fn add(&mut self, place: impl SymbolPlace + 'static, cache: Option<Cache>) {
        self.places.push(CachedPlace { place: Box::new(place), cache });
    }

    fn add_file(&mut self, path: &Path) -> std::io::Result<()> {
        let content = Data::open(path)?;
        if content.head(2) == b"PK" {
            self.add(Archive::new(path.display().to_string(), content)?, None);
        } else {
            self.add(OneFile::new(path, content), None);
        }
        Ok(())
    }

    /// Adds the PDBs inside the zip that holds a trace, if `content` is one.
    pub fn add_zip(&mut self, title: &str, content: Data) {
        if let Ok(archive) = Archive::new(title.into(), content) {
            self.add(archive, None);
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
        self.add(beside, None);
        for folder in folders {
            self.add(shared.trace_folder(&folder), None);
        }
    }

    fn trace_folder(&self, path: &Path) -> Folder {
        let mut folders = self.trace_folders.lock().unwrap_or_else(PoisonError::into_inner);
        folders.entry(path.into()).or_insert_with(|| Folder::new(path.into())).clone()
    }

    /// Whether there is nowhere to look.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty() && self.warnings.is_empty()
    }

    pub(crate) fn has_server(&self) -> bool {
        self.places.iter().any(|it| it.place.is_server())
    }

    pub(crate) fn may_hold(&self, key: &SymbolKey) -> bool {
        self.places.iter().any(|it| it.place.may_hold(key))
    }

    /// The warning for a place in [`SearchLog::refused_by`], once all searches are over.
    pub(crate) fn refusal(&self, index: usize) -> Option<Note> {
        self.places[index].place.refusal()
    }

    /// Names `offsets` from the first file with `key` that shows no damage, or else from the first
    /// that can be read in part. Only the former is cached, in place of any damaged copy.
    pub(crate) fn find<T: SymbolFile>(
        &self,
        key: &SymbolKey,
        offsets: &[u32],
        observer: &dyn Observer,
        log: &mut SearchLog,
    ) -> Option<Found<T>> {
        let mut pending = PendingWarnings::default();
        let mut partial = None;
        for (index, CachedPlace { place, cache }) in self.places.iter().enumerate() {
            if place.is_server() && !T::DOWNLOADED {
                continue;
            }
            let lines = log.looked.len();
            for candidate in place.candidates(key, observer) {
                let (title, content) = match candidate {
                    Candidate::File { title, content } => (title, content),
                    Candidate::Absent(reason) => {
                        log.look(key, &place.title(), &reason);
                        continue;
                    }
                    Candidate::Refused(answer) => {
                        log.look(key, &place.title(), &format!("refused with {answer}"));
                        pending.refused_by.push(index);
                        continue;
                    }
                    Candidate::Failed(warning) => {
                        log.look(key, &place.title(), "failed");
                        log.warnings.push(warning);
                        continue;
                    }
                };
                let reading = Reading::<T>::of(content, key, offsets);
                log.look(key, &title, &reading.outcome());
                let warning = reading.warning(&title, key);
                match reading {
                    Reading::Whole(found, content) => {
                        log.warnings.extend(warning);
                        // It may hold the damaged copy open, which Windows then does not replace.
                        drop(partial);
                        if let Some(cache) = cache {
                            log.keep(cache, key, &content);
                        }
                        return Some(found);
                    }
                    Reading::Partial(found, _) if partial.is_none() => partial = Some(found),
                    _ => {}
                }
                pending.warnings.extend(warning);
            }
            if log.looked.len() == lines {
                log.look(key, &place.title(), "not there");
            }
        }
        log.warnings.extend(pending.warnings);
        log.refused_by.extend(pending.refused_by);
        partial
    }
}

impl SearchLog {
    fn look(&mut self, key: &SymbolKey, place: &str, outcome: &str) {
        self.looked.push(format!("{key}: {place}: {outcome}"));
    }

    fn keep(&mut self, cache: &Cache, key: &SymbolKey, content: &Data) {
        if let Err(error) = cache.keep(key, content) {
            let cache = cache.0.display();
            let warning = format!("cannot write the symbol cache {cache}: {error}");
            self.warnings.push(NoteKind::Symbols.note(warning));
        }
    }
}
