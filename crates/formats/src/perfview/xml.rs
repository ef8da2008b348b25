//! Reads the XML. A `Sample` has its frames as text, leaf first, or the `StackID` of a `Stack`, which
//! has a `FrameID` and a `CallerID`.

use std::borrow::Cow;

use hashbrown::HashMap;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use stackpipe_model::{Error, FrameId, Place, Result, StackId, Tables};
use stackpipe_text::{lines_of, trim};

use super::invalid;
use super::read::SavedSample;
use crate::call_nodes::CallNodes;
use crate::collect::{check_depth, check_entries, frame};
use crate::limits::{WHOLE_FILE_ENTRIES, WHOLE_FILE_SAMPLES};
use crate::memo::FrameMemo;

const SOURCE: &[u8] = b"StackSource";

/// The samples of `text`, with stacks of plain names in `tables`.
pub(super) fn samples(text: &str, tables: &mut Tables) -> Result<Vec<SavedSample<StackId>>> {
    let mut reader = XmlReader { text, events: Reader::from_str(text), lists: Lists::default() };
    reader.events.config_mut().expand_empty_elements = true;
    let mut is_in_source = false;
    loop {
        match reader.next()? {
            Event::Start(element) if element.name().as_ref() == SOURCE => is_in_source = true,
            Event::Start(element) if is_in_source => reader.read_element(tables, &element)?,
            // What follows is the state of the viewer.
            Event::End(element) if element.name().as_ref() == SOURCE => break,
            Event::Eof if is_in_source => return Err(reader.invalid("it is cut short")),
            Event::Eof => return Err(invalid(Place::Whole, "it has no StackSource")),
            _ => {}
        }
    }
    reader.lists.resolve(tables)
}

struct XmlReader<'a> {
    text: &'a str,
    events: Reader<&'a [u8]>,
    lists: Lists,
}

/// The lists can come in any order, so ids are looked up last.
#[derive(Default)]
struct Lists {
    frames: HashMap<i64, FrameId>,
    stacks: Vec<NumberedStack>,
    samples: Vec<SavedSample<SampleStack>>,
    names: FrameMemo,
}

struct NumberedStack {
    id: i64,
    frame: i64,
    caller: i64,
}

enum SampleStack {
    Numbered(i64),
    Spelled(StackId),
}

impl<'a> XmlReader<'a> {
    fn next(&mut self) -> Result<Event<'a>> {
        self.events.read_event().map_err(|error| self.invalid(error))
    }

    fn invalid(&self, cause: impl std::fmt::Display) -> Error {
        let read = self.text.bytes().take(self.events.buffer_position() as usize);
        invalid(Place::Line(1 + read.filter(|&byte| byte == b'\n').count() as u64), cause)
    }

    fn read_element(&mut self, tables: &mut Tables, element: &BytesStart) -> Result<()> {
        match element.name().as_ref() {
            b"Frame" => {
                let [id] = self.attributes(element, ["ID"])?;
                let id = self.id(id)?;
                let name = self.content(element)?;
                self.lists.frames.insert(id, frame(tables, &name));
                check_entries(self.lists.frames.len(), WHOLE_FILE_ENTRIES)
            }
            b"Stack" => {
                let [id, frame, caller] =
                    self.attributes(element, ["ID", "FrameID", "CallerID"])?;
                let stack = NumberedStack {
                    id: self.id(id)?,
                    frame: self.id(frame)?,
                    caller: self.id(caller)?,
                };
                self.lists.stacks.push(stack);
                check_entries(self.lists.stacks.len(), WHOLE_FILE_SAMPLES)
            }
            b"Sample" => {
                let [id, time, metric] = self.attributes(element, ["StackID", "Time", "Metric"])?;
                let frames = self.content(element)?;
                let stack = match trim(&frames) {
                    "" => SampleStack::Numbered(self.id(id)?),
                    frames => SampleStack::Spelled(self.spelled_stack(tables, frames)?),
                };
                let sample =
                    SavedSample::parse(stack, time, metric).map_err(|cause| self.invalid(cause))?;
                self.lists.samples.push(sample);
                check_entries(self.lists.samples.len(), WHOLE_FILE_SAMPLES)
            }
            _ => Ok(()),
        }
    }

    /// The values of the attributes called `names`, which hold numbers.
    fn attributes<'e, const N: usize>(
        &self,
        element: &'e BytesStart,
        names: [&str; N],
    ) -> Result<[Option<&'e str>; N]> {
        let mut values = [None; N];
        // The check for repeated names takes quadratic time.
        for attribute in element.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| self.invalid(error))?;
            let index = names.iter().position(|name| name.as_bytes() == attribute.key.as_ref());
            if let (Some(index), Cow::Borrowed(value)) = (index, attribute.value) {
                values[index] = str::from_utf8(value).ok();
            }
        }
        Ok(values)
    }

    /// -1 stands for none.
    fn id(&self, text: Option<&str>) -> Result<i64> {
        text.map_or(Ok(-1), |text| {
            text.trim().parse().map_err(|_| self.invalid("an id is no number"))
        })
    }

    /// The text up to the end of `element`.
    fn content(&mut self, element: &BytesStart) -> Result<Cow<'a, str>> {
        let mut text = Cow::Borrowed("");
        loop {
            let part = match self.next()? {
                Event::Text(part) => part.decode().map_err(|error| self.invalid(error))?,
                Event::CData(part) => part.decode().map_err(|error| self.invalid(error))?,
                Event::GeneralRef(name) => {
                    let entity = format!("&{};", String::from_utf8_lossy(&name));
                    let text = quick_xml::escape::unescape(&entity)
                        .map_err(|error| self.invalid(error))?;
                    text.into_owned().into()
                }
                Event::End(_) => return Ok(text),
                Event::Eof => return Err(self.invalid("it is cut short")),
                Event::Start(_) => {
                    let name = String::from_utf8_lossy(element.name().into_inner());
                    return Err(
                        self.invalid(format!("a {name} holds an element; write `<` as `&lt;`"))
                    );
                }
                _ => continue,
            };
            text += part;
        }
    }

    fn spelled_stack(&mut self, tables: &mut Tables, frames: &str) -> Result<StackId> {
        let names: Vec<_> = lines_of(frames).map(trim).filter(|name| !name.is_empty()).collect();
        check_depth(names.len(), Place::Whole)?;
        let mut stack = StackId::NONE;
        for name in names.into_iter().rev() {
            let frame = self.lists.names.get_or(name, || frame(tables, name));
            stack = tables.stacks.push(stack, frame);
        }
        Ok(stack)
    }
}

impl Lists {
    fn resolve(self, tables: &mut Tables) -> Result<Vec<SavedSample<StackId>>> {
        let mut nodes = CallNodes::default();
        for NumberedStack { id, frame, caller } in self.stacks {
            // A stack without its frame is an error only once a sample uses it.
            if let Some(&frame) = self.frames.get(&frame) {
                nodes.add(id, frame, (caller >= 0).then_some(caller))?;
            }
        }
        let resolve = |sample: SavedSample<SampleStack>| {
            let stack = match sample.stack {
                SampleStack::Spelled(stack) => stack,
                SampleStack::Numbered(..0) => StackId::NONE,
                SampleStack::Numbered(id) => nodes.stack(&mut tables.stacks, id)?,
            };
            Ok(sample.with_stack(stack))
        };
        self.samples.into_iter().map(resolve).collect()
    }
}
