//! Activity ids, which tie together the events of one piece of work on any threads.

use stackpipe_fields::Guid;

/// The ids in the header of an event. An id of all zeros is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// The work that the event is part of.
    pub id: Guid,
    /// For the event that starts an activity, its parent.
    pub related: Guid,
}

impl Activity {
    /// Its id, if it has one.
    #[inline]
    pub fn id(self) -> Option<Guid> {
        (self.id != Guid::default()).then_some(self.id)
    }
}

/// Which of the [`Activities`] of its batch an event has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ActivityIndex(pub u32);

impl ActivityIndex {
    /// Events of its kind never have ids, as is so for samples and the kernel's events.
    pub const UNKNOWN: Self = Self(0);
    /// It was logged outside any activity.
    pub const OUTSIDE: Self = Self(1);
    const FIRST_LISTED: u32 = 2;

    /// Whether the event has an id or a related one.
    #[inline]
    pub fn has_ids(self) -> bool {
        self.0 >= Self::FIRST_LISTED
    }
}

/// The activities of a batch of events.
#[derive(Clone, Debug, Default)]
pub struct Activities(pub Vec<Activity>);

impl Activities {
    /// The index of `activity`, which is added unless it is the last one.
    #[inline]
    pub fn add(&mut self, activity: Activity) -> ActivityIndex {
        if activity == Activity::default() {
            return ActivityIndex::OUTSIDE;
        }
        if self.0.last() != Some(&activity) {
            self.0.push(activity);
        }
        ActivityIndex(self.0.len() as u32 - 1 + ActivityIndex::FIRST_LISTED)
    }

    /// Adds the activity that has `index` in `others`.
    #[inline]
    pub fn add_from(&mut self, others: &Self, index: ActivityIndex) -> ActivityIndex {
        others.get(index).map_or(ActivityIndex::UNKNOWN, |activity| self.add(activity))
    }

    /// None for [`ActivityIndex::UNKNOWN`].
    #[inline]
    pub fn get(&self, index: ActivityIndex) -> Option<Activity> {
        match index {
            ActivityIndex::UNKNOWN => None,
            ActivityIndex::OUTSIDE => Some(Activity::default()),
            _ => self.0.get((index.0 - ActivityIndex::FIRST_LISTED) as usize).copied(),
        }
    }
}
