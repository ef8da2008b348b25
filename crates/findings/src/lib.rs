//! What happened in a trace: who used the CPU, and what went wrong.
//!
//! An [`Examiner`] reads the events once. It keeps the CPU samples and the scheduling history,
//! which all sections share, and hands each section the other events that it asked for. At the end
//! each section adds its findings to a [`TraceSummary`], and [`FindingsReport`] writes that.
//!
//! A new section is one module in `sections` and one row of its table.

mod bursts;
mod command;
mod cost_totals;
mod delay_cause;
mod evidence;
mod examiner;
mod finding;
mod history;
mod hot_code;
mod report;
mod samples;
mod sections;
mod shell;
mod summary;

pub use command::{Command, CommandContext};
pub use evidence::NameFrames;
pub use examiner::{Examiner, needs, stream_needs};
pub use finding::{Finding, Severity};
pub use report::{FindingsReport, ReportedTrace};
pub use summary::{ProcessUse, SectionTable, TraceSummary};
