//! Writes a gzipped profile. Ids are given in order of first use by the sorted rows.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use hashbrown::HashMap;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};
use stackpipe_model::{
    Column, FrameId, ModuleId, NoteKind, Profile, Result, Sample, StackId, TextId, Texts,
};

use super::proto;
use crate::labels::{self, Value};
use crate::path::StackPath;
use crate::{WriteOptions, period};

/// Frames hold offsets, not addresses, so each module gets a range of this size to itself.
const MAPPING_BYTES: u64 = 1 << 32;
const PART_BYTES: usize = 256 << 10;

pub(super) fn write(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let mut encoder = Encoder::new(profile, options);
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(2));
    let mut part = encoder.take_head().encode_to_vec();
    let mut next = Vec::new();
    let mut rows = profile.sorted_rows().into_iter();
    // Encoding takes as long as compressing, so each part is compressed beside the next one.
    while !part.is_empty() {
        let (compressed, ()) =
            rayon::join(|| gzip.write_all(&part), || encoder.part(&mut rows, &mut next));
        compressed?;
        std::mem::swap(&mut part, &mut next);
        out.write_all(&std::mem::take(gzip.get_mut()))?;
    }
    gzip.write_all(&encoder.finish().encode_to_vec())?;
    out.write_all(&gzip.finish()?)?;
    for column in profile.schema.columns.iter().filter(|column| column.decimals > 0) {
        let name = &column.name;
        let unit = whole_unit(column);
        profile.ledger.warn(
            NoteKind::FormatLoss
                .note(format!("pprof has no fractions, so {name} is written in {unit}")),
        );
    }
    Ok(())
}

/// The unit in which the stored weights are whole: `count/100` for two decimal places.
fn whole_unit(column: &Column) -> String {
    match column.decimals as usize {
        0 => column.unit.clone(),
        decimals => format!("{}/1{}", column.unit, "0".repeat(decimals)),
    }
}

struct Encoder<'a> {
    profile: &'a Profile,
    message: proto::Profile,
    strings: Texts,
    mappings: HashMap<ModuleId, u64>,
    functions: HashMap<(TextId, TextId), u64>,
    /// By the location that a frame is inlined into, or 0, and the frame.
    locations: HashMap<(u64, FrameId), u64>,
    path: StackPath,
    /// For each frame of `path`, its location and where that starts in `backwards`.
    located: Vec<(u64, usize)>,
    /// The encoded location ids of `path`, last byte first.
    backwards: Vec<u8>,
    /// The weights and labels of one sample.
    rest: proto::Sample,
}

impl<'a> Encoder<'a> {
    fn new(profile: &'a Profile, options: &WriteOptions) -> Self {
        let schema = &profile.schema;
        let mut strings = Texts::default();
        let mut string = |text: &str| i64::from(strings.intern(text).0);
        let sample_type: Vec<_> = (schema.columns.iter())
            .map(|it| proto::ValueType { name: string(&it.name), unit: string(&whole_unit(it)) })
            .collect();
        let title = options.title.as_ref().unwrap_or(&schema.title);
        let sampled = period::cpu_column(schema).unwrap_or(sample_type.len() - 1);
        let message = proto::Profile {
            default_sample_type: sample_type[options.column].name,
            period_type: Some(sample_type[sampled].clone()),
            period: period::mean(profile, sampled).unwrap_or(0),
            sample_type,
            time_nanos: schema.start_unix_ns.unwrap_or(0),
            duration_nanos: schema.duration_ns,
            comment: (!title.is_empty()).then(|| string(title)).into_iter().collect(),
            ..Default::default()
        };
        Self {
            profile,
            message,
            strings,
            mappings: HashMap::new(),
            functions: HashMap::new(),
            locations: HashMap::new(),
            path: StackPath::default(),
            located: Vec::new(),
            backwards: Vec::new(),
            rest: proto::Sample::default(),
        }
    }

    /// The fields that are known before the first sample.
    fn take_head(&mut self) -> proto::Profile {
        std::mem::take(&mut self.message)
    }

    /// The tables that the samples refer to.
    fn finish(self) -> proto::Profile {
        let strings = (0..self.strings.count() as u32).map(|id| &self.strings[TextId(id)]);
        let string_table = strings.map(|text| text.to_owned().into()).collect();
        proto::Profile { string_table, ..self.message }
    }

    fn string(&mut self, text: &str) -> i64 {
        self.strings.intern(text).0.into()
    }

    /// Replaces `out` with the next of `rows`.
    fn part(&mut self, rows: &mut impl Iterator<Item = u32>, out: &mut Vec<u8>) {
        out.clear();
        let all = &self.profile.rows;
        while out.len() < PART_BYTES
            && let Some(row) = rows.next()
        {
            self.sample(&all.samples[row as usize], all.values(row as usize), out);
        }
    }

    /// Appends a `sample` field. Sorted stacks share most locations, which are encoded only once.
    fn sample(&mut self, sample: &Sample, values: &[i64], out: &mut Vec<u8>) {
        self.move_to(sample.stack);
        self.rest.clear();
        self.rest.value.extend_from_slice(values);
        for (key, value) in labels::of(&self.profile.tables, sample) {
            let mut label = proto::Label { key: self.string(key), ..Default::default() };
            match value {
                Value::Text(text) => label.text = self.string(text),
                Value::Number(number, unit) => {
                    label.number = number;
                    label.unit = self.string(if unit.is_empty() { super::NO_UNIT } else { unit });
                }
            }
            self.rest.label.push(label);
        }
        let ids = self.backwards.len();
        let length = 1 + prost::length_delimiter_len(ids) + ids + self.rest.encoded_len();
        for (tag, length) in [(2, length), (1, ids)] {
            encode_key(tag, WireType::LengthDelimited, out);
            encode_varint(length as u64, out);
        }
        out.extend(self.backwards.iter().rev());
        self.rest.encode_raw(out);
    }

    fn move_to(&mut self, stack: StackId) {
        let tables = &self.profile.tables;
        let shared = self.path.move_to(tables, stack, |_| {});
        // The last shared frame is encoded again, since the frame after it may have replaced it.
        self.located.truncate(shared);
        match self.located.last() {
            Some(&(location, start)) => self.encode_at(location, start),
            None => self.backwards.clear(),
        }
        for depth in shared..self.path.stacks.len() {
            let frame = tables.stacks.frame(self.path.stacks[depth]);
            let outer = self.located.last().filter(|_| tables.frames[frame].inlined).copied();
            let (outer, start) = outer.unwrap_or((0, self.backwards.len()));
            let location = self.location(outer, frame);
            self.located.push((location, start));
            self.encode_at(location, start);
        }
    }

    fn encode_at(&mut self, location: u64, start: usize) {
        self.backwards.truncate(start);
        encode_varint(location, &mut self.backwards);
        self.backwards[start..].reverse();
    }

    fn location(&mut self, outer: u64, id: FrameId) -> u64 {
        if let Some(&location) = self.locations.get(&(outer, id)) {
            return location;
        }
        let frame = &self.profile.tables.frames[id];
        let function_id = self.function(frame.function, frame.file);
        let mut location = match outer.checked_sub(1) {
            Some(index) => self.message.location[index as usize].clone(),
            None => {
                let mapping_id = self.mapping(frame.module);
                let address = match (mapping_id, frame.address) {
                    (0, Some(address)) => address,
                    (_, Some(offset @ ..MAPPING_BYTES)) => mapping_id * MAPPING_BYTES + offset,
                    _ => 0,
                };
                proto::Location { mapping_id, address, ..Default::default() }
            }
        };
        location.id = self.message.location.len() as u64 + 1;
        location.line.insert(0, proto::Line { function_id, line: frame.line.into() });
        self.locations.insert((outer, id), location.id);
        self.message.location.push(location);
        self.message.location.len() as u64
    }

    fn function(&mut self, name: TextId, file: TextId) -> u64 {
        let Self { profile, message, strings, functions, .. } = self;
        *functions.entry((name, file)).or_insert_with(|| {
            let [name, filename] =
                [name, file].map(|id| strings.intern(&profile.tables.texts[id]).0.into());
            let id = message.function.len() as u64 + 1;
            // With the same name as system name, pprof would strip templates and parameters.
            message.function.push(proto::Function { id, name, system_name: 0, filename });
            id
        })
    }

    fn mapping(&mut self, module: ModuleId) -> u64 {
        if module.is_none() {
            return 0;
        }
        let Self { profile, message, strings, mappings, .. } = self;
        *mappings.entry(module).or_insert_with(|| {
            let module = &profile.tables.modules[module];
            let path = if module.path.is_none() { module.name } else { module.path };
            let [filename, build_id] = [path, module.build_id]
                .map(|id| strings.intern(&profile.tables.texts[id]).0.into());
            let id = message.mapping.len() as u64 + 1;
            let size = Some(module.size).filter(|size| (1..MAPPING_BYTES).contains(size));
            message.mapping.push(proto::Mapping {
                id,
                memory_start: id * MAPPING_BYTES,
                memory_limit: id * MAPPING_BYTES + size.unwrap_or(MAPPING_BYTES),
                file_offset: 0,
                filename,
                build_id,
                // These keep pprof from looking for the binaries.
                has_functions: true,
                has_filenames: true,
                has_line_numbers: true,
                has_inline_frames: true,
            });
            id
        })
    }
}
