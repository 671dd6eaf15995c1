//! Where and how results are written. Data goes to stdout or `--out-file`; everything else goes to stderr.

use std::fs::OpenOptions;
use std::io::{self, IsTerminal, Write};

use brine_functions::Fault;
use brine_master::config::Config;
use brine_value::Value;

use crate::output::{self, Format, Options, printable};

pub struct Printer {
    /// `None` once it can take no more.
    destination: Option<Box<dyn Write>>,
    chosen: Option<Format>,
    options: Options,
    failure: Option<io::Error>,
}

/// A line for the user that is not data.
pub fn tell(text: &str) {
    let _ = io::stderr().write_all(format!("{}\n", printable(text)).as_bytes());
}

impl Printer {
    /// Opens `--out-file` now, so that a bad one stops the job before it starts.
    pub fn new(config: &Config) -> Result<Self, Fault> {
        let settings = &config.settings;
        let parse = |name: String| name.parse().map_err(|error| settings.fault("output", error));
        let chosen = settings.get("output")?.map(parse).transpose()?;
        let mut options = Options::from_config(settings.values()).map_err(|error| Fault::new(error.to_string()))?;
        let file = config.path("output_file")?;
        let is_unwanted = settings.flag("no_color")
            || settings.get("color")? == Some(false)
            || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        options.colour = settings.flag("force_color") || (!is_unwanted && file.is_none() && io::stdout().is_terminal());
        let destination: Box<dyn Write> = match file {
            None => Box::new(io::stdout()),
            Some(path) => {
                let appends = settings.flag("output_file_append");
                let file = OpenOptions::new().create(true).write(true).append(appends).truncate(!appends).open(&path);
                Box::new(file.map_err(|cause| Fault::new(format!("cannot write to {}: {cause}", path.display())))?)
            }
        };
        Ok(Self { destination: Some(destination), chosen, options, failure: None })
    }

    /// `usual`, unless the user chose a format.
    pub fn format(&self, usual: Format) -> Format {
        self.chosen.unwrap_or(usual)
    }

    pub fn print(&mut self, data: &Value, usual: Format) {
        self.write(&output::render(self.format(usual), &self.options, data));
    }

    /// A job goes on when its output fails: stopping it halfway would do more harm.
    fn write(&mut self, text: &str) {
        let Some(destination) = &mut self.destination else { return };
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
    tell(&format!("{question} (yes/no)"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok() && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}
