use brine_value::yaml::{self, Flow, Style};
use brine_value::{Value, json};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn loaded(text: &str) -> String {
    yaml::load(text).map_or_else(|error| error.to_string(), |value| value.to_string())
}

#[test]
fn scalars_get_the_types_that_salt_gives() {
    assert_eq!(loaded("[yes, No, ON, y, tRue, ~, Null, None]"), "[True, False, True, 'y', 'tRue', None, None, 'None']");
    assert_eq!(
        loaded("[0644, 00, 089, 0o17, 0x1F, 0b101, 1_000, +5, -010]"),
        "[644, 0, '089', '0o17', 31, 5, 1000, 5, -8]"
    );
    assert_eq!(
        loaded("[1.10, 1., .5, 1e3, 1.0e+3, 1.0e3, 1.2.3, -.inf]"),
        "[1.1, 1.0, 0.5, '1e3', 1000.0, '1.0e3', '1.2.3', -inf]"
    );
    assert_eq!(loaded("- 12:30\n- 8080:80\n- 09:30\n- 2024-02-29"), "[750, '8080:80', '09:30', '2024-02-29']");
    assert_eq!(loaded("[!!str 10, !!int '11', !!float 3, !!binary QQ]"), "['10', 11, 3.0, b'A']");
    assert_eq!(loaded("18446744073692774399"), "18446744073692774399");
}

#[test]
fn merge_keys_yield_to_own_keys_and_earlier_sources() {
    let text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}";
    assert_eq!(yaml::load(text).unwrap().get("c").unwrap().to_string(), "{'y': 1, 'z': 2, 'x': 3}");
}

#[test]
fn files_as_people_save_them_load_alike() {
    for text in ["a: |\n  b\n", "\u{feff}a: |\n  b\n", "a: |\r\n  b\r\n", "---\na: |  \n  b\n\n\n"] {
        assert_eq!(loaded(text), r"{'a': 'b\n'}", "{text:?}");
    }
    assert_eq!(loaded("# only a comment"), "None");
}

#[test]
fn faults_name_their_cause_and_place() {
    assert_eq!(loaded("a: 1\nb: 2\na: 3"), "found conflicting ID 'a', also given 2 line(s) before (line 3, column 1)");
    assert_eq!(loaded("a:\n\tb: 1"), "found a tab, where YAML allows only spaces (line 2, column 1)");
    assert_eq!(loaded("a: 1\nb: \u{1}"), "control characters are not allowed (line 2, column 4)");
    assert_eq!(loaded("a: 1\n---\nb: 2"), "found a second document, where only one is allowed (line 2, column 1)");
    assert!(loaded("a: {{ b }}").starts_with("found a mapping as a key"));
    assert!(loaded("a: &a [*a]").starts_with("found the alias '*a'"));
    assert!(loaded("a: !secret b").starts_with("the tag '!secret'"));
}

#[test]
fn runaway_documents_are_refused() {
    assert!(loaded(&"[".repeat(5000)).starts_with("the data nests more than 100"));
    let deep: String = (1..200).map(|n| format!("- &n{n} [*n{}]\n", n - 1)).collect();
    assert!(loaded(&format!("- &n0 x\n{deep}")).starts_with("the data nests more than 100"));
    let wide: String = (1..40).map(|n| format!("- &n{n} [*n{0}, *n{0}]\n", n - 1)).collect();
    assert!(loaded(&format!("- &n0 {}\n{wide}", "x".repeat(100_000))).starts_with("aliases expand to more than"));
}

#[test]
fn lines_follow_the_shape_of_the_value() {
    let (_, lines) = yaml::load_with_lines("a: 1\n\nb:\n  - x\n  - y").unwrap();
    assert_eq!([lines.child(0).line, lines.child(1).line, lines.child(1).child(1).line], [1, 3, 5]);
}

#[test]
fn dumps_quote_what_would_read_back_differently() {
    let value = yaml::load("{z: ['yes', '10', '', 'a: b', a b, '2024-01-02', é, 1.0e+20], a: {k: null}}").unwrap();
    let flow = yaml::dump(&value, &Style { flow: Flow::Always, ..Style::default() });
    assert_eq!(flow, "{a: {k: null}, z: ['yes', '10', '', 'a: b', a b, '2024-01-02', é, 1.0e+20]}\n");
    assert_eq!(yaml::dump(&yaml::load("{b: [1], a: x}").unwrap(), &Style::default()), "a: x\nb:\n- 1\n");
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = prop_oneof![any::<String>(), "[-0-9a-f:._ #\n'\"xe+]{0,8}"];
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text.clone().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 40, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::List),
            prop::collection::vec((text.clone(), inner), 0..5)
                .prop_map(|entries| Value::Map(entries.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn yaml_reads_back_what_it_wrote(value in any_value(), flow in prop::sample::select(&[Flow::Always, Flow::Never][..])) {
        prop_assert_eq!(yaml::load(&yaml::dump(&value, &Style { flow, ..Style::default() })), Ok(value));
    }

    #[test]
    fn json_reads_back_what_it_wrote(value in any_value()) {
        prop_assert_eq!(json::load(&json::dump(&value, &json::Style::default())), Ok(value));
    }
}

#[test]
fn a_no_break_space_is_named() {
    let error = brine_value::yaml::load("a:\u{a0}1\nb: 2\n").unwrap_err();
    assert!(error.problem.contains("line 1 holds a no-break space"), "{error}");
}
