//! Turns Windows and .NET traces, and the output of other profilers, into profiles and reports.
//!
//! A [`Query`] says what to read, select, transform and show. [`Query::profile`] answers it with a
//! presented profile, and each [job](jobs) with the report of one tool.
//!
//! ```
//! use stackpipe::jobs::Top;
//! use stackpipe::{Format, Input, Query};
//!
//! let mut query = Query::new([Input::new("fixtures/demo.etl")]);
//! query.read.selection.processes = vec!["bakery".into()];
//!
//! let answer = Top::default().rank(&query)?;
//! assert_eq!(answer.ranking.total, 3650);
//!
//! let mut csv = Vec::new();
//! let outcome = query.run(&Top::default(), Format::CSV, &mut csv)?;
//! assert!(csv.starts_with(b"name,self,total") && outcome.ledger.unread.is_empty());
//! # Ok::<(), stackpipe::Error>(())
//! ```

#[doc(hidden)]
#[path = "../tools/mod.rs"]
pub mod cli;
pub mod jobs;
mod output;
mod query;
mod timeline;

pub use jobs::{Job, Outcome, Target};
pub use output::{Format, NewSink, Output, outputs};
pub use query::{Presented, Query};
pub use stackpipe_model::{Error, Result};
pub use stackpipe_pipeline::{Input, Pipeline, Segment};
pub use {
    stackpipe_counters as counters, stackpipe_dotnet as dotnet, stackpipe_findings as findings,
    stackpipe_memory as memory, stackpipe_model as model, stackpipe_page as page,
    stackpipe_scheduling as scheduling, stackpipe_stacks as stacks, stackpipe_symbols as symbols,
    stackpipe_views as views,
};
