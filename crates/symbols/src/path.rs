//! Symbol paths, as the user and `_NT_SYMBOL_PATH` give them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use stackpipe_model::{Error, Note, NoteKind, Result, Setting};

use crate::cache::Cache;
use crate::url::{Invalid, ServerUrl, resembles_address};

/// Microsoft's public symbol server.
pub const MICROSOFT_SERVER: &str = "https://msdl.microsoft.com/download/symbols";

/// Where the user says that symbols are.
#[derive(Clone, Debug)]
pub struct Search {
    /// Each is a file, a folder, a store, a server or a whole symbol path.
    pub paths: Vec<OsString>,
    /// The value of `_NT_SYMBOL_PATH`, which is searched after `paths`.
    pub inherited: String,
    /// Where downloads go if their path names no cache; by default in the OS's cache folder.
    pub cache: Option<PathBuf>,
    /// How long a server may stay silent.
    pub timeout: Duration,
}

impl Default for Search {
    fn default() -> Self {
        let timeout = Duration::from_secs(20);
        Self { paths: Vec::new(), inherited: String::new(), cache: None, timeout }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Location {
    Local(PathBuf),
    Server(ServerUrl),
}

/// A place to look.
pub(crate) struct SearchStep {
    pub location: Location,
    /// It gets what is found there.
    pub cache: Option<Cache>,
}

impl SearchStep {
    fn uncached(path: PathBuf) -> Self {
        Self { location: Location::Local(path), cache: None }
    }

    /// The look into a cache itself, if there is one.
    fn in_cache(cache: Option<&Cache>) -> Option<Self> {
        cache.map(|cache| Self::uncached(cache.0.clone()))
    }
}

const CACHE_IS_ADDRESS: Invalid = "a cache must be a folder, not a server's address";
/// The advice that goes with every [`Invalid`].
const ADDRESS_FORM: &str = "a server is written https://[USER:PASSWORD@]HOST[:PORT]/PATH, \
                            with %XX for any of ; * / ? # in the password";

impl Search {
    /// Every place, in order and once each. A mistake in `_NT_SYMBOL_PATH` only adds to `warnings`,
    /// because it would otherwise stop runs that need no symbols.
    pub(crate) fn steps(&self, warnings: &mut Vec<Note>) -> Result<Vec<SearchStep>> {
        if self.cache.as_ref().is_some_and(|cache| is_address(&cache.to_string_lossy())) {
            let cause = format!("cannot be used: {CACHE_IS_ADDRESS}");
            return Err(Error::Setting { setting: Setting::SymbolCache, cause });
        }
        let mut steps = Vec::new();
        let bad_path = |cause| Error::Setting { setting: Setting::Symbols, cause };
        for path in &self.paths {
            let text = path.to_string_lossy();
            if Path::new(path).exists() {
                steps.push(SearchStep::uncached(path.into()));
            } else if text.contains([';', '*', '"']) || is_address(&text) || local(&text).exists() {
                let refused = |cause| bad_path(format!("cannot be used: {cause}; {ADDRESS_FORM}"));
                steps.extend(self.parse(&text).map_err(refused)?);
            } else {
                return Err(bad_path(format!(
                    "{text}: there is no such file or folder; a server starts with https://"
                )));
            }
        }
        match self.parse(&self.inherited) {
            Ok(inherited) => steps.extend(inherited),
            Err(cause) => {
                let warning = format!("_NT_SYMBOL_PATH was not used: {cause}; {ADDRESS_FORM}");
                warnings.push(NoteKind::Symbols.note(warning));
            }
        }
        let mut distinct: Vec<SearchStep> = Vec::new();
        for step in steps {
            if !distinct.iter().any(|earlier| earlier.location == step.location) {
                distinct.push(step);
            }
        }
        Ok(distinct)
    }

    /// One mistake spoils the whole path: a `;` in a password leaves parts of it in two items.
    fn parse(&self, text: &str) -> std::result::Result<Vec<SearchStep>, Invalid> {
        let mut steps = Vec::new();
        // What `cache*` set for all later items.
        let mut shared = None;
        for item in text.split(';').map(unquote).filter(|item| !item.is_empty()) {
            let parts: Vec<_> = item.split('*').map(unquote).collect();
            let keyword = parts[0].to_ascii_lowercase();
            let chain = match (&*keyword, &parts[1..]) {
                ("cache", [folder, ..]) if is_address(folder) => return Err(CACHE_IS_ADDRESS),
                ("cache", [folder, ..]) => {
                    shared = self.cache_in(folder);
                    steps.extend(SearchStep::in_cache(shared.as_ref()));
                    continue;
                }
                ("srv", chain @ [_, ..]) | ("symsrv", [_, chain @ ..]) => chain,
                _ => &parts[..],
            };
            self.parse_chain(chain, shared.clone(), &mut steps)?;
        }
        Ok(steps)
    }

    /// Stores, of which the first is the cache of the others.
    fn parse_chain(
        &self,
        chain: &[&str],
        mut cache: Option<Cache>,
        steps: &mut Vec<SearchStep>,
    ) -> std::result::Result<(), Invalid> {
        for (index, &part) in chain.iter().enumerate() {
            if is_address(part) {
                let cache = cache.clone().or_else(|| self.cache_in(""));
                steps.extend(SearchStep::in_cache(cache.as_ref()));
                steps.push(SearchStep {
                    location: Location::Server(ServerUrl::parse(part)?),
                    cache,
                });
            } else if part.is_empty() || (index == 0 && chain.len() > 1) {
                let folder = self.cache_in(part);
                steps.extend(SearchStep::in_cache(folder.as_ref()));
                if index == 0 {
                    cache = folder;
                }
            } else {
                steps.push(SearchStep {
                    location: Location::Local(local(part)),
                    cache: cache.clone(),
                });
            }
        }
        Ok(())
    }

    /// A path copied from Windows must not make a folder called `C:\symbols` on another OS.
    fn cache_in(&self, folder: &str) -> Option<Cache> {
        let is_foreign =
            !cfg!(windows) && matches!(folder.as_bytes(), [_, b':', ..] | [b'\\' | b'%', ..]);
        if !folder.is_empty() && !is_foreign {
            return Some(Cache(local(folder)));
        }
        let standard = || Some(dirs::cache_dir()?.join("stackpipe").join("symbols"));
        self.cache.clone().or_else(standard).map(Cache)
    }
}

fn unquote(text: &str) -> &str {
    text.trim().trim_matches('"')
}

fn is_address(text: &str) -> bool {
    resembles_address(text) && !local(text).exists()
}

/// No shell expands a `~` in the middle of a symbol path.
fn local(text: &str) -> PathBuf {
    let in_home = text.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step as `place` or `place>cache`.
    fn steps(path: &str) -> String {
        let search =
            Search { inherited: path.into(), cache: Some("default".into()), ..Search::default() };
        let step = |SearchStep { location, cache }| {
            let place = match location {
                Location::Local(path) => path.display().to_string(),
                Location::Server(url) => url.to_string(),
            };
            place + &cache.map_or(String::new(), |cache| format!(">{}", cache.0.display()))
        };
        search.steps(&mut Vec::new()).unwrap().into_iter().map(step).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn every_form_of_symbol_path_is_understood() {
        for (path, expected) in [
            ("", ""),
            (r#" a ;;"b";a"#, "a b"),
            ("srv*store", "store"),
            ("srv*", "default"),
            ("SRV*http://s/", "default http://s>default"),
            ("HTTPS://s", "default HTTPS://s>default"),
            ("http://me:p@ss@[::1]:81/a/?key=1", "default http://[::1]:81/a>default"),
            (r"C:\me@work;//host/me@work", r"C:\me@work //host/me@work"),
            ("srv**store", "default store>default"),
            ("srv*near*far*http://s", "near far>near http://s>near"),
            ("symsrv*symsrv.dll*c*http://s", "c http://s>c"),
            ("a;Cache*c;b;srv*http://s", "a c b>c http://s>c"),
            ("cache*;srv*store", "default store>default"),
        ] {
            assert_eq!(steps(path), expected, "{path}");
        }
    }

    #[test]
    #[cfg(not(windows))]
    fn a_windows_cache_becomes_the_default_one() {
        assert_eq!(steps(r"srv*C:\symbols*http://s"), "default http://s>default");
    }
}
