//! Reads `{"StackSource": {"Samples": [{"Time": 1.5, "Metric": 2, "Stack": ["leaf", "root"]}]}}`.

use serde::Deserialize;
use serde_json::value::RawValue;
use stackpipe_model::{Place, Result, StackId, Tables};

use super::invalid;
use super::read::SavedSample;
use crate::collect::{check_depth, check_entries, frame};
use crate::json::{self, Text};
use crate::limits::WHOLE_FILE_SAMPLES;
use crate::memo::FrameMemo;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StackFile<'a> {
    #[serde(borrow)]
    stack_source: Option<StackSource<'a>>,
    /// The JSON can have the same outer element as the XML.
    #[serde(borrow)]
    stack_window: Option<StackWindow<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StackWindow<'a> {
    #[serde(borrow)]
    stack_source: StackSource<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StackSource<'a> {
    #[serde(borrow)]
    samples: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct JsonSample<'a> {
    #[serde(borrow)]
    time: Option<&'a RawValue>,
    #[serde(borrow)]
    metric: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "json::table")]
    stack: Vec<Text<'a>>,
}

/// The samples of `text`, with stacks of plain names in `tables`.
pub(super) fn samples(text: &str, tables: &mut Tables) -> Result<Vec<SavedSample<StackId>>> {
    let file: StackFile =
        serde_json::from_str(text).map_err(|error| invalid(Place::Whole, error))?;
    let source = file.stack_source.or(file.stack_window.map(|window| window.stack_source));
    let source = source.ok_or_else(|| invalid(Place::Whole, "it has no StackSource"))?;
    let mut samples = Vec::new();
    let mut frames = FrameMemo::default();
    let read = json::each_entry(source.samples.get(), |sample: JsonSample| {
        check_depth(sample.stack.len(), Place::Whole)?;
        let mut stack = StackId::NONE;
        for Text(name) in sample.stack.iter().rev() {
            let frame = frames.get_or(name, || frame(tables, name));
            stack = tables.stacks.push(stack, frame);
        }
        // Numbers may be in quotes.
        let [time, metric] =
            [sample.time, sample.metric].map(|raw| Some(raw?.get().trim_matches('"')));
        samples.push(
            SavedSample::parse(stack, time, metric).map_err(|cause| Place::Whole.invalid(cause))?,
        );
        check_entries(samples.len(), WHOLE_FILE_SAMPLES)
    });
    read.map_err(|error| {
        invalid(Place::Whole, format!("sample {}: {error} of the list", samples.len() + 1))
    })?;
    Ok(samples)
}
