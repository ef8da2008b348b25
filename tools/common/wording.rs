//! Words the library's notes and errors in terms of flags.

use stackpipe_model::{Advice, Reason, Setting, Wording};

use super::Given;

fn flag(setting: Setting) -> String {
    setting.name().replace('_', "-")
}

impl Wording for Given {
    fn setting(&self, setting: Setting) -> String {
        match setting {
            Setting::Output => "-o".into(),
            Setting::Verbose => "-v".into(),
            // They are given to the first tool of the pipe.
            Setting::For | Setting::Info => format!("etl-decode --{}", flag(setting)),
            _ => format!("--{}", flag(setting)),
        }
    }

    /// Advice helps if the tool has the flag, and there is more to do than has been done.
    fn is_useful(&self, advice: &Advice) -> bool {
        let flag = flag(advice.setting);
        match advice.setting {
            Setting::For | Setting::Info => true,
            Setting::Symbols | Setting::MicrosoftSymbols | Setting::Verbose | Setting::Idle => {
                self.exists(&flag) && !self.has(&flag)
            }
            _ => self.exists(&flag),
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
