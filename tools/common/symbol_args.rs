//! The flags that say where symbols are.

use std::ffi::OsString;

use anyhow::Result;
use stackpipe_pipeline::Pipeline;
use stackpipe_symbols::{Finder, MICROSOFT_SERVER, Search};

#[derive(Debug, clap::Args)]
pub(crate) struct SymbolArgs {
    /// Where PDBs are: a file, a folder, a store or a whole symbol path; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "Symbols")]
    symbols: Vec<OsString>,

    /// Also ask Microsoft's public symbol server
    #[arg(long, help_heading = "Symbols")]
    microsoft_symbols: bool,
}

impl SymbolArgs {
    pub(crate) fn apply(
        &self,
        pipeline: &mut Pipeline,
        _quiet: bool,
        _verbose: bool,
    ) -> Result<()> {
        let mut paths = self.symbols.clone();
        paths.extend(self.microsoft_symbols.then(|| format!("srv*{MICROSOFT_SERVER}").into()));
        let inherited = std::env::var("_NT_SYMBOL_PATH").unwrap_or_default();
        pipeline.symbols = Finder::new(&Search { paths, inherited, ..Search::default() })?;
        Ok(())
    }
}
