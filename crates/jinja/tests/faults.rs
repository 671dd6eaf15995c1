//! What a user is told when a template is wrong or asks for too much.

#![cfg(test)]

mod common;

use brine_jinja::limits::STACK_SIZE;
use brine_value::{Map, map};
use common::Tree;

fn tree() -> Tree {
    Tree(map! {
        "app/map.jinja" => "{% from './lib.jinja' import port %}\n{% set config = port({'listen': 1}) %}",
        "app/lib.jinja" => "{% macro port(site) %}\n  {{ site.lisen }}\n{% endmacro %}",
        "broken.jinja" => "fine\n{% for x in [] %}\n",
        "data.yaml" => "a: 1\n b: 2\n",
        "self.jinja" => "{% include 'self.jinja' %}",
        "parent.jinja" => "{% extends 'parent.jinja' %}",
    })
}

/// Renders on a thread with just the stack that the crate asks for.
fn render(source: &str) -> Result<String, String> {
    let source = source.to_owned();
    let run = move || tree().render(&source, &map! { "grains" => Map::new() }, &Map::new());
    let result = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run).unwrap().join().unwrap();
    result.map(|rendered| rendered.text).map_err(|error| error.to_string())
}

fn assert_refused(cases: &[(&str, &str)]) {
    for (source, wanted) in cases {
        let start: String = source.chars().take(200).collect();
        let message = render(source).map(|text| text.len()).expect_err(&start);
        assert!(message.contains(wanted), "{start}\nwanted: {wanted}\n found: {message}");
    }
}

#[test]
fn an_error_names_each_place_that_led_to_it() {
    let wanted = "\
a dict has no key 'lisen'; did you mean 'listen'?
  at app/lib.jinja:2: {{ site.lisen }}
  called from app/map.jinja:2: {% set config = port({'listen': 1}) %}
  imported from main.sls:3: {% from 'app/map.jinja' import config %}";
    assert_eq!(render("\r\n\r\n{% from 'app/map.jinja' import config %}").unwrap_err(), wanted);
}

#[test]
fn faults_point_at_their_line() {
    assert_refused(&[
        ("{% set a = [\n1,\n2 + 'x'] %}", "to an integer and a string; '~' joins any values as text\n  at main.sls:3"),
        ("{{ [1]\n| first\n| length }}", "filter 'length': an integer has no length\n  at main.sls:3"),
        ("#jinja2: {\"trim_blocks\": true}\n\n{{ x }}", "at main.sls:3: {{ x }}"),
        ("{% import 'broken.jinja' as b %}", "never closed by 'endfor'\n  at broken.jinja:2"),
        ("\n{% import 'broken.jinja' as b %}", "loaded from main.sls:2"),
        ("{% if 1 %}\n{% endfor %}", "the 'if' on line 1 needs 'endif' first\n  at main.sls:2"),
        ("{% import_yaml 'data.yaml' as d %}", "data.yaml: filter 'load_yaml': mapping values are not allowed"),
        ("{% import_yaml 'data.yaml' as d %}", "on line 2 of the text: 'b: 2'"),
        ("{% include '../data.yaml' %}", "the template '../data.yaml' was not found"),
        ("{{ x }}\x1b[2J", "{{ x }} [2J"),
        ("{% set a = {{ b }} %}", "write a variable without braces"),
        ("{{ 'x' | http_query }}", "the filter 'http_query' is not supported"),
        ("{{ [nope] }}", "'nope' is undefined"),
        ("{{ 2 ** 200 }}", "does not fit in 128 bits"),
    ]);
}

#[test]
fn near_misses_get_a_suggestion() {
    assert_refused(&[
        ("{{ grain }}", "'grain' is undefined; did you mean 'grains'?"),
        ("{% for user in [1] %}{{ usr }}{% endfor %}", "did you mean 'user'?"),
        ("{{ 'a'.startwith('a') }}", "did you mean 'startswith'?"),
        ("{{ 1 | tojsn }}", "did you mean 'tojson'?"),
        ("{{ 1 is defind }}", "did you mean 'defined'?"),
        ("{{ 'a' | indent(widht=1) }}", "did you mean 'width'?"),
        ("{% inclde 'x' %}", "did you mean 'include'?"),
        ("{% from 'app/lib.jinja' import prot %}{{ prot() }}", "does not set 'prot'; did you mean 'port'?"),
    ]);
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |open: &str, close: &str, depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
    for (open, close) in
        [("(", ")"), ("[", "]"), ("-", ""), ("not ", ""), ("", " if 1"), ("1|d(", ")"), ("1 is eq [", "]")]
    {
        assert_refused(&[(&format!("{{{{ {} }}}}", nested(open, close, 5000)), "limit of 100")]);
    }
    assert_refused(&[(&nested("{% if 1 %}", "{% endif %}", 5000), "limit of 100")]);
    for (open, close) in [("1|d(", ")"), ("{1:", "} "), ("1+(", ")")] {
        let call = format!("{{{{ {} }}}}", nested(open, close, 90).replace("1)", "m())").replace("1}", "m()}"));
        assert_refused(&[(&format!("{{% macro m() %}}{call}{{% endmacro %}}{{{{ m() }}}}"), "limit of 1500")]);
    }
    for (open, close) in [("{% for x in [0] %}", "{% endfor %}"), ("{% filter trim %}", "{% endfilter %}")] {
        let body = nested(open, close, 90).replace('1', "{{ m() }}");
        assert_refused(&[(&format!("{{% macro m() %}}{body}{{% endmacro %}}{{{{ m() }}}}"), "limit of 1500")]);
    }
}

#[test]
fn long_chains_are_not_nesting() {
    assert_eq!(render(&format!("{{{{ 0{} }}}}", " + 1".repeat(20_000))).unwrap(), "20000");
    assert_eq!(render(&format!("{{{{ 0{} }}}}", " | int".repeat(20_000))).unwrap(), "0");
}

#[test]
fn endless_recursion_is_refused_briefly() {
    assert_refused(&[
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "limit of 250"),
        ("{% include 'self.jinja' %}", "included from self.jinja:1"),
        ("{% extends 'parent.jinja' %}", "extended from parent.jinja:1"),
        ("{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", "limit of 250"),
        ("{% block b %}{{ self.b() }}{% endblock %}", "limit of 250"),
        ("{{ 'a' | map(*['map'] * 5000) | list }}", "limit of 250"),
    ]);
    assert_eq!(render("{% include 'self.jinja' %}").unwrap_err().lines().count(), 10);
}

#[test]
fn runaway_data_is_refused() {
    let built = |step: &str, times: usize, then: &str| {
        let start = "{% set n = namespace(a=[1], b=[1], s='x' * 1000000) %}";
        format!("{start}{{% for _ in range({times}) %}}{{% {step} %}}{{% endfor %}}{{{{ {then} }}}}")
    };
    assert_refused(&[
        ("{{ range(10 ** 12) }}", "limit of 100000"),
        ("{{ 'x' * 10 ** 12 }}", "limit of 64 MB"),
        ("{{ [1] * 10 ** 12 }}", "limit of 4000000"),
        ("{{ '%999999999999d' % 1 }}", "limit of 64 MB"),
        ("{{ '{:999999999999}'.format(1) }}", "limit of 64 MB"),
        ("{{ 'a\nb' | indent(10 ** 12) }}", "limit of 64 MB"),
        ("{{ ('x' * 10000).replace('x', 'y' * 10000) }}", "limit of 64 MB"),
        ("{{ '10.0.0.0/1' | network_hosts }}", "limit of 4000000"),
        ("{{ range(50) | permutations | list }}", "limit of 4000000"),
        ("{% set l = [] %}{% do l.append(l) %}{{ l | json }}", "contains itself"),
        (&built("set n.s = n.s ~ n.s", 99, "1"), "limit of 64 MB"),
        (&built("print n.s", 99, "1"), "limit of 64 MB"),
        (&built("do n.a.append(n.s ~ 1)", 9999, "1"), "limit of 512 MB"),
        (&built("set n.a, n.b = [n.a] * 999, [n.b] * 999", 9, "n.a == n.b"), "limit of 4000000"),
        (&built("set n.a = [n.a]", 100_000, "n.a"), "deeper than the limit of 100"),
    ]);
}

#[test]
fn freed_values_do_not_count_towards_the_memory_limit() {
    assert_eq!(
        render("{% set s = 'x' * 1000000 %}{% for _ in range(999) %}{% do s ~ 1 %}{% endfor %}ok").unwrap(),
        "ok"
    );
}
