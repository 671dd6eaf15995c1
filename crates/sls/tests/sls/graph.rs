use crate::site::Site;

const SERVICE: &str = "
include: [base]
daemon: {service.running: [{watch: [config]}, {listen: [package]}]}
config: {file.managed: [{name: /etc/d.conf}, {require: [{sls: base}]}]}
drain: {lb.drained: [{prereq: [daemon]}]}
";

fn site() -> Site {
    Site::new([("top.sls", "base: {'*': [s]}"), ("s.sls", SERVICE), ("base.sls", "package: pkg.installed")])
}

#[test]
fn dot_has_the_states_in_their_order_and_an_arrow_for_each_requisite() {
    let expected = r#"digraph states {
  rankdir=LR;
  node [shape=box];
  subgraph cluster_0 {
    label="base";
    s1 [label="1: package\npkg.installed"];
  }
  subgraph cluster_1 {
    label="s";
    s2 [label="2: config\nfile.managed\n/etc/d.conf"];
    s3 [label="3: drain\nlb.drained"];
    s4 [label="4: daemon\nservice.running"];
  }
  s1 -> s2 [label="require"];
  s3 -> s4 [label="prereq", style=dashed];
  s2 -> s4 [label="watch", style=dashed];
  s1 -> s4 [label="listen", style=dashed];
}"#;
    assert_eq!(site().show("state.graph s").to_string(), expected);
    assert_eq!(site().show("state.graph").to_string(), expected);
}

#[test]
fn mermaid_draws_a_reversed_requisite_as_the_plain_one() {
    let site = Site::of("b: test.nop\na: {test.nop: [{require_in: [b]}, {onfail_in: [b]}]}");
    let expected = r#"flowchart LR
  subgraph sls0 ["s"]
    s1["1: a<br>test.nop"]
    s2["2: b<br>test.nop"]
  end
  s1 -->|require| s2
  s1 -.->|onfail| s2"#;
    assert_eq!(site.show("state.graph s format=mermaid").to_string(), expected);
}

#[test]
fn an_id_stays_text_in_both_notations() {
    let site = Site::of(r#""a\"];\n<b>`&\\": test.nop"#);
    assert!(site.show("state.graph s").to_string().contains(r#"s1 [label="1: a\"]; <b>`&amp;\\\ntest.nop"];"#));
    let mermaid = site.show("state.graph s format=mermaid").to_string();
    assert!(mermaid.contains(r#"s1["1: a#34;#93;#59; #60;b#62;#96;#38;#92;<br>test.nop"]"#), "{mermaid}");
}

#[test]
fn each_cycle_is_a_fault_of_its_own() {
    let pair = |a, b| format!("{a}: {{test.nop: [{{require: [{b}]}}]}}\n{b}: {{test.nop: [{{require: [{a}]}}]}}\n");
    let site = Site::of(&(pair("a", "b") + "after: {test.nop: [{require: [a]}]}\n" + &pair("c", "d")));
    let faults = site.faults("state.graph s");
    assert!(
        matches!(&faults[..], [first, second] if first.contains("'a' has") && second.contains("'c' has")),
        "{faults:?}"
    );
}
