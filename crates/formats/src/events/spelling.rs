//! The values of fields as plain text.

use std::fmt::Write;

use stackpipe_fields::Value;
use stackpipe_model::units;

use super::value_names::ValueNames;

/// Appends `value`, by its name if `names` has one. Text is appended as it is, unescaped.
pub(super) fn spell(value: &Value, names: Option<ValueNames>, out: &mut String) {
    if let Some(names) = names
        && let Some(number) = bits(value)
        && names.append(number, out)
    {
        return;
    }
    // A string takes every write.
    let _ = match value {
        Value::Unsigned(number) => out.write_str(itoa::Buffer::new().format(*number)),
        Value::Signed(number) => out.write_str(itoa::Buffer::new().format(*number)),
        Value::Hex(number) => write!(out, "{number:#x}"),
        Value::Bool(truth) => write!(out, "{truth}"),
        Value::Float(number) => write!(out, "{number}"),
        Value::Text(text) => out.write_str(text),
        Value::FileTime(time) => match units::filetime_to_unix_ns(*time) {
            Some(time) => out.write_str(&units::timestamp(time)),
            None => write!(out, "{time}"),
        },
        Value::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}")),
        // The elements of an array are never arrays, so this goes one level deep.
        Value::Array(values) => {
            out.push('[');
            for (at, value) in values.iter().enumerate() {
                if at > 0 {
                    out.push(',');
                }
                spell(value, None, out);
            }
            out.write_char(']')
        }
    };
}

/// The number that has a name. A status is signed in some events, and not in others.
fn bits(value: &Value) -> Option<u32> {
    match *value {
        Value::Signed(number) => i32::try_from(number).ok().map(i32::cast_unsigned),
        _ => u32::try_from(value.as_u64()?).ok(),
    }
}
