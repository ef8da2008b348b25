//! Words the library's notes and errors in terms of flags.

use stackpipe_model::{Reason, Setting, Wording};

pub(crate) struct Flags;

impl Wording for Flags {
    fn setting(&self, setting: Setting) -> String {
        match setting {
            Setting::For => "etl-decode --for".into(),
            Setting::Info => "etl-decode --info".into(),
            Setting::Output => "-o".into(),
            Setting::Verbose => "-v".into(),
            _ => format!("--{}", setting.name().replace('_', "-")),
        }
    }
}

/// Why weight was left out.
pub(crate) fn reason(reason: &Reason) -> String {
    match reason {
        Reason::Filtered(Setting::Event) => "not picked by --event".into(),
        Reason::Filtered(Setting::Exclude) => "matched by --exclude".into(),
        Reason::Filtered(Setting::Include) => "not matched by --include".into(),
        Reason::Filtered(Setting::Label) => "without the --label".into(),
        Reason::Filtered(Setting::ManagedOnly) => "without a managed frame".into(),
        Reason::Filtered(Setting::RootAt) => "not under --root-at".into(),
        reason => reason.name(),
    }
}
