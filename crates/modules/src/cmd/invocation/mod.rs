//! A command as a user writes it, with the settings that `cmd`'s states and functions share.

mod script;
mod settings;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use brine_functions::{Context, Error, Result, fail};
use brine_system::Writer;
use brine_system::accounts::{Account, Group, User};
use brine_system::process::{Command, OUTPUT_LIMIT, Status, default_shell};
use brine_value::{Map, map};

use crate::shared::template::Template;

pub use script::{Script, Words};
pub(crate) use settings::command_arguments;
pub use settings::{Settings, Variables};

/// How a command went, in Salt's terms.
#[derive(Clone, Debug, Default)]
pub struct Completion {
    pub pid: u32,
    /// `None` for a command left in the background.
    pub retcode: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
    /// Whether `stdout` or `stderr` lacks its end.
    pub is_cut: bool,
}

impl Completion {
    pub fn failed(&self) -> bool {
        self.retcode.is_some_and(|code| code != 0)
    }

    /// Fails if the output was cut, for a caller that would take a part of it for the whole.
    pub fn whole(self) -> Result<Self> {
        if self.is_cut {
            let (limit, status) = (OUTPUT_LIMIT >> 20, self.retcode.unwrap_or_default());
            fail!(
                "the command ran, with status {status}, but printed more than {limit} MiB; send its output to a file"
            );
        }
        Ok(self)
    }
}

impl From<Completion> for Map {
    fn from(done: Completion) -> Self {
        map! { "pid" => done.pid, "retcode" => done.retcode, "stdout" => done.stdout, "stderr" => done.stderr }
    }
}

/// Splits a line into words as a shell would, without expanding anything.
pub fn split_words(line: &str) -> Result<Vec<String>> {
    // Salt's splitting knows no comments, so `#` is hidden from this one's behind a NUL, which no command can hold.
    let words = shlex::split(&line.replace('#', "\0")).filter(|_| !line.contains('\0'));
    let words = words.ok_or_else(|| Error::new("cannot split the command into words: check its quotes"))?;
    Ok(words.into_iter().map(|word| word.replace('\0', "#")).collect())
}

impl Settings {
    pub fn shell(&self) -> String {
        self.shell.clone().unwrap_or_else(default_shell)
    }

    pub fn user(&self) -> Result<Option<User>> {
        self.runas.as_deref().map(User::require).transpose()
    }

    fn for_template(&self, context: &Context) -> Context {
        let mut context = context.clone();
        if let Some(pillar) = &self.pillar {
            Arc::make_mut(&mut context.pillar).extend(pillar.clone());
        }
        context
    }

    pub fn run_line(&self, context: &Context, writer: &Writer, line: &str) -> Result<Completion> {
        if let Some(template) = Template::new(self.template.as_deref(), [])? {
            let context = &self.for_template(context);
            let cwd = self.cwd.as_ref().map(|cwd| template.render_text(context, "cwd", cwd)).transpose()?;
            let line = template.render_text(context, "the command", line)?;
            return Self { cwd, template: None, ..self.clone() }.run_line(context, writer, &line);
        }
        if self.python_shell.unwrap_or(true) {
            self.run(writer, Command::shell(&self.shell(), line), line)
        } else {
            self.run_words(writer, split_words(line)?)
        }
    }

    pub fn run_words(&self, writer: &Writer, words: Vec<impl Into<OsString>>) -> Result<Completion> {
        let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
        let Some((program, args)) = words.split_first() else { fail!("the command is empty") };
        self.run(writer, Command::new(program).args(args), &program.to_string_lossy())
    }

    fn run(&self, writer: &Writer, command: Command, label: &str) -> Result<Completion> {
        let command = self.configure(command)?;
        if self.bg {
            return Ok(Completion { pid: command.detach(writer)?, ..Completion::default() });
        }
        let output = command.run(writer)?;
        let mut done =
            Completion { pid: output.pid, timed_out: output.status == Status::TimedOut, ..Default::default() };
        let mut is_success = false;
        if done.timed_out {
            done.stdout = format!("{label} : Timed out after {} seconds", self.timeout.unwrap_or_default());
        } else {
            (done.stdout, done.stderr) = (self.decode(&output.stdout), self.decode(&output.stderr));
            done.is_cut = output.is_cut;
            is_success = self.success_retcodes.0.contains(&output.status.retcode())
                || self.success_stdout.0.iter().any(|text| done.stdout.contains(text))
                || self.success_stderr.0.iter().any(|text| done.stderr.contains(text));
        }
        done.retcode = Some(if is_success { 0 } else { output.status.retcode() });
        if self.hide_output {
            (done.stdout, done.stderr, done.is_cut) = Default::default();
        }
        Ok(done)
    }

    fn configure(&self, command: Command) -> Result<Command> {
        let timeout = self.timeout.filter(|&seconds| seconds != 0.0).map(Duration::try_from_secs_f64).transpose();
        let stdin = self.stdin.clone().unwrap_or_default();
        let command = command
            .user(self.user()?)
            .group(self.group.as_deref().map(Group::require).transpose()?)
            .login_shell(&self.shell())
            .envs(self.env.0.clone())
            .clean_env(self.clean_env)
            .keep_locale(!self.reset_system_locale)
            .prepend_path(self.prepend_path.clone())
            .umask(self.umask)
            .stdin(if self.stdin_raw_newlines { stdin } else { stdin.replace("\\n", "\n") })
            .timeout(timeout.map_err(|cause| Error::during("the argument 'timeout' is not valid", cause))?)
            .live(self.use_vt && !self.hide_output)
            .merge_stderr(self.redirect_stderr.unwrap_or(false));
        Ok(self.cwd.iter().fold(command, Command::cwd))
    }

    fn decode(&self, output: &[u8]) -> String {
        let mut text = self.output_encoding.unwrap_or_default().decode(output);
        if self.rstrip {
            text.truncate(text.trim_end().len());
        }
        text
    }
}
