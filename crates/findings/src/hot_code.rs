//! Says in a sentence or two where some CPU samples fell.
//!
//! The shares are those that `stack-top` gives as "Self %" and "Total %" for the same samples.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use stackpipe_model::{
    FrameId, FrameKind, NameStyle, NoteKind, Setting, StackId, Tables, ThreadId, Window, entry,
    units,
};

use crate::Finding;
use crate::evidence::Evidence;

/// The most functions that are named as the hottest, and the least share of any but the first.
const HOTTEST: usize = 3;
const NOTABLE_SHARE: f64 = 0.05;

/// The samples of some threads in a window.
#[derive(Clone, Debug)]
pub(crate) struct CodeScope {
    pub(crate) threads: Vec<ThreadId>,
    pub(crate) window: Window,
}

/// Ends the causes of each finding that has a scope. Only the frames in those are symbolized.
pub(crate) fn add_to_causes(findings: &mut [Finding], evidence: &mut Evidence) {
    let stacks_of = |finding: &Finding| match &finding.code {
        Some(scope) => weighted_stacks(scope, evidence),
        None => Vec::new(),
    };
    let stacks: Vec<_> = findings.iter().map(stacks_of).collect();
    let frames = frames_in(stacks.iter().flatten().map(|it| it.stack), evidence.tables);
    evidence.name(&frames);

    let functions = Functions::new(&frames, evidence.tables);
    let mut unnamed = Vec::new();
    for (finding, stacks) in findings.iter_mut().zip(&stacks) {
        let ranking = Ranking::new(stacks, &functions, evidence.tables);
        let hottest = ranking.hottest();
        let mut callers = ranking.callers(stacks, evidence.tables);
        callers.retain(|caller| !hottest.contains(caller));
        finding.causes.extend(ranking.sentence("Hottest code", &hottest, &ranking.own));
        finding.causes.extend(ranking.sentence("Most of it runs under", &callers, &ranking.total));
        let hottest = hottest.first().map(|&function| &functions.all[function]);
        unnamed.extend(hottest.filter(|it| it.is_unnamed).map(|it| it.module.as_str()));
    }
    unnamed.sort_unstable();
    unnamed.dedup();
    if !unnamed.is_empty() {
        let text = format!("the hottest code has no function names ({})", unnamed.join(", "));
        let note = NoteKind::Unnamed.note(text);
        evidence.ledger.warn(
            note.advise(Setting::Symbols.to("DIR").so("for your own PDBs"))
                .advise(Setting::MicrosoftSymbols.advice().so("for those of Windows")),
        );
    }
}

#[derive(Clone, Copy)]
struct WeightedStack {
    stack: StackId,
    samples: i64,
}

fn weighted_stacks(scope: &CodeScope, evidence: &Evidence) -> Vec<WeightedStack> {
    let ticks = scope.threads.iter().flat_map(|&thread| evidence.samples.of(thread, scope.window));
    let mut places = HashMap::new();
    let mut stacks = Vec::new();
    for tick in ticks {
        let place = *places.entry(tick.stack).or_insert(stacks.len());
        if place == stacks.len() {
            stacks.push(WeightedStack { stack: tick.stack, samples: 0 });
        }
        stacks[place].samples += i64::from(tick.count);
    }
    stacks
}

fn frames_in(stacks: impl Iterator<Item = StackId>, tables: &Tables) -> Vec<FrameId> {
    let is_reached = tables.stacks.reached_from(stacks);
    let mut is_used = vec![false; tables.frames.values().len()];
    for stack in tables.stacks.ids().filter(|stack| is_reached[stack.index()]) {
        is_used[tables.stacks.frame(stack).index()] = true;
    }
    tables.frames.iter().map(|(id, _)| id).filter(|id| is_used[id.index()]).collect()
}

/// What frames stand for. The code of a module that has no names is one function.
#[derive(Default)]
struct Functions {
    all: Vec<Function>,
    /// By frame: indexes of `all`, the innermost inlined function first.
    of_frames: Vec<Vec<usize>>,
}

struct Function {
    /// Such as `app!main`, or `app!?`.
    name: String,
    module: String,
    is_unnamed: bool,
}

impl Functions {
    fn new(frames: &[FrameId], tables: &Tables) -> Self {
        let mut functions = Self::default();
        let mut by_name = HashMap::new();
        for &id in frames {
            for frame in tables.expand(id).filter(|frame| frame.kind != FrameKind::Marker) {
                let name = tables.frame_name(&frame, NameStyle::default());
                let index = *by_name.entry(name).or_insert_with_key(|name| {
                    functions.all.push(Function {
                        name: name.clone(),
                        module: name.split_once('!').map_or("", |(module, _)| module).into(),
                        is_unnamed: frame.is_unnamed(),
                    });
                    functions.all.len() - 1
                });
                entry(&mut functions.of_frames, id.index()).insert(0, index);
            }
        }
        functions
    }

    fn leaf_first(&self, stack: StackId, tables: &Tables) -> impl Iterator<Item = usize> {
        let frames = tables.stacks.leaf_first(stack);
        frames.filter_map(|frame| self.of_frames.get(frame.index())).flatten().copied()
    }
}

/// The samples of each function in one scope.
struct Ranking<'a> {
    functions: &'a Functions,
    own: Vec<i64>,
    total: Vec<i64>,
    samples: i64,
}

impl<'a> Ranking<'a> {
    fn new(stacks: &[WeightedStack], functions: &'a Functions, tables: &Tables) -> Self {
        let count = if stacks.is_empty() { 0 } else { functions.all.len() };
        let mut ranking =
            Self { functions, own: vec![0; count], total: vec![0; count], samples: 0 };
        // A function that a stack holds twice counts once.
        let mut last_seen_in = vec![usize::MAX; count];
        for (place, &WeightedStack { stack, samples }) in stacks.iter().enumerate() {
            ranking.samples += samples;
            for (depth, function) in functions.leaf_first(stack, tables).enumerate() {
                if depth == 0 {
                    ranking.own[function] += samples;
                }
                if last_seen_in[function] != place {
                    last_seen_in[function] = place;
                    ranking.total[function] += samples;
                }
            }
        }
        ranking
    }

    /// The functions with the most samples of their own.
    fn hottest(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.own.len()).filter(|&it| self.own[it] > 0).collect();
        order.sort_by_key(|&it| (Reverse(self.own[it]), &self.functions.all[it].name));
        let is_notable = |it: &&usize| self.own[**it] as f64 >= NOTABLE_SHARE * self.samples as f64;
        order.truncate(order.iter().take_while(is_notable).count().clamp(1, HOTTEST));
        order
    }

    /// Of the named functions that most samples lie under, those that tell the most, outermost
    /// first: the two sides of the last call from one module to another, and the innermost.
    fn callers(&self, stacks: &[WeightedStack], tables: &Tables) -> Vec<usize> {
        let all = &self.functions.all;
        let is_common = |&it: &usize| self.total[it] * 2 > self.samples && !all[it].is_unnamed;
        let common = (0..self.total.len()).filter(is_common).count();
        let mut path = Vec::new();
        for weighted in stacks {
            if path.len() == common {
                break;
            }
            let mut seen = HashSet::new();
            let functions = self.functions.leaf_first(weighted.stack, tables).filter(is_common);
            let candidate: Vec<_> = functions.filter(|&function| seen.insert(function)).collect();
            if candidate.len() > path.len() {
                path = candidate;
            }
        }
        let crossing = path.windows(2).find(|call| all[call[0]].module != all[call[1]].module);
        let mut callers: Vec<_> = match crossing {
            Some(call) => vec![path[0], call[0], call[1]],
            None => path.into_iter().take(HOTTEST).collect(),
        };
        callers.dedup();
        callers.reverse();
        callers
    }

    /// `opening`, and then each of `functions` with its share by `weights`.
    fn sentence(&self, opening: &str, functions: &[usize], weights: &[i64]) -> Option<String> {
        if functions.is_empty() {
            return None;
        }
        let with_share = |&index: &usize| {
            let function = &self.functions.all[index];
            let name = match function.module.as_str() {
                "?" if function.is_unnamed => "unknown code",
                module if function.is_unnamed => module,
                _ => &function.name,
            };
            format!("{name} {}", units::percent(weights[index] as f64, self.samples as f64))
        };
        let list: Vec<_> = functions.iter().map(with_share).collect();
        Some(format!("{opening}: {}.", list.join(", ")))
    }
}
