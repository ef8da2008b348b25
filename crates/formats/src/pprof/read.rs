//! Reads a profile that is no longer compressed.

use std::io::Read;
use std::ops::Range;

use hashbrown::HashMap;
use prost::Message;
use prost::bytes::Bytes;
use prost::encoding::{WireType, decode_key, decode_varint, skip_field};
use stackpipe_model::{
    Column, Decimal, Error, Frame, FrameId, FrameKind, Module, ModuleId, NoteKind, Place, Profile,
    Result, Sample, StackId, Tables, limits, module_name,
};
use stackpipe_text::{BaseUnit, escape_invalid};

use super::proto;
use super::prune::Pruner;
use crate::collect::{ProfileCollector, check_depth, check_entries, read_whole};
use crate::labels::{self, Value};
use crate::limits::{WHOLE_FILE_ENTRIES, WHOLE_FILE_SAMPLES};
use crate::{Head, ReadOptions};

/// The format has no magic, so its fields are followed as far as the head goes.
pub(super) fn recognises(head: &Head) -> bool {
    let mut rest = head.bytes;
    let mut fields = 0;
    while rest.len() > 10 {
        let length = match (decode_key(&mut rest), decode_varint(&mut rest)) {
            (Ok((1..=6 | 11 | 13, WireType::LengthDelimited)), Ok(length)) => length,
            (Ok((7..=10 | 12..=15, WireType::Varint)), Ok(_)) => 0,
            _ => return false,
        };
        rest = rest.get(length as usize..).unwrap_or_default();
        fields += 1;
    }
    // Byte 8 opens nearly every inner message, and text does not have it.
    fields >= 2 && head.bytes.contains(&8)
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let bytes = read_whole(input)?;
    check_sizes(&bytes)?;
    let message = proto::Profile::decode(Bytes::from(bytes)).map_err(damaged)?;
    let strings = Strings::new(&message.string_table)?;
    let (columns, factors) = columns(&message, &strings)?;
    let mut collector = ProfileCollector::new(columns, options.grain);
    let Profile { schema, tables, .. } = &mut collector.profile;
    let default = strings.get(message.default_sample_type)?;
    let named = schema.columns.iter().position(|column| column.name == default);
    schema.default_column = named.unwrap_or(schema.columns.len() - 1);
    schema.start_unix_ns = Some(message.time_nanos).filter(|&time| time != 0);
    schema.duration_ns = message.duration_nanos.clamp(0, limits::TIME_NS);

    let mut stacks = StackReader::new(&message, &strings, tables)?;
    let mut pruner =
        Pruner::new(strings.get(message.drop_frames)?, strings.get(message.keep_frames)?)
            .map_err(|_| invalid("drop_frames or keep_frames is no regular expression".into()))?;
    let mut origins = HashMap::<Vec<proto::Label>, Sample>::new();
    let mut sample = proto::Sample::default();
    let mut weights = Vec::new();
    for (number, encoded) in (1..).zip(&message.sample) {
        let Profile { schema, tables, .. } = &mut collector.profile;
        let stack = stacks.decode(tables, encoded, &mut sample)?;
        let stack = pruner.as_mut().map_or(stack, |pruner| pruner.prune(tables, stack));
        if sample.value.len() != factors.len() {
            let values = sample.value.len();
            let types = factors.len();
            return Err(invalid(format!("sample {number} has {values} values for {types} types")));
        }
        let origin = match origins.get(&sample.label) {
            Some(&origin) => origin,
            None => {
                let origin = origin(tables, &strings, &sample.label)?;
                *origins.entry(sample.label.clone()).or_insert(origin)
            }
        };
        weights.clear();
        for ((value, &factor), column) in sample.value.iter().zip(&factors).zip(&schema.columns) {
            let digits = value.checked_mul(factor).ok_or(Error::Overflow)?;
            weights.push(Decimal { digits, places: column.decimals });
        }
        collector.add(Sample { stack, ..origin }, &weights)?;
    }
    if strings.any_undecodable {
        collector.profile.ledger.warn(
            NoteKind::Assumed.note("some names are not UTF-8; their bytes are shown as \\xNN"),
        );
    }
    Ok(collector.finish("the pprof profile has no samples"))
}

/// Two bytes can decode to an entry of fifty, so entries are counted before any is decoded.
fn check_sizes(file: &[u8]) -> Result<()> {
    const SAMPLE: u32 = 2;
    const LOCATION: u32 = 4;
    const LINE: u32 = 4;
    const COMMENTS: u32 = 13;
    let mut samples = 0;
    let mut entries = 0;
    each_field(file, |tag, content| {
        if content.len() > limits::LINE_BYTES {
            return Err(invalid(format!(
                "an entry is longer than {} MiB",
                limits::LINE_BYTES >> 20
            )));
        }
        match tag {
            SAMPLE => samples += 1,
            COMMENTS => entries += content.len().max(1),
            _ => entries += 1,
        }
        if tag == LOCATION {
            each_field(content, |tag, _| {
                entries += usize::from(tag == LINE);
                Ok(())
            })?;
        }
        check_entries(samples, WHOLE_FILE_SAMPLES)?;
        check_entries(entries, WHOLE_FILE_ENTRIES)
    })
}

/// Calls `each` with the tag of every field of a message, and its content if it has a length.
fn each_field(mut message: &[u8], mut each: impl FnMut(u32, &[u8]) -> Result<()>) -> Result<()> {
    while !message.is_empty() {
        let (tag, wire_type) = decode_key(&mut message).map_err(damaged)?;
        let start = message;
        skip_field(wire_type, tag, &mut message, Default::default()).map_err(damaged)?;
        let mut content = &start[..start.len() - message.len()];
        let has_length =
            wire_type == WireType::LengthDelimited && decode_varint(&mut content).is_ok();
        each(tag, if has_length { content } else { &[] })?;
    }
    Ok(())
}

fn invalid(cause: String) -> Error {
    Place::Whole.invalid(format!("this is no valid pprof profile: {cause}"))
}

fn damaged(error: prost::DecodeError) -> Error {
    invalid(format!("it is cut short or damaged ({error})"))
}

struct Strings<'a> {
    all: Vec<std::borrow::Cow<'a, str>>,
    any_undecodable: bool,
}

impl<'a> Strings<'a> {
    fn new(table: &'a [Bytes]) -> Result<Self> {
        if !table.first().is_some_and(|first| first.is_empty()) {
            return Err(invalid("string 0 must be there, and empty".into()));
        }
        let all: Vec<_> = table.iter().map(|bytes| escape_invalid(bytes)).collect();
        let any_undecodable = all.iter().zip(table).any(|(text, bytes)| text.len() != bytes.len());
        Ok(Self { all, any_undecodable })
    }

    fn get(&self, index: i64) -> Result<&str> {
        let text = usize::try_from(index).ok().and_then(|index| self.all.get(index));
        Ok(text.ok_or_else(|| invalid(format!("string {index} is used but not defined")))?)
    }
}

/// The columns, with times in nanoseconds and sizes in bytes, and what multiplies each one's
/// values.
fn columns(message: &proto::Profile, strings: &Strings) -> Result<(Vec<Column>, Vec<i64>)> {
    if message.sample_type.is_empty() && message.sample.is_empty() {
        return Ok((vec![Column::new("samples", Column::COUNT)], vec![1]));
    } else if message.sample_type.is_empty() {
        return Err(invalid("it has samples but no sample type".into()));
    }
    let column = |kind: &proto::ValueType| {
        let name = strings.get(kind.name)?;
        let unit = strings.get(kind.unit)?;
        let is_power = |zeros: &str| {
            zeros.len() <= limits::DECIMALS as usize && zeros.bytes().all(|byte| byte == b'0')
        };
        let (unit, zeros) =
            unit.rsplit_once("/1").filter(|it| is_power(it.1)).unwrap_or((unit, ""));
        let BaseUnit { name: unit, factor } = BaseUnit::of(unit);
        Ok((Column { decimals: zeros.len() as u32, ..Column::new(name, unit) }, factor))
    };
    message.sample_type.iter().map(column).collect()
}

fn origin(tables: &mut Tables, strings: &Strings, labels: &[proto::Label]) -> Result<Sample> {
    let decode = |label: &proto::Label| {
        let key = strings.get(label.key)?;
        let value = match (label.text, strings.get(label.unit)?) {
            (0, "") if matches!(key, "bytes" | "request" | "alignment") => {
                Value::Number(label.number, Column::BYTES)
            }
            (0, super::NO_UNIT) => Value::Number(label.number, ""),
            (0, unit) => Value::Number(label.number, unit),
            (text, _) => Value::Text(strings.get(text)?),
        };
        Ok((key, value))
    };
    Ok(labels::sample(tables, labels.iter().map(decode).collect::<Result<Vec<_>>>()?))
}

/// `entries` by id. Files joined end to end decode as one message, and show in repeated ids.
fn by_id<T>(
    kind: &str,
    entries: impl Iterator<Item = Result<(u64, T)>>,
) -> Result<HashMap<u64, T>> {
    let mut map = HashMap::with_capacity(entries.size_hint().0);
    for entry in entries {
        let (id, value) = entry?;
        if id == 0 {
            return Err(invalid(format!("a {kind} has id 0")));
        } else if map.insert(id, value).is_some() {
            return Err(Place::Whole.invalid(format!(
                "{kind} {id} is defined twice, so the file holds several profiles joined end to \
                 end; give them as separate inputs, which are added up"
            )));
        }
    }
    Ok(map)
}

/// Turns lists of location ids into stacks.
struct StackReader<'a> {
    /// Where each location's frames lie in `frames`, outermost first.
    locations: HashMap<u64, Range<u32>>,
    frames: Vec<FrameId>,
    /// By the encoded ids, so that a repeated stack is not even decoded.
    stacks_by_ids: HashMap<&'a [u8], StackId>,
    /// The last stack's locations, root first.
    last: Vec<VisitedLocation>,
}

#[derive(Clone, Copy, Default)]
struct VisitedLocation {
    id: u64,
    /// The stack up to it, and the frames in that.
    stack: StackId,
    depth: usize,
}

impl<'a> StackReader<'a> {
    fn new(message: &proto::Profile, strings: &Strings, tables: &mut Tables) -> Result<Self> {
        let mappings =
            message.mapping.iter().map(|it| Ok((it.id, (it, module(it, strings, tables)?))));
        let mappings = by_id("mapping", mappings)?;
        let functions = message.function.iter().map(|function| {
            let name = if function.name == 0 { function.system_name } else { function.name };
            let name = tables.texts.intern(strings.get(name)?);
            Ok((function.id, (name, tables.texts.intern(strings.get(function.filename)?))))
        });
        let functions = by_id("function", functions)?;
        let mut frames = Vec::new();
        let locations = message.location.iter().map(|location| {
            let start = frames.len();
            let place = place(location, mappings.get(&location.mapping_id));
            for line in location.line.iter().rev() {
                let id = line.function_id;
                let missing = || invalid(format!("function {id} is used but not defined"));
                let &(function, file) = functions.get(&id).ok_or_else(missing)?;
                frames.push(tables.frames.intern(Frame {
                    function,
                    verbatim: !function.is_none(),
                    inlined: frames.len() > start,
                    file,
                    line: line.line.try_into().unwrap_or(0),
                    ..place
                }));
            }
            if location.line.is_empty() {
                frames.push(tables.frames.intern(Frame { kind: FrameKind::Native, ..place }));
            }
            Ok((location.id, start as u32..frames.len() as u32))
        });
        let locations = by_id("location", locations)?;
        Ok(Self { locations, frames, stacks_by_ids: HashMap::new(), last: Vec::new() })
    }

    /// Decodes the weights and labels of `encoded` into `sample`, and returns its stack.
    fn decode(
        &mut self,
        tables: &mut Tables,
        encoded: &'a [u8],
        sample: &mut proto::Sample,
    ) -> Result<StackId> {
        let (ids, rest) = split_packed_ids(encoded).unwrap_or((&[], encoded));
        sample.clear();
        sample.merge(rest).map_err(damaged)?;
        let is_whole = sample.location_id.is_empty();
        if let Some(&stack) = self.stacks_by_ids.get(ids).filter(|_| is_whole) {
            return Ok(stack);
        }
        let later = sample.location_id.len();
        let mut packed = ids;
        while !packed.is_empty() {
            sample.location_id.push(decode_varint(&mut packed).map_err(damaged)?);
        }
        sample.location_id.rotate_left(later);
        let stack = self.stack(tables, &sample.location_id)?;
        if is_whole {
            self.stacks_by_ids.insert(ids, stack);
        }
        Ok(stack)
    }

    fn stack(&mut self, tables: &mut Tables, leaf_first: &[u64]) -> Result<StackId> {
        let ids = leaf_first.iter().rev();
        let shared = self.last.iter().zip(ids.clone()).take_while(|(a, b)| a.id == **b).count();
        self.last.truncate(shared);
        let VisitedLocation { mut stack, mut depth, .. } =
            self.last.last().copied().unwrap_or_default();
        for &id in ids.skip(shared) {
            let missing = || invalid(format!("location {id} is used but not defined"));
            let &Range { start, end } = self.locations.get(&id).ok_or_else(missing)?;
            let frames = &self.frames[start as usize..end as usize];
            depth += frames.len();
            check_depth(depth, Place::Whole)?;
            stack = tables.stacks.extend(stack, frames.iter().copied());
            self.last.push(VisitedLocation { id, stack, depth });
        }
        Ok(stack)
    }
}

/// The packed location ids with which most samples open, and the fields after them.
fn split_packed_ids(sample: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut rest = sample.strip_prefix(&[1 << 3 | WireType::LengthDelimited as u8])?;
    let length = decode_varint(&mut rest).ok()?;
    rest.split_at_checked(length.try_into().ok()?)
}

fn module(mapping: &proto::Mapping, strings: &Strings, tables: &mut Tables) -> Result<ModuleId> {
    let path = strings.get(mapping.filename)?;
    let [name, path, build_id] = [module_name(path), path, strings.get(mapping.build_id)?]
        .map(|text| tables.texts.intern(text));
    let size = mapping.memory_limit.saturating_sub(mapping.memory_start);
    let size = size.saturating_add(mapping.file_offset);
    Ok(tables.modules.intern(Module { name, path, build_id, size, ..Module::default() }))
}

/// The unnamed frame of `location`. It holds an offset, which is the same in every run.
fn place(location: &proto::Location, mapping: Option<&(&proto::Mapping, ModuleId)>) -> Frame {
    let address = Some(location.address).filter(|&address| address != 0);
    let Some(&(mapping, module)) = mapping else { return Frame { address, ..Frame::default() } };
    let offset = address.and_then(|address| address.checked_sub(mapping.memory_start));
    let address = offset.and_then(|offset| offset.checked_add(mapping.file_offset));
    Frame { module, address, ..Frame::default() }
}
