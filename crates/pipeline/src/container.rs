//! Opens gzip, zip and `.diagsession` files.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use stackpipe_data::Data;
use stackpipe_fields::Cursor;
use stackpipe_model::{Error, Ledger, Place, Result, limits};
use stackpipe_nettrace::is_nettrace;
use stackpipe_text::is_damaged_packing;
use zip::{CompressionMethod, ZipArchive};

use crate::bytes::{Bytes, Failing, MAGIC_BYTES};
use crate::diagsession;

/// How many containers may lie inside each other.
const MOST_LAYERS: usize = 3;
const BUFFER_BYTES: usize = 64 << 10;
/// What is said of each of [`Unpacked::damaged`].
pub(crate) const NO_HEADER: &str = "is damaged: it does not start with the header of an ETL file";

/// What an input holds once its containers are opened.
pub(crate) struct Unpacked {
    /// Each with its name in the zip, if it was in one. Several are the ETL files of one recording.
    pub(crate) files: Vec<(String, Bytes)>,
    /// The zip, which may hold symbols too.
    pub(crate) zip: Option<Data>,
    /// The names of the files in it that were ETL files, but have lost their start.
    pub(crate) damaged: Vec<String>,
}

pub(crate) fn unpack(mut bytes: Bytes) -> Result<Unpacked> {
    let (mut zip, mut allowance) = (None, None);
    let mut damaged = Vec::new();
    for _ in 0..=MOST_LAYERS {
        if bytes.magic().starts_with(&[0x1F, 0x8B]) {
            let data = bytes.into_data(&mut Ledger::default())?;
            let members = data.reader().take(csvz_index(&data)?.unwrap_or(data.size()));
            let reader = MultiGzDecoder::new(BufReader::with_capacity(BUFFER_BYTES, members));
            bytes = allowance.get_or_insert_with(|| Allowance::new(&data)).expand(reader)?;
        } else if matches!(bytes.magic(), [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]) {
            let data = zip.insert(bytes.into_data(&mut Ledger::default())?);
            let allowance = allowance.get_or_insert_with(|| Allowance::new(data));
            match <[_; 1]>::try_from(members(data, allowance, &mut damaged)?) {
                Ok([(_, only)]) => bytes = only,
                Err(files) => return Ok(Unpacked { files, zip, damaged }),
            }
        } else if bytes.magic().starts_with(diagsession::MAGIC) {
            let data = bytes.into_data(&mut Ledger::default())?;
            let files = session_traces(
                &data,
                allowance.get_or_insert_with(|| Allowance::new(&data)),
                &mut damaged,
            )?;
            return Ok(Unpacked { files, zip, damaged });
        } else {
            return Ok(Unpacked { files: vec![(String::new(), bytes)], zip, damaged });
        }
    }
    Err(Error::Refused(format!("it is packed more than {MOST_LAYERS} times over; unpack it first")))
}

/// Where the index begins that follows the gzip members of a `.csvz` file.
fn csvz_index(data: &Data) -> io::Result<Option<u64>> {
    let mut space = Vec::new();
    let Some(offset) = Cursor(data.read(data.size().saturating_sub(8), 8, &mut space)?).u64()
    else {
        return Ok(None);
    };
    let count = Cursor(data.read(offset, 4, &mut space)?).u32();
    Ok(count.filter(|&count| offset + 12 + 8 * u64::from(count) == data.size()).map(|_| offset))
}

/// The ETL files in a zip, or else its only file or only nettrace. Those that cannot be read go in `headless`.
fn members(
    data: &Data,
    allowance: &Allowance,
    headless: &mut Vec<String>,
) -> Result<Vec<(String, Bytes)>> {
    let mut archive = match ZipArchive::new(BufReader::new(data.reader())) {
        Ok(archive) => archive,
        Err(error) => return first_member(data, allowance).ok_or_else(|| damaged(&error))?,
    };
    let (mut traces, mut others) = (Vec::new(), Vec::new());
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(|error| damaged(&error))?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        if member.is_dir() || name.starts_with("__MACOSX/") {
            continue;
        }
        if member.encrypted() {
            return Err(Error::Refused(format!("{name} in the zip is encrypted; unpack it first")));
        }
        let entry = (
            member.data_start().unwrap_or(0),
            member.compressed_size(),
            member.compression(),
            member.crc32(),
        );
        let bytes = open_member(data, entry, allowance).map_err(|error| error.of_input(&name))?;
        if stackpipe_etl::is_etl(bytes.magic()) {
            traces.push((name, bytes));
            continue;
        }
        if name.to_ascii_lowercase().ends_with(".etl") {
            headless.push(name.clone());
        }
        if others.len() < 10 || is_nettrace(bytes.magic()) {
            others.push((name, bytes));
        }
    }
    if !traces.is_empty() {
        return Ok(traces);
    }
    // The only file may be packed once more, or be of another format than its name says.
    if others.len() == 1 {
        headless.clear();
        return Ok(others);
    }
    if others.iter().filter(|(_, bytes)| is_nettrace(bytes.magic())).count() == 1 {
        others.retain(|(_, bytes)| is_nettrace(bytes.magic()));
        return Ok(others);
    }
    if let Some(name) = headless.first() {
        return Err(Error::Refused(format!("{name} in the zip {NO_HEADER}")));
    }
    let names: Vec<_> = others.iter().map(|other| other.0.as_str()).collect();
    Err(Error::Refused(format!(
        "the zip holds no ETL file, but [{}]; unpack it and name the file to read",
        names.join(", ")
    )))
}

/// The ETL files in an OLE `.diagsession`. The streams whose start cannot be read go in `headless`.
fn session_traces(
    data: &Data,
    allowance: &Allowance,
    headless: &mut Vec<String>,
) -> Result<Vec<(String, Bytes)>> {
    let mut traces = Vec::new();
    diagsession::each_file(data, |name, content| {
        let mut content = Limited { reader: content, allowance: allowance.clone() };
        let mut magic = Vec::new();
        match content.by_ref().take(MAGIC_BYTES).read_to_end(&mut magic) {
            Err(error) if is_damaged_packing(&error) => headless.push(name),
            Err(error) => return Err(error.into()),
            Ok(_) if stackpipe_etl::is_etl(&magic) => {
                traces.push((name, Bytes::copy_of(magic.chain(content))?));
            }
            Ok(_) => {}
        }
        Ok(())
    })?;
    match (traces.is_empty(), headless.first()) {
        (false, _) => Ok(traces),
        (true, Some(name)) => {
            Err(Place::Whole.invalid(format!("{name} in the .diagsession is damaged")))
        }
        (true, None) => Err(Error::Refused(
            "the .diagsession holds no ETL file; record with Visual Studio's CPU Usage tool".into(),
        )),
    }
}

/// A cut zip has no directory, but its first file can still be read up to the cut.
fn first_member(data: &Data, allowance: &Allowance) -> Option<Result<Vec<(String, Bytes)>>> {
    let mut space = Vec::new();
    let mut header = Cursor(data.read(8, 22, &mut space).ok()?);
    let (method, _time, crc, _sizes) = (header.u16()?, header.u32()?, header.u32()?, header.u64()?);
    let start = 30 + u64::from(header.u16()?) + u64::from(header.u16()?);
    let method = if method == 0 { CompressionMethod::STORE } else { CompressionMethod::DEFLATE };
    let bytes = open_member(data, (start, data.size(), method, crc), allowance)
        .ok()
        .filter(|it| stackpipe_etl::is_etl(it.magic()) || is_nettrace(it.magic()))?;
    let cut = io::Error::new(io::ErrorKind::UnexpectedEof, "the zip has no directory");
    Some(
        Bytes::from_reader(bytes.into_reader(&Default::default()).chain(Failing(cut)))
            .map(|bytes| vec![(String::new(), bytes)]),
    )
}

/// The zip crate lends its readers, but a member is read long after the directory is closed.
fn open_member(
    data: &Data,
    (start, size, method, crc): (u64, u64, CompressionMethod, u32),
    allowance: &Allowance,
) -> Result<Bytes> {
    let stored = BufReader::with_capacity(
        BUFFER_BYTES,
        positioned_io::Cursor::new_pos(data.clone(), start).take(size),
    );
    let reader: Box<dyn Read + Send> = match method {
        CompressionMethod::STORE => Box::new(stored),
        CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
        CompressionMethod::DEFLATE64 => Box::new(deflate64::Deflate64Decoder::with_buffer(stored)),
        other => {
            return Err(Error::Refused(format!(
                "it is packed with {other}, which is not read here; unpack it first"
            )));
        }
    };
    allowance.expand(Checked { reader: flate2::CrcReader::new(reader), crc })
}

fn damaged(error: &zip::result::ZipError) -> Error {
    Place::Whole.invalid(format!("the zip is cut or damaged ({error})"))
}

/// How far one input may expand. All its layers and members share it, or each would multiply it.
#[derive(Clone)]
struct Allowance {
    limit: u64,
    used: Arc<AtomicU64>,
}

impl Allowance {
    fn new(packed: &Data) -> Self {
        Self { limit: limits::expanded_bytes(packed.size()), used: Arc::default() }
    }

    fn expand(&self, reader: impl Read + Send + 'static) -> Result<Bytes> {
        Bytes::from_reader(Limited { reader, allowance: self.clone() })
    }
}

/// Fails once its allowance is used up.
struct Limited<R> {
    reader: R,
    allowance: Allowance,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        let (size, Allowance { limit, used }) = (self.reader.read(space)?, &self.allowance);
        if used.fetch_add(size as u64, Relaxed) > *limit {
            return Err(io::Error::other(format!(
                "it expands to more than the limit of {limit} bytes; unpack it first"
            )));
        }
        Ok(size)
    }
}

/// Fails at its end if the checksum is wrong.
struct Checked<R> {
    reader: flate2::CrcReader<R>,
    crc: u32,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        match self.reader.read(space)? {
            0 if !space.is_empty() && self.reader.crc().sum() != self.crc => {
                Err(io::Error::new(io::ErrorKind::InvalidData, "the zip's checksum does not match"))
            }
            size => Ok(size),
        }
    }
}
