//! The information stream: the PDB's identity, the streams that have names, and its features.

use stackpipe_fields::Guid;

use super::bytes::{Bytes, Result, ZEROED};
use super::layout;
use super::msf::Msf;

const STREAM: u16 = 1;
/// The feature that `/DEBUG:FASTLINK` sets.
const MINIMAL_DEBUG_INFO: u32 = u32::from_le_bytes(*b"MINI");

/// The GUID and age, as a symbol store spells them.
pub(super) fn build_id(msf: &Msf) -> Result<String> {
    let header = msf.part(STREAM, 0..28)?;
    if Bytes(&header).is_zeroed() {
        return Err(ZEROED);
    }
    let mut fields = Bytes(&header).at(8)?;
    let file_age = fields.u32()?;
    let guid = fields.array()?;
    // Source indexing raises the age of the file, but not this one, which the image has too.
    let link_age = Bytes(&msf.part(layout::STREAM, 8..12)?).u32()?;
    Ok(Guid(guid).build_id(if link_age == 0 { file_age } else { link_age }))
}

/// What follows the identity.
pub(super) struct Info {
    /// The stream called `/names`, which holds the names of source files.
    pub strings_stream: Option<u16>,
    pub is_fastlink: bool,
}

impl Info {
    pub fn read(msf: &Msf) -> Result<Self> {
        let stream = msf.stream(STREAM)?;
        let mut rest = Bytes(&stream).at(28)?;
        let size = rest.u32()?;
        let names = rest.take(size)?;
        let count = rest.u32()?;
        let _capacity = rest.u32()?;
        for _bit_set in ["present", "deleted"] {
            let words = rest.u32()?;
            rest.take(words.saturating_mul(4))?;
        }
        let mut strings_stream = None;
        for (name, stream) in rest.take(count.saturating_mul(8))?.pairs() {
            if names.at(name)?.string()? == b"/names" {
                strings_stream = Some(stream as u16);
            }
        }
        let is_fastlink = rest.words().any(|feature| feature == MINIMAL_DEBUG_INFO);
        Ok(Self { strings_stream, is_fastlink })
    }
}
