//! Spells the names of processes as their files do.
//!
//! A process record has the name in the machine's code page, which the trace does not record, and
//! with `?` for a character that the code page lacks. The path of the executable and the command
//! line have the same name in UTF-16.

use stackpipe_model::file_name;

use crate::blobs::Blobs;
use crate::definitions::{SpanRecord, TaskRecord};
use crate::form::Form;

/// The name of `process`. `images` are the records of the images that it had.
pub(crate) fn process_name<'a>(
    process: &TaskRecord,
    images: impl Iterator<Item = &'a SpanRecord>,
    blobs: &Blobs,
) -> String {
    let recorded = blobs.text(process.name);
    if blobs.form(process.name) != Form::Ansi {
        return recorded;
    }
    let Some(first_unsure) = recorded.find(is_unsure) else { return recorded };
    // Nothing after that can be compared: a character can take two bytes, and the name can be cut.
    let is_same_name = |name: &str| {
        let Some((start, rest)) = name.split_at_checked(first_unsure) else { return false };
        start.eq_ignore_ascii_case(&recorded[..first_unsure]) && rest.starts_with(is_unsure)
    };
    let command_line = blobs.text(process.text);
    let command = file_name(first_argument(&command_line));

    let mut images: Vec<_> = images.collect();
    images.sort_by_key(|image| (image.time, image.start));
    let mut names: Vec<String> =
        images.iter().map(|image| file_name(&blobs.text(image.name)).into()).collect();
    names.retain(|name| is_same_name(name) && !name.to_lowercase().ends_with(".dll"));
    // A process also maps the executables of its children.
    let is_command = |name: &&String| {
        let name = name.to_lowercase();
        [name.as_str(), name.trim_end_matches(".exe")].contains(&command.to_lowercase().as_str())
    };
    match names.iter().find(is_command).or(names.first()) {
        Some(name) => name.clone(),
        None if is_same_name(command) => command.into(),
        None => recorded,
    }
}

fn is_unsure(character: char) -> bool {
    !character.is_ascii() || character == '?'
}

/// The program that `command_line` runs.
pub fn first_argument(command_line: &str) -> &str {
    let mut arguments = match command_line.strip_prefix('"') {
        Some(quoted) => quoted.split('"'),
        None => command_line.split(' '),
    };
    arguments.next().unwrap_or_default()
}
