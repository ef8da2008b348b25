//! What code lay at an address of a process at a given time.

use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use stackpipe_fields::{Cursor, Guid, decode_text};
use stackpipe_model::{
    Frame, FrameKind, Module, ModuleId, Platform, ProcessId, Tables, TextId, Window, file_name,
    module_name,
};

use crate::blobs::{BlobId, Blobs};
use crate::definitions::{CodeRecords, Definitions, Identity, IdentityRecord, SpanRecord, append};
use crate::form::RawFrame;
use crate::spans::{Span, SpanMap};
use crate::tasks::Tasks;
use crate::volumes::Volumes;

/// What explains the ids and names in raw records.
#[derive(Clone, Copy)]
pub(crate) struct Lookups<'a> {
    pub(crate) blobs: &'a Blobs,
    pub(crate) tasks: &'a Tasks,
    pub(crate) volumes: &'a Volumes,
}

/// `Type.Method`, of a blob that has the two with a zero between them.
pub(crate) fn method_name(blobs: &Blobs, name: BlobId) -> String {
    blobs.text(name).trim_matches('\0').replace('\0', ".")
}

/// The process and time that addresses belong to, and the tables that get their frames.
pub(crate) struct Scope<'a> {
    pub(crate) lookups: Lookups<'a>,
    pub(crate) tables: &'a mut Tables,
    pub(crate) process: ScopeProcess,
    pub(crate) time: i64,
}

/// What resolving needs to know of a process. The tables of a shard do not have it.
#[derive(Clone, Copy)]
pub(crate) struct ScopeProcess {
    pub(crate) id: ProcessId,
    pub(crate) pid: Option<u32>,
    /// In the tables of the scope.
    pub(crate) name: TextId,
    /// It began during the recording.
    is_new: bool,
}

impl ScopeProcess {
    #[inline]
    pub(crate) fn new(tables: &Tables, id: ProcessId) -> Self {
        let process = &tables.processes[id];
        Self { id, pid: process.pid, name: process.name, is_new: process.start.is_some() }
    }
}

/// The images that one set of tables has as modules, by address space and index there.
#[derive(Default)]
pub(crate) struct ImageModules(HashMap<(SpaceKey, usize), ImageModule>);

/// The code of all processes.
pub(crate) struct Code {
    platform: &'static dyn Platform,
    spaces: HashMap<SpaceKey, AddressSpace>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SpaceKey {
    pid: u32,
    /// Which life of the pid; none if no process with that pid has a record.
    life: ProcessId,
}

impl Code {
    /// `records` are by pid.
    pub(crate) fn new(
        records: HashMap<u32, CodeRecords>,
        tasks: &Tasks,
        platform: &'static dyn Platform,
    ) -> Self {
        let spaces_of_pid = |(pid, records): (u32, CodeRecords)| {
            let life_at = |time| tasks.recorded_process(pid, time).unwrap_or_default();
            let lives = Vec::from_iter(split_by_life(records, life_at)).into_par_iter();
            lives.map(move |(life, records)| (SpaceKey { pid, life }, AddressSpace::new(records)))
        };
        let pids = Vec::from_iter(records).into_par_iter().with_max_len(1);
        let spaces: Vec<_> = pids.flat_map(spaces_of_pid).collect();
        Self { platform, spaces: spaces.into_iter().collect() }
    }

    /// The frame for `raw`. `valid` is narrowed to the time for which it stands.
    pub(crate) fn frame(
        &self,
        scope: &mut Scope,
        modules: &mut ImageModules,
        raw: RawFrame,
        valid: &mut Window,
    ) -> Frame {
        let mut frame = Frame {
            kind: if raw.in_kernel { FrameKind::Kernel } else { FrameKind::Native },
            address: (raw.address != 0).then_some(raw.address),
            ..Frame::default()
        };
        if let Some(key) = space_key(scope, raw)
            && let Some(space) = self.spaces.get(&key)
        {
            let mut time = scope.time;
            if scope.process.is_new && !raw.in_kernel {
                time = time.max(space.startup_end(scope.lookups.blobs, self.platform));
            }
            let at = Location { address: raw.address, time };
            if let Some(index) = space.images.find(at.address, at.time, valid) {
                let image = &space.images.spans()[index];
                let module =
                    modules.0.entry((key, index)).or_insert_with(|| space.module_of(scope, image));
                frame.module = module.id;
                frame.address = Some(at.address - image.record.start);
                if module.is_managed {
                    frame.kind = FrameKind::Managed;
                }
            }
            space.add_method(scope, at, &mut frame, valid);
        }
        if !raw.symbol.is_empty() {
            add_symbol(scope.tables, raw.symbol, &mut frame);
        }
        frame
    }
}

fn space_key(scope: &Scope, raw: RawFrame) -> Option<SpaceKey> {
    let pid = if raw.in_kernel { Definitions::KERNEL } else { scope.process.pid? };
    let has_records = scope.lookups.tasks.recorded_process(pid, 0).is_some();
    Some(SpaceKey { pid, life: if has_records { scope.process.id } else { ProcessId::NONE } })
}

/// Adds to `frame` the `module.ext!function` that a text format gives.
fn add_symbol(tables: &mut Tables, symbol: &[u8], frame: &mut Frame) {
    let symbol = decode_text(symbol, 1);
    let Some((file, function)) = symbol.split_once('!') else { return };
    if frame.module.is_none() && !file.is_empty() {
        frame.module = intern_module(tables, file, Module::default());
    }
    if !function.is_empty() {
        frame.function = tables.texts.intern(function);
    }
}

/// Shares out the records of one pid among the processes that had it.
fn split_by_life(
    mut records: CodeRecords,
    life_at: impl Fn(i64) -> ProcessId,
) -> HashMap<ProcessId, CodeRecords> {
    let mut lives = HashMap::<ProcessId, CodeRecords>::new();
    let first_life = life_at(i64::MIN);
    if first_life == life_at(i64::MAX) {
        for more in std::mem::take(&mut records.more_methods) {
            append(&mut records.methods, more);
        }
        lives.insert(first_life, records);
        return lives;
    }
    for image in records.images {
        lives.entry(life_at(image.time)).or_default().images.push(image);
    }
    for identity in records.identities {
        lives.entry(life_at(identity.time)).or_default().identities.push(identity);
    }
    for method in records.more_methods.into_iter().flatten().chain(records.methods) {
        lives.entry(life_at(method.time)).or_default().methods.push(method);
    }
    for assembly in records.assemblies {
        lives.entry(life_at(assembly.time)).or_default().assemblies.push(assembly);
    }
    lives
}

/// An address at some time.
#[derive(Clone, Copy)]
struct Location {
    address: u64,
    time: i64,
}

#[derive(Clone, Copy)]
struct ImageModule {
    id: ModuleId,
    is_managed: bool,
}

/// The code of one life of a process, or of the kernel.
struct AddressSpace {
    images: SpanMap,
    /// Sorted by base and then by time.
    identities: Vec<IdentityRecord>,
    methods: SpanMap,
    assemblies: SpanMap,
    /// The file names of the assemblies, in lower case.
    assembly_files: OnceLock<HashSet<String>>,
    startup_end: OnceLock<i64>,
}

impl AddressSpace {
    fn new(mut records: CodeRecords) -> Self {
        records.identities.sort_unstable_by_key(|record| (record.base, record.time));
        Self {
            images: SpanMap::new(&mut records.images),
            identities: records.identities,
            methods: SpanMap::new(&mut records.methods),
            assemblies: SpanMap::new(&mut records.assemblies),
            assembly_files: OnceLock::new(),
            startup_end: OnceLock::new(),
        }
    }

    /// When the last of the [`Platform::startup_modules`] was logged.
    fn startup_end(&self, blobs: &Blobs, platform: &dyn Platform) -> i64 {
        *self.startup_end.get_or_init(|| {
            let mut images: Vec<&Span> = self.images.spans().iter().collect();
            images.sort_by_key(|image| image.alive.start);
            let paths: Vec<_> = images.iter().map(|image| blobs.text(image.record.name)).collect();
            let modules: Vec<_> = paths.iter().map(|path| module_name(path)).collect();
            images.truncate(platform.startup_modules(&modules));
            images.last().map_or(i64::MIN, |image| image.alive.start)
        })
    }

    /// Gives `frame` the jitted method at `at`, if there is one.
    fn add_method(&self, scope: &mut Scope, at: Location, frame: &mut Frame, valid: &mut Window) {
        let Lookups { blobs, volumes, .. } = scope.lookups;
        let Some(index) = self.methods.find(at.address, at.time, valid) else { return };
        let method = self.methods.spans()[index].record;
        let name = method_name(blobs, method.name);
        frame.function = scope.tables.texts.intern(&name);
        if method.tag != SpanRecord::RUNTIME_HELPER {
            frame.kind = FrameKind::Managed;
        }
        let is_in_image = !frame.module.is_none();
        if is_in_image {
            return;
        }
        frame.address = None;
        if let Some(assembly) = self.assemblies.find(method.tag, at.time, valid) {
            let path = volumes.path(blobs, self.assemblies.spans()[assembly].record.name);
            frame.module = intern_module(scope.tables, &path, Module::default());
        }
    }

    fn module_of(&self, scope: &mut Scope, image: &Span) -> ImageModule {
        let Lookups { blobs, volumes, .. } = scope.lookups;
        let path = volumes.path(blobs, image.record.name);
        let is_native_image = module_name(&path).to_lowercase().ends_with(".ni");
        let mut is_managed = is_native_image || self.is_assembly(&path, blobs);
        let mut module = Module {
            size: image.record.size.into(),
            timestamp: image.record.tag as u32,
            ..Module::default()
        };
        for record in self.identities_of(image) {
            match record.identity {
                Identity::Timestamp(timestamp) => module.timestamp = timestamp,
                Identity::Managed => is_managed = true,
                Identity::Pdb(pdb) => set_pdb(&mut module, scope.tables, &blobs.bytes(pdb)),
            }
        }
        ImageModule { id: intern_module(scope.tables, &path, module), is_managed }
    }

    /// Whether the process loaded an assembly with the file name of `path`.
    fn is_assembly(&self, path: &str, blobs: &Blobs) -> bool {
        let files = self.assembly_files.get_or_init(|| {
            let paths = self.assemblies.spans().iter().map(|span| blobs.text(span.record.name));
            paths.map(|path| file_name(&path).to_lowercase()).collect()
        });
        files.contains(&file_name(path).to_lowercase())
    }

    /// The facts that were logged for the base of `image` while it lay there.
    fn identities_of(&self, image: &Span) -> &[IdentityRecord] {
        let base = image.record.start;
        let before = |time| self.identities.partition_point(|it| (it.base, it.time) < (base, time));
        &self.identities[before(image.alive.start)..before(image.alive.end)]
    }
}

/// `pdb` is the blob of an [`Identity::Pdb`].
fn set_pdb(module: &mut Module, tables: &mut Tables, pdb: &[u8]) {
    let mut pdb = Cursor(pdb);
    let Some(guid) = pdb.array().map(Guid) else { return };
    let Some(age) = pdb.u32() else { return };
    module.build_id = tables.texts.intern(&guid.build_id(age));
    module.pdb_name = tables.texts.intern(&decode_text(pdb.0, 1));
}

/// Enters `module` under `path` and the name that follows from it.
fn intern_module(tables: &mut Tables, path: &str, module: Module) -> ModuleId {
    let name = tables.texts.intern(&module_name(path).to_lowercase());
    let path = tables.texts.intern(path);
    tables.modules.intern(Module { name, path, ..module })
}

#[cfg(test)]
mod tests;
