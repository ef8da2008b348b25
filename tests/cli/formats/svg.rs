use std::collections::BTreeSet;

use super::fold;
use crate::support::{fixture, peer, tool};

/// Each frame's tooltip, and the given attributes of its rectangle, sorted.
fn frames(svg: &str, attributes: &[&str]) -> Vec<String> {
    let frame = |text: &str| {
        let (title, rest) = text.split_once("</title>").unwrap();
        let value =
            |name| rest.split_once(&format!(" {name}=\"")).unwrap().1.split('"').next().unwrap();
        attributes.iter().fold(title.to_owned(), |all, name| all + " " + value(name))
    };
    let mut frames: Vec<_> = svg.split("<g><title>").skip(1).map(frame).collect();
    frames.sort();
    frames
}

#[test]
fn frames_too_narrow_to_draw_keep_their_room() {
    let svg = fold("--to svg", "r 10000\nr;a 1\nr;b 20000\nr;b;c 1\nr;d 2\nr;e 9996\n").text();
    let expected = [
        "all (40,000 samples, 100.00%) 0",
        "b (20,001 samples, 50.00%) 10001",
        "e (9,996 samples, 24.99%) 30004",
        "r (40,000 samples, 100.00%) 0",
    ];
    assert_eq!(frames(&svg, &["fg:x"]), expected);
}

#[test]
fn a_chart_keeps_the_order() {
    let svg = fold("--to svg --timeline", "r;b 1\nr;a 2\nr;a;c 3\nr;b 4\n").text();
    let starts: Vec<_> = frames(&svg, &["fg:x"])
        .iter()
        .map(|it| format!("{}{}", &it[..1], it.rsplit(' ').next().unwrap()))
        .collect();
    assert_eq!(starts, ["a1", "a0", "b0", "b6", "c3", "r0"]);
    assert!(svg.contains("Flame chart: 10 samples"));
}

#[test]
fn names_stay_text() {
    let svg = fold("--to svg", "samples,stack\n1,# </title><script>x%3By\u{1b}&\n").text();
    assert_eq!(
        frames(&svg, &[])[0],
        "# &lt;/title&gt;&lt;script&gt;x;y\u{FFFD}&amp; (1 samples, 100.00%)"
    );
    assert!(!svg.contains(|c: char| c.is_control() && !c.is_whitespace()));
}

#[test]
fn a_trace_gets_a_title_and_a_hue_for_each_kind_of_code() {
    let draw = || tool("stack-fold --to svg --value cpu").arg(fixture("demo.etl")).run().text();
    let svg = draw();
    assert_eq!(svg, draw());
    assert!(svg.contains(">CPU flame graph: ") && svg.contains("s (cpu)<"));
    assert!(svg.contains("orange: native · blue: kernel · green: managed"));
    let strongest = |name: &str| {
        let frame =
            frames(&svg, &["fill"]).into_iter().find(|frame| frame.starts_with(name)).unwrap();
        let colour = frame.rsplit_once("rgb(").unwrap().1.trim_end_matches(')').split(',');
        colour
            .map(|part| part.parse::<u8>().unwrap())
            .zip(["red", "green", "blue"])
            .max()
            .unwrap()
            .1
    };
    assert_eq!([strongest("ntdll!"), strongest("ntoskrnl!")], ["red", "blue"]);
}

#[test]
fn roots_are_at_the_top() {
    let svg = fold("--to svg", "r;s;t 1\n").text();
    let rows = frames(&svg, &["y"]);
    let tops: Vec<_> = rows.iter().map(|it| it.rsplit(' ').next().unwrap()).collect();
    assert_eq!(tops, ["0", "16", "32", "48"]);
}

#[test]
fn a_narrow_label_keeps_the_method() {
    let text = "mscorlib!System.IO.Stream.CopyTo(class System.IO.Stream) 1\nrest 10\n";
    assert!(fold("--to svg", text).text().contains(">…Stream.CopyTo</text>"));
}

#[test]
fn each_state_of_a_thread_has_its_colour() {
    let svg = fold("--to svg", "r;CPU 1\nr;READY 1\nr;BLOCKED TIME 1\n").text();
    let fills = frames(&svg, &["fill"]);
    let colours: BTreeSet<_> = fills.iter().map(|it| it.rsplit(' ').next().unwrap()).collect();
    assert_eq!(colours.len(), 5);
    assert!(svg.contains("red: on a CPU · yellow: ready · purple: blocked"));
}

#[test]
fn the_axis_gives_the_time_of_the_sample_below() {
    let table = "start_ns,samples,stack\n1000,1,a\n9000000,2,b\n2000,1,a\n";
    let svg = fold("--to svg --timeline", table).text();
    assert!(svg.contains("<desc>1 us\n2 us\n9 ms\n9 ms</desc>"));
    assert!(svg.contains("<text x=\"50.0000%\" dx=\"3\" y=\"11\">9 ms</text>"));
}

#[test]
fn a_picture_keeps_its_widest_frames_within_the_limits() {
    let deep = fold("--to svg", format!("{}leaf 1\n", "f;".repeat(10_004))).text();
    assert_eq!(deep.matches("<g><title>f ").count(), 10_000);
    assert!(deep.contains("lacks 5 of its narrowest or deepest frames"));

    let mut text = format!("{}wide 2\n", "z;".repeat(500));
    text.extend((0..1000).map(|root| format!("{root}{} 1\n", ";f".repeat(110))));
    let many = fold("--to svg", text).text();
    assert_eq!(many.matches("<g><title>").count(), 100_001);
    assert!(many.contains("<title>wide (") && many.contains("lacks 11,501 of"));
}

#[test]
#[ignore = "needs inferno-flamegraph"]
fn the_layout_is_that_of_inferno_on_the_whole_input() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut text = String::new();
    for _ in 0..3000 {
        let stack: String =
            (0..random.usize(1..7)).map(|_| format!(";{}", random.char('a'..='d'))).collect();
        text += &format!("r{stack} {}\n", 1 << random.u32(..10));
    }
    let theirs = peer("inferno-flamegraph").stdin(&text).run().text();
    let attributes = ["x", "width"];
    let theirs = theirs.replace(", 100%)", ", 100.00%)");
    assert_eq!(frames(&fold("--to svg", text).text(), &attributes), frames(&theirs, &attributes));
}
