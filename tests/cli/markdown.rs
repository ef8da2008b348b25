//! Every table can be written as Markdown, which stands on its own.

use crate::support::{fixture, scratch, tool};

#[test]
fn markdown_has_the_figures_of_the_text() {
    let figures = |report: String| -> Vec<String> {
        let report = report.split("### Warnings").next().unwrap().replace('\\', "");
        let words = report.split(|c: char| !c.is_ascii_digit());
        words.filter(|word| !word.is_empty()).map(String::from).collect()
    };
    for line in [
        "stack-top",
        "stack-top --tree",
        "cswitch-stats --reasons --delays 5ms",
        "vm-track",
        "hwc-frames --analysis states",
        "etl-decode --info",
    ] {
        let run = |format| tool(line).args(["--to", format]).arg(fixture("demo.etl")).run().text();
        let markdown = run("markdown");
        assert!(markdown.contains("--: |"), "{line}: {markdown}");
        assert_eq!(figures(markdown), figures(run("text")), "{line}");
    }
}

#[test]
fn a_comparison_has_its_verdict_on_top_and_fits_in_a_comment() {
    let folder = scratch();
    let profile = |weight: u32| -> String {
        let name = "#`|".repeat(3000);
        (0..500).map(|number| format!("main;{name}{number} {weight}\n")).collect()
    };
    let runs = [folder.file("old.folded", profile(1000)), folder.file("new.folded", profile(2000))];
    let comment = folder.path("comment.md");
    tool("stack-diff --fail-over 5% -o").arg(&comment).args(runs).run().exits(4);
    let comment = std::fs::read_to_string(comment).unwrap();
    assert!(comment.starts_with("### Regression: growth of more than 5%"), "{comment}");
    assert!(comment.contains("more; --top 0 shows all"));
    assert!(comment.chars().count() < 65_536);
}

#[test]
fn markdown_ends_with_what_was_not_read_and_shows_no_folder() {
    let folder = scratch();
    let inputs = [folder.file("good.folded", "a;<b>|*c* 3\n"), folder.path("private/lost.folded")];
    let markdown = tool("stack-top --to markdown").args(inputs).run().exits(3).text();
    assert!(markdown.contains("| `<b>\\|*c*` |"), "{markdown}");
    assert!(markdown.contains("### Warnings\n\n- **Not read:** lost.folded: "), "{markdown}");
    assert!(!markdown.contains("private"), "{markdown}");
}
