//! Who ran, who waited, and for whom.
//!
//! [`Scheduler`] is the one model: it turns switches and wake-ups into [`Span`]s. Every report and
//! view of scheduling reads those.

mod scheduler;
mod span;

pub use scheduler::Scheduler;
pub use span::{Span, State, Waker};
