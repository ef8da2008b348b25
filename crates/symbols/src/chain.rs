//! What a symbol file says of one address.

/// The functions at one address, outermost first. It is empty if the address is in none.
pub(crate) type Chain = Vec<SourceFunction>;

/// A function, and the place in its source if that is known.
#[derive(Clone, Debug, Default)]
pub(crate) struct SourceFunction {
    pub function: String,
    pub file: String,
    pub line: u32,
}

impl From<String> for SourceFunction {
    fn from(function: String) -> Self {
        Self { function, ..Self::default() }
    }
}
