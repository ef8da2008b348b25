//! The job of `stack-intern`, and the writing of samples as a stream.

use std::io::Write;

use stackpipe_model::{Ledger, Profile, Result};
use stackpipe_stream::StreamWriter;

use crate::{Format, Job, Outcome, Query, Target};

/// Writes the selected samples of a view as a stream, one by one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Intern;

impl Job for Intern {
    fn formats(&self) -> Vec<Format> {
        vec![Format::STREAM]
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        if target.format != Format::STREAM {
            return Err(target.unwritable(self));
        }
        let mut stream = StreamWriter::new(target.out);
        let mut count = 0;
        let unread = query.read.samples(&query.inputs, &query.view(), |samples, namer| {
            let mut written = stream.samples(samples.take())?;
            count += written.count;
            query.check_idle(&written.ledger)?;
            namer.name_all(&mut written.tables, &mut written.ledger);
            stream.end_segment(written)
        })?;
        Ok(Outcome::new(stream.finish(unread)?, count == 0))
    }
}

/// Writes a profile that was not presented as a stream.
pub(super) fn write_profile(profile: Profile, out: &mut (dyn Write + Send)) -> Result<Outcome> {
    let mut stream = StreamWriter::new(out);
    let written = stream.samples(profile.into())?;
    let is_empty = written.count == 0;
    stream.end_segment(written)?;
    Ok(Outcome::new(stream.finish(Ledger::default())?, is_empty))
}
