//! What code lay at an address of a process at a given time.

use std::cell::OnceCell;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use stackpipe_fields::{Cursor, Guid, decode_text};
use stackpipe_model::{Frame, FrameKind, Module, ModuleId, ProcessId, Tables, Window, module_name};

use crate::blobs::Blobs;
use crate::definitions::CodeRecords;
use crate::spans::{Span, SpanMap};
use crate::tasks::Tasks;
use crate::{BlobId, Definitions, Identity, IdentityRecord, RawFrame, SpanRecord};

/// A new process begins with its executable and `ntdll`, of which a 32-bit process has two.
const STARTUP_IMAGES: usize = 3;

/// Turns NT paths, such as `\Device\HarddiskVolume2\a.dll`, into those that people know.
pub(crate) struct Volumes(Vec<(String, String)>);

impl Volumes {
    pub(crate) fn new(volumes: &HashSet<(BlobId, BlobId)>, blobs: &Blobs) -> Self {
        let mut prefixes: Vec<_> =
            volumes.iter().map(|&(nt, drive)| (blobs.text(nt), blobs.text(drive))).collect();
        prefixes.retain(|(nt, _)| !nt.is_empty());
        // Descending, so that a prefix is tried after the longer ones that begin with it.
        prefixes.sort_unstable_by(|a, b| b.cmp(a));
        Self(prefixes)
    }

    pub(crate) fn path(&self, blobs: &Blobs, path: BlobId) -> String {
        let mut path = blobs.text(path);
        let begins =
            |nt: &str| path.get(..nt.len()).is_some_and(|start| start.eq_ignore_ascii_case(nt));
        if let Some((nt, drive)) = self.0.iter().find(|(nt, _)| begins(nt)) {
            path.replace_range(..nt.len(), drive);
        }
        path
    }
}

/// What lookups need besides the code maps.
#[derive(Clone, Copy)]
pub(crate) struct Known<'a> {
    pub(crate) blobs: &'a Blobs,
    pub(crate) tasks: &'a Tasks,
    pub(crate) volumes: &'a Volumes,
}

pub(crate) type Lookups<'a> = Known<'a>; // TRANSITION

/// The code of all processes.
pub(crate) struct Code {
    /// By pid and life; a pid with no process record has one life, which is none.
    spaces: HashMap<(u32, ProcessId), AddressSpace>,
}

#[derive(Default)]
struct AddressSpace {
    images: SpanMap,
    identities: Vec<IdentityRecord>,
    methods: SpanMap,
    assemblies: SpanMap,
    assembly_files: OnceCell<HashSet<String>>,
    startup_end: OnceCell<i64>,
    /// The module of each image that was asked for, and whether it holds managed code.
    modules: HashMap<usize, (ModuleId, bool)>,
}

impl Code {
    pub(crate) fn new(records: HashMap<u32, CodeRecords>, tasks: &Tasks) -> Self {
        let lives = Vec::from_iter(records).into_par_iter().with_max_len(1).flat_map_iter(
            |(pid, records)| {
                let lives =
                    by_life(records, |time| tasks.recorded_process(pid, time).unwrap_or_default());
                lives
                    .into_iter()
                    .map(move |(life, records)| ((pid, life), AddressSpace::new(records)))
            },
        );
        Self { spaces: lives.collect::<Vec<_>>().into_iter().collect() }
    }

    /// The frame for `raw` in the life `process` at `time`. `valid` is narrowed to the time for
    /// which it stands.
    pub(crate) fn frame(
        &mut self,
        (known, tables): (Known, &mut Tables),
        (process, time): (ProcessId, i64),
        raw: RawFrame,
        valid: &mut Window,
    ) -> Frame {
        let kind = if raw.in_kernel { FrameKind::Kernel } else { FrameKind::Native };
        let mut frame =
            Frame { kind, address: (raw.address != 0).then_some(raw.address), ..Frame::default() };
        let pid =
            if raw.in_kernel { Some(Definitions::KERNEL) } else { tables.processes[process].pid };
        let is_new_process = !raw.in_kernel && tables.processes[process].start.is_some();
        if let Some(space) = pid.and_then(|pid| self.space(known.tasks, pid, process)) {
            let time = if is_new_process { time.max(space.startup_end(known.blobs)) } else { time };
            space.describe(known, tables, &mut frame, (raw.address, time), valid);
        }
        let symbol = decode_text(raw.symbol, 1);
        if let Some((file, function)) = symbol.split_once('!') {
            if frame.module.is_none() && !file.is_empty() {
                frame.module = module_at(tables, file, Module::default());
            }
            if !function.is_empty() {
                frame.function = tables.texts.intern(function);
            }
        }
        frame
    }

    fn space(&mut self, tasks: &Tasks, pid: u32, process: ProcessId) -> Option<&mut AddressSpace> {
        let life = tasks.recorded_process(pid, 0).map_or(ProcessId::NONE, |_| process);
        self.spaces.get_mut(&(pid, life))
    }
}

/// Shares out the records of one pid among the processes that had it.
fn by_life(
    records: CodeRecords,
    life: impl Fn(i64) -> ProcessId,
) -> HashMap<ProcessId, CodeRecords> {
    if life(i64::MIN) == life(i64::MAX) {
        return [(life(0), records)].into();
    }
    let mut lives = HashMap::<ProcessId, CodeRecords>::new();
    type List = fn(&mut CodeRecords) -> &mut Vec<SpanRecord>;
    let lists: [(_, List); 3] = [
        (records.images, |it| &mut it.images),
        (records.methods, |it| &mut it.methods),
        (records.assemblies, |it| &mut it.assemblies),
    ];
    for (spans, list) in lists {
        spans
            .into_iter()
            .for_each(|span| list(lives.entry(life(span.time)).or_default()).push(span));
    }
    for identity in records.identities {
        lives.entry(life(identity.time)).or_default().identities.push(identity);
    }
    lives
}

impl AddressSpace {
    fn new(mut records: CodeRecords) -> Self {
        records.identities.sort_unstable_by_key(|record| (record.base, record.time));
        Self {
            images: SpanMap::new(&mut records.images),
            identities: records.identities,
            methods: SpanMap::new(&mut records.methods),
            assemblies: SpanMap::new(&mut records.assemblies),
            assembly_files: OnceCell::new(),
            startup_end: OnceCell::new(),
            modules: HashMap::new(),
        }
    }

    /// When the images that a new process begins with have all been logged. They are mapped before
    /// its first thread starts, but it is that thread which logs them, and it can be sampled first.
    fn startup_end(&self, blobs: &Blobs) -> i64 {
        *self.startup_end.get_or_init(|| {
            let mut images: Vec<_> = self.images.spans().iter().collect();
            images.sort_by_key(|image| image.alive.start);
            let is_ntdll = |image: &&&Span| {
                module_name(&blobs.text(image.record.name)).eq_ignore_ascii_case("ntdll")
            };
            let last_ntdll = images.iter().take(STARTUP_IMAGES).rfind(is_ntdll);
            last_ntdll.map_or(i64::MIN, |image| image.alive.start)
        })
    }

    fn describe(
        &mut self,
        known: Known,
        tables: &mut Tables,
        frame: &mut Frame,
        (address, time): (u64, i64),
        valid: &mut Window,
    ) {
        if let Some(index) = self.images.find(address, time, valid) {
            let image = &self.images.spans()[index];
            let known_module = self.modules.get(&index).copied();
            let (module, is_managed) =
                known_module.unwrap_or_else(|| self.module(known, tables, image));
            self.modules.insert(index, (module, is_managed));
            (frame.module, frame.address) = (module, Some(address - image.record.start));
            if is_managed {
                frame.kind = FrameKind::Managed;
            }
        }
        if let Some(index) = self.methods.find(address, time, valid) {
            let method = self.methods.spans()[index].record;
            let name = known.blobs.text(method.name);
            frame.function = tables.texts.intern(&name.trim_matches('\0').replace('\0', "."));
            if method.tag != SpanRecord::RUNTIME_HELPER {
                frame.kind = FrameKind::Managed;
            }
            if frame.module.is_none() {
                frame.address = None;
                if let Some(assembly) = self.assemblies.find(method.tag, time, valid) {
                    let path = known
                        .volumes
                        .path(known.blobs, self.assemblies.spans()[assembly].record.name);
                    frame.module = module_at(tables, &path, Module::default());
                }
            }
        }
    }

    fn module(&self, known: Known, tables: &mut Tables, image: &Span) -> (ModuleId, bool) {
        let path = known.volumes.path(known.blobs, image.record.name);
        let name = module_name(&path).to_lowercase();
        let file_name = |path: &str| stackpipe_model::file_name(path).to_lowercase();
        let assemblies = self.assembly_files.get_or_init(|| {
            self.assemblies
                .spans()
                .iter()
                .map(|span| file_name(&known.blobs.text(span.record.name)))
                .collect()
        });
        let mut is_managed = name.ends_with(".ni") || assemblies.contains(&file_name(&path));
        let mut module = Module {
            size: image.record.size.into(),
            timestamp: image.record.tag as u32,
            ..Module::default()
        };
        let up_to = |time| {
            self.identities.partition_point(|it| (it.base, it.time) < (image.record.start, time))
        };
        for record in &self.identities[up_to(image.alive.start)..up_to(image.alive.end)] {
            match record.identity {
                Identity::Timestamp(timestamp) => module.timestamp = timestamp,
                Identity::Managed => is_managed = true,
                Identity::Pdb(pdb) => {
                    known.blobs.with(pdb, |_, pdb| set_pdb(&mut module, tables, pdb));
                }
            }
        }
        (module_at(tables, &path, module), is_managed)
    }
}

fn set_pdb(module: &mut Module, tables: &mut Tables, pdb: &[u8]) {
    let mut pdb = Cursor(pdb);
    if let (Some(guid), Some(age)) = (pdb.array().map(Guid), pdb.u32()) {
        module.build_id = tables.texts.intern(&guid.build_id(age));
        module.pdb_name = tables.texts.intern(&decode_text(pdb.0, 1));
    }
}

fn module_at(tables: &mut Tables, path: &str, module: Module) -> ModuleId {
    let name = tables.texts.intern(&module_name(path).to_lowercase());
    let path = tables.texts.intern(path);
    tables.modules.intern(Module { name, path, ..module })
}
