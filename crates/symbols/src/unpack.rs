//! Copies symbol files out of downloads, zips and cabinets.

use std::io::{self, Read};

use stackpipe_data::Data;
use stackpipe_model::limits;

/// All of `reader`, unless that is more than `limit` bytes.
pub(crate) fn spool(reader: impl Read, limit: u64) -> io::Result<Data> {
    let data = Data::spool(reader.take(limit.saturating_add(1)))?;
    if data.size() > limit {
        let cause = format!("it has more than the limit of {limit} bytes");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(data)
}

/// The file inside `content`, if that is a cabinet such as `app.pd_`; otherwise itself.
pub(crate) fn expanded(content: Data) -> io::Result<Data> {
    if content.head(4) != b"MSCF" {
        return Ok(content);
    }
    let mut cabinet = cab::Cabinet::new(io::BufReader::new(content.reader()))?;
    let first = cabinet.folder_entries().flat_map(|folder| folder.file_entries()).next();
    let name = first.ok_or(io::Error::other("the cabinet is empty"))?.name().to_owned();
    spool(cabinet.read_file(&name)?, limits::expanded_bytes(content.size()))
}
