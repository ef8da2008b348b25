//! Takes the names of other processes out of the `waker` labels of samples that are cut late.

use hashbrown::HashMap;
use stackpipe_model::{
    Label, LabelValue, LabelsId, Ledger, Result, Rows, SampleSource, Samples, Selected, Selection,
    Tables,
};

/// `samples` in which a waker outside `selection` has only its ids, as if the selection had been
/// given to the tool that read the trace.
pub fn withhold_wakers<'a>(samples: Samples<'a>, selection: &Selection) -> Samples<'a> {
    if !selection.limits_processes() {
        return samples;
    }
    let selected = Selected::new(std::slice::from_ref(selection));
    let source = Box::new(Nameless { source: samples.source, selected, sets: HashMap::new() });
    Samples { source, ..samples }
}

struct Nameless<'a> {
    source: Box<dyn SampleSource + 'a>,
    selected: Selected,
    /// What each set of labels becomes.
    sets: HashMap<LabelsId, LabelsId>,
}

impl SampleSource for Nameless<'_> {
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        let has_more = self.source.read(tables, ledger, rows)?;
        for sample in &mut rows.samples {
            let set = self.sets.entry(sample.labels);
            sample.labels =
                *set.or_insert_with(|| without_others(sample.labels, &mut self.selected, tables));
        }
        Ok(has_more)
    }
}

fn without_others(set: LabelsId, selected: &mut Selected, tables: &mut Tables) -> LabelsId {
    let mut labels = tables.labels[set].clone();
    for Label { key, value } in &mut labels {
        let LabelValue::Text(title) = value else { continue };
        if &tables.texts[*key] != "waker" {
            continue;
        }
        let waker = &tables.texts[*title];
        let is_own = tables.processes.iter().any(|(process, _)| {
            selected.process(tables, process) && waker.starts_with(&tables.process_title(process))
        });
        if !is_own && let Some(nameless) = ids_alone(waker) {
            *title = tables.texts.intern(&nameless);
        }
    }
    tables.label_set(labels)
}

/// `app.exe (40) render (44)` as `Process (40) Thread (44)`; none for a title without ids.
fn ids_alone(title: &str) -> Option<String> {
    let in_brackets = title.split('(').skip(1).filter_map(|rest| rest.split_once(')'));
    let mut ids = in_brackets.filter_map(|(id, _)| id.parse::<u32>().ok());
    let pid = ids.next()?;
    let tid = ids.last().map_or("?".into(), |tid| tid.to_string());
    Some(format!("Process ({pid}) Thread ({tid})"))
}
