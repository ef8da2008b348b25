//! Colours: a hue for each kind of code or state of a thread, and a shade that depends only on the
//! name.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use stackpipe_model::{FrameKind, Tables, module_name};

/// Red, green and blue.
pub(super) type Rgb = [u8; 3];

pub(super) const GREY: Rgb = [205, 205, 205];

/// What a colour stands for, in the order of the legend.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hue {
    NoCode,
    OtherCode,
    Native,
    Kernel,
    Managed,
    Running,
    Ready,
    Blocked,
}

impl Hue {
    /// By `kind`, or by what the name says where the input gave none.
    pub(crate) fn of(kind: FrameKind, name: &str) -> Self {
        let [running, ready, blocked, unknown] = Tables::STATES;
        match kind {
            FrameKind::Native => Self::Native,
            FrameKind::Kernel => Self::Kernel,
            FrameKind::Managed => Self::Managed,
            _ if name == running => Self::Running,
            _ if name == ready => Self::Ready,
            _ if name == blocked => Self::Blocked,
            FrameKind::Marker => Self::NoCode,
            FrameKind::Unknown if name == unknown || name == Tables::BROKEN => Self::NoCode,
            FrameKind::Unknown => Self::of_code_named(name),
        }
    }

    fn of_code_named(name: &str) -> Self {
        let module = name.split_once('!').map_or("", |(module, _)| module);
        let ending = module_name(module).as_bytes().last_chunk::<3>();
        let is_native_image = ending.is_some_and(|it| it.eq_ignore_ascii_case(b"_ni"));
        if stackpipe_windows::is_kernel_file(module) || name.ends_with("_[k]") {
            Self::Kernel
        } else if is_native_image || name.ends_with("_[j]") {
            Self::Managed
        } else {
            Self::OtherCode
        }
    }

    pub(super) fn shade(self, name: &str) -> Rgb {
        let mut hash = flate2::Crc::new();
        hash.update(name.as_bytes());
        let [a, b, ..] = hash.sum().to_le_bytes();
        match self {
            Self::NoCode => GREY,
            Self::Native | Self::OtherCode => [240 + b % 15, 140 + a % 70, 60 + b % 40],
            Self::Kernel => [125 + a % 40, 175 + a % 30, 235 + b % 20],
            Self::Managed => [115 + a % 45, 200 + b % 30, 115 + a % 35],
            Self::Running => [240, 95, 95],
            Self::Ready => [250, 235, 60],
            Self::Blocked => [190, 155, 230],
        }
    }
}

/// The key to `hues`, if there is more than one.
pub(super) fn legend(hues: impl Iterator<Item = Hue>) -> Option<String> {
    let mut seen = BTreeSet::new();
    seen.extend(hues);
    let entries = seen.iter().filter_map(|hue| match hue {
        Hue::NoCode => None,
        Hue::OtherCode if seen.contains(&Hue::Native) => None,
        Hue::OtherCode => Some("orange: other code"),
        Hue::Native => Some("orange: native"),
        Hue::Kernel => Some("blue: kernel"),
        Hue::Managed => Some("green: managed"),
        Hue::Running => Some("red: on a CPU"),
        Hue::Ready => Some("yellow: ready"),
        Hue::Blocked => Some("purple: blocked"),
    });
    let entries: Vec<_> = entries.collect();
    (entries.len() > 1).then(|| entries.join(" · "))
}

/// Red for growth and blue for shrinkage, the deeper the larger its share of the frame.
pub(super) fn of_change(before: i64, after: i64) -> Rgb {
    let share = before.abs_diff(after) as f64 / before.max(after).max(1) as f64;
    let pale = (242.0 - 140.0 * share.sqrt()) as u8;
    match after.cmp(&before) {
        Ordering::Greater => [255, pale, pale],
        Ordering::Equal => [228, 228, 228],
        Ordering::Less => [pale, pale.max(140), 255],
    }
}
