//! Finds the parts of a selection that match nothing in any input, which are most likely typos.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stackpipe_model::{
    Error, Events, Ledger, Result, Rows, SampleSource, Samples, Selection, Setting, Tables, nearest,
};

/// What a selection has matched in the inputs so far. They may be read in parallel.
#[derive(Clone, Debug)]
pub struct Matches(Arc<Mutex<Search>>);

impl Matches {
    /// Nothing of `selection` has matched yet.
    pub fn new(selection: &Selection) -> Self {
        let search = Search { unmatched: selection.clone(), ..Search::default() };
        Self(Arc::new(Mutex::new(search)))
    }

    fn search(&self) -> MutexGuard<'_, Search> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks among the processes and threads of `events`, now and as more turn up.
    pub fn watch_events<'a>(&self, events: Events<'a>) -> Events<'a> {
        self.search().look_in(&events.tables);
        let mut threads = events.tables.threads.values().len();
        let matches = self.clone();
        events.edited(move |tables, _| {
            if tables.threads.values().len() > threads {
                threads = tables.threads.values().len();
                matches.search().look_in(tables);
            }
            Ok(())
        })
    }

    /// Looks among the processes and threads of `samples`, once all are read.
    pub fn watch_samples<'a>(&self, samples: Samples<'a>) -> Samples<'a> {
        let source =
            Box::new(Watched { source: samples.source, matches: self.clone(), any_rows: false });
        Samples { source, ..samples }
    }

    /// Refuses a name or command line that matched nothing. Those are known before the first
    /// event, while an id with no record of its own turns up with its events.
    pub fn check_names(&self) -> Result<()> {
        self.search().check_names()
    }

    /// Refuses any part that matched nothing, unless there was nothing to look in.
    pub fn check(&self) -> Result<()> {
        self.search().check()
    }
}

struct Watched<'a> {
    source: Box<dyn SampleSource + 'a>,
    matches: Matches,
    any_rows: bool,
}

impl SampleSource for Watched<'_> {
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        let has_more = self.source.read(tables, ledger, rows)?;
        self.any_rows |= !rows.is_empty();
        if !has_more && self.any_rows {
            self.matches.search().look_in(tables);
        }
        Ok(has_more)
    }
}

#[derive(Debug, Default)]
struct Search {
    /// The parts of the selection that have matched nothing yet.
    unmatched: Selection,
    /// What there was to choose from.
    names: BTreeSet<String>,
    tids: BTreeSet<u32>,
    has_looked: bool,
}

impl Search {
    fn look_in(&mut self, tables: &Tables) {
        self.has_looked = true;
        let unmatched = &mut self.unmatched;
        let processes = || tables.processes.iter().map(|(_, process)| process);
        unmatched.processes.retain(|it| !processes().any(|process| process.is_called(it, tables)));
        unmatched.command_line.take_if(|it| processes().any(|process| process.runs(it, tables)));
        let tids = || tables.threads.iter().filter_map(|(_, thread)| thread.tid);
        unmatched.threads.retain(|&wanted| !tids().any(|tid| tid == wanted));
        if !unmatched.processes.is_empty() {
            let named = tables.processes.iter().filter(|(_, process)| !process.name.is_none());
            self.names.extend(named.map(|(id, _)| tables.process_title(id)));
        }
        if !unmatched.threads.is_empty() {
            self.tids.extend(tids());
        }
    }

    fn check_names(&self) -> Result<()> {
        let mut names = self.unmatched.processes.iter().filter(|it| it.parse::<u32>().is_err());
        if let Some(name) = names.next() {
            return Err(self.no_process(name));
        }
        match &self.unmatched.command_line {
            Some(text) => {
                let cause = format!("`{text}` matches no process by its command line");
                let error = Error::Setting { setting: Setting::CommandLine, cause };
                Err(error.advise(Setting::Info.advice().so("to list them")))
            }
            None => Ok(()),
        }
    }

    fn check(&self) -> Result<()> {
        if !self.has_looked {
            return Ok(());
        }
        self.check_names()?;
        if let Some(pid) = self.unmatched.processes.first() {
            return Err(self.no_process(pid));
        }
        let Some(tid) = self.unmatched.threads.first() else { return Ok(()) };
        let typed = tid.to_string();
        let nearest = nearest(&typed, self.tids.iter().map(u32::to_string));
        Err(Error::NoMatch { setting: Setting::Thread, typed, noun: "thread", nearest })
    }

    fn no_process(&self, typed: &str) -> Error {
        let nearest = nearest(typed, &self.names);
        Error::NoMatch { setting: Setting::Process, typed: typed.into(), noun: "process", nearest }
    }
}
