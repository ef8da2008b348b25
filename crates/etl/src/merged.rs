//! The records that merging adds to a file: image identities, drive letters and event schemas.

use stackpipe_trace::{Definitions, Form, Identity, IdentityRecord};

use crate::dispatch::Dispatch;
use crate::providers;
use crate::record::Record;

impl Dispatch<'_> {
    pub(crate) fn merged(&mut self, record: &Record) -> Option<()> {
        match (record.guid(), record.id) {
            (providers::IMAGE_ID, 0 | 36 | 37) if self.out.wants_code() => self.identity(record),
            (providers::MACHINE, 35) => {
                let mut fields = record.payload();
                let [nt, drive] = [fields.wide()?, fields.wide()?]
                    .map(|prefix| self.out.blob(Form::Utf16, prefix));
                self.out.definitions()?.volumes.insert((nt, drive));
                None
            }
            (providers::SCHEMAS, 32) if self.out.wants_names() => {
                let schema = self.out.blob(Form::Utf8, record.payload().0);
                self.out.definitions()?.schemas.insert(schema);
                None
            }
            _ => None,
        }
    }

    fn identity(&mut self, record: &Record) -> Option<()> {
        let (width, mut fields) = (self.width(record), record.payload());
        let base = width.address(&mut fields)?;
        if record.id == 0 {
            fields.bytes(width.bytes().into())?;
        }
        let pid = fields.u32()?;
        let identity = match record.id {
            0 => Identity::Timestamp(fields.u32()?),
            36 => {
                let pdb = fields.0;
                let size = fields.bytes(20)?.len() + fields.narrow()?.len();
                Identity::Pdb(self.out.blob(Form::Utf8, &pdb[..size]))
            }
            _ => Identity::Managed,
        };
        let identity = IdentityRecord { base, time: self.time, identity };
        self.out.definitions()?.code(Definitions::code_owner(base, pid)).identities.push(identity);
        None
    }
}
