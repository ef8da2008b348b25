//! The job of `etl-decode --info`.

use stackpipe_model::{Ledger, Needs, Result};
use stackpipe_views::inventory::{Inventory, report};

use crate::{Format, Job, Outcome, Query, Target};

/// Describes traces: their machine, processes, events, losses and views.
#[derive(Clone, Copy, Debug, Default)]
pub struct Info {
    /// List the threads too.
    pub threads: bool,
}

impl Info {
    /// What the inputs of `query` hold, and what was lost in reading them.
    pub fn inventory(&self, query: &Query) -> Result<(Inventory, Ledger)> {
        let mut inventory = Inventory::default();
        let ledger = query.read.events(&query.inputs, Needs::everything(), |events, namer| {
            inventory.add(events, self.threads, |tables, frames, ledger| {
                namer.name(tables, frames, ledger)
            })
        })?;
        Ok((inventory, ledger))
    }
}

impl Job for Info {
    fn formats(&self) -> Vec<Format> {
        vec![Format::TEXT, Format::MARKDOWN, Format::JSON]
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        let (inventory, ledger) = self.inventory(query)?;
        match target.format {
            Format::TEXT | Format::MARKDOWN => {
                target.write_document(&ledger, |document| report::write(&inventory, document))
            }
            Format::JSON => report::write_json(&inventory, target.out, &ledger),
            _ => Err(target.unwritable(self)),
        }?;
        Ok(Outcome::new(ledger, false))
    }
}
