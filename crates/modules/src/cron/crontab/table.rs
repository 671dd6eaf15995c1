//! The text of a crontab: the user's own lines, a marker, and then the managed variables and jobs.

use std::fmt;

use brine_functions::Result;
use brine_value::{Map, Value, map};

use super::Schedule;
use crate::shared::settings::{require_one_line, require_word};

// These are Salt's, so that either tool recognises what the other wrote.
const MARKER: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const NO_IDENTIFIER: &str = "NO ID SET";
const DISABLED: &str = "#DISABLED#";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub schedule: Schedule,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: Option<String>,
    pub is_disabled: bool,
}

/// What an edit came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Unchanged,
    Added,
    Updated,
}

#[derive(Debug, Default)]
pub struct Table {
    preamble: Vec<String>,
    variables: Vec<(String, String)>,
    /// Lines below the marker that belong to no variable or job.
    strays: Vec<String>,
    jobs: Vec<Job>,
    closing_comments: Vec<String>,
}

impl Job {
    /// A job is known by its identifier, or by its command if it has none.
    pub fn is(&self, command: &str, identifier: Option<&str>) -> bool {
        self.identifier.as_deref().map_or(self.command == command, |own| Some(own) == identifier)
    }

    pub fn describe(&self) -> Map {
        let keys: &[&str] = match self.schedule {
            Schedule::Times(_) => &["minute", "hour", "daymonth", "month", "dayweek"],
            Schedule::Special(_) => &["spec"],
        };
        let mut facts: Map = keys.iter().copied().zip(self.schedule.fields()).collect();
        facts.extend(map! {
            "identifier" => self.identifier.clone(),
            "cmd" => &self.command,
            "comment" => self.comment.clone(),
            "commented" => self.is_disabled,
        });
        facts
    }
}

/// A comment as it reads once it has been written and parsed.
fn plain_comment<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(|line| line.trim_start_matches(['#', ' ']).trim_end()).collect::<Vec<_>>().join("\n")
}

fn parse_job(line: &str, comments: &[String]) -> Option<Job> {
    let (schedule, command) = Schedule::parse(line.strip_prefix(DISABLED).unwrap_or(line))?;
    let parts = || comments.iter().map(|line| line.split_once(IDENTIFIER).unwrap_or((line, "")));
    let identifier = parts().map(|(_, identifier)| identifier).rfind(|name| !["", NO_IDENTIFIER].contains(name));
    Some(Job {
        schedule,
        command: command.to_owned(),
        identifier: identifier.map(str::to_owned),
        comment: (!comments.is_empty()).then(|| plain_comment(parts().map(|(text, _)| text))),
        is_disabled: line.starts_with(DISABLED),
    })
}

impl Table {
    pub fn parse(text: &str) -> Self {
        let mut lines = text.lines();
        let preamble = lines.by_ref().take_while(|line| *line != MARKER).map(str::to_owned).collect();
        let mut table = Self { preamble, ..Self::default() };
        let mut comments = Vec::new();
        for line in lines.filter(|line| !line.trim().is_empty() && *line != MARKER) {
            if let Some(job) = parse_job(line, &comments) {
                table.jobs.push(job);
                comments.clear();
            } else if line.starts_with('#') {
                comments.push(line.to_owned());
            } else if let Some((name, value)) = line.split_once('=').filter(|(name, _)| !name.contains(' ')) {
                table.variables.push((name.to_owned(), value.to_owned()));
            } else {
                table.strays.push(line.to_owned());
            }
        }
        Self { closing_comments: comments, ..table }
    }

    pub fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    /// A job without a comment keeps the one that it had.
    pub fn set_job(&mut self, wanted: Job) -> Result<Edit> {
        require_one_line("a cron job's command", &wanted.command)?;
        require_one_line("a cron job's identifier", wanted.identifier.as_deref().unwrap_or_default())?;
        wanted.schedule.fields().iter().try_for_each(|field| require_word("time for a cron job", field))?;
        let position = self.jobs.iter().position(|job| job.is(&wanted.command, wanted.identifier.as_deref()));
        let old = position.map(|position| self.jobs.remove(position));
        let comment = wanted.comment.map(|text| plain_comment(text.trim_end().split('\n')));
        let job = Job {
            schedule: wanted.schedule.settle(old.as_ref().map(|old| &old.schedule)),
            comment: comment.or_else(|| old.as_ref()?.comment.clone()),
            ..wanted
        };
        let edit = Edit::between(old.as_ref(), &job);
        self.jobs.insert(position.filter(|_| edit == Edit::Unchanged).unwrap_or(self.jobs.len()), job);
        Ok(edit)
    }

    /// Removes each job that `is_meant` picks, and says whether there was one.
    pub fn remove_job(&mut self, is_meant: impl Fn(&Job) -> bool) -> bool {
        self.jobs.extract_if(.., |job| is_meant(job)).count() > 0
    }

    pub fn set_variable(&mut self, name: &str, value: &str) -> Result<Edit> {
        require_word("name for a cron variable", name)?;
        require_one_line("a cron variable", value)?;
        let value = if value.is_empty() { "\"\"" } else { value }.to_owned();
        let edit = Edit::between(self.variables.iter().rfind(|(known, _)| known == name).map(|(_, old)| old), &value);
        if edit != Edit::Unchanged {
            self.remove_variable(name);
            self.variables.push((name.to_owned(), value));
        }
        Ok(edit)
    }

    pub fn remove_variable(&mut self, name: &str) -> bool {
        // cron also reads `NAME = value`.
        let spaced = self.strays.extract_if(.., |line| line.split_once('=').is_some_and(|(key, _)| key.trim() == name));
        spaced.count() + self.variables.extract_if(.., |(known, _)| known == name).count() > 0
    }

    pub fn describe(&self) -> Map {
        let jobs = |special| self.jobs.iter().filter(move |job| job.schedule.is_special() == special);
        let variables = self.variables.iter().map(|(name, value)| map! { "name" => name, "value" => value });
        map! {
            "pre" => self.preamble.clone(),
            "crons" => Value::from_iter(jobs(false).map(Job::describe)),
            "special" => Value::from_iter(jobs(true).map(Job::describe)),
            "env" => Value::from_iter(variables),
        }
    }
}

impl Edit {
    fn between<T: PartialEq>(old: Option<&T>, new: &T) -> Self {
        match old {
            None => Self::Added,
            Some(old) if old == new => Self::Unchanged,
            Some(_) => Self::Updated,
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comment = self.comment.iter().filter(|text| !text.is_empty()).map(|text| text.replace('\n', "\n# "));
        let notes: Vec<_> = comment.chain(self.identifier.iter().map(|name| format!("{IDENTIFIER}{name}"))).collect();
        if !notes.is_empty() {
            writeln!(out, "# {}", notes.join(" "))?;
        }
        writeln!(out, "{}{} {}", if self.is_disabled { DISABLED } else { "" }, self.schedule, self.command)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.preamble.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        writeln!(out, "{MARKER}")?;
        self.variables.iter().try_for_each(|(name, value)| writeln!(out, "{name}={value}"))?;
        self.strays.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        let (special, timed): (Vec<_>, Vec<_>) = self.jobs.iter().partition(|job| job.schedule.is_special());
        timed.iter().chain(&special).try_for_each(|job| job.fmt(out))?;
        self.closing_comments.iter().try_for_each(|line| writeln!(out, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "0 0 * * * /opt/mine
# Lines below here are managed by Salt, do not edit
MAILTO=\"\"
SHELL = /bin/bash
# Sweeps
# the deck SALT_CRON_IDENTIFIER:sweep
#DISABLED#15 3 * * 1-5 A=1 /opt/sweep  --all
@reboot /opt/hoist
# the end
";

    #[test]
    fn a_table_is_written_as_it_was_read() {
        let mut table = Table::parse(TABLE);
        assert_eq!(table.to_string(), TABLE);
        assert_eq!(table.set_variable("MAILTO", ""), Ok(Edit::Unchanged));
        assert_eq!(table.jobs[0].comment.as_deref(), Some("Sweeps\nthe deck"));
    }

    #[test]
    fn a_job_is_found_by_identifier_or_else_by_command() {
        let mut table = Table::parse(TABLE);
        let [sweep, hoist] = [0, 1].map(|position| table.jobs[position].clone());
        assert_eq!(table.set_job(Job { comment: None, ..sweep.clone() }), Ok(Edit::Unchanged));
        assert_eq!(table.set_job(Job { command: "/opt/mop".into(), ..sweep.clone() }), Ok(Edit::Updated));
        assert_eq!(table.set_job(Job { identifier: Some("again".into()), ..sweep }), Ok(Edit::Added));
        assert_eq!(table.set_job(Job { identifier: Some("hoist".into()), ..hoist.clone() }), Ok(Edit::Updated));
        assert!(table.set_job(Job { command: "a\n* * * * * b".into(), ..hoist }).is_err());
        assert_eq!(table.jobs.len(), 3);
    }
}
