//! Running a script that is not on the machine.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use brine_functions::arguments::FromArgument;
use brine_functions::{Context, Result};
use brine_system::Writer;
use brine_system::fs::{Mode, OrCannot, Permissions};
use brine_value::{Map, Value};
use tempfile::NamedTempFile;

use super::{Completion, Settings, split_words};
use crate::shared::source::Source;
use crate::shared::template::Template;

/// As much of a first line as the kernel would read.
const SHEBANG_LIMIT: u64 = 256;

/// A program's arguments: a list, or a string to split.
#[derive(Clone, Debug, Default)]
pub struct Words(pub Vec<String>);

impl FromArgument for Words {
    const REQUIRED: bool = false;

    fn from_argument(value: Value) -> Result<Self> {
        match value {
            Value::Null => Ok(Vec::new()),
            Value::List(_) => Vec::from_argument(value),
            line => split_words(&String::from_argument(line)?),
        }
        .map(Self)
    }
}

pub struct Script {
    pub source: String,
    pub args: Words,
    /// For a template.
    pub variables: Map,
}

impl Settings {
    pub fn run_script(&self, context: &Context, writer: &Writer, script: &Script) -> Result<Completion> {
        let source = Source::require(context, &script.source)?;
        let extension = Path::new(script.source.split('?').next().unwrap_or_default()).extension();
        let mut file = self.stage(extension)?;
        match Template::new(self.template.as_deref(), [script.variables.clone()])? {
            Some(template) => file
                .write_all(&template.render(&self.for_template(context), &source)?)
                .or_cannot("write", file.path())?,
            None => source.copy_to(context, &mut file)?,
        }
        let mut start = Vec::new();
        let read = file.rewind().and_then(|()| file.as_file().take(SHEBANG_LIMIT).read_to_end(&mut start));
        read.or_cannot("read", file.path())?;
        self.run_staged(writer, file, interpreter(&start, &self.shell()), &script.args)
    }

    /// Has `interpreter` run `code`.
    pub fn run_code(&self, writer: &Writer, interpreter: &str, code: &str, args: &Words) -> Result<Completion> {
        let mut file = self.stage(None)?;
        file.write_all(code.as_bytes()).or_cannot("write", file.path())?;
        self.run_staged(writer, file, vec![interpreter.into()], args)
    }

    /// In the working folder if there is one, where scripts expect to find themselves.
    fn stage(&self, extension: Option<&OsStr>) -> Result<NamedTempFile> {
        let suffix = extension.map(|extension| format!(".{}", extension.display())).unwrap_or_default();
        let create = |folder: &Path| tempfile::Builder::new().prefix(".brine-").suffix(&suffix).tempfile_in(folder);
        let in_cwd =
            self.cwd.as_deref().map(Path::new).filter(|cwd| cwd.is_absolute()).and_then(|cwd| create(cwd).ok());
        let fallback = std::env::temp_dir();
        in_cwd.map_or_else(|| create(&fallback), Ok).or_cannot("put a script in", &fallback)
    }

    fn run_staged(
        &self,
        writer: &Writer,
        file: NamedTempFile,
        interpreter: Vec<OsString>,
        args: &Words,
    ) -> Result<Completion> {
        let owner = self.user()?.map(|user| user.uid);
        let permissions = Permissions { uid: owner, ..Permissions::with_mode(Mode::new(0o500)) };
        permissions.apply_to_open(file.as_file()).or_cannot("hand over", file.path())?;
        let mut path = file.into_temp_path();
        let mut words = Vec::new();
        if self.bg {
            words.extend(["/bin/sh".into(), "-c".into(), r#""$@"; rm -f -- "$0""#.into(), path.as_os_str().into()]);
        }
        words.extend(interpreter);
        words.push(path.as_os_str().into());
        words.extend(args.0.iter().map(OsString::from));
        let done = self.run_words(writer, words)?;
        path.disable_cleanup(self.bg);
        Ok(done)
    }
}

/// What the kernel would put before the script's path. Doing it here works where temporary folders are `noexec`.
fn interpreter(start: &[u8], shell: &str) -> Vec<OsString> {
    let Some(shebang) = start.strip_prefix(b"#!") else {
        return if start.starts_with(b"\x7fELF") { Vec::new() } else { vec![shell.into()] };
    };
    let line = shebang.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    line.splitn(2, u8::is_ascii_whitespace).map(|word| OsStr::from_bytes(word.trim_ascii()).to_owned()).collect()
}
