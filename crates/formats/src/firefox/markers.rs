//! What markers say, and the schemas by which the viewer shows their fields.

use hashbrown::HashMap;
use serde_json::{Map, Value, json};
use stackpipe_model::{TextId, Texts};

use super::Category;

/// JavaScript rounds larger integers.
const LARGEST_EXACT: u64 = 1 << 53;
/// The keys that mean something to the viewer in any marker.
const RESERVED_KEYS: [&str; 6] = ["type", "cause", "innerWindowID", "startTime", "endTime", "name"];

/// What a marker says, apart from where and when.
#[derive(Clone, Debug)]
pub struct Marker<'a> {
    /// Markers of one name share a row of the marker chart.
    pub name: &'a str,
    /// Its sort, such as `gc`.
    pub kind: &'static str,
    /// What the chart groups it under.
    pub category: Category,
    /// Names and values. The first is what the chart writes on it.
    pub fields: &'a [(&'a str, FieldValue<'a>)],
}

/// The value of a field of a [`Marker`].
#[derive(Clone, Copy, Debug)]
pub enum FieldValue<'a> {
    /// A whole number.
    Number(i128),
    /// Any text.
    Text(&'a str),
    /// The path of a file, which the viewer can hide when it uploads a profile.
    Path(&'a str),
}

/// Stands for what some markers say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MarkerId {
    pub(super) name: TextId,
    pub(super) category: Category,
    /// In [`Markers::schemas`].
    pub(super) schema: u32,
    /// In [`Markers::payloads`].
    pub(super) payload: TextId,
}

#[derive(Default)]
pub(super) struct Markers {
    /// The fields of markers as JSON objects.
    pub(super) payloads: Texts,
    pub(super) schemas: Vec<Schema>,
    schema_numbers: HashMap<Layout, u32>,
    schemas_of_kind: HashMap<&'static str, usize>,
}

pub(super) struct Schema {
    name: String,
    layout: Layout,
}

/// What markers must have in common to share a schema.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Layout {
    kind: &'static str,
    fields: Vec<FieldLayout>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct FieldLayout {
    key: String,
    label: String,
    format: &'static str,
}

impl Markers {
    pub(super) fn intern(&mut self, marker: &Marker, strings: &mut Texts) -> MarkerId {
        let Marker { kind, category, .. } = *marker;
        let mut payload = Map::new();
        let mut fields = Vec::new();
        for (index, &(label, value)) in marker.fields.iter().enumerate() {
            let is_usable = is_plain_key(label) && !payload.contains_key(label);
            let key = if is_usable { label.into() } else { format!("_{index}") };
            let (format, value) = format_and_json(value);
            payload.insert(key.clone(), value);
            fields.push(FieldLayout { key, label: label.into(), format });
        }
        let layout = Layout { kind, fields };
        let schema = *self.schema_numbers.entry(layout).or_insert_with_key(|layout| {
            let count = self.schemas_of_kind.entry(kind).or_default();
            *count += 1;
            let name = if *count == 1 { kind.into() } else { format!("{kind}-{count}") };
            self.schemas.push(Schema { name, layout: layout.clone() });
            self.schemas.len() as u32 - 1
        });
        payload.insert("type".into(), self.schemas[schema as usize].name.as_str().into());
        let payload = self.payloads.intern(&Value::Object(payload).to_string());
        MarkerId { name: strings.intern(marker.name), category, schema, payload }
    }
}

/// Whether `name` can stand in the templates of a schema, where other signs have a meaning.
fn is_plain_key(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !RESERVED_KEYS.contains(&name)
}

fn format_and_json(value: FieldValue) -> (&'static str, Value) {
    match value {
        FieldValue::Number(number) if number.unsigned_abs() <= LARGEST_EXACT.into() => {
            ("integer", (number as i64).into())
        }
        FieldValue::Number(number) => ("string", number.to_string().into()),
        FieldValue::Text(text) => ("string", text.into()),
        FieldValue::Path(path) => ("file-path", path.into()),
    }
}

impl Schema {
    /// Whether its markers are of one of `kinds`.
    pub(super) fn is_among(&self, kinds: &[&str]) -> bool {
        kinds.contains(&self.layout.kind)
    }

    pub(super) fn to_json(&self, overview_kinds: &[&str]) -> Value {
        let mut display = vec!["marker-chart", "marker-table"];
        display.extend(self.is_among(overview_kinds).then_some("timeline-overview"));
        let fields = self.layout.fields.iter();
        let values: Vec<_> =
            fields.clone().map(|it| format!("{{marker.data.{}}}", it.key)).collect();
        let fields =
            fields.map(|it| json!({"key": it.key, "label": it.label, "format": it.format}));
        json!({
            "name": self.name,
            "display": display,
            "chartLabel": values.first().map_or("{marker.name}", String::as_str),
            "tableLabel": values.join(", "),
            "fields": Vec::from_iter(fields),
        })
    }
}
