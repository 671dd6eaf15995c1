//! From a rendered reactor file to what it asks for, in Salt's old and new styles of arguments.

use std::time::Duration;

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::render::Document;
use brine_functions::{Args, Error, Fault, Result, fail};
use brine_master::{JobRequest, Target, TargetKind};
use brine_orchestrate::MASTER_FUNCTIONS;
use brine_value::{Map, Value};

use super::insertions::{Insertions, Piece};
use crate::call::Seconds;

#[derive(Debug)]
pub struct Reaction {
    /// Its file, id and function.
    pub name: String,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Hosts { target: Target, order: JobRequest, timeout: Option<Duration> },
    Runner { function: String, args: Args },
}

impl Reaction {
    pub fn all(file: &str, Document { value, origins }: Document, insertions: &Insertions) -> Result<Vec<Self>, Fault> {
        let Value::Map(declarations) = value else {
            return Err(origins.root().fault(format!("expected ids with their reactions, found {}", value.kind())));
        };
        let mut reactions = Vec::new();
        for (position, (id, calls)) in declarations.into_iter().enumerate() {
            let id = insertions.text(&id.to_string());
            let fault = |error| origins.root().child(position).fault(format!("{id}: {error}"));
            let calls = match calls {
                Value::Str(function) => Map::from_iter([(function, Value::Null)]),
                other => Map::from_argument(other).map_err(fault)?,
            };
            for (function, options) in calls {
                let function = insertions.text(&function.to_string());
                let action = Action::read(&function, options, insertions).map_err(fault)?;
                reactions.push(Self { name: format!("{file}:{id}:{function}"), action });
            }
        }
        Ok(reactions)
    }
}

/// A mapping, or a list of mappings, with each key once.
fn merged(value: Value, insertions: &Insertions) -> Result<Map> {
    let value = value.as_str().and_then(|text| insertions.lone_value(text)).unwrap_or(value);
    let mut merged = Map::new();
    for (key, value) in OneOrMany::<Map>::from_argument(value)?.0.into_iter().flatten() {
        if merged.insert(key.clone(), value).is_some() {
            fail!("'{}' is given twice", insertions.text(&key.to_string()));
        }
    }
    Ok(merged)
}

impl Action {
    fn read(function: &str, options: Value, insertions: &Insertions) -> Result<Self> {
        if options.as_str().is_some() {
            fail!("write the options of {function} in the file, as a list");
        }
        let mut options = merged(options, insertions)?;
        let mut args = arguments(&mut options, insertions)?;
        match function.split_once('.') {
            Some(("local" | "cmd", function)) => {
                let kind = options.remove("tgt_type").or_else(|| options.remove("expr_form"));
                if kind.as_ref().is_some_and(|kind| insertions.is_in(&kind.to_string())) {
                    fail!("write tgt_type in the file itself, not with {{{{ }}}}");
                }
                let kind = kind.map_or(Ok(TargetKind::Glob), TargetKind::from_argument)?;
                let tgt = options.remove("tgt").ok_or_else(|| Error::new("tgt is missing"))?;
                let timeout = options.remove("timeout").map(|value| Seconds::from_argument(insertions.fill(value)));
                if let Some(key) = options.keys().next() {
                    fail!("brine does not support '{}' in a reaction", insertions.text(&key.to_string()));
                }
                Ok(Self::Hosts {
                    target: Target::new(expression(&tgt, kind, insertions)?, kind),
                    order: JobRequest::Call { function: function.into(), args },
                    timeout: timeout.transpose()?.map(|seconds| seconds.0),
                })
            }
            Some(("runner", function)) => {
                if MASTER_FUNCTIONS.find(function).is_none() {
                    fail!("the runner '{function}' is not available");
                }
                args.named.extend(Map::from_argument(insertions.fill(options.into()))?);
                Ok(Self::Runner { function: function.into(), args })
            }
            _ => fail!("brine has only local.* and runner.* reactions, not '{function}'"),
        }
    }
}

/// Takes the new style's `args`, and the old style's `arg` and `kwarg`.
fn arguments(options: &mut Map, insertions: &Insertions) -> Result<Args> {
    let mut args = Args::default();
    let unnamed = options.remove("arg").unwrap_or_default();
    if let Some(Value::List(inserted)) = unnamed.as_str().and_then(|text| insertions.lone_value(text)) {
        args.positional = inserted;
    } else {
        for item in OneOrMany::<Value>::from_argument(unnamed)?.0 {
            match item.as_str().and_then(|word| insertions.keyword(word)) {
                Some((name, value)) => drop(args.named.insert(name, value)),
                None => args.positional.push(insertions.fill(item)),
            }
        }
    }
    for key in ["kwarg", "args"] {
        let named =
            merged(options.remove(key).unwrap_or_default(), insertions).map_err(|error| Error::during(key, error))?;
        args.named.extend(Map::from_argument(insertions.fill(named.into()))?);
    }
    Ok(args)
}

/// Whatever `{{ }}` put into a target has to be a plain name.
fn expression(tgt: &Value, kind: TargetKind, insertions: &Insertions) -> Result<String> {
    let check = |name: &str, written: &str| {
        let is_regex = matches!(kind, TargetKind::Pcre | TargetKind::GrainPcre)
            || (kind == TargetKind::Compound && ["E@", "P@", "J@"].iter().any(|engine| written.contains(engine)));
        let punctuation = if matches!(kind, TargetKind::Glob | TargetKind::List) { "._-:@+/" } else { "._-" };
        let is_operator = kind == TargetKind::Compound && ["and", "or", "not"].contains(&name);
        if is_regex {
            fail!("{{{{ }}}} cannot be used in a tgt that is a regular expression");
        } else if is_operator || !name.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c)) {
            fail!("{{{{ }}}} put {name:?} into tgt, where it may put only a name; write patterns in the file itself");
        }
        Ok(())
    };
    match tgt {
        Value::List(items) if kind == TargetKind::List => {
            Ok(items.iter().map(|item| expression(item, kind, insertions)).collect::<Result<Vec<_>>>()?.join(","))
        }
        Value::Str(text) => match insertions.lone_value(text) {
            Some(list @ Value::List(_)) if kind == TargetKind::List => {
                let names = Vec::<String>::from_argument(list)?;
                names.iter().try_for_each(|name| check(name, text)).map(|()| names.join(","))
            }
            Some(Value::Str(name)) => check(&name, text).map(|()| name),
            _ => {
                for piece in insertions.pieces(text) {
                    if let Piece::Inserted(name) = piece {
                        check(&name, text)?;
                    }
                }
                Ok(insertions.text(text))
            }
        },
        other => String::from_argument(other.clone()).map_err(|error| Error::during("tgt", error)),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use brine_functions::Context;
    use brine_functions::files::MemoryFiles;
    use brine_functions::render::Input;
    use brine_value::{map, repr::repr, yaml};

    use super::*;

    /// Each reaction as `target function arguments`, or the fault.
    fn react(file: &str, data: &str) -> Result<Vec<String>, String> {
        let context = Context::new("master", Arc::new(MemoryFiles::default()), Arc::new(brine_modules::LocalMachine));
        let (input, variables) =
            (Input::Inline { name: "r.sls", content: file.as_bytes() }, map! { "data" => yaml::load(data).unwrap() });
        let reactions =
            super::super::map::render(&context, "r.sls", input, &variables).map_err(|fault| fault.to_string())?;
        let show = |target: &str, function: &str, Args { positional, named }| {
            format!("{target} {function} {} {}", repr(&positional.into()), repr(&named.into()))
        };
        let describe = |reaction: Reaction| match reaction.action {
            Action::Hosts { target, order: JobRequest::Call { function, args }, .. } => {
                show(&target.expression, &function, args)
            }
            Action::Runner { function, args } => show("master", &function, args),
            other => panic!("{other:?}"),
        };
        Ok(reactions.into_iter().map(describe).collect())
    }

    #[test]
    fn both_styles_are_read() {
        let file = "
old:
  local.state.apply:
    - tgt: {{ data['id'] }}
    - arg: [web, test=True, 'pillar={{ data | json }}']
    - kwarg: {count: {{ data.n }}, text: '{{ data.n }}', mixed: a{{ data.n }} }
new {{ data.id }}:
  local.cmd.run:
    - tgt: web* and {{ data.id }}
    - tgt_type: compound
    - args:
      - cmd: {{ 'echo \"a#b\"' | yaml_dquote }}
old-runner:
  runner.state.orchestrate:
    - mods: deploy
new-runner:
  runner.state.orchestrate:
    - args:
      - pillar: {{ data | json }}
";
        let wanted = [
            "web1 state.apply ['web'] {'test': True, 'pillar': {'id': 'web1', 'n': 7}, 'count': 7, 'text': '7', 'mixed': 'a7'}",
            "web* and web1 cmd.run [] {'cmd': 'echo \"a#b\"'}",
            "master state.orchestrate [] {'mods': 'deploy'}",
            "master state.orchestrate [] {'pillar': {'id': 'web1', 'n': 7}}",
        ];
        assert_eq!(react(file, "{id: web1, n: 7}").unwrap(), wanted);
    }

    #[test]
    fn macros_and_loops_may_write_reactions() {
        let file = "
{% macro ping(host, word) %}
ping {{ host }}: {local.test.echo: [tgt: {{ host }}, arg: [{{ word }}]]}
{% endmacro %}
{% for host in data.hosts %}{{ ping(host, data.word) }}{% endfor %}";
        let wanted = ["a.b test.echo ['x], y: [z'] {}", "c test.echo ['x], y: [z'] {}"];
        assert_eq!(react(file, "{hosts: [a.b, c], word: 'x], y: [z'}").unwrap(), wanted);
    }

    #[test]
    fn data_stays_one_value() {
        let attacks = [
            "x\nevil:\n  local.cmd.run:\n    - tgt: '*'",
            "x\n    - tgt: '*'",
            "runas=root",
            "x', 'y",
            "x\"], tgt: [\"*",
            "*a",
            "{{ 1 }}",
        ];
        for form in ["\n      - {{ data }}", " ['{{ data }}']", " [\"{{ data }}\"]", " [{{ data }}]"] {
            for attack in attacks {
                let file = format!("one:\n  local.test.echo:\n    - tgt: h1\n    - arg:{form}\n");
                let data = brine_value::json::dump(&attack.into(), &Default::default());
                assert_eq!(react(&file, &data).unwrap(), [format!("h1 test.echo {} {{}}", repr(&vec![attack].into()))]);
            }
        }
    }

    #[test]
    fn data_cannot_widen_a_target() {
        let attempts = [
            ("glob", "{{ data }}", "'*'"),
            ("glob", "'{{ data }}'", "'h?'"),
            ("glob", "{{ data | json }}", "'h[12]'"),
            ("glob", "web{{ data }}", "'*'"),
            ("glob", "{{ data }}", "[h1, h2]"),
            ("list", "{{ data }}", "'h1,h2'"),
            ("list", "{{ data }}", "['h1,h2']"),
            ("compound", "G@role:{{ data }}", "'x or h2'"),
            ("compound", "{{ data }} h1", "not"),
            ("compound", "E@{{ data }}", "h"),
            ("pcre", "{{ data }}", "h"),
            ("{{ data }}", "h", "pcre"),
        ];
        for (kind, tgt, data) in attempts {
            let fault = react(&format!("one:\n  local.test.ping:\n    - tgt: {tgt}\n    - tgt_type: {kind}\n"), data)
                .unwrap_err();
            assert!(fault.contains("r.sls:1") && fault.contains("{{ }}"), "{tgt} with {data}: {fault}");
        }
        let listed = react("one: {local.test.ping: [tgt: {{ data }}, tgt_type: list]}", "[h1, h2]");
        assert_eq!(listed.unwrap(), ["h1,h2 test.ping [] {}"]);
    }

    #[test]
    fn what_brine_lacks_is_named() {
        for (file, name) in [
            ("a: wheel.key.accept", "wheel.key.accept"),
            ("a: {local.test.ping: [tgt: a, ret: mysql]}", "'ret'"),
            ("a: runner.no.such", "no.such"),
        ] {
            assert!(react(file, "{}").unwrap_err().contains(name));
        }
    }
}
