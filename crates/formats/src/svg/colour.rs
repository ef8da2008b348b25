//! Colours: a hue for each kind of code, and a shade that depends only on the name.

use std::collections::BTreeSet;

use inferno::flamegraph::color::Color;
use stackpipe_model::{FrameKind, Tables};

pub(super) const GREY: Color = Color::new(205, 205, 205);

/// `kind`, or what the name says where the input did not.
pub(super) fn kind_of(kind: FrameKind, name: &str) -> FrameKind {
    let module = name.split_once('!').map_or("", |(module, _)| module).to_ascii_lowercase();
    let stem = module.strip_suffix(".exe").or(module.strip_suffix(".dll")).unwrap_or(&module);
    let is_kernel =
        matches!(stem, "nt" | "ntoskrnl" | "ntkrnlmp" | "hal") || stem.ends_with(".sys");
    match kind {
        FrameKind::Unknown if name == Tables::BROKEN => FrameKind::Marker,
        FrameKind::Unknown if is_kernel || name.ends_with("_[k]") => FrameKind::Kernel,
        FrameKind::Unknown if stem.ends_with("_ni") || name.ends_with("_[j]") => FrameKind::Managed,
        kind => kind,
    }
}

pub(super) fn of_code(kind: FrameKind, name: &str) -> Color {
    let mut hash = flate2::Crc::new();
    hash.update(name.as_bytes());
    let [a, b, ..] = hash.sum().to_le_bytes();
    match kind {
        FrameKind::Marker => GREY,
        FrameKind::Kernel => Color::new(125 + a % 40, 175 + a % 30, 235 + b % 20),
        FrameKind::Managed => Color::new(115 + a % 45, 200 + b % 30, 115 + a % 35),
        FrameKind::Native | FrameKind::Unknown => {
            Color::new(240 + b % 15, 140 + a % 70, 60 + b % 40)
        }
    }
}

/// The key to the colours of `kinds`, if they have more than one.
pub(super) fn legend(kinds: impl Iterator<Item = FrameKind>) -> Option<String> {
    let kinds: BTreeSet<_> = kinds.collect();
    let entries = kinds.iter().filter_map(|kind| match kind {
        FrameKind::Unknown if kinds.contains(&FrameKind::Native) => None,
        FrameKind::Unknown => Some("orange: other code"),
        FrameKind::Native => Some("orange: native"),
        FrameKind::Kernel => Some("blue: kernel"),
        FrameKind::Managed => Some("green: managed"),
        FrameKind::Marker => None,
    });
    let entries: Vec<_> = entries.collect();
    (entries.len() > 1).then(|| entries.join(" · "))
}

/// Red for growth and blue for shrinkage, the deeper the larger its share of the frame.
pub(super) fn of_change(before: i64, after: i64) -> Color {
    let share = before.abs_diff(after) as f64 / before.max(after).max(1) as f64;
    let pale = (242.0 - 140.0 * share.sqrt()) as u8;
    match after.cmp(&before) {
        std::cmp::Ordering::Greater => Color::new(255, pale, pale),
        std::cmp::Ordering::Equal => Color::new(228, 228, 228),
        std::cmp::Ordering::Less => Color::new(pale, pale.max(140), 255),
    }
}
