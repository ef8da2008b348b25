//! Keeps functions apart where only their files differ.

use hashbrown::HashMap;

/// A function as a frame gives it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FunctionInFile<'a> {
    pub(crate) name: &'a str,
    pub(crate) file: &'a str,
}

/// A name such as `run (sorter.py)` for each function whose name another file has too. It holds
/// only as much of the path as tells the files apart.
pub(crate) fn qualified_names<'a>(
    functions: impl Iterator<Item = FunctionInFile<'a>>,
) -> HashMap<FunctionInFile<'a>, String> {
    let parts = |file: &'a str| file.rsplit(['/', '\\']);
    let mut functions: Vec<_> = functions.filter(|function| !function.file.is_empty()).collect();
    // In this order, the path with the longest common end is a neighbour.
    functions
        .sort_unstable_by(|a, b| a.name.cmp(b.name).then_with(|| parts(a.file).cmp(parts(b.file))));
    functions.dedup();
    let mut names = HashMap::new();
    for namesakes in functions.chunk_by(|a, b| a.name == b.name).filter(|it| it.len() > 1) {
        for (at, &function) in namesakes.iter().enumerate() {
            let shared_parts = |other: &FunctionInFile<'a>| {
                parts(function.file).zip(parts(other.file)).take_while(|(a, b)| a == b).count()
            };
            let neighbours = namesakes[..at].last().into_iter().chain(namesakes.get(at + 1));
            let needed = neighbours.map(shared_parts).max().unwrap_or(0) + 1;
            let mut path: Vec<_> = parts(function.file).take(needed).collect();
            path.reverse();
            names.insert(function, format!("{} ({})", function.name, path.join("/")));
        }
    }
    names
}
