//! One handle type per table. Id 0 always means "none".

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// The absent value; its entry in the table is empty.
            pub const NONE: Self = Self(0);

            /// The position in the table.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }

            /// Whether this is [`Self::NONE`].
            #[inline]
            pub fn is_none(self) -> bool {
                self.0 == 0
            }
        }

        impl From<u32> for $name {
            #[inline]
            fn from(id: u32) -> Self {
                Self(id)
            }
        }

        impl From<$name> for u32 {
            #[inline]
            fn from(id: $name) -> Self {
                id.0
            }
        }
    )*};
}

ids! {
    /// A string; none is the empty one.
    TextId,
    /// A [`Module`](crate::Module).
    ModuleId,
    /// A [`Frame`](crate::Frame).
    FrameId,
    /// A stack in [`Stacks`](crate::Stacks); none is the empty one.
    StackId,
    /// A [`Process`](crate::Process).
    ProcessId,
    /// A [`Thread`](crate::Thread).
    ThreadId,
    /// A set of [`Label`](crate::Label)s.
    LabelsId,
    /// An [`EventType`](crate::EventType).
    EventTypeId,
}
