//! What callers rely on besides the rendered text.

#![cfg(test)]

mod common;

use std::rc::Rc;
use std::sync::Arc;

use brine_jinja::{Environment, NoImports, Object, Syntax, Template, nested};
use brine_value::merge::Lists;
use brine_value::{Map, Value, map};
use common::Tree;

fn parse(source: &str) -> Arc<Template> {
    Template::parse("app/web/init.sls", source, &Syntax::default()).unwrap().into()
}

#[test]
fn output_lines_map_back_to_the_source() {
    let tree = Tree(map! { "part" => "{# note #}\nincluded" });
    let source = "{% for x in 'ab' -%}\n{{ x }}:\n{% endfor -%}\n  {% if 1 -%}\n{{ 'c\\nd' }}{% endif %}\n{% include 'part' %}\nend\n";
    let rendered = tree.render(source, &Map::new(), &Map::new()).unwrap();
    let place = |(text, number)| {
        let (template, line) = rendered.lines.origin(number).unwrap();
        format!("{text}@{}:{line}", template.name())
    };
    let places: Vec<_> = rendered.text.lines().zip(1..).map(place).collect();
    let wanted = "a:@main.sls:2 b:@main.sls:2 c@main.sls:5 d@main.sls:5 @part:1 included@part:2 end@main.sls:7";
    assert_eq!(places.join(" "), wanted);
}

#[test]
fn literal_imports_are_listed_by_their_path() {
    let template = parse(
        "{% from './map.jinja' import a %}{% if a %}{% include ['../b', c, 'd'] %}{% endif %}\
         {% import_yaml tpldir ~ '/e' as e %}{% extends '../../../outside' %}",
    );
    assert_eq!(template.imports().collect::<Vec<_>>(), ["app/web/map.jinja", "app/b", "d"]);
}

#[test]
fn a_relative_import_falls_back_on_the_importing_file() {
    let tree = Tree(map! { "a/x" => "", "near" => "found" });
    let rendered = tree.render("{% include 'a/x' %}{% include './near' %}", &Map::new(), &Map::new());
    assert_eq!(rendered.unwrap().text, "found");
}

#[test]
fn functions_and_filters_receive_live_objects() {
    let mut environment = Environment::new(&NoImports);
    environment.add_filter("at", |root, args| {
        let ([path], []) = args.bind(["path"], [])?;
        Ok(nested::traverse(root, &path.to_text()?, ":").into())
    });
    let merge = Object::function(|args| {
        let ([lower, upper], []) = args.bind(["lower", "upper"], [])?;
        nested::update(lower.as_dict().unwrap(), upper.as_dict().unwrap(), Lists::Append).map(|()| Object::None)
    });
    environment.set("merge", merge);
    environment.set_lazy("unused", || panic!("built without need"));
    let template = parse(
        "{% set d = {'a': {'l': [1]}} %}{% do merge(d, {'a': {'l': [1, 2]}}) %}{% do (d | at('a:l')).append(3) %}",
    );
    assert_eq!(environment.export(&template, "d").unwrap().unwrap().to_string(), "{'a': {'l': [1, 2, 3]}}");
    assert_eq!(environment.export(&template, "e").unwrap(), None);
}

#[test]
fn threads_share_a_template_but_not_its_values() {
    let template = parse("{% set l = [] %}{% do l.append(id) %}{{ l }}");
    std::thread::scope(|scope| {
        for id in 0..4 {
            let template = &template;
            scope.spawn(move || {
                let mut environment = Environment::new(&NoImports);
                environment.set("id", Value::from(id));
                assert_eq!(environment.render(template).unwrap().text, format!("[{id}]"));
            });
        }
    });
}

#[test]
fn macros_and_blocks_do_not_keep_values_alive() {
    let witness = Rc::new(());
    let held = Rc::clone(&witness);
    let mut environment = Environment::new(&NoImports);
    environment.set("f", Object::function(move |_| Ok(Rc::strong_count(&held).into())));
    let template = parse("{% set g = f %}{% block b %}{% endblock %}{% macro m() %}{{ g() }}{% endmacro %}{{ m() }}");
    assert_eq!(environment.render(&template).unwrap().text, "2");
    drop(environment);
    assert_eq!(Rc::strong_count(&witness), 1);
}
