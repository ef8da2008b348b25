//! What the shells and the files of Windows do in their own way.

use std::fs;

use crate::support::{scratch, tool};

const PROFILE: &str = "bake;knead 4\n";

#[test]
fn wildcards_are_expanded_in_inputs_and_nowhere_else() {
    let folder = scratch();
    folder.file("old [1]/a.txt", "bake;knead 1\n");
    folder.file("old [1]/b.txt", "bake;knead 2\nbake;rest 8\n");
    folder.file("old [1]/c.log", "bake;knead 16\n");
    folder.file("kneaded", PROFILE);
    let run = |line: &str, last: &str| tool(line).arg(last).in_folder(folder.path("")).run();

    assert_eq!(run("stack-fold --include knead*", "old [1]/?.txt").text(), "bake;knead 3\n");
    let whole_path = folder.path("old [1]").join("*.log");
    assert_eq!(run("stack-fold", whole_path.to_str().unwrap()).text(), "bake;knead 16\n");
    let diff = run("stack-diff --to folded --include knead --after knead* --before", "*/*.log");
    assert_eq!(diff.text(), "bake;knead 16 4\n");
    run("stack-fold", "*.etl").fails("*.etl: no file matches");
    run("stack-diff kneaded", "*/*.txt").exits(2).says("give two files");
}

#[test]
fn a_path_of_over_260_characters_is_written_and_replaced() {
    let folder = scratch();
    let long = format!("{0}/{0}/{0}/out.txt", "a".repeat(100));
    let file = folder.file(&long, "earlier");
    tool("stack-fold -o").arg(&file).stdin(PROFILE).run().exits(0);
    assert_eq!(tool("stack-fold").arg(&file).run().text(), PROFILE);
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
}

#[test]
#[cfg(windows)]
fn quotes_that_cmd_takes_in_another_way_are_refused() {
    let folder = scratch();
    folder.file("in.txt", PROFILE);
    let paste = |line| crate::support::paste(line, &folder.path(""));
    paste(r#"stack-fold in.txt --symbols "C:\my dir\pdb\" -o s.txt"#).exits(2).says("backslash");
    paste("stack-fold in.txt --exclude 'knead'").exits(2).says("use double quotes");
    paste("stack-fold in.txt --group 'knead->OS'").exits(2).says("use double quotes");
    assert_eq!(paste(r#"stack-fold in.txt --group "knead->OS""#).text(), "bake;OS 4\n");
}

#[test]
#[cfg(windows)]
fn an_output_that_is_open_elsewhere_is_refused_in_plain_words() {
    use std::os::windows::fs::OpenOptionsExt;
    const SHARE_READ: u32 = 1;
    let folder = scratch();
    let out = folder.file("out.csv", "earlier");
    let excel = fs::File::options().read(true).share_mode(SHARE_READ).open(&out).unwrap();
    let run = tool("stack-top -o out.csv").in_folder(folder.path("")).stdin(PROFILE).run();
    let message = run.fails("cannot write out.csv: another program has it open").stderr;
    assert!(!message.contains(r"\\?\"), "{message}");
    drop(excel);
    assert_eq!(fs::read_to_string(out).unwrap(), "earlier");
    assert_eq!(folder.path("").read_dir().unwrap().count(), 1);
}
