//! Records of the JScript provider, which V8 writes too.

use super::{Guid, Header, Life, Record, Width};

const JSCRIPT: Guid = Guid(0x57277741_3638_4a4b_bdba_0ac6e45da56c);
const CONTEXT: u64 = 0x0050_0000;

/// A script, which functions refer to by `id`.
pub fn source(w: Width, life: Life, id: u64, url: &str) -> Record {
    let header = Header::Event(JSCRIPT, life.pick([41, 42, 39, 40]));
    Record::new(w, header, 0).u64(id).pointer(CONTEXT).u32(0).wide(url)
}

/// A compiled function.
pub fn method(w: Width, life: Life, source: u64, start: u64, size: u64, name: &str) -> Record {
    let header = Header::Event(JSCRIPT, life.pick([9, 10, 5, 6]));
    let record = Record::new(w, header, 0).pointers(&[CONTEXT, start]).u64(size);
    record.u32(start as u32).u16(0).u16(0).u64(source).u32(1).u32(1).wide(name)
}
