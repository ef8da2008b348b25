//! Finds the profiles among the events of a Chrome performance recording.
//!
//! A `Profile` event starts one on its own thread. `ProfileChunk` events, which come from the
//! profiler's thread, add nodes and samples to the profile with their process and id. Before
//! version 69, a `CpuProfile` event held a whole one.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::value::RawValue;
use stackpipe_model::{Error, Ledger, Result};

use super::invalid;
use super::read::CpuProfile;
use super::v8::ThreadProfile;
use crate::collect::check_entries;
use crate::json::{self, Text};
use crate::limits::WHOLE_FILE_ENTRIES;

const NO_PROFILE: &str = "this is trace-event JSON with no JavaScript samples, which is not read; \
    record with JavaScript samples in Chrome's Performance panel, or open it in speedscope.app and \
    export it, which gives a file that is read";
/// The profiler of the recording itself. A page or a debugger can run another on the same thread.
const OWN_PROFILER: &str = "Internal";

/// Other programs write such events too, with texts for ids.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, default)]
    name: Text<'a>,
    #[serde(borrow)]
    pid: Option<&'a RawValue>,
    #[serde(borrow)]
    tid: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    ts: Option<&'a RawValue>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    #[serde(borrow)]
    data: Data<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Data<'a> {
    start_time: Option<f64>,
    #[serde(borrow)]
    source: Text<'a>,
    #[serde(borrow)]
    cpu_profile: Option<CpuProfile<'a>>,
    #[serde(deserialize_with = "json::of_samples")]
    time_deltas: Vec<f64>,
}

fn number<T: std::str::FromStr>(raw: Option<&RawValue>) -> Option<T> {
    raw?.get().parse().ok()
}

impl<'a> Event<'a> {
    fn arguments(&self) -> Result<Arguments<'a>> {
        serde_json::from_str(self.args.map_or("{}", RawValue::get))
            .map_err(|error| invalid(format!("in the args of a {} event: {error}", self.name.0)))
    }

    fn time(&self) -> f64 {
        number(self.ts).unwrap_or(0.0)
    }

    fn task(&self) -> Task {
        (number(self.pid), number(self.tid))
    }

    fn profile_key(&self) -> ProfileKey<'a> {
        (number(self.pid), self.id.map_or("", RawValue::get))
    }
}

/// A pid and the `id` of an event.
type ProfileKey<'a> = (Option<u32>, &'a str);
/// A pid and a tid.
type Task = (Option<u32>, Option<u32>);

/// The profiles in the list `events`.
pub(super) fn profiles<'a>(events: &'a str, ledger: &mut Ledger) -> Result<Vec<ThreadProfile<'a>>> {
    const WANTED: [&str; 5] =
        ["Profile", "ProfileChunk", "CpuProfile", "process_name", "thread_name"];
    let mut wanted = Vec::new();
    json::each_entry(events, |event: Event| {
        if WANTED.contains(&&*event.name.0) {
            wanted.push(event);
        }
        check_entries(wanted.len(), WHOLE_FILE_ENTRIES)
    })
    .map_err(invalid)?;
    // Each thread's events are written together.
    let is_chunk = |event: &Event| event.name.0 == "ProfileChunk";
    wanted.sort_by(|a, b| is_chunk(a).cmp(&is_chunk(b)).then(a.time().total_cmp(&b.time())));
    let mut found = FoundProfiles::default();
    for event in &wanted {
        found.add(event, ledger)?;
    }
    let profiles = found.finish();
    if profiles.is_empty() {
        return Err(Error::Refused(NO_PROFILE.into()));
    }
    Ok(profiles)
}

#[derive(Default)]
struct FoundProfiles<'a> {
    /// Each with its `source`.
    profiles: Vec<(ThreadProfile<'a>, Text<'a>)>,
    /// The start and the index of each profile with a key. A key is used again after a stop.
    starts: BTreeMap<ProfileKey<'a>, Vec<(f64, usize)>>,
    /// A process's name is under its pid alone.
    names: BTreeMap<Task, Text<'a>>,
}

impl<'a> FoundProfiles<'a> {
    fn add(&mut self, event: &Event<'a>, ledger: &mut Ledger) -> Result<()> {
        let Arguments { name, data } = event.arguments()?;
        let (pid, tid) = event.task();
        match (&*event.name.0, data.cpu_profile) {
            ("process_name", _) => drop(self.names.insert((pid, None), name)),
            ("thread_name", _) if tid.is_some() => drop(self.names.insert((pid, tid), name)),
            ("Profile", _) => {
                let start = data.start_time.unwrap_or(event.time());
                let starts = self.starts.entry(event.profile_key()).or_default();
                starts.push((event.time(), self.profiles.len()));
                self.profiles
                    .push((ThreadProfile { pid, tid, start, ..Default::default() }, data.source));
            }
            ("CpuProfile", Some(whole)) => {
                self.profiles
                    .push((ThreadProfile { pid, tid, ..whole.into_profile()? }, data.source));
            }
            ("ProfileChunk", Some(chunk)) => {
                let starts = self.starts.get(&event.profile_key()).map_or(&[][..], Vec::as_slice);
                let earlier = starts.partition_point(|&(start, _)| start <= event.time());
                let Some(&(_, index)) = starts.get(earlier.saturating_sub(1)) else {
                    ledger.unread(
                        "samples were left out: the recording lacks the start of their profile",
                    );
                    return Ok(());
                };
                let (profile, _) = &mut self.profiles[index];
                profile.nodes.extend(chunk.nodes);
                profile.add_samples(&chunk.samples, &data.time_deltas)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self) -> Vec<ThreadProfile<'a>> {
        self.profiles.retain(|(profile, _)| !profile.samples.is_empty());
        let own = self.profiles.iter().filter(|(_, source)| source.0 == OWN_PROFILER);
        let has_own: BTreeSet<Task> = own.map(|(profile, _)| (profile.pid, profile.tid)).collect();
        let name_of =
            |task| self.names.get(&task).map(|name| name.0.to_string()).unwrap_or_default();
        let mut profiles = Vec::new();
        for (profile, source) in self.profiles {
            let task = (profile.pid, profile.tid);
            if source.0 == OWN_PROFILER || !has_own.contains(&task) {
                let process_name = name_of((profile.pid, None));
                profiles.push(ThreadProfile {
                    process_name,
                    thread_name: name_of(task),
                    ..profile
                });
            }
        }
        profiles
    }
}
