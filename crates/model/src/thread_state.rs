//! The numbers that Windows gives to thread states and wait reasons.

/// Can run, and is queued.
pub const READY: u8 = 1;
/// On a CPU. The idle thread leaves in this state.
pub const RUNNING: u8 = 2;
/// Chosen to run next.
pub const STANDBY: u8 = 3;
/// Has exited.
pub const TERMINATED: u8 = 4;
/// Waits for something.
pub const WAITING: u8 = 5;
/// Can run once its kernel stack is paged in.
pub const TRANSITION: u8 = 6;
/// Can run, and has no CPU assigned yet.
pub const DEFERRED_READY: u8 = 7;
/// A state or reason that a text input gave in unknown words.
pub const UNKNOWN: u8 = u8::MAX;

/// The reason of a wait for window messages.
pub const WR_USER_REQUEST: u8 = 13;
/// The reason of a pool's thread that waits for work.
const WR_QUEUE: u8 = 15;
/// The reason of a server's thread that waits for a call.
const WR_LPC_RECEIVE: u8 = 16;
/// The reasons of a thread that was put aside, as are those of an app in the background.
const SUSPENDED: u8 = 5;
const WR_SUSPENDED: u8 = 12;
/// The reasons for which a thread waits when it has nothing to do.
pub const IDLE_REASONS: [u8; 5] =
    [WR_USER_REQUEST, WR_QUEUE, WR_LPC_RECEIVE, SUSPENDED, WR_SUSPENDED];

/// The name of each state, by number.
#[rustfmt::skip]
pub const STATES: &[&str] = &[
    "Initialized", "Ready", "Running", "Standby", "Terminated", "Waiting", "Transition",
    "DeferredReady", "GateWait", "WaitingForProcessInSwap",
];

/// The name of each wait reason, by number.
#[rustfmt::skip]
pub const REASONS: &[&str] = &[
    "Executive", "FreePage", "PageIn", "PoolAllocation", "DelayExecution", "Suspended",
    "UserRequest", "WrExecutive", "WrFreePage", "WrPageIn", "WrPoolAllocation", "WrDelayExecution",
    "WrSuspended", "WrUserRequest", "WrEventPair", "WrQueue", "WrLpcReceive", "WrLpcReply",
    "WrVirtualMemory", "WrPageOut", "WrRendezvous", "WrKeyedEvent", "WrTerminated",
    "WrProcessInSwap", "WrCpuRateControl", "WrCalloutStack", "WrKernel", "WrResource", "WrPushLock",
    "WrMutex", "WrQuantumEnd", "WrDispatchInt", "WrPreempted", "WrYieldExecution", "WrFastMutex",
    "WrGuardedMutex", "WrRundown", "WrAlertByThreadId", "WrDeferredPreempt", "WrPhysicalFault",
    "WrIoRing", "WrMdlCache", "WrRcu",
];

/// The entry of `names` for `number`, or the number itself if it is newer than the list.
pub fn name(names: &[&'static str], number: u8) -> std::borrow::Cow<'static, str> {
    match names.get(usize::from(number)) {
        Some(&name) => name.into(),
        None if number == UNKNOWN => "Unknown".into(),
        None => number.to_string().into(),
    }
}
