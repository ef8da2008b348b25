//! What the scheduling model hands out.

use std::borrow::Cow;

use stackpipe_model::{StackId, Tables, ThreadId, Window, thread_state};

/// What a thread, or a CPU without one, was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum State {
    /// The thread was on a CPU.
    Running,
    /// The thread could have run.
    Ready,
    /// The thread could have run, and left its CPU already chosen for another.
    Standby,
    /// The thread waited for something.
    Waiting,
    /// Records of the thread are missing.
    Unknown,
    /// The CPU had nothing to run.
    CpuIdle,
    /// Records of the CPU are missing, so its time is charged to nobody.
    CpuUnknown,
}

impl State {
    /// The state of a thread that left its CPU in the Windows state `number`; none if it exited.
    pub fn after_leaving(number: u8) -> Option<Self> {
        use thread_state::{DEFERRED_READY, READY, RUNNING, STANDBY, TERMINATED, TRANSITION};
        match number {
            TERMINATED => None,
            READY | RUNNING | TRANSITION | DEFERRED_READY => Some(Self::Ready),
            STANDBY => Some(Self::Standby),
            thread_state::UNKNOWN => Some(Self::Unknown),
            _ => Some(Self::Waiting),
        }
    }

    /// Whether the thread lacked only a CPU.
    #[inline]
    pub fn is_ready(self) -> bool {
        matches!(self, Self::Ready | Self::Standby)
    }
}

/// What ended a wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Waker {
    /// The thread that did it; none if a DPC did, or if the trace does not say.
    pub thread: ThreadId,
    /// Where it was done. Under a DPC, the outer frames are those of a bystander.
    pub stack: StackId,
    /// A DPC did it: a timer ran out or a device answered.
    pub from_dpc: bool,
}

impl Waker {
    /// Who it was: `DPC`, or such as `app.exe (40) Thread (44)`.
    pub fn title(&self, tables: &Tables) -> String {
        if self.from_dpc {
            return "DPC".into();
        }
        let process = tables.process_title(tables.threads[self.thread].process);
        format!("{process} {}", tables.thread_title(self.thread))
    }
}

/// A stretch of time in one state. It can be empty: a thread may get a CPU as soon as it is woken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The thread; none for the two states of a CPU. It is never the idle thread.
    pub thread: ThreadId,
    /// The state.
    pub state: State,
    /// When.
    pub window: Window,
    /// The CPU that was in use, idle or unknown. For a ready thread, the CPU that it then got.
    pub cpu: Option<u16>,
    /// Why it waited, if the switch that began the wait was recorded.
    pub reason: Option<u8>,
    /// Where a waiting or ready thread stood: the stack of the switch that brought it back.
    pub stack: StackId,
    /// What ended this wait, or the wait before this ready span.
    pub waker: Option<Waker>,
}

impl Span {
    /// The name of a wait's reason; `Unknown` if none was recorded.
    pub fn reason_name(reason: Option<u8>) -> Cow<'static, str> {
        thread_state::name(thread_state::REASONS, reason.unwrap_or(thread_state::UNKNOWN))
    }

    /// Whether a wait for `reason` is idle: the thread has nothing to do. One that began before the
    /// records, and so has no reason, counts too, since nothing shows that it held up any work.
    #[inline]
    pub fn is_idle(reason: Option<u8>) -> bool {
        reason.is_none_or(|reason| thread_state::IDLE_REASONS.contains(&reason))
    }

    #[inline]
    pub(crate) fn new(thread: ThreadId, state: State, start: i64, end: i64) -> Self {
        let window = Window { start, end };
        Self { thread, state, window, cpu: None, reason: None, stack: StackId::NONE, waker: None }
    }

    #[inline]
    pub(crate) fn on(self, cpu: u16) -> Self {
        Self { cpu: Some(cpu), ..self }
    }
}
