//! Finds the frames that patterns match, and says so where they match none.

use stackpipe_model::{
    Advice, Error, Ledger, NameStyle, NoteKind, Profile, Result, Setting, nearest,
};

use crate::pattern::Pattern;
use crate::rewrite::FrameNames;

/// Whether each frame, by id, matches one of the `patterns` of `setting`. A pattern that matches
/// none gets a warning.
pub(crate) fn matching_frames(
    profile: &mut Profile,
    setting: Setting,
    patterns: &[Pattern],
    style: NameStyle,
) -> Vec<bool> {
    let names = FrameNames::for_patterns(profile, style);
    names
        .matching(patterns, |pattern| warn_unmatched(&mut profile.ledger, setting, pattern, &names))
}

/// Like [`matching_frames`], for a question that has no answer unless some pattern matches.
pub(crate) fn required_frames(
    profile: &mut Profile,
    setting: Setting,
    patterns: &[Pattern],
    style: NameStyle,
) -> Result<Vec<bool>> {
    let frames = matching_frames(profile, setting, patterns, style);
    match patterns.first() {
        Some(pattern) if !frames.contains(&true) && !profile.rows.is_empty() => {
            Err(no_match(profile, setting, pattern, style))
        }
        _ => Ok(frames),
    }
}

/// The error for a `pattern` that matches no frame of `profile`.
pub(crate) fn no_match(
    profile: &Profile,
    setting: Setting,
    pattern: &Pattern,
    style: NameStyle,
) -> Error {
    let names = FrameNames::shown(profile, style);
    let error = Error::NoMatch {
        setting,
        typed: pattern.to_string(),
        noun: "frame",
        nearest: nearest(pattern.as_str(), names.all()),
    };
    match way_out(setting, pattern, &names) {
        Some(advice) => error.advise(advice),
        None => error,
    }
}

/// The warning for a `pattern` that matches none of `names`.
pub(crate) fn warn_unmatched(
    ledger: &mut Ledger,
    setting: Setting,
    pattern: &Pattern,
    names: &FrameNames,
) {
    let mut note = NoteKind::Unmatched.note(format!("`{pattern}` matches nothing")).about(setting);
    note.advice.extend(way_out(setting, pattern, names));
    ledger.warn(note);
}

/// The cure for the likeliest cause of a `pattern` that matches nothing.
fn way_out(setting: Setting, pattern: &Pattern, names: &FrameNames) -> Option<Advice> {
    let typed = pattern.as_str();
    if typed.starts_with('@') {
        return None;
    }
    if typed.contains(".*") || typed.ends_with('$') {
        return Some(setting.to(format!("`@{typed}`")).so("since a regex needs a leading @"));
    }
    if let Some(unanchored) = typed.strip_prefix('^') {
        let why = "since names from a trace start with the module's folder";
        return Some(setting.to(format!("`{unanchored}`")).so(why));
    }
    if names.all().any(|name| name.ends_with("!?")) {
        return Some(Setting::Symbols.advice().so("for the frames that have no name"));
    }
    None
}
