//! The processes that started or ended, each under the one that started it.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use stackpipe_model::units::duration;
use stackpipe_model::{Needs, ProcessId, Result};
use stackpipe_report::table::{Cell, Table};

use super::{Section, SectionEntry};
use crate::evidence::{Evidence, SelectedProcess};
use crate::{SectionTable, TraceSummary};

pub(super) const PROCESS_TREE: SectionEntry =
    SectionEntry { needs: Needs::default, start: |_, _| Ok(Box::new(ProcessTree)) };

const ROWS_FOR_PEOPLE: usize = 8;
/// Deeper processes are not indented further.
const DEEPEST_INDENT: usize = 16;
/// From here on an exit code is an NTSTATUS or HRESULT, which people know in hexadecimal.
const FIRST_STATUS: u32 = 0x8000_0000;

const COLUMNS: [(&str, &str); 13] = [
    ("", "Process"),
    ("name", ""),
    ("pid", "PID"),
    ("depth", ""),
    ("parent_pid", ""),
    ("start_ns", "Start"),
    ("end_ns", "End"),
    ("", "Lifetime"),
    ("lifetime_ns", ""),
    ("cpu_ns", "CPU"),
    ("", "Exit code"),
    ("exit_code", ""),
    ("", "Started by"),
];

struct ProcessTree;

#[derive(Clone, Copy)]
struct Member {
    id: ProcessId,
    cpu_ns: i64,
    depth: usize,
}

impl Section for ProcessTree {
    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        let processes = &evidence.tables.processes;
        let members = evidence.processes.iter().filter_map(|process| member(process, evidence));
        let mut members: Vec<_> = members.collect();

        // Where not all fit, those that failed or worked hardest stay.
        let has_failed = |member: &Member| processes[member.id].exit_code.is_some_and(|it| it != 0);
        members.sort_by_key(|member| (!has_failed(member), Reverse(member.cpu_ns)));
        let rows = evidence.rows.unwrap_or(ROWS_FOR_PEOPLE);
        let left_out = members.len().saturating_sub(rows);
        members.truncate(rows);
        members.sort_by_key(|it| (processes[it.id].start, processes[it.id].pid));

        let mut table = Table::new(COLUMNS);
        for member in in_tree_order(&members, evidence) {
            table.push(member.cells(evidence, summary.cpu_source.is_some()));
        }
        let heading = "Processes that started or ended";
        summary.tables.push(SectionTable { key: "process_tree", heading, table, left_out });
        Ok(())
    }
}

fn member(selected: &SelectedProcess, evidence: &Evidence) -> Option<Member> {
    let process = &evidence.tables.processes[selected.id];
    let is_inside = |time: Option<i64>| time.is_some_and(|time| evidence.window.contains(time));
    if !is_inside(process.start) && !is_inside(process.end) {
        return None;
    }
    let times = selected.threads.iter().map(|&thread| evidence.cpu_time(thread, evidence.window));
    Some(Member { id: selected.id, cpu_ns: times.fold(0, i64::saturating_add), depth: 0 })
}

/// Each of `members` before its children, and siblings in the order given.
fn in_tree_order(members: &[Member], evidence: &Evidence) -> Vec<Member> {
    let ids: HashSet<_> = members.iter().map(|member| member.id).collect();
    let mut children = HashMap::<ProcessId, Vec<Member>>::new();
    let mut pending = Vec::new();
    for &member in members.iter().rev() {
        let parent = evidence.tables.processes[member.id].parent;
        if ids.contains(&parent) {
            children.entry(parent).or_default().push(member);
        } else {
            pending.push(member);
        }
    }
    let mut ordered = Vec::new();
    while let Some(member) = pending.pop() {
        ordered.push(member);
        let own = children.remove(&member.id).unwrap_or_default();
        pending.extend(own.into_iter().map(|child| Member { depth: member.depth + 1, ..child }));
    }
    ordered
}

impl Member {
    fn cells(self, evidence: &Evidence, knows_cpu: bool) -> [Cell; COLUMNS.len()] {
        let tables = &*evidence.tables;
        let process = &tables.processes[self.id];
        let name = tables.process_name(self.id);
        // Some recordings miss the ends of processes, so one with no end need not be alive.
        let start = process.start.unwrap_or(evidence.recording.span.start);
        let seen = process.end.map(|end| end.saturating_sub(start));
        let is_whole = process.start.is_some();
        let prefix = if is_whole { "" } else { "over " };
        let exit_code = process.exit_code.map(|code| match code {
            FIRST_STATUS.. => format!("0x{code:08X}"),
            _ => code.to_string(),
        });
        let names_parent = self.depth == 0 && !process.parent.is_none();
        [
            Cell::text("  ".repeat(self.depth.min(DEEPEST_INDENT)) + &name),
            Cell::text(name),
            Cell::id(process.pid),
            Cell::Count(self.depth as u64),
            Cell::id(tables.processes[process.parent].pid),
            process.start.map(Cell::Nanoseconds).into(),
            process.end.map(Cell::Nanoseconds).into(),
            seen.map(|time| Cell::Spelled(format!("{prefix}{}", duration(time)))).into(),
            seen.filter(|_| is_whole).map(Cell::Nanoseconds).into(),
            knows_cpu.then_some(Cell::Nanoseconds(self.cpu_ns)).into(),
            exit_code.map(Cell::Spelled).into(),
            Cell::id(process.exit_code),
            names_parent.then(|| Cell::text(tables.process_title(process.parent))).into(),
        ]
    }
}
