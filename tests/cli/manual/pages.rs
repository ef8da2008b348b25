//! Finds the commands in the pages of the manual.

use std::fs;

use crate::support::fixture;

pub const TOOLS: [&str; 10] = [
    "trace-report",
    "clr-stats",
    "etl-decode",
    "stack-intern",
    "stack-fold",
    "stack-top",
    "stack-diff",
    "vm-track",
    "cswitch-stats",
    "hwc-frames",
];

/// A command, and what the page says of it.
pub struct Example {
    pub command: String,
    pub status: i32,
    /// The lines that it prints, where `...` stands for any.
    pub shown: Vec<String>,
}

impl Example {
    /// `line` may end in a comment.
    pub fn new(line: &str) -> Self {
        let (command, comment) = line.split_once(" # ").unwrap_or((line, ""));
        let status = comment.strip_prefix("exits with ").map_or(0, |it| it.parse().unwrap());
        Self { command: command.trim().into(), status, shown: Vec::new() }
    }

    /// The file that `-o` names.
    pub fn output_file(&self) -> Option<&str> {
        self.command.split(' ').skip_while(|&word| word != "-o").nth(1)
    }
}

/// The text of a page, by its path from the root.
pub fn page(path: &str) -> String {
    fs::read_to_string(fixture("..").join(path)).unwrap()
}

pub fn all_pages() -> Vec<String> {
    let names = fs::read_dir(fixture("../docs")).unwrap().map(|file| file.unwrap().file_name());
    let paths = names.map(|name| format!("docs/{}", name.display()));
    paths.chain(["README.md".into()]).filter(|it| it.ends_with(".md")).map(|it| page(&it)).collect()
}

/// The fenced blocks of `page`: the language and the text of each.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// The commands of `page` that use nothing but our tools. Those with other programs have tests of
/// their own.
pub fn examples(page: &str) -> Vec<Example> {
    let mut examples = Vec::new();
    for (language, text) in blocks(page) {
        match language {
            "sh" if !text.contains("parallel") && !text.contains("python") => {
                let is_ours = |line: &&str| TOOLS.iter().any(|tool| line.starts_with(tool));
                examples.extend(text.lines().filter(is_ours).map(Example::new));
            }
            "console" => {
                for line in text.lines() {
                    match line.strip_prefix("$ ") {
                        Some(command) => examples.push(Example::new(command)),
                        None => examples.last_mut().unwrap().shown.push(line.into()),
                    }
                }
            }
            _ => {}
        }
    }
    examples
}
