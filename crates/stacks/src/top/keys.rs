//! The keys of a ranking, and the value that each has in a row.

use hashbrown::HashMap;
use stackpipe_model::{NameStyle, Profile, Result, TextId, Texts};

use crate::rewrite::FrameNames;
use crate::transform::by::{By, Origins, module_of};

/// Splits the samples of a profile by the keys that are no frames, and spells all keys.
pub(super) struct RowKeys<'a> {
    keys: &'a [By],
    /// For each sample, its index in `groups`. Empty if there is only one key.
    group_of: Vec<u32>,
    /// The value of each key; none where it is the frame's.
    groups: Vec<Vec<TextId>>,
    /// The value of each key that is the frame's, by the name of the frame.
    frames: HashMap<TextId, Vec<TextId>>,
}

impl<'a> RowKeys<'a> {
    /// A lone key needs nothing: it is what the frames of `profile` stand for.
    pub fn new(
        keys: &'a [By],
        profile: &Profile,
        names: &mut FrameNames,
        style: NameStyle,
    ) -> Result<Self> {
        let mut found =
            Self { keys, group_of: Vec::new(), groups: Vec::new(), frames: HashMap::new() };
        if keys.len() < 2 {
            return Ok(found);
        }
        let origins = Origins::of(profile, keys)?;
        let mut numbers = HashMap::new();
        let mut group_of_origin = Vec::new();
        for origin in &origins.distinct {
            let values = origin.charged(keys).map(|value| names.texts.intern(value)).collect();
            group_of_origin.push(*numbers.entry(values).or_insert_with_key(|values: &Vec<_>| {
                found.groups.push(values.clone());
                found.groups.len() as u32 - 1
            }));
        }
        found.group_of = origins.of_rows.iter().map(|&at| group_of_origin[at as usize]).collect();

        let tables = &profile.tables;
        let finest = By::finest_frame(keys);
        for id in profile.used_frames() {
            let frame = tables.frames[id];
            let name = names.id(id);
            let value = |key: &By| match key {
                By::Module if finest != Some(key) => {
                    names.texts.intern(&module_of(tables, frame, style))
                }
                By::Function if keys.contains(&By::Line) => {
                    let style = NameStyle { lines: false, ..style };
                    names.texts.intern(&tables.frame_name(&frame, style))
                }
                _ => name,
            };
            found.frames.entry(name).or_insert_with(|| keys.iter().map(value).collect());
        }
        Ok(found)
    }

    /// The group of sample number `row`.
    pub fn group(&self, row: usize) -> u32 {
        self.group_of.get(row).copied().unwrap_or(0)
    }

    /// The value of each key for the frame called `name` in `group`; none if there is one key.
    pub fn values(&self, group: u32, name: TextId) -> Vec<TextId> {
        let Some(of_group) = self.groups.get(group as usize) else { return Vec::new() };
        let of_frame = self.frames.get(&name);
        let value = |(index, key): (usize, &By)| match key {
            By::Origin(_) => of_group[index],
            _ => of_frame.map_or(name, |values| values[index]),
        };
        self.keys.iter().enumerate().map(value).collect()
    }

    /// The name of a row that has no frame: its `values`, joined as in folded text.
    pub fn joined_name(&self, values: &[TextId], names: &mut Texts) -> Option<TextId> {
        if values.is_empty() || By::finest_frame(self.keys).is_some() {
            return None;
        }
        let values: Vec<_> = values.iter().map(|&value| &names[value]).collect();
        let joined = values.join(";");
        Some(names.intern(&joined))
    }
}
