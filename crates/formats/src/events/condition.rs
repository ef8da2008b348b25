//! Keeps the events whose fields meet conditions, such as `Size>4096`.

use std::cmp::Ordering;
use std::str::FromStr;

use regex::{Regex, RegexBuilder};
use stackpipe_fields::{Count, FieldType, Value};
use stackpipe_model::{Error, EventBatch, EventType, Result, Tables, nearest};

use super::fields::{EventValues, FieldSource, NamedField, field_called, require_field};
use super::spelling::spell;
use super::value_names::ValueNames;

/// A test of one field: its name, a comparison and a value.
#[derive(Clone, Debug)]
pub struct Condition {
    field: String,
    comparison: Comparison,
    operand: String,
    number: Option<Number>,
    /// The operand as a pattern of text.
    pattern: Regex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Contains,
    Lacks,
}

/// A sign that begins with another comes before it.
const SIGNS: [(&str, Comparison); 9] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("!~", Comparison::Lacks),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("=", Comparison::Equal),
    ("~", Comparison::Contains),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

impl Comparison {
    fn is_search(self) -> bool {
        matches!(self, Self::Contains | Self::Lacks)
    }

    fn is_order(self) -> bool {
        matches!(self, Self::Less | Self::AtMost | Self::Greater | Self::AtLeast)
    }

    fn holds_for(self, order: Ordering) -> bool {
        match self {
            Self::Equal | Self::Contains => order.is_eq(),
            Self::Unequal | Self::Lacks => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }
}

/// Whole numbers stay whole, since a float cannot tell two addresses apart.
#[derive(Clone, Copy, Debug)]
enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    fn parse(text: &str) -> Option<Self> {
        if let Some(hex) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            return u64::from_str_radix(hex, 16).ok().map(|number| Self::Whole(number.into()));
        }
        if let Ok(number) = text.parse() {
            return Some(Self::Whole(number));
        }
        text.parse().ok().filter(|number: &f64| number.is_finite()).map(Self::Real)
    }

    fn of(value: &Value) -> Option<Self> {
        match *value {
            Value::Unsigned(number) | Value::Hex(number) => Some(Self::Whole(number.into())),
            Value::Signed(number) => Some(Self::Whole(number.into())),
            Value::Bool(truth) => Some(Self::Whole(truth.into())),
            Value::Float(number) => Some(Self::Real(number)),
            // In xperf text, every field is text.
            Value::Text(ref text) => Self::parse(text.trim()),
            Value::FileTime(_) | Value::Bytes(_) | Value::Array(_) => None,
        }
    }

    fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Whole(left), Self::Whole(right)) => Some(left.cmp(&right)),
            _ => self.real().partial_cmp(&other.real()),
        }
    }

    fn real(self) -> f64 {
        match self {
            Self::Whole(number) => number as f64,
            Self::Real(number) => number,
        }
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let wrong = || {
            "give a field, one of = != < <= > >= ~ !~, and a value, such as 'Size>4096'; a shell \
             needs the quotes"
                .to_owned()
        };
        let (field, rest) = text.split_at(text.find(['=', '!', '<', '>', '~']).ok_or_else(wrong)?);
        let (sign, comparison) =
            SIGNS.into_iter().find(|(sign, _)| rest.starts_with(sign)).ok_or_else(wrong)?;
        let operand = rest[sign.len()..].trim();
        let lacks_operand = operand.is_empty() && comparison.is_order();
        if field.trim().is_empty() || lacks_operand || operand.starts_with(['=', '<', '>']) {
            return Err(wrong());
        }
        let unquoted = |quote| operand.strip_prefix(quote)?.strip_suffix(quote);
        let operand = ['"', '\''].into_iter().find_map(unquoted).unwrap_or(operand);
        let mut pattern = Vec::from_iter(operand.split('*').map(regex::escape)).join(".*");
        if !comparison.is_search() {
            pattern = format!("^{pattern}$");
        }
        let pattern =
            RegexBuilder::new(&pattern).case_insensitive(true).dot_matches_new_line(true).build();
        Ok(Self {
            field: field.trim().into(),
            comparison,
            operand: operand.into(),
            number: if comparison.is_search() { None } else { Number::parse(operand) },
            pattern: pattern.map_err(|_| "the value is too long")?,
        })
    }
}

impl Condition {
    /// `text` is scratch space.
    fn holds_for(&self, value: &Value, names: Option<ValueNames>, text: &mut String) -> bool {
        if let Some(operand) = self.number {
            return match Number::of(value).and_then(|number| number.compare(operand)) {
                Some(order) => self.comparison.holds_for(order),
                None => self.comparison == Comparison::Unequal,
            };
        }
        text.clear();
        spell(value, names, text);
        let order = if self.comparison.is_order() {
            text.as_str().cmp(&self.operand)
        } else if self.pattern.is_match(text) {
            Ordering::Equal
        } else {
            Ordering::Less
        };
        self.comparison.holds_for(order)
    }

    /// Refuses a condition that would silently fail for every event, as with `Size>4KB`.
    fn check(&self, chosen: &[&EventType]) -> Result<()> {
        require_field(chosen, &self.field)?;
        if self.number.is_some() {
            return Ok(());
        }
        let mut known_names = Vec::new();
        for event_type in chosen {
            let Some(field) = field_called(event_type, &self.field) else { continue };
            if !is_number(event_type, field) {
                return Ok(());
            }
            known_names
                .extend(ValueNames::of(event_type, field.name).iter().flat_map(|it| it.all()));
        }
        let Self { field, operand, .. } = self;
        if known_names.is_empty() || self.comparison.is_order() {
            let cause = if self.comparison.is_search() {
                format!("the field `{field}` is a number, so compare it with =, < or >")
            } else {
                format!("the field `{field}` is a number, and `{operand}` is none")
            };
            return Err(Error::Refused(cause));
        }
        let is_name = |part: &str| known_names.iter().any(|it| it.eq_ignore_ascii_case(part));
        if known_names.iter().any(|name| self.pattern.is_match(name))
            || operand.split('|').all(is_name)
        {
            return Ok(());
        }
        let near = nearest(operand, known_names).join(", ");
        Err(Error::Refused(format!(
            "the field `{field}` has no value called `{operand}`; the nearest are {near}"
        )))
    }
}

fn is_number(event_type: &EventType, field: NamedField) -> bool {
    use FieldType::{Float, Hex, Port, Signed, Unsigned};
    match field.source {
        FieldSource::Payload(at) => {
            let field = &event_type.fields[at];
            field.count == Count::One
                && matches!(field.field_type, Unsigned(_) | Signed(_) | Hex(_) | Float(_) | Port)
        }
        FieldSource::FileName => false,
        FieldSource::Duration => true,
    }
}

/// The field that a condition tests in events of one type.
struct TestedField {
    source: FieldSource,
    names: Option<ValueNames>,
}

/// Judges the events of one recording. An event that lacks a tested field fails.
pub struct FieldFilter {
    conditions: Vec<Condition>,
    /// By event type, a field for each condition; none if the type lacks one.
    tested: Vec<Option<Vec<TestedField>>>,
}

impl FieldFilter {
    /// The filter for all of `conditions`, which must make sense for some of the `chosen` types.
    pub fn new(conditions: &[Condition], tables: &Tables, chosen: &[&EventType]) -> Result<Self> {
        conditions.iter().try_for_each(|condition| condition.check(chosen))?;
        let tested_in = |event_type: &EventType| {
            let tested = |condition: &Condition| {
                let NamedField { name, source } = field_called(event_type, &condition.field)?;
                Some(TestedField { source, names: ValueNames::of(event_type, name) })
            };
            conditions.iter().map(tested).collect()
        };
        let tested = tables.event_types.values().iter().map(tested_in).collect();
        Ok(Self { conditions: conditions.to_vec(), tested })
    }

    /// Removes the events that fail.
    pub fn retain(&self, tables: &Tables, batch: &mut EventBatch) {
        let mut events = std::mem::take(&mut batch.events);
        let mut values = EventValues::default();
        let mut text = String::new();
        events.retain(|event| {
            let Some(Some(tested)) = self.tested.get(event.event_type.index()) else {
                return false;
            };
            values.decode(tables, event, batch.payload(event));
            self.conditions.iter().zip(tested).all(|(condition, field)| {
                let value = values.get(field.source);
                value.is_some_and(|value| condition.holds_for(value, field.names, &mut text))
            })
        });
        batch.events = events;
    }
}
