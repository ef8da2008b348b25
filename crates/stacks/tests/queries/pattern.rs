use stackpipe_stacks::pattern::Pattern;

use crate::support::patterns;

#[test]
fn each_token_means_what_it_does_in_perfview() {
    let name = r"c:\oven\bake.ni!Dough`1[T].Knead(int) $x";
    let matching = [
        "KNEAD",
        r"\oven\",
        "bake*knead",
        r"\%!dough",
        "^c:",
        "rest|knead",
        "{rest|bake}.ni",
        "`1[T].Knead(int) $x",
        r"@knead\(\w+\) .x$",
        "@^C:",
    ];
    for pattern in matching {
        assert!(patterns(pattern)[0].matches(name), "{pattern}");
    }
    for pattern in ["^bake", "bake%knead", "b.ke", "knead$", "bake+", "o?ven", "@knead$"] {
        assert!(!patterns(pattern)[0].matches(name), "{pattern}");
    }
    assert!(patterns("^%!%")[0].matches("?!?"));
}

#[test]
fn a_list_is_split_and_trimmed() {
    let list = patterns(" bake ;; @a|b ;");
    assert_eq!(list.iter().map(Pattern::as_str).collect::<Vec<_>>(), ["bake", "@a|b"]);
}

#[test]
fn a_bad_pattern_names_its_cause() {
    let error = |text| Pattern::list(text).unwrap_err().to_string();
    assert!(error("a;{b").starts_with("`{b` is no pattern: unclosed group"));
    assert!(error("@a(?=b)").contains("look-around"));
}
