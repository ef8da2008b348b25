//! What every reader does with its samples: add them up exactly, and account for the rest.

use std::io::Read;

use stackpipe_model::{
    Column, Decimal, Error, FrameId, FrameKind, Grain, Importer, Note, NoteKind, Place, Profile,
    ProfileBuilder, Result, Sample, Schema, StackId, Tables, limits, units,
};
use stackpipe_text::{BaseUnit, Faults, code_page_advice, decode};

use crate::ReadOptions;
use crate::limits::WHOLE_FILE_BYTES;

/// A profile in the making.
#[derive(Clone)]
pub(crate) struct ProfileCollector {
    /// All but the rows.
    pub(crate) profile: Profile,
    pub(crate) faults: Faults,
    pub(crate) grain: Grain,
    rows: ProfileBuilder,
    scaled: Vec<i64>,
}

impl ProfileCollector {
    pub(crate) fn new(columns: Vec<Column>, grain: Grain) -> Self {
        Self {
            profile: Profile { schema: Schema::new(columns), ..Profile::default() },
            faults: Faults::default(),
            grain,
            rows: ProfileBuilder::new(grain),
            scaled: Vec::new(),
        }
    }

    /// A collector for input that does not say what its one weight is.
    pub(crate) fn of_samples(grain: Grain) -> Self {
        Self::new(vec![Column::new("samples", Column::COUNT)], grain)
    }

    /// Adds a sample with one weight per column. Columns gain decimal places as they need them.
    #[inline]
    pub(crate) fn add(&mut self, sample: Sample, weights: &[Decimal]) -> Result<()> {
        let columns = &mut self.profile.schema.columns;
        self.scaled.clear();
        for (index, weight) in weights.iter().enumerate() {
            if weight.places > columns[index].decimals {
                self.rows.rows_mut().widen(columns, index, weight.places)?;
            }
            self.scaled.push(weight.at(columns[index].decimals).ok_or(Error::Overflow)?);
        }
        self.rows.add(sample, &self.scaled)
    }

    /// Adds what was collected from another part of the same input.
    pub(crate) fn merge(&mut self, other: Self) -> Result<()> {
        let mut importer = Importer::default();
        let mut weights = Vec::new();
        let from = &other.profile;
        let rows = other.rows.finish();
        let stacks = importer.stacks_of(&from.tables, &mut self.profile.tables, &rows.samples);
        for ((sample, values), stack) in rows.iter().zip(stacks) {
            let columns = values.iter().zip(&from.schema.columns);
            weights.clear();
            weights.extend(columns.map(|(&digits, it)| Decimal { digits, places: it.decimals }));
            let origin = importer.origin(&from.tables, &mut self.profile.tables, sample);
            self.add(Sample { stack, ..origin }, &weights)?;
        }
        self.faults.merge(other.faults);
        self.profile.ledger.merge(other.profile.ledger);
        Ok(())
    }

    /// The profile; `if_empty` says why it has no rows, should that be so.
    pub(crate) fn finish(self, if_empty: &str) -> Profile {
        let mut profile = Profile { rows: self.rows.finish(), ..self.profile };
        self.faults.report(&mut profile.ledger);
        if profile.rows.is_empty() {
            profile.ledger.explain_empty(if_empty);
        }
        profile
    }
}

/// `profile` with its first column in the unit that the user named, if any.
pub(crate) fn in_unit(mut profile: Profile, unit: Option<&str>) -> Result<Profile> {
    let Some(BaseUnit { name: unit, mut factor }) = unit.map(BaseUnit::of) else {
        return Ok(profile);
    };
    let width = profile.schema.columns.len();
    let column = &mut profile.schema.columns[0];
    while column.decimals > 0 && factor % 10 == 0 {
        column.decimals -= 1;
        factor /= 10;
    }
    column.unit = unit.into();
    match unit {
        Column::NANOSECONDS => column.name = "time".into(),
        Column::BYTES => column.name = "size".into(),
        _ => {}
    }
    for value in profile.rows.values.iter_mut().step_by(width) {
        *value = value.checked_mul(factor).ok_or(Error::Overflow)?;
    }
    Ok(profile)
}

/// The frame that is only `name`.
#[inline]
pub(crate) fn frame(tables: &mut Tables, name: &str) -> FrameId {
    tables.named_frame(FrameKind::Unknown, if name.is_empty() { "?" } else { name })
}

/// The stack in which `caller` calls the frame that is only `name`.
#[inline]
pub(crate) fn call(tables: &mut Tables, caller: StackId, name: &str) -> StackId {
    let frame = frame(tables, name);
    tables.stacks.push(caller, frame)
}

/// All of `input`, for the formats that cannot be read piece by piece.
pub(crate) fn read_whole(input: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(WHOLE_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > WHOLE_FILE_BYTES {
        return Err(too_large(format!("{} GiB", WHOLE_FILE_BYTES >> 30)));
    }
    Ok(bytes)
}

/// The text of a format that cannot be read piece by piece.
pub(crate) struct WholeText {
    pub(crate) text: String,
    was_utf8: bool,
}

impl WholeText {
    pub(crate) fn read(input: impl Read, options: &ReadOptions) -> Result<Self> {
        Ok(match String::from_utf8(read_whole(decode(input, options.encoding))?) {
            Ok(text) => Self { text, was_utf8: true },
            Err(error) => {
                Self { text: String::from_utf8_lossy(error.as_bytes()).into(), was_utf8: false }
            }
        })
    }

    /// A warning, if the text is not quite the input.
    pub(crate) fn warning(&self) -> Option<Note> {
        let note = NoteKind::Assumed.note("bytes that are not UTF-8 were replaced");
        (!self.was_utf8).then(|| note.advise(code_page_advice()))
    }
}

/// Refuses more than `limit` entries in a file that is read whole.
#[inline]
pub(crate) fn check_entries(entries: usize, limit: usize) -> Result<()> {
    if entries > limit {
        return Err(too_large(format!("{} entries", units::count(limit as u64))));
    }
    Ok(())
}

fn too_large(limit: String) -> Error {
    Error::PastLimit(format!(
        "it passes the limit of {limit} for a format that is read \
         whole; split it, or use folded or csv"
    ))
}

/// Refuses a stack of more frames than the limit.
#[inline]
pub(crate) fn check_depth(frames: usize, place: Place) -> Result<()> {
    if frames > limits::STACK_DEPTH {
        return Err(place.invalid(limits::TOO_DEEP));
    }
    Ok(())
}
