//! Where and how results are written. Data goes to stdout or `--out-file`; everything else goes to stderr.

use std::borrow::Cow;
use std::fs::OpenOptions;
use std::io::{self, IsTerminal, Write};

use brine_functions::Fault;
use brine_site::config::{Config, Keys};
use brine_store::journal::Entry;
use brine_value::Value;

use super::{masking, screen};
use crate::output::{self, Format, Options, printable_json};

pub struct Printer {
    /// `None` once it can take no more.
    destination: Option<Box<dyn Write>>,
    chosen: Option<Format>,
    options: Options,
    is_terminal: bool,
    failure: Option<io::Error>,
}

/// A line for the user that is not data.
pub fn tell(text: &str) {
    screen::write(&(masking::presentable(text) + "\n"));
}

pub fn wants_colour(keys: &Keys, is_terminal: bool) -> bool {
    let is_unwanted = keys.no_color
        || !keys.color
        || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    keys.force_color || (is_terminal && !is_unwanted)
}

impl Printer {
    /// Opens `--out-file` now, so that a bad one stops the job before it starts.
    pub fn new(config: &Config) -> Result<Self, Fault> {
        let Config { keys, settings, .. } = config;
        let parse = |name: String| name.parse().map_err(|error| settings.fault("output", error));
        let chosen = keys.output.clone().map(parse).transpose()?;
        let mut options = Options::from_config(settings.values()).map_err(|error| Fault::new(error.to_string()))?;
        let file = keys.output_file.clone().map(|path| path.0);
        let is_terminal = file.is_none() && io::stdout().is_terminal();
        options.colour = wants_colour(keys, is_terminal);
        options.colour_diffs = is_terminal;
        let destination: Box<dyn Write> = match file {
            None => Box::new(io::stdout()),
            Some(path) => {
                let appends = keys.output_file_append;
                let file = OpenOptions::new().create(true).write(true).append(appends).truncate(!appends).open(&path);
                Box::new(file.map_err(|cause| Fault::new(format!("cannot write to {}: {cause}", path.display())))?)
            }
        };
        Ok(Self { destination: Some(destination), chosen, options, is_terminal, failure: None })
    }

    /// `usual`, unless the user chose a format.
    pub fn format(&self, usual: Format) -> Format {
        self.chosen.unwrap_or(usual)
    }

    pub fn print(&mut self, data: &Value, usual: Format) {
        let format = self.format(usual);
        let data = if self.is_terminal || format.is_for_people() { masking::data(data) } else { Cow::Borrowed(data) };
        self.write(&output::render(format, &self.options, &data));
    }

    /// Then a job's returns are among its events, and are not printed again.
    pub fn prints_events(&self) -> bool {
        self.chosen == Some(Format::Events)
    }

    /// As the journal has it.
    pub fn print_event(&mut self, entry: &Entry) {
        if let Some(Ok(line)) = self.prints_events().then(|| serde_json::to_string(entry)) {
            let line = if self.is_terminal { masking::text(&line) } else { line.as_str().into() };
            self.write(&(printable_json(&line) + "\n"));
        }
    }

    /// A job goes on when its output fails: stopping it halfway would do more harm.
    fn write(&mut self, text: &str) {
        let Some(destination) = &mut self.destination else { return };
        screen::clear();
        if let Err(cause) = destination.write_all(text.as_bytes()).and_then(|()| destination.flush()) {
            self.destination = None;
            self.failure = Some(cause).filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe);
        }
    }

    pub fn finish(self) -> Result<(), Fault> {
        self.failure.map_or(Ok(()), |cause| Err(Fault::new(format!("cannot write the output: {cause}"))))
    }
}

/// Asks a question on the terminal. Without one, the answer is no.
pub fn confirm(question: &str) -> bool {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return false;
    }
    screen::lend(|| {
        tell(&format!("{question} (yes/no)"));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok() && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
    })
}
