//! What brine can do, read off the declarations: for `sys.*`, and for the pages under `docs/reference`.

mod sys;

pub use self::sys::SYS;
use crate::arguments::Role;
use crate::{Function, Param};

/// Lists every name that the program has. The top crate assembles it, and passes it down.
pub struct Catalogue {
    /// All that `brine ssh` can call.
    pub functions: Vec<Entry>,
    /// The states of a host, and the steps of an orchestration.
    pub states: Vec<Entry>,
    /// All that `brine run` can call.
    pub master_functions: Vec<Entry>,
}

/// A function or a state.
#[derive(Clone, Copy)]
pub struct Entry {
    pub name: &'static str,
    pub doc: &'static str,
    pub params: &'static [Param],
}

impl From<&Function> for Entry {
    fn from(function: &Function) -> Self {
        Self { name: function.name, doc: function.doc, params: function.params }
    }
}

pub fn sorted(entries: impl Iterator<Item = Entry>) -> Vec<Entry> {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|entry| entry.name);
    entries
}

impl Entry {
    pub fn module(&self) -> &'static str {
        self.name.split_once('.').map_or(self.name, |(module, _)| module)
    }

    /// Markdown that reads well in a terminal too.
    pub fn describe(&self) -> String {
        let named = |is_wanted: fn(Role) -> bool| {
            let chosen = self.params.iter().filter(|param| is_wanted(param.role));
            chosen.map(label).collect::<Vec<_>>().join(", ")
        };
        let honoured = self.params.iter().filter(|it| matches!(it.role, Role::Honoured | Role::Rest | Role::Keywords));
        let arguments = honoured.map(describe_param).collect::<Vec<_>>().join("\n");
        let others = [
            ("Without effect", named(|role| role == Role::Ignored)),
            ("Not supported", named(|role| matches!(role, Role::Unsupported { .. }))),
        ];
        let others =
            others.iter().filter(|(_, names)| !names.is_empty()).map(|(what, names)| format!("{what}: {names}."));
        let parts = [self.doc.trim().to_owned(), arguments, others.collect::<Vec<_>>().join(" ")];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

fn label(param: &Param) -> String {
    let name = param.name();
    match param.role {
        Role::Rest => format!("`*{name}`"),
        Role::Keywords => format!("`**{name}`"),
        Role::Unsupported { except: Some(setting) } => format!("`{name}: {}`", !setting),
        _ => format!("`{name}`"),
    }
}

fn describe_param(param: &Param) -> String {
    let note = match default_of(param) {
        _ if param.required => " (required)".to_owned(),
        Some(default) => format!(" (default `{default}`)"),
        None => String::new(),
    };
    format!("- {}{note}{}{}", label(param), if param.doc.is_empty() { "" } else { ":" }, param.doc)
}

/// A default that is a flag, a number or a plain text. Any other is for the parameter's doc to explain.
fn default_of(param: &Param) -> Option<&'static str> {
    let source = param.default;
    match source.split('"').collect::<Vec<_>>()[..] {
        [_, text, _] if !text.is_empty() && !source.contains('!') => Some(text),
        _ => (source.parse::<bool>().is_ok() || source.parse::<f64>().is_ok()).then_some(source),
    }
}
