//! `file_tree`: the files under `hosts/<id>` and `nodegroups/<name>` become pillar, each folder a mapping.

use std::fs;
use std::path::{Path, PathBuf};

use brine_functions::arguments::{FromArgument, Ignored, Unsupported};
use brine_functions::render::{Input, Renderer};
use brine_functions::target::{Matcher, Subject, Target};
use brine_functions::{Context, Error, Result, arguments, fail};
use brine_sls::pillar::External;
use brine_value::merge::{self, Lists};
use brine_value::{MAX_DEPTH, Map, Value, glob};

use crate::config::Config;

arguments! {
    pub struct Options {
        root_dir: String,
        follow_dir_links: bool = false,
        /// It only makes Salt log more.
        _debug: Ignored,
        keep_newline: KeepNewline = KeepNewline(Vec::new()),
        _render_default: Unsupported,
        _renderer_blacklist: Unsupported,
        _renderer_whitelist: Unsupported,
        template: bool = false,
    }
}

/// Globs of the files whose last newline stays.
struct KeepNewline(Vec<String>);

impl FromArgument for KeepNewline {
    fn from_argument(value: Value) -> Result<Self> {
        match value {
            Value::Bool(all) => Ok(Self(all.then(|| "*".into()).into_iter().collect())),
            globs => Vec::from_argument(globs).map(Self),
        }
    }
}

pub struct FileTree {
    roots: Vec<PathBuf>,
    options: Options,
}

impl FileTree {
    /// A relative `root_dir` is looked for under each pillar root of `pillarenv`.
    pub fn new(config: &Config, options: Options) -> Result<Self> {
        if Path::new(&options.root_dir).is_absolute() {
            return Ok(Self { roots: vec![options.root_dir.clone().into()], options });
        }
        let pillarenv = config.keys.pillarenv.as_deref();
        let Some((_, folders)) = config.pillar_roots.iter().find(|(name, _)| Some(name.as_str()) == pillarenv) else {
            fail!("a relative root_dir needs a pillarenv that is in pillar_roots");
        };
        Ok(Self { roots: folders.iter().map(|folder| folder.join(&options.root_dir)).collect(), options })
    }

    /// The folders that apply to the host, the one that prevails last.
    fn folders(&self, context: &Context) -> Result<Vec<PathBuf>> {
        let subject = Subject { id: &context.id, grains: &context.grains, pillar: &context.pillar };
        let groups =
            context.opts.get("nodegroups").and_then(Value::as_map).into_iter().flat_map(|groups| groups.keys());
        let mut parts = Vec::new();
        for group in groups {
            if Target::parse(Matcher::Nodegroup, group, &context.opts)?.matches(subject)? {
                parts.push(format!("nodegroups/{group}"));
            }
        }
        if !context.id.contains('/') && !["", ".", ".."].contains(&context.id.as_str()) {
            parts.push(format!("hosts/{}", context.id));
        }
        if !self.roots.iter().any(|root| root.is_dir()) {
            fail!("file_tree: {} is not a folder", self.options.root_dir);
        }
        let all = self.roots.iter().flat_map(|root| parts.iter().map(|part| root.join(part)));
        Ok(all.filter(|folder| folder.is_dir()).collect())
    }

    /// `prefix` is the way from the host's folder to `folder`.
    fn read_folder(&self, context: &Context, folder: &Path, prefix: &Path) -> Result<Map> {
        if prefix.components().count() >= MAX_DEPTH / 2 {
            fail!("file_tree: the folders under {} nest too deeply", folder.display());
        }
        let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = entries.map_err(|cause| unreadable(folder, cause))?;
        names.sort();
        let mut data = Map::new();
        for name in names {
            let (path, key) = (folder.join(&name), name.to_string_lossy().into_owned());
            if path.is_file() {
                // Salt's globs see a file at the top as `./name`.
                let relative = if prefix.as_os_str().is_empty() { Path::new(".") } else { prefix }.join(&name);
                data.insert(key, self.read_file(context, &path, &relative.to_string_lossy())?);
            } else if path.is_dir() {
                let enters = self.options.follow_dir_links || !path.is_symlink();
                data.insert(
                    key,
                    if enters { self.read_folder(context, &path, &prefix.join(name))? } else { Map::new() },
                );
            }
        }
        Ok(data)
    }

    fn read_file(&self, context: &Context, path: &Path, relative: &str) -> Result<Value> {
        let mut content = fs::read(path).map_err(|cause| unreadable(path, cause))?;
        if !self.options.keep_newline.0.iter().any(|pattern| glob::matches(pattern, relative)) {
            content.pop_if(|last| *last == b'\n');
        }
        if self.options.template {
            let input = Input::Inline { name: &path.to_string_lossy(), content: &content };
            let document = Renderer::new(context).data(input, "", &Map::new());
            return document.map(|document| document.value).map_err(|fault| Error::new(fault.to_string()));
        }
        Ok(String::from_utf8(content).map_or_else(|binary| Value::Bytes(binary.into_bytes()), Value::Str))
    }
}

fn unreadable(path: &Path, cause: std::io::Error) -> Error {
    Error::during(format_args!("file_tree: cannot read {}", path.display()), cause)
}

impl External for FileTree {
    fn data(&self, context: &Context) -> Result<Map> {
        let mut data = Map::new();
        for folder in self.folders(context)? {
            merge::recursive(&mut data, self.read_folder(context, &folder, Path::new(""))?, Lists::append_if(false));
        }
        Ok(data)
    }
}
