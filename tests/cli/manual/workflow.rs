//! The recipe for GitHub Actions.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::pages::{blocks, page};
use crate::support::{Outcome, Scratch, fixture, path_with_tools, peer, scratch, tool};

fn workflow() -> String {
    let page = page("docs/recipes.md");
    blocks(&page).find(|(language, _)| *language == "yaml").unwrap().1.into()
}

/// Runs the script of the step called `name`, as GitHub does.
fn run_step(name: &str, folder: &Scratch) -> Outcome {
    let workflow = workflow();
    let (_, step) = workflow.split_once(&format!("- name: {name}\n")).unwrap();
    let script = step.split_once("run: |\n").unwrap().1.split("- name: ").next().unwrap();
    let bash = peer("bash").env("PATH", path_with_tools(&folder.path("")));
    let bash = bash.env("GITHUB_STEP_SUMMARY", "summary.md").env("PULL_REQUEST", "7");
    bash.in_folder(folder.path("")).args(["-eo", "pipefail", "-c", script]).run()
}

fn stand_in(folder: &Scratch, name: &str, script: &str) {
    let path = folder.file(name, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn it_records_compares_and_comments() {
    let folder = scratch();
    for (side, flags) in [("before", "--exclude brown_crust"), ("after", "")] {
        let run = tool(&format!("stack-fold --process bakery --to csv {flags}"));
        let rows = run.arg(fixture("demo.etl")).run().text();
        folder.file(&format!("{side}.csv"), rows.replace("bakery.exe", "app.exe"));
        let program = format!("{side}/build/RelWithDebInfo/app.exe");
        stand_in(&folder, &program, &format!("cp {side}.csv recorded"));
    }
    stand_in(&folder, "wpr", r#"[ "$1" = -start ] || mv recorded "$2""#);
    stand_in(&folder, "gh", r#"cp "$5" posted.md"#);

    run_step("Record", &folder).exits(0);
    run_step("Compare", &folder).exits(4);
    run_step("Comment", &folder).exits(0);
    let posted = fs::read_to_string(folder.path("posted.md")).unwrap();
    assert!(posted.contains("crust"), "{posted}");
    assert_eq!(fs::read_to_string(folder.path("summary.md")).unwrap(), posted);
}

#[test]
#[ignore = "needs actionlint"]
fn it_is_a_valid_workflow() {
    assert_eq!(peer("actionlint").arg("-").stdin(workflow()).run().text(), "");
}
