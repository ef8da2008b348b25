//! What must be known of the system that recorded a trace in order to read its stacks.

use crate::StackState;

/// The system that recorded a trace: an operating system, or a runtime that walks its own stacks.
pub trait Platform: Sync {
    /// What messages call it, as in "Windows lost 3 events".
    fn name(&self) -> &'static str;

    /// Whether a stack is whole, and why if it is not.
    fn judge(&self, stack: &StackOutline) -> StackState;

    /// The name of process 0, if the platform has an idle thread.
    fn idle_process(&self) -> Option<&'static str> {
        None
    }

    /// How many of a new process's `modules`, given in the order of their loads, were in place
    /// before its first thread ran. That thread can be sampled before their loads are logged.
    fn startup_modules(&self, _modules: &[&str]) -> usize {
        0
    }
}

/// What a stack is judged by. Where its halves were walked apart, this is the outer half.
#[derive(Clone, Copy, Debug, Default)]
pub struct StackOutline<'a> {
    /// The id of its process.
    pub pid: Option<u32>,
    /// The name of its process.
    pub process_name: &'a str,
    /// The module of its outermost frame, in lower case; empty if there is none.
    pub root_module: &'a str,
    /// Its outermost frame is kernel code.
    pub root_in_kernel: bool,
    /// The number of its frames.
    pub depth: usize,
}
