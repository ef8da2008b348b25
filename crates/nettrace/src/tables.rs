//! The stacks and label lists of one segment, which its rows name by number.

use std::collections::BTreeMap;

use stackpipe_fields::Cursor;
use stackpipe_model::Activity;

use crate::wire::Wire;

/// Entries that came in blocks, each of which numbers its own from some first number on.
pub(crate) struct Numbered<T>(BTreeMap<u32, Vec<T>>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Numbered<T> {
    /// Adds the entries that `read` takes from `body`. None, and no entry, if it is damaged.
    pub(crate) fn add_block<'a>(
        &mut self,
        body: &'a [u8],
        read: impl Fn(&mut Cursor<'a>) -> Option<T>,
    ) -> Option<()> {
        let mut rest = Cursor(body);
        let first = rest.u32()?;
        let entries: Vec<T> = (0..rest.u32()?).map(|_| read(&mut rest)).collect::<Option<_>>()?;
        if !entries.is_empty() {
            self.0.insert(first, entries);
        }
        Some(())
    }

    #[inline]
    pub(crate) fn get(&self, number: u32) -> Option<&T> {
        let (first, entries) = self.0.range(..=number).next_back()?;
        entries.get((number - first) as usize)
    }
}

/// Takes the addresses of a stack, leaf first, from `rest`.
#[inline]
pub(crate) fn read_stack<'a>(rest: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = rest.u32()?;
    rest.bytes(size as usize)
}

/// The labels that bear on what a row means.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LabelList {
    pub(crate) activity: Activity,
    /// These two take precedence over those of the row's type.
    pub(crate) opcode: Option<u8>,
    pub(crate) version: Option<u8>,
}

mod label {
    pub(super) const ACTIVITY: u8 = 1;
    pub(super) const RELATED_ACTIVITY: u8 = 2;
    pub(super) const TRACE_ID: u8 = 3;
    pub(super) const SPAN_ID: u8 = 4;
    pub(super) const KEY_AND_TEXT: u8 = 5;
    pub(super) const KEY_AND_NUMBER: u8 = 6;
    pub(super) const OPCODE: u8 = 7;
    pub(super) const KEYWORDS: u8 = 8;
    pub(super) const LEVEL: u8 = 9;
    pub(super) const VERSION: u8 = 10;
    /// Set in the last label of a list.
    pub(super) const IS_LAST: u8 = 0x80;
}

impl LabelList {
    pub(crate) fn read(rest: &mut Cursor) -> Option<Self> {
        let mut list = Self::default();
        loop {
            let kind = rest.u8()?;
            match kind & !label::IS_LAST {
                label::ACTIVITY => list.activity.id = rest.guid()?,
                label::RELATED_ACTIVITY => list.activity.related = rest.guid()?,
                label::OPCODE => list.opcode = Some(rest.u8()?),
                label::VERSION => list.version = Some(rest.u8()?),
                label::TRACE_ID => _ = rest.guid()?,
                label::SPAN_ID | label::KEYWORDS => _ = rest.u64()?,
                label::KEY_AND_TEXT => _ = [rest.utf8()?, rest.utf8()?],
                label::KEY_AND_NUMBER => _ = (rest.utf8()?, rest.varint()?),
                label::LEVEL => _ = rest.u8()?,
                _ => return None,
            }
            if kind & label::IS_LAST != 0 {
                return Some(list);
            }
        }
    }
}
