//! Symbol paths, as `--symbols` and `_NT_SYMBOL_PATH` spell them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use stackpipe_model::{Error, Result};

use crate::cache::Cache;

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

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Local(PathBuf),
    Server(String),
}

/// A place to look, and the cache that gets what is found there.
pub(crate) type Step = (Location, Option<Cache>);

impl Search {
    /// Every place, in order and once each.
    pub(crate) fn steps(&self) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for path in &self.paths {
            match path.to_str() {
                _ if Path::new(path).exists() => steps.push((Location::Local(path.into()), None)),
                Some(text) if text.contains([';', '*', '"']) || is_url(text) => {
                    self.parse(text, &mut steps);
                }
                Some(text) if local(text).exists() => self.parse(text, &mut steps),
                _ => {
                    return Err(Error::Refused(format!(
                        "--symbols {}: there is no such file or folder; \
                         a server starts with https://",
                        path.display()
                    )));
                }
            }
        }
        self.parse(&self.inherited, &mut steps);
        let mut seen = Vec::new();
        steps.retain(|(location, _)| {
            let is_new = !seen.contains(location);
            seen.push(location.clone());
            is_new
        });
        Ok(steps)
    }

    fn parse(&self, text: &str, steps: &mut Vec<Step>) {
        // What `cache*` set for all later items.
        let mut shared = None;
        for item in text.split(';').map(unquote).filter(|item| !item.is_empty()) {
            let parts: Vec<_> = item.split('*').map(unquote).collect();
            let keyword = parts[0].to_ascii_lowercase();
            let chain = match (&*keyword, &parts[1..]) {
                ("cache", [folder, ..]) => {
                    shared = self.cache_in(folder);
                    steps.extend(shared.clone().map(|cache| (Location::Local(cache.0), None)));
                    continue;
                }
                ("srv", chain @ [_, ..]) | ("symsrv", [_, chain @ ..]) => chain,
                _ => &parts[..],
            };
            self.parse_chain(chain, shared.clone(), steps);
        }
    }

    /// Stores, of which the first is the cache of the others.
    fn parse_chain(&self, chain: &[&str], mut cache: Option<Cache>, steps: &mut Vec<Step>) {
        for (index, &part) in chain.iter().enumerate() {
            if is_url(part) {
                let cache = cache.clone().or_else(|| self.cache_in(""));
                steps.extend(cache.clone().map(|cache| (Location::Local(cache.0), None)));
                steps.push((Location::Server(part.trim_end_matches('/').into()), cache));
            } else if part.is_empty() || (index == 0 && chain.len() > 1) {
                let folder = self.cache_in(part);
                steps.extend(folder.clone().map(|cache| (Location::Local(cache.0), None)));
                cache = if index == 0 { folder } else { cache };
            } else {
                steps.push((Location::Local(local(part)), cache.clone()));
            }
        }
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

fn is_url(text: &str) -> bool {
    text.split_once("://")
        .is_some_and(|(scheme, _)| matches!(&*scheme.to_ascii_lowercase(), "http" | "https"))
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
        let step = |(location, cache): Step| {
            let place = match location {
                Location::Local(path) => path.display().to_string(),
                Location::Server(url) => url,
            };
            place + &cache.map_or(String::new(), |cache| format!(">{}", cache.0.display()))
        };
        search.steps().unwrap().into_iter().map(step).collect::<Vec<_>>().join(" ")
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
