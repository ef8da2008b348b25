//! A question, and the steps that answer it.

use std::io::Write;

use stackpipe_model::{
    Error, Grain, Ledger, Locations, NameStyle, Note, NoteKind, Profile, Reason, Result, Setting,
    Tables,
};
use stackpipe_pipeline::{Input, Pipeline};
use stackpipe_stacks::present::{Presentation, Root, present};
use stackpipe_stacks::transform::{By, Transforms};
use stackpipe_symbols::describe_unnamed;
use stackpipe_views::ViewOptions;

use crate::{Format, Job, Outcome, Target};

/// What to read, select, transform and show. The default has no input, and changes nothing.
#[derive(Default)]
pub struct Query {
    /// The inputs, which add up.
    pub inputs: Vec<Input>,
    /// How to read them, what to select, and where symbols are.
    pub read: Pipeline,
    /// Which samples to make of events.
    pub view: ViewOptions,
    /// The name of the weight to look at; none for the default one.
    pub value: Option<String>,
    /// What to do to the stacks.
    pub transforms: Transforms,
    /// What the names of frames show.
    pub names: NameStyle,
    /// Leave out inlined frames.
    pub no_inlines: bool,
    /// The roots to put above each stack; none for those that suit the output.
    pub group_by: Option<Vec<Root>>,
}

/// A profile, and the weight that a query asked for.
#[derive(Debug)]
pub struct Presented {
    /// In a presented profile, each frame's `function` is its whole name.
    pub profile: Profile,
    /// The index of the weight.
    pub column: usize,
}

impl Query {
    /// The default view of `inputs`, whole.
    pub fn new(inputs: impl IntoIterator<Item = Input>) -> Self {
        Self { inputs: inputs.into_iter().collect(), ..Self::default() }
    }

    /// The answer as a presented profile, whose rows differ only in what `grain` keeps.
    pub fn profile(&self, grain: Grain) -> Result<Presented> {
        self.presented(&self.presentation(&[]), grain)
    }

    /// Runs `job`, and writes its result to `out` in `format`.
    pub fn run(
        &self,
        job: &dyn Job,
        format: Format,
        out: &mut (dyn Write + Send),
    ) -> Result<Outcome> {
        job.run(self, Target { format, out, width: None })
    }

    /// All steps from the inputs to a writer.
    pub(crate) fn presented(&self, how: &Presentation, grain: Grain) -> Result<Presented> {
        let Presented { profile, column } = self.transformed(how, grain)?;
        Ok(Presented { profile: present(profile, how, grain)?, column })
    }

    /// The steps before presenting. Frames still have their modules and addresses.
    pub(crate) fn transformed(&self, how: &Presentation, grain: Grain) -> Result<Presented> {
        // Each step must keep apart what a later one looks at.
        let grain_of_roots = Root::refine(&how.roots, grain);
        let grain_of_transforms = self.transforms.refine(grain_of_roots);

        let profile = self.read.add_up(&self.inputs, &self.view(), grain_of_transforms)?;
        self.name_and_transform(profile, &self.transforms, how, grain_of_roots)
    }

    /// The steps between reading and presenting, with `transforms` in place of its own.
    pub(crate) fn name_and_transform(
        &self,
        mut profile: Profile,
        transforms: &Transforms,
        how: &Presentation,
        grain: Grain,
    ) -> Result<Presented> {
        self.check_idle(&profile.ledger)?;
        self.read.name(&mut profile);
        let column = profile.schema.column(self.value.as_deref())?;
        // Leaves are judged once the rest is done, but before they become roots.
        let inversion = Transforms { invert: transforms.invert, ..Transforms::default() };
        Transforms { invert: false, ..transforms.clone() }.apply(
            &mut profile,
            how,
            column,
            grain,
        )?;
        profile.ledger.warnings.extend(unnamed_weight(&profile, column));
        inversion.apply(&mut profile, how, column, grain)?;
        Ok(Presented { profile, column })
    }

    /// The view, which names wakers if anything here looks at them.
    pub(crate) fn view(&self) -> ViewOptions {
        let waker = Root::Label("waker".into());
        let names_wakers = self.view.names_wakers
            || self.group_by.iter().flatten().any(|root| *root == waker)
            || self.transforms.labels.iter().any(|label| label.key() == "waker")
            || self.transforms.by.contains(&By::Origin(waker));
        ViewOptions { names_wakers, ..self.view.clone() }
    }

    /// How frames are shown. `default_roots` serve unless roots were chosen, or a process or label
    /// is among the keys of a frame.
    pub(crate) fn presentation(&self, default_roots: &[Root]) -> Presentation {
        let has_origins = self.transforms.by.iter().any(|key| key.root().is_some());
        let default_roots = if has_origins { &[] } else { default_roots };
        Presentation {
            style: NameStyle {
                lines: self.names.lines || self.transforms.by.contains(&By::Line),
                ..self.names
            },
            no_inlines: self.no_inlines,
            locations: Locations::Dropped,
            roots: self.group_by.as_deref().unwrap_or(default_roots).to_vec(),
        }
    }

    /// Refuses to keep the idle thread if an earlier tool has left it out.
    pub(crate) fn check_idle(&self, ledger: &Ledger) -> Result<()> {
        if self.view.idle && ledger.dropped.contains_key(&Reason::Idle) {
            let cause =
                "comes too late for these samples; give it to the tool that reads the trace";
            return Err(Error::Setting { setting: Setting::Idle, cause: cause.into() });
        }
        Ok(())
    }
}

/// The warning about the weight in `column` whose leaves have no name, if there is enough of it.
pub(crate) fn unnamed_weight(profile: &Profile, column: usize) -> Option<Note> {
    let note = NoteKind::Unnamed.note(describe_unnamed(profile, column)?);
    // No PDB names the code of another system, such as what perf could not name.
    let Tables { modules, texts, .. } = &profile.tables;
    if modules.iter().all(|(_, module)| texts[module.path].starts_with(['/', '['])) {
        return Some(note);
    }
    Some(
        note.advise(Setting::Symbols.to("DIR").so("for your own PDBs"))
            .advise(Setting::MicrosoftSymbols.advice().so("for those of Windows"))
            .advise(Setting::Verbose.advice().so("to see the search")),
    )
}
