//! Each file in `output/` holds hosts' returns, and what Salt 3008.4's outputters printed for them.
#![cfg(test)]

use std::fs;
use std::path::Path;

use brine::output::{Format, Indent, Options, StateOutput, render};
use brine_value::{Map, Value, json, map, yaml};

fn printed(format: &str, options: &Options, returns: &Map) -> String {
    render(format.parse().unwrap(), options, &returns.clone().into())
}

fn returns(text: &str) -> Map {
    yaml::load(text).unwrap().as_map().unwrap().clone()
}

#[test]
fn every_layout_is_salts() {
    let mut compared = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/output")).unwrap() {
        let path = entry.unwrap().path();
        let sample = json::load(&fs::read_to_string(&path).unwrap()).unwrap();
        let returns = sample.get("returns").unwrap().as_map().unwrap();
        for print in sample.get("prints").unwrap().as_list().unwrap() {
            let config = print.get("config").unwrap().as_map().unwrap();
            let options = Options { colour: config["color"].is_truthy(), ..Options::from_config(config).unwrap() };
            let lines = print.get("lines").unwrap().as_list().unwrap();
            let wanted: String = lines.iter().flat_map(|line| [line.as_str().unwrap(), "\n"]).collect();
            let seen = printed(config["output"].as_str().unwrap(), &options, returns);
            similar_asserts::assert_eq!(brine: seen, salt: wanted, "{} with {config:?}", path.display());
            compared += 1;
        }
    }
    assert!(compared > 0);
}

#[test]
fn no_format_lets_a_host_send_control_codes() {
    let codes = "a\x1b]0;title\x07\x1b[2J\u{9b}2J\u{85}\x08\x7f\r\0z";
    let data = map! { codes => vec![codes], "rows" => vec![map! { codes => codes }] };
    let state = |changes: Value| {
        let fields = ["name", "comment", "start_time", "duration", "warnings"].map(|field| (field, Value::from(codes)));
        let mut fields = Map::from_iter(fields);
        fields.extend(map! { "result" => false, "changes" => changes });
        Value::Map(map! { [codes; 4].join("_|-") => fields })
    };
    let step = map! { "out" => "highstate", "ret" => map! { codes => state(data.clone().into()) } };
    let shapes = [
        codes.into(),
        Value::Bytes(codes.into()),
        vec![codes].into(),
        data.clone().into(),
        state(data.into()),
        state(codes.into()),
        state(step.into()),
    ];
    for format in "nested highstate json yaml txt raw pprint table newline_values_only".split(' ') {
        for (shape, mode) in shapes.iter().flat_map(|shape| [(shape, "full"), (shape, "terse")]) {
            let options = Options { state_output: mode.parse().unwrap(), ..Options::default() };
            let text = printed(format, &options, &map! { codes => shape.clone() });
            assert!(text.contains("2J"), "{format}: {text:?}");
            assert!(!text.contains(|it: char| it.is_control() && it != '\n'), "{format}: {text:?}");
        }
    }
}

#[test]
fn json_and_yaml_keep_control_codes_as_escapes() {
    let returns = map! { "h1" => "\x1b[1m\u{9b}\x7f\r\n", "h2" => "a\u{85}b" };
    let print = |format| printed(format, &Options::default(), &returns);
    assert_eq!(json::load(&print("json")).unwrap().as_map(), Some(&returns));
    assert_eq!(yaml::load(&print("yaml")).unwrap().as_map(), Some(&returns));
}

#[test]
fn highstate_shows_other_data_as_nested_does() {
    for data in ["h1: {retcode: 255, stderr: refused}", "h1: [1, {a: b}]", "h1: null", "h1: {a_|-b: {result: true}}"] {
        let print = |format| printed(format, &Options::default(), &returns(data));
        assert_eq!(print("highstate"), print("nested"));
    }
}

#[test]
fn a_table_loses_no_cell() {
    let text = printed("table", &Options::default(), &returns(r#"h1: [{a: "1\n2", b: x}, {b: z}]"#));
    let rows: Vec<_> = text.lines().map(str::trim).filter(|line| line.starts_with('|')).collect();
    assert_eq!(rows, ["| A | B |", "| 1 | x |", "| 2 |   |", "|   | z |"]);
}

#[test]
fn what_makes_no_table_is_shown_as_nested() {
    assert_eq!(printed("table", &Options::default(), &returns("h1: [1, a]")), "h1:\n    - 1\n    - a\n");
}

#[test]
fn values_only_and_quiet() {
    let returns = returns("{h1: {a: [1, two], b: true}, h2: three}");
    assert_eq!(printed("newline_values_only", &Options::default(), &returns), "1\ntwo\nTrue\nthree\n");
    assert_eq!(printed("quiet", &Options::default(), &returns), "");
}

#[test]
fn a_bad_choice_is_explained() {
    assert!("jsno".parse::<Format>().unwrap_err().to_string().ends_with("did you mean 'json'?"));
    assert!("mixde_id".parse::<StateOutput>().unwrap_err().to_string().ends_with("did you mean 'mixed'?"));
    assert!("9999".parse::<Indent>().unwrap_err().to_string().contains("0 to 255"));
    let error = Options::from_config(&map! { "state_verbose" => "maybe" }).unwrap_err();
    assert_eq!(error.to_string(), "state_verbose: expected True or False, found a string");
}
