//! Finding other files, and importing or including them.

use std::rc::Rc;
use std::sync::Arc;

use brine_value::suggest::did_you_mean;
use foldhash::HashMap;

use super::Renderer;
use super::runtime::Part;
use super::scope::Scope;
use crate::error::bail;
use crate::syntax::ast::{Imported, Source};
use crate::template::{directory, is_relative, resolve};
use crate::{Args, Environment, Error, Object, Result, Template, Text};

/// An imported file, after it has run.
pub(super) struct Module {
    pub scope: Rc<Scope>,
    pub text: Text,
}

/// The files that one rendering has loaded.
pub(super) struct Files {
    loaded: HashMap<String, File>,
    /// Files imported without context run once, and every importer shares their variables.
    modules: HashMap<String, Object>,
    /// Salt's `tpldir`: the folder of the file last loaded by its full path, whichever file imported it.
    latest_directory: String,
}

#[derive(Clone)]
pub(super) struct File {
    pub template: Arc<Template>,
    path: String,
    /// `tpldir` and its companions, as the file sees them when it is imported without context.
    place: Rc<Scope>,
}

impl Files {
    pub fn new(environment: &Environment<'_>, main: &Template) -> Self {
        let given = environment.globals.get("tpldir").and_then(|tpldir| tpldir.as_str());
        let latest_directory = given.unwrap_or(directory(main.name())).to_owned();
        Self { loaded: HashMap::default(), modules: HashMap::default(), latest_directory }
    }

    fn register(&mut self, name: &str, path: String, template: Arc<Template>) -> File {
        if !is_relative(name) {
            self.latest_directory = directory(&path).to_owned();
        }
        let (place, directory) = (Scope::root(), self.latest_directory.as_str());
        place.set(&"tplfile".into(), name.into());
        place.set(&"tpldir".into(), if directory.is_empty() { "." } else { directory }.into());
        place.set(&"tpldot".into(), directory.replace('/', ".").into());
        let file = File { template, path: path.clone(), place };
        self.loaded.insert(path, file.clone());
        file
    }
}

impl Renderer<'_> {
    /// Salt resolves `./name` from its `tpldir`. Where that finds nothing, the importing file's own folder serves.
    fn find_file(&mut self, name: &str) -> Result<Option<File>> {
        let bases = [self.files.latest_directory.as_str(), directory(self.template.name())];
        let mut paths: Vec<_> = bases.into_iter().filter_map(|base| resolve(base, name)).collect();
        paths.dedup();
        for path in paths {
            if let Some(file) = self.files.loaded.get(&path) {
                return Ok(Some(file.clone()));
            }
            let found = self.environment.loader.load(&path, self.template.syntax());
            if let Some(template) = found.map_err(|error| error.reached_by("loaded from"))? {
                return Ok(Some(self.files.register(name, path, template)));
            }
        }
        Ok(None)
    }

    /// The file that `names` stands for, or the first that exists if it is a list.
    fn select_file(&mut self, names: &Object) -> Result<Option<File>> {
        let choices = match names {
            Object::List(list) | Object::Tuple(list) => list.to_vec(),
            name => vec![name.defined()?.clone()],
        };
        for name in choices.iter().filter(|name| !name.is_undefined()) {
            if let Some(file) = self.find_file(name.as_str().ok_or_else(|| name.expected("the path of a template"))?)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    pub(super) fn require_file(&mut self, names: &Object) -> Result<File> {
        self.select_file(names)?.ok_or_else(|| not_found(names))
    }

    pub(super) fn include(
        &mut self,
        source: &Source,
        ignore_missing: bool,
        scope: &Rc<Scope>,
        line: u32,
    ) -> Result<()> {
        let names = self.evaluate(&source.name, scope)?;
        let result = match self.select_file(&names)? {
            None if ignore_missing => return Ok(()),
            None => return Err(not_found(&names)),
            Some(file) if source.with_context => self.run_file(&file.template, &scope.snapshot()),
            Some(file) => {
                let text = self.shared_module(&file).and_then(|module| module.to_text());
                text.and_then(|text| self.output.write(&text, &self.template, line, false))
            }
        };
        result.map_err(|error| error.reached_by("included from"))
    }

    fn module(&mut self, file: &File, scope: Rc<Scope>) -> Result<Object> {
        let (text, ()) = self.capture(|renderer| renderer.run_file(&file.template, &scope))?;
        Ok(Part::Module(Module { scope, text }).into())
    }

    fn shared_module(&mut self, file: &File) -> Result<Object> {
        if let Some(module) = self.files.modules.get(&file.path) {
            return Ok(module.clone());
        }
        let module = self.module(file, file.place.child())?;
        self.files.modules.insert(file.path.clone(), module.clone());
        Ok(module)
    }

    pub(super) fn import(&mut self, source: &Source, imported: &Imported, scope: &Rc<Scope>) -> Result<()> {
        let name = self.evaluate(&source.name, scope)?;
        let file = self.require_file(&name)?;
        let module = if source.with_context { self.module(&file, scope.snapshot()) } else { self.shared_module(&file) };
        let module = module.map_err(|error| error.reached_by("imported from"))?;
        match imported {
            Imported::Module(name) => scope.set_imported(name, module),
            Imported::Names(names) => {
                names.iter().for_each(|(name, alias)| scope.set_imported(alias, export(&module, name, &file.path)));
            }
            Imported::Data { name, filter } => match self.filter(filter, &module, Args::default()) {
                Ok(data) => scope.set(name, data),
                Err(error) => bail!("{}: {}", file.path, error.message()),
            },
        }
        Ok(())
    }
}

fn export(module: &Object, name: &Text, path: &str) -> Object {
    module.own_attribute(name).unwrap_or_else(|| {
        let known = if let Object::Runtime(runtime) = module { runtime.attribute_names() } else { Vec::new() };
        let message = format!("{path} does not set '{name}'{}", did_you_mean(name, known.iter().map(String::as_str)));
        Object::undefined(move || message.clone())
    })
}

fn not_found(names: &Object) -> Error {
    let subject = names.as_str().map_or_else(|| format!("{names:?}"), str::to_owned);
    Error::new(format_args!("the template {names:?} was not found")).about(brine_error::Kind::MissingTemplate, subject)
}
