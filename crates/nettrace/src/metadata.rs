//! The event types that a file declares, and what each means.

use stackpipe_clr as clr;
use stackpipe_fields::{Count, Cursor, Field, FieldType};
use stackpipe_model::EventType;

use crate::field_list::FieldList;
use crate::header::Version;
use crate::machine::MachineEvent;
use crate::rows::RowReader;
use crate::wire::Wire;

const SAMPLE_PROFILER: &str = "Microsoft-DotNETCore-SampleProfiler";
const EVENT_PIPE: &str = "Microsoft-DotNETCore-EventPipe";
const PROCESS_INFO: u32 = 1;

pub(crate) const START: u8 = 1;
pub(crate) const STOP: u8 = 2;
/// The opcodes that are part of an event's name.
const OPCODE_NAMES: [(u8, &str); 7] = [
    (START, "Start"),
    (STOP, "Stop"),
    (6, "Reply"),
    (7, "Resume"),
    (8, "Suspend"),
    (9, "Send"),
    (240, "Receive"),
];

/// What analyses make of the events of a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    /// A program's own event, which its opcode can make a start or a stop.
    #[default]
    Other,
    Runtime(clr::Provider, u16),
    Sample,
    ProcessInfo,
    Machine(MachineEvent),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Metadata {
    /// What rows call it.
    pub(crate) id: u32,
    pub(crate) role: Role,
    pub(crate) version: u8,
    pub(crate) opcode: u8,
    pub(crate) fields: FieldList,
    provider: String,
    event_id: u32,
    name: String,
}

impl Metadata {
    /// Gives `add` the types in the `body` of a metadata block. None if some are damaged.
    pub(crate) fn read_block(
        body: &[u8],
        version: Version,
        mut add: impl FnMut(Self),
    ) -> Option<()> {
        if version == Version::Four {
            let mut rows = RowReader::new(body, version)?;
            while !rows.is_done() {
                add(Self::of_version_4(Cursor(rows.read()?))?.with_role());
            }
            return Some(());
        }
        let mut rest = Cursor(body);
        let _head = rest.sized()?;
        while !rest.0.is_empty() {
            add(Self::of_version_6(Cursor(rest.sized()?))?.with_role());
        }
        Some(())
    }

    fn of_version_4(mut row: Cursor) -> Option<Self> {
        let mut metadata = Self {
            id: row.u32()?,
            provider: row.utf16()?,
            event_id: row.u32()?,
            name: row.utf16()?,
            ..Self::default()
        };
        let _keywords = row.u64()?;
        metadata.version = row.u32()? as u8;
        let _level = row.u32()?;
        if let Some(fields) = FieldList::of_version_4(&mut row) {
            metadata.fields = fields;
            while metadata.read_tag(&mut row).is_some() {}
        }
        Some(metadata)
    }

    fn read_tag(&mut self, rest: &mut Cursor) -> Option<()> {
        const OPCODE: u8 = 1;
        const FIELDS: u8 = 2;
        let size = rest.u32()?;
        let kind = rest.u8()?;
        let mut tag = Cursor(rest.bytes(size as usize)?);
        match kind {
            OPCODE => self.opcode = tag.u8()?,
            FIELDS => self.fields = FieldList::of_version_5(tag),
            _ => {}
        }
        Some(())
    }

    fn of_version_6(mut row: Cursor) -> Option<Self> {
        let mut metadata = Self {
            id: row.varint32()?,
            provider: row.utf8()?,
            event_id: row.varint32()?,
            name: row.utf8()?,
            fields: FieldList::of_version_6(&mut row)?,
            ..Self::default()
        };
        let mut options = Cursor(row.sized().unwrap_or_default());
        while metadata.read_option(&mut options).is_some() {}
        Some(metadata)
    }

    /// None at the end, and at an option whose length is not known.
    fn read_option(&mut self, rest: &mut Cursor) -> Option<()> {
        const OPCODE: u8 = 1;
        const KEYWORDS: u8 = 3;
        const MESSAGE: u8 = 4;
        const DESCRIPTION: u8 = 5;
        const KEY_AND_VALUE: u8 = 6;
        const PROVIDER_GUID: u8 = 7;
        const LEVEL: u8 = 8;
        const VERSION: u8 = 9;
        match rest.u8()? {
            OPCODE => self.opcode = rest.u8()?,
            VERSION => self.version = rest.u8()?,
            KEYWORDS => _ = rest.u64()?,
            MESSAGE | DESCRIPTION => _ = rest.utf8()?,
            KEY_AND_VALUE => _ = [rest.utf8()?, rest.utf8()?],
            PROVIDER_GUID => _ = rest.guid()?,
            LEVEL => _ = rest.u8()?,
            _ => return None,
        }
        Some(())
    }

    fn with_role(mut self) -> Self {
        let runtime = clr::Provider::named(&self.provider).zip(self.event_id.try_into().ok());
        self.role = match (runtime, self.provider.as_str(), self.event_id) {
            (Some((provider, id)), ..) => Role::Runtime(provider, id),
            (_, SAMPLE_PROFILER, 0) => Role::Sample,
            (_, EVENT_PIPE, PROCESS_INFO) => Role::ProcessInfo,
            _ => MachineEvent::of(&self.provider, self.event_id, &self.name)
                .map_or(Role::Other, Role::Machine),
        };
        // Files of version 4 have no opcodes.
        if self.opcode == 0 && self.name.ends_with("Start") {
            self.opcode = START;
        } else if self.opcode == 0 && self.name.ends_with("Stop") {
            self.opcode = STOP;
        }
        self
    }

    /// Its name and fields, in a row that has `opcode` and `version`.
    pub(crate) fn event_type(&self, opcode: u8, version: u8, pointer: u8) -> EventType {
        let mut event_type = EventType {
            provider: self.provider.clone(),
            name: self.name_with(opcode),
            fields: self.fields.fields.clone(),
        };
        match self.role {
            Role::Sample => {
                event_type.name = "Thread/Sample".into();
                let field_type = FieldType::Unsigned(4);
                event_type.fields =
                    vec![Field { name: "Type".into(), field_type, count: Count::One }];
            }
            Role::Runtime(provider, id) => {
                if let Some(known) = clr::describe(provider, id, version, pointer) {
                    event_type.name = known.name;
                    if event_type.fields.is_empty() {
                        event_type.fields = known.fields;
                    }
                }
            }
            _ => {}
        }
        event_type
    }

    /// `OrderStart` becomes `Order/Start`, as in an ETL file.
    fn name_with(&self, opcode: u8) -> String {
        if self.name.is_empty() {
            return self.event_id.to_string();
        }
        let Some((_, suffix)) = OPCODE_NAMES.iter().find(|(known, _)| *known == opcode) else {
            return self.name.clone();
        };
        match self.name.strip_suffix(suffix).unwrap_or(&self.name).trim_end_matches('/') {
            "" => self.name.clone(),
            task => format!("{task}/{suffix}"),
        }
    }
}
