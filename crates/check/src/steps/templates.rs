//! A state's file templates, and the arguments that are only variables for them.

use brine_engine::global_arguments;
use brine_functions::arguments::Role;
use brine_functions::arguments::slip_of_argument;
use brine_functions::render::{Input, Renderer};
use brine_functions::{FaultKind, Files, TreePath};
use brine_sls::suggest_argument;
use brine_value::{Map, Value, map};

use super::Inspector;
use crate::unknown::{has_word, undefined_variable};

/// The states whose templates' variables are known here. The templates of others are only parsed.
const RENDERED: [&str; 2] = ["file.managed", "file.recurse"];

impl Inspector<'_> {
    /// Renders or parses each template. Returns the text of all, with what they import; `None` without a template.
    pub fn templates(&mut self, sources: &[TreePath], is_accumulated: bool) -> Option<String> {
        let engine = self.argument("template").filter(|_| self.state.name != "postgres_database.present")?;
        if self.declared.step.python_engine().is_some() {
            return None;
        } else if engine.as_str() != Some("jinja") {
            let problem = format_args!("there is no template engine '{engine}'");
            self.remarks.faults.push(self.fault("template", FaultKind::Argument, problem));
            return None;
        }
        let is_narrowed = ["include_pat", "exclude_pat", "maxdepth"].iter().any(|key| self.argument(key).is_some());
        let renders = RENDERED.contains(&self.state.name) && !is_accumulated && !is_narrowed;
        let mut text = String::new();
        for file in sources {
            let (renderer, input) = (Renderer::new(&self.context), Input::File(file));
            let outcome = if renders {
                renderer.template(input, &self.variables(file)).map(drop)
            } else {
                renderer.verify_syntax(input)
            };
            let fault = outcome.err().map(|fault| fault.reached_from(self.declared.place.clone()));
            // The patterns may well leave this file out, and another run may have the accumulators.
            let lacks_accumulator = fault.as_ref().and_then(undefined_variable) == Some("accumulator");
            let hint = "it works only in a run that has a file.accumulated for it";
            let fault = fault.map(|fault| if lacks_accumulator { fault.with_hint(hint) } else { fault });
            if is_narrowed || lacks_accumulator { &mut self.remarks.warnings } else { &mut self.remarks.faults }
                .extend(fault);
            self.remarks.templates.insert(self.tree.display_name(file));
            if self.spare_keys().next().is_some() {
                text.extend(renderer.imports(input).iter().chain([file]).map(|file| self.tree.text(file)));
            }
        }
        if let Some(contents) = self.argument("contents").and_then(Value::as_str).filter(|_| renders) {
            let input = Input::Inline { name: "contents", content: contents.as_bytes() };
            if let Err(fault) = Renderer::new(&self.context).verify_syntax(input) {
                self.remarks.faults.push(self.fault("contents", FaultKind::Syntax, fault.headline()));
            }
            text += contents;
        }
        Some(text)
    }

    fn variables(&self, source: &TreePath) -> Map {
        let step = &self.declared.step;
        let mut variables = map! { "name" => &step.name, "source" => source.to_string() };
        variables.extend(
            ["user", "group", "mode", "attrs"].map(|key| (key.into(), self.argument(key).cloned().unwrap_or_default())),
        );
        variables.extend(self.spare_keys().filter_map(|key| Some((key.clone(), step.arguments.get(&key)?.clone()))));
        for layer in ["defaults", "context"] {
            variables.extend(self.argument(layer).and_then(Value::as_map).cloned().unwrap_or_default());
        }
        variables
    }

    /// The arguments that the state does not know, if it hands such to its template.
    fn spare_keys(&self) -> impl Iterator<Item = Value> + use<> {
        let state = self.state;
        let hands_over = state.params.iter().any(|param| param.role == Role::Keywords && param.name() == "variables");
        let given = if hands_over { self.declared.step.arguments_for(state).named } else { Map::new() };
        given.into_iter().map(|(key, _)| key).filter(|key| !state.declares(&key.to_string()))
    }

    /// One that no template reads is a mistake. Where the template is not in the tree, only a near miss counts as one.
    pub fn spare_arguments(&mut self, template_text: Option<&str>) {
        for key in self.spare_keys().map(|key| key.to_string()) {
            // Compiling has already reported a slip, as an error.
            let own = self.state.params.iter().filter(|param| param.is_single()).map(|param| param.name());
            if key != "mode" && slip_of_argument(&key, own.chain(global_arguments())).is_some() {
                continue;
            }
            let hint = suggest_argument(self.state, &key);
            let problem = match template_text {
                _ if key == "mode" && self.takes_folder() => {
                    let fault = self.fault(&key, FaultKind::Argument, "it takes file_mode and dir_mode, not mode");
                    self.remarks.faults.push(fault);
                    continue;
                }
                None => format!("the unknown argument '{key}' has no effect{hint}"),
                Some(text) if has_word(text, &key) || (text.is_empty() && hint.is_empty()) => continue,
                Some(_) => format!(
                    "the unknown argument '{key}' only sets a variable, which the template does not seem to use{hint}"
                ),
            };
            self.remarks.warnings.push(self.fault(&key, FaultKind::Argument, problem));
        }
    }
}
