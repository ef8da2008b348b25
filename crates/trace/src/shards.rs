//! Resolves the wanted stacks between the passes, on all cores.
//!
//! The stacks are cut into shards, process by process, so that the frames of one shard fit the
//! CPU's cache. Each is resolved into tables of its own, which are then appended to those of the
//! recording. Neither the shards nor their order depend on the number of threads, so no id does.
//!
//! A stack stays raw if only its event tells its process, or if it has no frames. It is resolved
//! when that event asks for it.

use std::io;

use hashbrown::HashMap;
use stackpipe_data::map_in_order;
use stackpipe_model::{ProcessId, Tables};

use crate::code::{Lookups, Scope, ScopeProcess};
use crate::joined::{Candidate, JoinedStack, StackList};
use crate::stack_join::Joined;
use crate::walks::{WalkResolver, WalkRules};

/// The stacks that are worth a shard of their own. Each looks up its frames anew.
const LEAST_SHARD_STACKS: usize = 8192;
/// A process is cut where it has more than its share of the stacks. A stack that repeats is resolved
/// in each shard, so there is one share for so many distinct frames.
const FRAMES_PER_SHARE: usize = 1 << 20;
const FEWEST_SHARES: usize = 4;
const MOST_SHARES: usize = 64;
/// The stacks whose frames are fetched from memory together.
const FETCHED_STACKS: usize = 32;

/// Stacks of one thread that are to be resolved.
struct ShardList<'a> {
    process: ProcessId,
    stacks: &'a mut StackList,
}

/// A process, with its name apart from any tables.
struct NamedProcess {
    process: ScopeProcess,
    name: String,
}

struct ResolvedShard<'a> {
    lists: Vec<ShardList<'a>>,
    tables: Tables,
}

/// Resolves the wanted stacks of `joined` into `tables`.
pub(crate) fn resolve_wanted(
    joined: &mut Joined,
    rules: &WalkRules,
    lookups: Lookups,
    tables: &mut Tables,
) -> io::Result<()> {
    let mut lists = Vec::new();
    let mut processes = HashMap::new();
    for thread in &mut joined.threads {
        let tid = thread.thread.tid;
        for stacks in thread.lists.iter_mut().filter(|stacks| stacks.wanted > 0) {
            let Some(process) = lookups.tasks.process_of_thread(tid, stacks.first_time) else {
                continue;
            };
            processes.entry(process).or_insert_with(|| NamedProcess {
                process: ScopeProcess::new(tables, process),
                name: tables.texts[tables.processes[process].name].into(),
            });
            lists.push(ShardList { process, stacks });
        }
    }
    let frames = rules.raw_stacks.estimated_frames();
    tables.stacks.reserve(frames);
    let resolve = |resolver: &mut Option<WalkResolver>, lists| {
        let resolver =
            resolver.get_or_insert_with(|| WalkResolver::new(rules, &mut Tables::default()));
        resolve_shard(lists, &processes, resolver, lookups)
    };
    map_in_order(into_shards(lists, frames), resolve, |shard| {
        let id_shift = tables.append_stacks(shard.tables);
        for list in shard.lists {
            list.stacks.id_shift = id_shift;
        }
        Ok(())
    })
}

fn into_shards(mut lists: Vec<ShardList>, distinct_frames: usize) -> Vec<Vec<ShardList>> {
    lists.sort_by_key(|list| list.process);
    let all_stacks: usize = lists.iter().map(|list| list.stacks.wanted).sum();
    let shares = (distinct_frames / FRAMES_PER_SHARE).clamp(FEWEST_SHARES, MOST_SHARES);
    let most_stacks = all_stacks.div_ceil(shares).max(2 * LEAST_SHARD_STACKS);
    let mut shards = Vec::new();
    let mut shard = Vec::<ShardList>::new();
    let mut stacks = 0;
    for list in lists {
        let is_next_process = shard.last().is_some_and(|last| last.process != list.process);
        if stacks >= if is_next_process { LEAST_SHARD_STACKS } else { most_stacks } {
            shards.push(std::mem::take(&mut shard));
            stacks = 0;
        }
        stacks += list.stacks.wanted;
        shard.push(list);
    }
    if !shard.is_empty() {
        shards.push(shard);
    }
    shards
}

fn resolve_shard<'a>(
    mut lists: Vec<ShardList<'a>>,
    processes: &HashMap<ProcessId, NamedProcess>,
    resolver: &mut WalkResolver,
    lookups: Lookups,
) -> ResolvedShard<'a> {
    let mut tables = Tables::default();
    resolver.restart(&mut tables);
    for list in &mut lists {
        let NamedProcess { process, name } = &processes[&list.process];
        let mut process = *process;
        process.name = tables.texts.intern(name);
        let mut scope = Scope { lookups, tables: &mut tables, process, time: 0 };
        let mut stacks = Vec::from_iter(std::mem::take(list.stacks));
        for stacks in stacks.chunks_mut(FETCHED_STACKS) {
            for halves in stacks.iter().filter_map(JoinedStack::wanted_halves) {
                resolver.fetch(halves);
            }
            for stack in stacks {
                scope.time = stack.time;
                if let Some(halves) = stack.wanted_halves()
                    && let Ok(walk) = resolver.walk(&mut scope, halves)
                {
                    stack.candidate = Candidate::Resolved(walk);
                }
            }
        }
        *list.stacks = stacks.into_iter().collect();
    }
    ResolvedShard { lists, tables }
}
