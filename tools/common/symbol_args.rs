//! The flags that say where symbols are, and what is shown of the search.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use stackpipe_model::units;
use stackpipe_symbols::{Finder, MICROSOFT_SERVER, Observer, Search};
use stackpipe_text::escape;

#[derive(Debug, clap::Args)]
pub(crate) struct SymbolArgs {
    /// Where PDBs are; a file, a folder, a store, a server or a whole symbol path. It may be
    /// repeated, and is searched before _NT_SYMBOL_PATH
    #[arg(long, value_name = "PATH", help_heading = "Symbols")]
    symbols: Vec<OsString>,

    /// Also ask Microsoft's public symbol server
    #[arg(long, help_heading = "Symbols")]
    microsoft_symbols: bool,

    /// Keep downloads here, and not in the OS's cache folder
    #[arg(long, value_name = "DIR", help_heading = "Symbols")]
    symbol_cache: Option<PathBuf>,

    /// How long a symbol server may stay silent [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = units::parse_length, help_heading = "Symbols")]
    symbol_timeout: Option<i64>,
}

impl SymbolArgs {
    /// The flags that name places, word by word. A path with a server's password is left out.
    pub(crate) fn as_flags(&self) -> Vec<String> {
        let mut words = Vec::new();
        for path in self.symbols.iter().map(|path| path.to_string_lossy()) {
            let may_hold_a_secret = path.contains("://") && path.contains(['@', '?']);
            if !may_hold_a_secret {
                words.extend(["--symbols".into(), path.into_owned()]);
            }
        }
        if self.microsoft_symbols {
            words.push("--microsoft-symbols".into());
        }
        if let Some(cache) = &self.symbol_cache {
            words.extend(["--symbol-cache".into(), cache.display().to_string()]);
        }
        words
    }

    /// The places to search. If `later_tool_names`, `_NT_SYMBOL_PATH` alone is left to that tool,
    /// whose own `--symbols` must come first and which knows what has weight.
    pub(crate) fn finder(&self, later_tool_names: bool) -> Result<Finder> {
        let mut search = Search { cache: self.symbol_cache.clone(), ..Search::default() };
        let timeout = self.symbol_timeout.map(|time| Duration::from_nanos(time.unsigned_abs()));
        search.timeout = timeout.unwrap_or(search.timeout);
        search.paths.clone_from(&self.symbols);
        search.paths.extend(self.microsoft_symbols.then(|| MICROSOFT_SERVER.into()));
        if !(later_tool_names && search.paths.is_empty()) {
            search.inherited = std::env::var("_NT_SYMBOL_PATH").unwrap_or_default();
        }
        Ok(Finder::new(&search)?)
    }
}

/// Prints the search for `-v`, and keeps count of downloads for the progress bar.
pub(crate) struct SearchWatcher {
    verbose: bool,
    /// The file that data last came for, and the bytes of all files.
    downloads: Mutex<(String, u64)>,
}

impl SearchWatcher {
    pub(crate) fn new(verbose: bool) -> Self {
        Self { verbose, downloads: Mutex::default() }
    }

    /// What the progress bar says, once a download has begun.
    pub(crate) fn status(&self) -> Option<String> {
        let (file, bytes) = &*self.downloads.lock().unwrap_or_else(PoisonError::into_inner);
        (*bytes > 0)
            .then(|| format!("downloading symbols: {}, {file}", units::bytes(*bytes as i64)))
    }
}

impl Observer for SearchWatcher {
    fn looked(&self, line: &str) {
        if self.verbose {
            // There is nowhere left to report that stderr is closed.
            let _ = writeln!(io::stderr(), "symbols: {}", escape::printable(line));
        }
    }

    fn downloaded(&self, file: &str, bytes: u64) {
        let mut downloads = self.downloads.lock().unwrap_or_else(PoisonError::into_inner);
        *downloads = (file.into(), downloads.1 + bytes);
    }
}
