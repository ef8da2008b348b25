//! Names frames: one job for each build of a module, all in parallel.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;
use stackpipe_model::{Frame, FrameId, Ledger, ModuleId, Symbol, Tables};

use crate::finder::{Finder, Log};
use crate::image::Image;
use crate::key::{Key, image_id};
use crate::pdb::Pdb;
use crate::reading::unusable;
use crate::{Chain, Name, Observer};

/// Downloads at a time.
const DOWNLOADS: usize = 8;
/// The demangler recurses once for each level of a name.
const STACK_BYTES: usize = 64 << 20;

/// What identifies a build of a module: its PDB, and the executable itself.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Build {
    pdb: Option<Key>,
    image: Option<Key>,
}

/// Frames, each with the offset to look up.
type Wanted = Vec<(FrameId, u32)>;

impl Finder {
    /// Fills `tables.symbols` for those of `frames` that have no name yet.
    pub fn name(
        &self,
        tables: &mut Tables,
        frames: impl IntoIterator<Item = FrameId>,
        ledger: &mut Ledger,
        observer: &dyn Observer,
    ) {
        let jobs = self.jobs(tables, frames);
        if !jobs.is_empty() {
            ledger.warnings.extend(self.warnings.iter().map(Into::into));
        }
        let run = |(build, wanted): &(Build, Wanted)| self.run(build, wanted, observer);
        let has_work = |(build, _): &(Build, _)| {
            build.pdb.iter().chain(&build.image).any(|key| self.may_hold(key))
        };
        let pool = jobs.iter().any(has_work).then(|| self.threads()).flatten();
        let results: Vec<_> = match pool {
            Some(pool) => pool.install(|| jobs.par_iter().with_max_len(1).map(run).collect()),
            None => jobs.iter().map(run).collect(),
        };
        tables.symbols.reserve(results.iter().map(|(chains, _)| chains.len()).sum());
        for ((_, wanted), (chains, log)) in jobs.iter().zip(results) {
            log.looked.iter().for_each(|line| observer.looked(line));
            ledger.warnings.extend(log.warnings.iter().map(Into::into));
            ledger.warnings.extend(
                log.refused_by.iter().filter_map(|&place| self.refusal(place)).map(Into::into),
            );
            for (&(frame, _), chain) in wanted.iter().zip(chains).filter(|(_, c)| !c.is_empty()) {
                let symbol = |name: Name| Symbol {
                    function: tables.texts.intern(&name.function),
                    file: tables.texts.intern(&name.file),
                    line: name.line,
                };
                let symbols = chain.into_iter().map(symbol).collect();
                tables.symbols.insert(frame, symbols);
            }
        }
    }

    fn threads(&self) -> Option<rayon::ThreadPool> {
        let least = if self.has_server() { DOWNLOADS } else { 1 };
        let builder = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES);
        builder.num_threads(rayon::current_num_threads().max(least)).build().ok()
    }

    fn jobs(
        &self,
        tables: &Tables,
        frames: impl IntoIterator<Item = FrameId>,
    ) -> Vec<(Build, Wanted)> {
        let mut by_module = vec![Wanted::new(); tables.modules.values().len()];
        for id in frames {
            let frame = &tables.frames[id];
            if let Some(offset) =
                offset_to_name(frame).filter(|_| !tables.symbols.contains_key(&id))
            {
                by_module[frame.module.index()].push((id, offset));
            }
        }
        let mut jobs = BTreeMap::<Build, Wanted>::new();
        for (id, wanted) in (0..).map(ModuleId).zip(by_module).filter(|(_, w)| !w.is_empty()) {
            let module = &tables.modules[id];
            let has_image = self.reads_images && module.size != 0 && module.timestamp != 0;
            let image = image_id(module.timestamp, module.size);
            let build = Build {
                pdb: Key::new(&tables.texts[module.pdb_name], &tables.texts[module.build_id]),
                image: Key::new(&tables.texts[module.path], &image).filter(|_| has_image),
            };
            jobs.entry(build).or_default().extend(wanted);
        }
        jobs.into_iter().collect()
    }

    /// The chain of each wanted frame, or none at all.
    fn run(&self, build: &Build, wanted: &Wanted, observer: &dyn Observer) -> (Vec<Chain>, Log) {
        let mut log = Log::default();
        let offsets: Vec<_> = wanted.iter().map(|&(_, offset)| offset).collect();
        // The crates that unpack cabinets and demangle names are not free of panics.
        let chains = catch_unwind(AssertUnwindSafe(|| {
            self.chains(build, &offsets, observer, &mut log).unwrap_or_default()
        }));
        if let (Err(_), Some(key)) = (&chains, build.pdb.as_ref().or(build.image.as_ref())) {
            log.warnings.push(unusable(key.name(), "its reader failed"));
        }
        (chains.unwrap_or_default(), log)
    }

    fn chains(
        &self,
        build: &Build,
        offsets: &[u32],
        observer: &dyn Observer,
        log: &mut Log,
    ) -> Option<Vec<Chain>> {
        let from_pdb = |key: Option<&Key>, log: &mut Log| {
            Some(self.find::<Pdb>(key?, offsets, observer, log)?.chains)
        };
        from_pdb(build.pdb.as_ref(), log).or_else(|| {
            let image = self.find::<Image>(build.image.as_ref()?, offsets, observer, log)?;
            // A trace that was never merged does not name the PDB, but the executable does.
            let pdb = image.file.pdb.as_ref().filter(|_| build.pdb.is_none());
            from_pdb(pdb, log).or(Some(image.chains))
        })
    }
}

/// A return address can lie in the next line or function, so the call before it is looked up.
fn offset_to_name(frame: &Frame) -> Option<u32> {
    let address = frame.address.filter(|_| frame.is_unnamed())?;
    address.checked_sub(frame.is_return.into())?.try_into().ok()
}
