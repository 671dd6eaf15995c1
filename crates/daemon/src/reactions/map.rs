//! The config's `reactor`: which files each tag sets off.

use std::rc::Rc;
use std::sync::Arc;

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::render::{Input, Renderer};
use brine_functions::{Context, Error, Fault, TreePath};
use brine_site::config::{Config, expand_pattern};
use brine_value::{Map, Value, glob, map, yaml};

use super::insertions::Insertions;
use super::machine::ReactorMachine;
use super::reaction::Reaction;
use crate::events::SaltEvent;

const KEY: &str = "reactor";

/// Each glob for tags, with its `salt://` addresses and globs for paths.
pub struct ReactorMap(Vec<(String, Vec<String>)>);

pub enum Rendered {
    Reactions(Vec<Reaction>),
    Faulty(Fault),
    /// A call in this file led to the event, so the file was not rendered.
    Looped(String),
}

impl ReactorMap {
    pub fn read(config: &Config) -> Result<Self, Fault> {
        let entries = |value| -> Result<_, Error> {
            let value = match value {
                Value::Str(path) => {
                    let text = std::fs::read_to_string(&path).map_err(|cause| Error::during(&path, cause))?;
                    yaml::load(&text).map_err(|cause| Error::during(&path, cause))?
                }
                inline => inline,
            };
            let files = |(tags, files): (Value, Value)| {
                let files = OneOrMany::from_argument(files).map_err(|error| Error::during(&tags, error))?;
                Ok((tags.to_string(), files.0))
            };
            OneOrMany::<Map>::from_argument(value)?.0.into_iter().flatten().map(files).collect()
        };
        let given = config.settings.values().get(KEY).cloned().unwrap_or_default();
        entries(given).map(Self).map_err(|error| config.settings.fault(KEY, error))
    }

    fn files_for<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = &'a String> {
        self.0.iter().filter(move |(tags, _)| glob::matches(tags, tag)).flat_map(|(_, files)| files)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, tag: &str) -> bool {
        self.files_for(tag).next().is_some()
    }

    /// Renders each file afresh, and once if two entries name it. `causes` lists what led to the event.
    pub fn render(&self, context: &Context, event: &SaltEvent, causes: &[String]) -> Vec<Rendered> {
        let mut files = Vec::new();
        for named in self.files_for(&event.tag) {
            let found = if named.starts_with("salt://") { Vec::new() } else { expand_pattern(named) };
            let found: Vec<_> = found.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            for file in if found.is_empty() { vec![named.clone()] } else { found } {
                if !files.contains(&file) {
                    files.push(file);
                }
            }
        }
        let variables = map! { "tag" => &event.tag, "data" => event.data.clone() };
        let render = |file: String| {
            if causes.contains(&file) {
                return Rendered::Looped(file);
            }
            let machine = Arc::new(ReactorMachine::new(&[causes, std::slice::from_ref(&file)].concat()));
            render_file(&Context { machine, ..context.clone() }, &file, &variables)
                .map_or_else(Rendered::Faulty, Rendered::Reactions)
        };
        files.into_iter().map(render).collect()
    }
}

fn render_file(context: &Context, name: &str, variables: &Map) -> Result<Vec<Reaction>, Fault> {
    match TreePath::from_url(name, &context.saltenv) {
        Some(file) => render(context, name, Input::File(&file?), variables),
        None => {
            let content = std::fs::read(name).map_err(|cause| Fault::new(format!("cannot read {name}: {cause}")))?;
            render(context, name, Input::Inline { name, content: &content }, variables)
        }
    }
}

fn render(context: &Context, name: &str, input: Input<'_>, variables: &Map) -> Result<Vec<Reaction>, Fault> {
    let insertions = Rc::new(Insertions::new()?);
    let document = Renderer::new(context).with_print_hook(insertions.clone()).data(input, "", variables)?;
    Reaction::all(name, document, &insertions)
}

#[cfg(test)]
mod tests {
    use brine_functions::Args;
    use brine_functions::files::MemoryFiles;
    use brine_master::JobRequest;
    use brine_value::repr::repr;

    use super::*;
    use crate::reactions::Action;

    /// Each reaction as `target function arguments`, or the fault.
    fn react(file: &str, data: &str) -> Result<Vec<String>, String> {
        let context = Context::new("master", Arc::new(MemoryFiles::default()), Arc::new(brine_modules::LocalMachine));
        let (input, variables) =
            (Input::Inline { name: "r.sls", content: file.as_bytes() }, map! { "data" => yaml::load(data).unwrap() });
        let reactions = render(&context, "r.sls", input, &variables).map_err(|fault| fault.to_string())?;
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
        for (file, name) in
            [("a: wheel.key.accept", "wheel.key.accept"), ("a: {local.test.ping: [tgt: a, ret: mysql]}", "'ret'")]
        {
            assert!(react(file, "{}").unwrap_err().contains(name));
        }
    }
}
