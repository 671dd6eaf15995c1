//! Every probe in `recorded/` renders as it did under Salt. `record.py` fills in the answers.

mod common;

use brine_value::{Map, Value, json};
use common::Tree;

fn map_at(value: &Value, key: &str) -> Map {
    value.get(key).and_then(Value::as_map).cloned().unwrap_or_default()
}

#[test]
fn templates_render_as_under_salt() {
    let (mut count, mut failures) = (0, Vec::new());
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded")).unwrap() {
        let suite = json::load(&std::fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
        let (tree, context) = (Tree(map_at(&suite, "files")), map_at(&suite, "context"));
        for probe in suite.get("probes").and_then(Value::as_list).unwrap() {
            let source = probe.get("template").and_then(Value::as_str).unwrap();
            let wanted = probe.get("output").and_then(Value::as_str);
            let found = tree.render(source, &context, &map_at(probe, "opts")).map(|rendered| rendered.text);
            if found.as_deref().ok() != wanted {
                let found = found.map_err(|error| error.message().to_owned());
                failures.push(format!("{source:?}\n   Salt: {wanted:?}\n  brine: {found:?}"));
            }
            count += 1;
        }
    }
    assert!(count > 0 && failures.is_empty(), "{} of {count} differ:\n{}", failures.len(), failures.join("\n"));
}
