//! The data model of stackpipe. It does no I/O.
//!
//! A trace is read as [`Events`]; a view turns those into weighted [`Samples`]; equal samples add
//! up in a [`Profile`]. All three hold small ids, which their own [`Tables`] explain.

mod activity;
mod by_id;
mod class;
mod cut;
mod decimal;
mod detail;
mod error;
mod event;
mod fingerprint;
mod frame;
mod ids;
mod import;
mod intern;
mod latency;
mod ledger;
pub mod limits;
mod missing_switches;
mod names;
mod nearest;
mod needs;
mod note;
mod order;
mod origin;
mod platform;
mod profile;
mod recording;
mod runtime;
mod sample;
mod selection;
mod setting;
mod source;
mod stack_census;
mod stack_memo;
mod stacks;
mod stretches;
mod tables;
mod task;
pub mod thread_state;
mod time_grid;
mod time_scale;
pub mod units;

pub use activity::{Activities, Activity, ActivityIndex};
pub use by_id::entry;
pub use class::{Class, Classes};
pub use cut::{Cut, CutWeight};
pub use decimal::Decimal;
pub use detail::{Context, Cost, Detail, HeapAction, MemoryFlags, variant};
pub use error::{Error, Place, Result};
pub use event::{Event, EventBatch, EventType, StackState};
pub use fingerprint::{Fingerprint, FingerprintMap, Fingerprinter, RecentFingerprints};
pub use frame::{Frame, FrameKind, Module, Symbol, file_name, module_name};
pub use ids::{EventTypeId, FrameId, LabelsId, ModuleId, ProcessId, StackId, TextId, ThreadId};
pub use import::Importer;
pub use intern::{Interner, Texts};
pub use latency::{Latencies, LatencySummary};
pub use ledger::{Ledger, Reason};
pub use missing_switches::{MissingSwitches, SwitchGap};
pub use names::{Locations, NameStyle};
pub use nearest::nearest;
pub use needs::Needs;
pub use note::{Note, NoteKind};
pub use order::CallTree;
pub use origin::Origin;
pub use platform::{Platform, StackOutline};
pub use profile::{Grain, Profile, ProfileBuilder, TimeGrain};
pub use recording::{Census, Recording, Sampler};
pub use runtime::{Collection, Compilation, GcKind, GcReason, JitTier, RuntimeWork};
pub use sample::{Column, Label, LabelValue, Rows, Sample, Schema};
pub use selection::{Between, Selected, Selection, Window};
pub use setting::{Advice, Setting, Wording};
pub use source::{EventSource, Events, SampleSource, Samples};
pub use stack_census::StackCensus;
pub use stack_memo::StackMemo;
pub use stacks::Stacks;
pub use stretches::Stretches;
pub use tables::Tables;
pub use task::{Process, Thread};
pub use time_grid::TimeGrid;
pub use time_scale::TimeScale;

/// Fewer small items than this are not worth handing to another core.
const PARALLEL_ITEMS: usize = 4096;
