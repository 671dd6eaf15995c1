//! One line of JSON for each request and each job that it starts. No log level turns it off.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use brine_functions::Fault;
use brine_value::{Map, Value, json, map};

/// A caller's text is cut here, so that nobody can fill the disk in a few requests.
const LONGEST_TEXT: usize = 1000;

/// Standard error, unless it has a file.
pub struct Audit(Option<File>);

impl Audit {
    pub fn open(path: Option<&Path>) -> Result<Self, Fault> {
        let open = |path| {
            let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path);
            file.map_err(|cause| Fault::new(format!("cannot open the audit log {}: {cause}", Path::display(path))))
        };
        path.map(open).transpose().map(Self)
    }

    pub fn note(&self, kind: &str, details: Map) {
        let mut entry = map! { "audit" => kind, "time" => jiff::Timestamp::now().to_string() };
        entry.extend(details.into_iter().map(|(key, value)| match value {
            Value::Str(text) => (key, text.chars().take(LONGEST_TEXT).collect::<String>().into()),
            other => (key, other),
        }));
        let line = json::dump(&entry.into(), &json::Style::default()) + "\n";
        let written = match self.0.as_ref() {
            Some(mut file) => file.write_all(line.as_bytes()),
            None => io::stderr().write_all(line.as_bytes()),
        };
        if let Err(cause) = written {
            tracing::error!("cannot write the audit log ({cause}): {line}");
        }
    }
}
