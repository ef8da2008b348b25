//! The choices that a message can speak of. The library knows them by type, and a tool by flag.

use enumset::{EnumSet, EnumSetType};

/// One choice of a query or a report.
#[derive(Debug, EnumSetType, Hash, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each is the field or flag of that name")]
#[rustfmt::skip]
pub enum Setting {
    // Input.
    From, Encoding, Unit, Counters, ClockOffset, Before, After,
    // Selection.
    Process, CommandLine, Thread, Start, End, Between, Event, For,
    // View.
    View, Idle, Request, Value,
    // Symbols.
    Symbols, MicrosoftSymbols, SymbolCache, SymbolTimeout,
    // Transforms and presentation.
    Label, Group, Exclude, Include, Fold, ManagedOnly, RootAt, PruneAt, By, GroupBy,
    // Reports.
    Callers, Callees, Every, Top, Analysis, LockSuccess, LockFailure, FailOver, Info,
    // Output.
    Output, To, Verbose,
}

impl Setting {
    /// Its name in `snake_case`.
    pub fn name(self) -> String {
        snake_case(&format!("{self:?}"))
    }

    /// The setting with that [`Self::name`].
    pub fn named(name: &str) -> Option<Self> {
        EnumSet::all().iter().find(|setting: &Self| setting.name() == name)
    }

    /// The advice to give this setting.
    pub fn advice(self) -> Advice {
        Advice { setting: self, value: String::new(), purpose: String::new() }
    }

    /// The advice to give this setting `value`: an example, or a placeholder such as `DIR`.
    pub fn to(self, value: impl Into<String>) -> Advice {
        Advice { value: value.into(), ..self.advice() }
    }
}

/// `RootAt` as `root_at`.
pub(crate) fn snake_case(camel_case: &str) -> String {
    let mut name = String::new();
    for c in camel_case.chars() {
        if c.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(c.to_ascii_lowercase());
    }
    name
}

/// A way out: a setting to give.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Advice {
    /// What to give.
    pub setting: Setting,
    /// Its value; may be empty.
    pub value: String,
    /// Words to follow, such as `to keep them`; may be empty.
    pub purpose: String,
}

impl Advice {
    /// This advice with words to follow it.
    pub fn so(self, purpose: impl Into<String>) -> Self {
        Self { purpose: purpose.into(), ..self }
    }
}

/// How messages speak of settings.
pub trait Wording {
    /// What a setting is called.
    fn setting(&self, setting: Setting) -> String;

    /// Whether `advice` can still help.
    fn is_useful(&self, _advice: &Advice) -> bool {
        true
    }

    /// What follows a message that has this `advice`: nothing, or `; give A, or B`.
    fn advice(&self, advice: &[Advice]) -> String {
        let worded = |advice: &Advice| {
            let parts = [&self.setting(advice.setting), &advice.value, &advice.purpose];
            let parts: Vec<_> =
                parts.into_iter().filter(|part| !part.is_empty()).cloned().collect();
            parts.join(" ")
        };
        let useful: Vec<_> = advice.iter().filter(|it| self.is_useful(it)).map(worded).collect();
        if useful.is_empty() { String::new() } else { format!("; give {}", useful.join(", or ")) }
    }
}

/// The library's own wording, in which a setting has the name of its field.
pub(crate) struct FieldNames;

impl Wording for FieldNames {
    fn setting(&self, setting: Setting) -> String {
        format!("`{}`", setting.name())
    }
}
