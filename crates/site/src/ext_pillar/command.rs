//! `cmd_yaml` and `cmd_json`: pillar that a shell command on the master prints. `%s` stands for the host's id.

use brine_functions::{Context, Error, Result, arguments, fail};
use brine_sls::pillar::External;
use brine_value::{Map, Value, json, yaml};

const PLACEHOLDER: &str = "%s";

arguments! {
    pub struct Line {
        command: String,
    }
}

pub enum Format {
    Yaml,
    Json,
}

pub struct Command {
    format: Format,
    line: String,
}

impl Command {
    pub fn new(format: Format, Line { command }: Line) -> Self {
        Self { format, line: command }
    }

    fn run(&self, id: &str) -> Result<Map> {
        // The placeholder may stand inside quotes of either kind, so no quoting could make any id safe.
        let is_plain = |letter: char| letter.is_alphanumeric() || "._-@:+=,".contains(letter);
        if self.line.contains(PLACEHOLDER) && (id.starts_with('-') || !id.chars().all(is_plain)) {
            fail!("the id {id:?} cannot be put into a shell command");
        }
        let command = brine_system::process::Command::shell("/bin/sh", &self.line.replace(PLACEHOLDER, id));
        let text = command.read(&brine_system::System::default().reader(None))?;
        let unreadable = |line, problem| Error::new(format!("line {line} of its output: {problem}"));
        let data = match self.format {
            Format::Yaml => yaml::load(&text).map_err(|error| unreadable(error.line, error.problem))?,
            Format::Json => json::load(&text).map_err(|error| unreadable(error.line, error.problem))?,
        };
        match data {
            Value::Map(data) => Ok(data),
            Value::Null => Ok(Map::new()),
            other => fail!("it printed {}, not a mapping", other.kind()),
        }
    }
}

impl External for Command {
    fn data(&self, context: &Context) -> Result<Map> {
        self.run(&context.id).map_err(|error| Error::during(format_args!("ext_pillar '{}'", self.line), error))
    }
}
