//! Names addresses from one file that a place offers, or says why that file will not do.

use std::io;

use stackpipe_data::Data;
use stackpipe_model::{Note, NoteKind};

use crate::chain::Chain;
use crate::image::Image;
use crate::key::SymbolKey;
use crate::pdb::{self, Damage, Pdb};

/// The right build of a file, and the functions that it has at the offsets.
pub(crate) struct Found<T> {
    pub file: T,
    pub chains: Vec<Chain>,
}

/// What came of reading a file.
pub(crate) enum Reading<T> {
    /// No damage was met. The data is the file, unpacked.
    Whole(Found<T>, Data),
    /// The names that depend on a damaged part are missing.
    Partial(Found<T>, Damage),
    /// It is another build, with this id.
    Stale(String),
    /// A PDB of .NET's own format.
    Portable,
    /// It gives no names, for this reason.
    Unreadable(String),
}

impl<T: SymbolFile> Reading<T> {
    pub fn of(content: io::Result<Data>, key: &SymbolKey, offsets: &[u32]) -> Self {
        Self::try_of(content, key, offsets).unwrap_or_else(Self::Unreadable)
    }

    fn try_of(content: io::Result<Data>, key: &SymbolKey, offsets: &[u32]) -> Result<Self, String> {
        let content = content.and_then(crate::unpack::expanded).map_err(|e| e.to_string())?;
        if content.head(4) == b"BSJB" {
            return Ok(Self::Portable);
        }
        let file = T::open(&content)?;
        if file.id() != key.id() {
            return Ok(Self::Stale(file.id().into()));
        }
        let chains = file.chains(offsets).map_err(|damage| damage.0)?;
        let damage = chains.iter().find_map(|chain| chain.as_ref().err().copied());
        let chains = chains.into_iter().map(Result::unwrap_or_default).collect();
        let found = Found { file, chains };
        Ok(match damage {
            None => Self::Whole(found, content),
            Some(damage) => Self::Partial(found, damage),
        })
    }

    /// A few words for the log of the search.
    pub fn outcome(&self) -> String {
        match self {
            Self::Whole(..) => "found".into(),
            Self::Partial(..) => "damaged".into(),
            Self::Stale(id) => format!("stale, it is build {id}"),
            Self::Portable => "a portable PDB, which holds no addresses".into(),
            Self::Unreadable(_) => "unreadable".into(),
        }
    }

    /// What the user is told if the search ends with no better file than this one, called `title`.
    pub fn warning(&self, title: &str, key: &SymbolKey) -> Option<Note> {
        match self {
            Self::Whole(found, _) => {
                Some(NoteKind::Symbols.note(format!("{title} {}", found.file.shortcoming()?)))
            }
            Self::Partial(_, damage) => Some(unusable(&format!("all of {title}"), damage.0)),
            Self::Stale(id) => Some(NoteKind::Symbols.note(format!(
                "{title} is stale and was not used: it is build {id}, and the trace needs {}",
                key.id()
            ))),
            Self::Portable => None,
            Self::Unreadable(cause) => Some(unusable(title, cause)),
        }
    }
}

/// The warning for a file that cannot be read.
pub(crate) fn unusable(title: &str, cause: &str) -> Note {
    NoteKind::Symbols.note(format!("cannot read {title}: {cause}; replace it to get its names"))
}

/// A kind of file that symbol stores hold.
pub(crate) trait SymbolFile: Sized {
    /// Whether servers are asked for it.
    const DOWNLOADED: bool;

    fn open(content: &Data) -> Result<Self, String>;

    fn id(&self) -> &str;

    /// The functions at each of `offsets`.
    fn chains(&self, offsets: &[u32]) -> pdb::Result<Vec<pdb::Result<Chain>>>;

    /// What it lacks though it is whole, as words to follow its name.
    fn shortcoming(&self) -> Option<&'static str> {
        None
    }
}

impl SymbolFile for Pdb {
    const DOWNLOADED: bool = true;

    fn open(content: &Data) -> Result<Self, String> {
        Self::open(content.clone()).map_err(|damage| damage.0.into())
    }

    fn id(&self) -> &str {
        &self.build_id
    }

    fn chains(&self, offsets: &[u32]) -> pdb::Result<Vec<pdb::Result<Chain>>> {
        self.name(offsets)
    }

    fn shortcoming(&self) -> Option<&'static str> {
        self.is_fastlink().then_some(
            "was linked with /DEBUG:FASTLINK, which leaves static functions, inlined functions \
             and lines in the object files; link with /DEBUG:FULL to get them",
        )
    }
}

impl SymbolFile for Image {
    const DOWNLOADED: bool = false;

    fn open(content: &Data) -> Result<Self, String> {
        Self::parse(&content.head(content.size())).map_err(|error| error.to_string())
    }

    fn id(&self) -> &str {
        &self.id
    }

    fn chains(&self, offsets: &[u32]) -> pdb::Result<Vec<pdb::Result<Chain>>> {
        Ok(offsets.iter().map(|&offset| Ok(self.name(offset))).collect())
    }
}
