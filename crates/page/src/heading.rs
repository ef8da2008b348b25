//! What a page says of itself.

use serde::Serialize;
use serde_json::{Value, json};
use stackpipe_model::{Ledger, Note, file_name};
use stackpipe_text::escape::printable;

/// Where a page comes from, and what was found.
#[derive(Debug)]
pub struct Heading<'a> {
    /// A title in place of the names of the inputs.
    pub title: Option<String>,
    /// The paths of the inputs. The page shows no folder.
    pub inputs: Vec<String>,
    /// The flags that shaped the data. The page's command repeats them.
    pub flags: Vec<Flag>,
    /// None where nothing was looked for. Each has the keys of the JSON report, and `link`: the
    /// fragment of the address that shows it.
    pub findings: Option<Vec<Value>>,
    /// The whole report as text; may be empty.
    pub report: String,
    /// What was lost or is in doubt.
    pub ledger: &'a Ledger,
}

/// One flag of a command for the reader to paste.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Flag {
    /// Without the dashes.
    pub name: String,
    /// None for a switch.
    pub value: Option<String>,
}

impl Heading<'_> {
    pub(crate) fn to_json(&self) -> Value {
        let inputs = self.inputs.iter().map(|path| printable(file_name(path)));
        json!({
            "title": self.title.as_deref().map(printable),
            "inputs": inputs.collect::<Vec<_>>(),
            "flags": self.flags,
            "findings": self.findings,
            "report": self.report,
            "warnings": warnings(self.ledger),
            "if_empty": self.ledger.if_empty.iter().map(worded).collect::<Vec<_>>(),
        })
    }
}

/// What `ledger` warns of.
pub(crate) fn warnings(ledger: &Ledger) -> Vec<String> {
    ledger.unread.iter().chain(&ledger.warnings).map(worded).collect()
}

/// The advice is left out, since it is for whoever ran the tool.
fn worded(note: &Note) -> String {
    let input = file_name(&note.input).into();
    printable(&Note { input, advice: Vec::new(), ..note.clone() }.to_string()).into()
}
