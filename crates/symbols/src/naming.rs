//! Names frames: one job for each build of a module, all in parallel.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;
use stackpipe_model::{Frame, FrameId, Ledger, ModuleId, Symbol, Tables};

use crate::chain::{Chain, SourceFunction};
use crate::finder::{Finder, SearchLog};
use crate::image::Image;
use crate::key::{SymbolKey, image_id};
use crate::observer::Observer;
use crate::pdb::Pdb;
use crate::reading::unusable;

/// Downloads at a time.
const DOWNLOADS: usize = 8;
/// The demangler recurses once for each level of a name.
const STACK_BYTES: usize = 64 << 20;

/// What identifies a build of a module: its PDB, and the executable itself.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Build {
    pdb: Option<SymbolKey>,
    image: Option<SymbolKey>,
}

/// A frame that has no name yet.
#[derive(Clone, Copy)]
struct UnnamedFrame {
    id: FrameId,
    /// What to look up in its module.
    offset: u32,
}

/// The frames to name in one build.
struct NamingJob {
    build: Build,
    frames: Vec<UnnamedFrame>,
}

struct JobResult {
    /// The chain of each of the job's frames, or none at all.
    chains: Vec<Chain>,
    log: SearchLog,
}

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
            ledger.warnings.extend(self.warnings.iter().cloned());
        }
        let results = self.run_all(&jobs, observer);
        tables.symbols.reserve(results.iter().map(|result| result.chains.len()).sum());
        for (job, JobResult { chains, log }) in jobs.iter().zip(results) {
            for line in &log.looked {
                observer.looked(line);
            }
            ledger.warnings.extend(log.warnings);
            ledger.warnings.extend(log.refused_by.iter().filter_map(|&place| self.refusal(place)));
            for (frame, chain) in job.frames.iter().zip(chains) {
                if !chain.is_empty() {
                    let symbols = chain.iter().map(|name| intern(tables, name)).collect();
                    tables.symbols.insert(frame.id, symbols);
                }
            }
        }
    }

    /// Threads are started only if some place may hold a file.
    fn run_all(&self, jobs: &[NamingJob], observer: &dyn Observer) -> Vec<JobResult> {
        let run = |job| self.run(job, observer);
        let mut keys = jobs.iter().flat_map(|job| job.build.pdb.iter().chain(&job.build.image));
        if keys.any(|key| self.may_hold(key))
            && let Some(pool) = self.threads()
        {
            return pool.install(|| jobs.par_iter().with_max_len(1).map(run).collect());
        }
        jobs.iter().map(run).collect()
    }

    fn threads(&self) -> Option<rayon::ThreadPool> {
        let least = if self.has_server() { DOWNLOADS } else { 1 };
        let builder = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES);
        builder.num_threads(rayon::current_num_threads().max(least)).build().ok()
    }

    fn jobs(&self, tables: &Tables, frames: impl IntoIterator<Item = FrameId>) -> Vec<NamingJob> {
        let mut by_module = vec![Vec::new(); tables.modules.values().len()];
        for id in frames {
            let frame = &tables.frames[id];
            if let Some(offset) = offset_to_name(frame)
                && !tables.symbols.contains_key(&id)
            {
                by_module[frame.module.index()].push(UnnamedFrame { id, offset });
            }
        }
        let mut jobs = BTreeMap::<Build, Vec<UnnamedFrame>>::new();
        for (id, frames) in (0..).map(ModuleId).zip(by_module) {
            if frames.is_empty() {
                continue;
            }
            let module = &tables.modules[id];
            let has_image = self.reads_images && module.size != 0 && module.timestamp != 0;
            let image = image_id(module.timestamp, module.size);
            let build = Build {
                pdb: SymbolKey::new(&tables.texts[module.pdb_name], &tables.texts[module.build_id]),
                image: SymbolKey::new(&tables.texts[module.path], &image).filter(|_| has_image),
            };
            jobs.entry(build).or_default().extend(frames);
        }
        jobs.into_iter().map(|(build, frames)| NamingJob { build, frames }).collect()
    }

    fn run(&self, NamingJob { build, frames }: &NamingJob, observer: &dyn Observer) -> JobResult {
        let mut log = SearchLog::default();
        let offsets: Vec<_> = frames.iter().map(|frame| frame.offset).collect();
        // The crates that unpack cabinets and demangle names are not free of panics.
        let chains = catch_unwind(AssertUnwindSafe(|| {
            self.chains(build, &offsets, observer, &mut log).unwrap_or_default()
        }));
        if chains.is_err()
            && let Some(key) = build.pdb.as_ref().or(build.image.as_ref())
        {
            log.warnings.push(unusable(key.name(), "its reader failed"));
        }
        JobResult { chains: chains.unwrap_or_default(), log }
    }

    fn chains(
        &self,
        build: &Build,
        offsets: &[u32],
        observer: &dyn Observer,
        log: &mut SearchLog,
    ) -> Option<Vec<Chain>> {
        if let Some(key) = &build.pdb
            && let Some(pdb) = self.find::<Pdb>(key, offsets, observer, log)
        {
            return Some(pdb.chains);
        }
        let image = self.find::<Image>(build.image.as_ref()?, offsets, observer, log)?;
        // A trace that was never merged does not name the PDB, but the executable does.
        if build.pdb.is_none()
            && let Some(key) = &image.file.pdb
            && let Some(pdb) = self.find::<Pdb>(key, offsets, observer, log)
        {
            return Some(pdb.chains);
        }
        Some(image.chains)
    }
}

fn intern(tables: &mut Tables, name: &SourceFunction) -> Symbol {
    Symbol {
        function: tables.texts.intern(&name.function),
        file: tables.texts.intern(&name.file),
        line: name.line,
    }
}

/// A return address can lie in the next line or function, so the call before it is looked up.
fn offset_to_name(frame: &Frame) -> Option<u32> {
    let address = frame.address.filter(|_| frame.is_unnamed())?;
    address.checked_sub(frame.is_return.into())?.try_into().ok()
}
