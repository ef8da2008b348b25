//! Writes rows as a Parquet file, one row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as PhysicalType};
use parquet::column::writer::ColumnWriter;
pub(crate) use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use stackpipe_model::Result;

/// How every Parquet file starts.
pub(crate) const MAGIC: &[u8] = b"PAR1";

/// A row group ends once its values take about this much memory.
const ROW_GROUP_BYTES: usize = 64 << 20;
/// The names of a row group's frames must fit, or each one is spelled out in every stack.
const DICTIONARY_BYTES: usize = 32 << 20;

/// What a column holds. Any cell may be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnType {
    Bool,
    Signed,
    Unsigned,
    /// Microseconds since the Unix epoch, since Spark reads no finer unit.
    Timestamp,
    Float,
    Bytes,
    Text,
    Json,
    TextList,
}

/// One value. It must suit the type of its column.
#[derive(Clone)]
pub(crate) enum Cell {
    Null,
    Bool(bool),
    /// For an unsigned column, the same bits.
    Integer(i64),
    Float(f64),
    Bytes(ByteArray),
    /// Bytes that other cells share, so that they take no more memory.
    Shared(ByteArray),
}

impl Cell {
    pub(crate) fn integer(number: Option<impl Into<i64>>) -> Self {
        number.map_or(Self::Null, |number| Self::Integer(number.into()))
    }
}

/// A file that is being written. A row is one push for each column, in order, and [`Self::end_row`].
pub(crate) struct ParquetTable {
    /// Its bytes are passed on after each row group.
    file: SerializedFileWriter<Vec<u8>>,
    columns: Vec<ColumnValues>,
    next_column: usize,
    held_bytes: usize,
}

/// The cells of one column in the current row group. Only one of the lists of values is used.
#[derive(Default)]
struct ColumnValues {
    /// 1 for a value; 0 for a null or an empty list.
    definition_levels: Vec<i16>,
    /// For lists: 0 where a row starts, and 1 where it goes on.
    repetition_levels: Vec<i16>,
    bools: Vec<bool>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    bytes: Vec<ByteArray>,
}

impl ParquetTable {
    /// A file whose columns have these names and types.
    pub(crate) fn new(columns: &[(String, ColumnType)]) -> Result<Self> {
        Ok(Self {
            file: begin_file(columns).map_err(io::Error::from)?,
            columns: columns.iter().map(|_| ColumnValues::default()).collect(),
            next_column: 0,
            held_bytes: 0,
        })
    }

    pub(crate) fn push(&mut self, cell: Cell) {
        let column = &mut self.columns[self.next_column];
        self.next_column += 1;
        self.held_bytes += size_of::<ByteArray>();
        column.definition_levels.push(i16::from(!matches!(cell, Cell::Null)));
        match cell {
            Cell::Null => {}
            Cell::Bool(truth) => column.bools.push(truth),
            Cell::Integer(number) => column.integers.push(number),
            Cell::Float(number) => column.floats.push(number),
            Cell::Shared(bytes) => column.bytes.push(bytes),
            Cell::Bytes(bytes) => {
                self.held_bytes += bytes.len();
                column.bytes.push(bytes);
            }
        }
    }

    pub(crate) fn push_list<'a>(&mut self, texts: impl Iterator<Item = &'a ByteArray>) {
        let column = &mut self.columns[self.next_column];
        self.next_column += 1;
        let start = column.bytes.len();
        column.bytes.extend(texts.cloned());
        let count = column.bytes.len() - start;
        self.held_bytes += (1 + count) * size_of::<ByteArray>();
        column.definition_levels.push(i16::from(count > 0));
        column.repetition_levels.push(0);
        let levels = column.definition_levels.len() + count.saturating_sub(1);
        column.definition_levels.resize(levels, 1);
        column.repetition_levels.resize(levels, 1);
    }

    pub(crate) fn end_row(&mut self, out: &mut dyn Write) -> Result<()> {
        self.next_column = 0;
        if self.held_bytes >= ROW_GROUP_BYTES {
            self.write_row_group().map_err(io::Error::from)?;
            out.write_all(&std::mem::take(self.file.inner_mut()))?;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, out: &mut dyn Write) -> Result<()> {
        if self.held_bytes > 0 {
            self.write_row_group().map_err(io::Error::from)?;
        }
        Ok(out.write_all(&self.file.into_inner().map_err(io::Error::from)?)?)
    }

    fn write_row_group(&mut self) -> ParquetResult<()> {
        self.held_bytes = 0;
        let mut group = self.file.next_row_group()?;
        for values in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            values.move_to(column.untyped())?;
            column.close()?;
        }
        group.close().map(drop)
    }
}

impl ColumnValues {
    fn move_to(&mut self, column: &mut ColumnWriter) -> ParquetResult<()> {
        let defined = Some(&self.definition_levels[..]);
        let repeated = Some(&self.repetition_levels[..]).filter(|levels| !levels.is_empty());
        match column {
            ColumnWriter::BoolColumnWriter(it) => it.write_batch(&self.bools, defined, None),
            ColumnWriter::Int64ColumnWriter(it) => it.write_batch(&self.integers, defined, None),
            ColumnWriter::DoubleColumnWriter(it) => it.write_batch(&self.floats, defined, None),
            ColumnWriter::ByteArrayColumnWriter(it) => {
                it.write_batch(&self.bytes, defined, repeated)
            }
            _ => Err(ParquetError::General("no column has this type".into())),
        }?;
        self.definition_levels.clear();
        self.repetition_levels.clear();
        self.bools.clear();
        self.integers.clear();
        self.floats.clear();
        self.bytes.clear();
        Ok(())
    }
}

fn begin_file(columns: &[(String, ColumnType)]) -> ParquetResult<SerializedFileWriter<Vec<u8>>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_statistics_enabled(EnabledStatistics::None);
    let mut fields = Vec::new();
    for (name, column_type) in columns {
        fields.push(Arc::new(field(name, *column_type)?));
        let path = name.as_str().into();
        properties = match column_type {
            // With these, a query for a stretch of time skips the other row groups.
            ColumnType::Signed => {
                properties.set_column_statistics_enabled(path, EnabledStatistics::Chunk)
            }
            ColumnType::Json | ColumnType::Bytes => {
                properties.set_column_dictionary_enabled(path, false)
            }
            _ => properties,
        };
    }
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into())
}

fn field(name: &str, column_type: ColumnType) -> ParquetResult<Type> {
    let (physical, logical) = match column_type {
        ColumnType::Bool => (PhysicalType::BOOLEAN, None),
        ColumnType::Signed => (PhysicalType::INT64, None),
        ColumnType::Unsigned => (PhysicalType::INT64, Some(LogicalType::integer(64, false))),
        ColumnType::Timestamp => {
            (PhysicalType::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS)))
        }
        ColumnType::Float => (PhysicalType::DOUBLE, None),
        ColumnType::Bytes => (PhysicalType::BYTE_ARRAY, None),
        ColumnType::Text => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
        ColumnType::Json => (PhysicalType::BYTE_ARRAY, Some(LogicalType::Json)),
        ColumnType::TextList => return list_field(name),
    };
    Type::primitive_type_builder(name, physical).with_logical_type(logical).build()
}

/// The three levels that the format prescribes for a list.
fn list_field(name: &str) -> ParquetResult<Type> {
    let element = Type::primitive_type_builder("element", PhysicalType::BYTE_ARRAY)
        .with_repetition(Repetition::REQUIRED)
        .with_logical_type(Some(LogicalType::String))
        .build()?;
    let list = Type::group_type_builder("list")
        .with_repetition(Repetition::REPEATED)
        .with_fields(vec![element.into()])
        .build()?;
    Type::group_type_builder(name)
        .with_repetition(Repetition::REQUIRED)
        .with_logical_type(Some(LogicalType::List))
        .with_fields(vec![list.into()])
        .build()
}
