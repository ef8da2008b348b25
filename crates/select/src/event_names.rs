//! Finds the event types that a user means by a name.

use std::str::FromStr;

use stackpipe_model::{
    Error, EventType, EventTypeId, Ledger, NoteKind, Result, Setting, Tables, nearest,
};

/// Some of a recording's event types.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventTypes(Vec<bool>);

impl EventTypes {
    /// The types called `wanted`, in any letter case. The first of these rules to find any wins:
    ///
    /// 1. `provider/name`, or the name;
    /// 2. the same without its slashes (`GCAllocationTick`) or `win:`, or its last part
    ///    (`AllocationTick`);
    /// 3. a pattern in which `*` is any text, or with no `*` any part of `provider/name`.
    pub fn pick(tables: &Tables, wanted: &str) -> Result<Self> {
        let text = wanted.trim().to_lowercase();
        let types: Vec<_> = tables.event_types.values().iter().map(Spellings::of).collect();
        let rules = [Spellings::is_exactly, Spellings::is_shortened_to, Spellings::matches];
        let by_rule = |rule: fn(&Spellings, &str) -> bool| -> Vec<bool> {
            types.iter().map(|names| !names.name.is_empty() && rule(names, &text)).collect()
        };
        let picked = rules.into_iter().map(by_rule).find(|picked| picked.contains(&true));
        picked.filter(|_| !text.is_empty()).map(Self).ok_or_else(|| no_such_event(tables, wanted))
    }

    /// The types that any of `names` picks. One that picks none is a warning, unless all do.
    pub fn pick_any(tables: &Tables, names: &[String], ledger: &mut Ledger) -> Result<Self> {
        let mut all = vec![false; tables.event_types.values().len()];
        let mut absent = Vec::new();
        for name in names {
            let Ok(Self(picked)) = Self::pick(tables, name) else {
                absent.push(name);
                continue;
            };
            for (any, picked) in all.iter_mut().zip(picked) {
                *any |= picked;
            }
        }
        if let Some(first) = absent.first()
            && absent.len() == names.len()
        {
            return Err(no_such_event(tables, first));
        }
        for name in absent {
            ledger.warn(NoteKind::Unmatched.note(absence(tables, name)));
        }
        Ok(Self(all))
    }

    /// Whether `event_type` is one of them.
    #[inline]
    pub fn contains(&self, event_type: EventTypeId) -> bool {
        self.0.get(event_type.index()) == Some(&true)
    }
}

/// The names in `START_EVENT,STOP_EVENT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventPair {
    /// The event that begins something.
    pub start: String,
    /// The event that ends it.
    pub stop: String,
}

impl EventPair {
    /// The types of the start and of the stop.
    pub fn pick(&self, tables: &Tables) -> Result<[EventTypes; 2]> {
        Ok([EventTypes::pick(tables, &self.start)?, EventTypes::pick(tables, &self.stop)?])
    }
}

impl FromStr for EventPair {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
            [start, stop] if !start.is_empty() && !stop.is_empty() => {
                Ok(Self { start: start.into(), stop: stop.into() })
            }
            _ => Err("give two event names and a comma, such as Request/Start,Request/Stop"),
        }
    }
}

/// The names of one event type, in lower case.
struct Spellings {
    full: String,
    name: String,
}

impl Spellings {
    fn of(event_type: &EventType) -> Self {
        Self { full: event_type.full_name().to_lowercase(), name: event_type.name.to_lowercase() }
    }

    fn all(&self) -> [&str; 3] {
        // xperf gives an event without an opcode this one.
        let name = self.name.trim_end_matches("/win:info");
        [&self.full, &self.name, name.rsplit('/').next().unwrap_or_default()]
    }

    fn is_exactly(&self, text: &str) -> bool {
        self.full == text || self.name == text
    }

    fn is_shortened_to(&self, text: &str) -> bool {
        // A manifest calls the usual opcodes `win:Start` and `win:Stop`.
        let short = |name: &str| name.replace("win:", "").replace('/', "");
        self.all().iter().any(|name| short(name) == short(text))
    }

    fn matches(&self, text: &str) -> bool {
        match text.contains('*') {
            true => self.all().iter().any(|name| fits_pattern(name, text)),
            false => self.full.contains(text),
        }
    }
}

/// Whether all of `name` fits `pattern`, in which `*` is any text.
pub fn fits_pattern(name: &str, pattern: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (Some(first), Some(last)) = (pieces.next(), pieces.next_back()) else {
        return name == pattern;
    };
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.is_some_and(|middle| {
        pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    })
}

fn no_such_event(tables: &Tables, wanted: &str) -> Error {
    let error = Error::Refused(absence(tables, wanted));
    if tables.event_types.iter().next().is_none() {
        return error;
    }
    error.advise(Setting::Info.advice().so("to list all"))
}

fn absence(tables: &Tables, wanted: &str) -> String {
    let near = nearest(wanted, tables.event_types.iter().map(|(_, it)| it.full_name()));
    if near.is_empty() {
        return format!("the trace has no event called `{wanted}`; it names no events");
    }
    format!("the trace has no event called `{wanted}`; the nearest are {}", near.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picked(wanted: &str) -> Result<String> {
        let mut tables = Tables::default();
        for full in ["Clr/GC/AllocationTick", "Clr/GC/Start", "Oven/Start", "Oven/Restart"] {
            let (provider, name) = full.split_once('/').unwrap();
            let (provider, name) = (provider.into(), name.into());
            tables.event_types.intern(EventType { provider, name, fields: Vec::new() });
        }
        let types = EventTypes::pick(&tables, wanted)?;
        assert!(!types.contains(EventTypeId::NONE));
        let picked = tables.event_types.iter().filter(|(id, _)| types.contains(*id));
        Ok(picked.map(|(_, it)| it.name.as_str()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn the_most_exact_rule_wins() {
        for (wanted, names) in [
            ("oven/start", "Start"),
            ("START", "Start"),
            ("GCStart", "GC/Start"),
            ("Clr/GCAllocationTick", "GC/AllocationTick"),
            (" allocationtick ", "GC/AllocationTick"),
            ("tart", "GC/Start Start Restart"),
            ("gc/*", "GC/AllocationTick GC/Start"),
            ("o*e*e*t", "Restart"),
            ("*", "GC/AllocationTick GC/Start Start Restart"),
        ] {
            assert_eq!(picked(wanted).unwrap(), names, "{wanted}");
        }
    }

    #[test]
    fn a_wrong_name_gets_the_nearest_ones() {
        let message = picked("AlocationTick").unwrap_err().to_string();
        assert!(message.contains("nearest are Clr/GC/AllocationTick, "), "{message}");
        assert!(picked("").is_err() && picked("start*start").is_err());
    }

    #[test]
    fn a_pair_has_two_names() {
        assert_eq!("a, b".parse(), Ok(EventPair { start: "a".into(), stop: "b".into() }));
        assert!(["a", "a,", "a,b,c"].iter().all(|text| text.parse::<EventPair>().is_err()));
    }
}
