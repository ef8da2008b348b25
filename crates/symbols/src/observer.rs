//! Lets the caller follow a search.

/// Is told what a [`Finder`](crate::Finder) does. `()` ignores it.
pub trait Observer: Sync {
    /// A place was looked in. The line names the file, the place and the outcome.
    fn looked(&self, _line: &str) {}

    /// So many more bytes of `file` have come from a server.
    fn downloaded(&self, _file: &str, _bytes: u64) {}
}

impl Observer for () {}
