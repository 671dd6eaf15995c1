use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_error::{Error, Result, fail};
use rustix::process::{Pid, WaitOptions, getegid, geteuid, waitpid};

use super::capture::{Pipes, capture};
use super::environment::{self, Environment};
use super::output::Output;
use super::running::Running;
use super::spawn::{Credentials, Launch};
use crate::accounts::{Group, User};
use crate::fs::Mode;

/// A program to run. Its arguments reach it as they are: no shell reads them, short of [`Command::shell`].
///
/// As in Salt, it starts in its user's home folder, in the C locale.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Command {
    program: OsString,
    args: Vec<OsString>,
    cwd: Option<PathBuf>,
    environment: Environment,
    user: Option<User>,
    group: Option<Group>,
    umask: Option<Mode>,
    stdin: Vec<u8>,
    timeout: Option<Duration>,
    merges_stderr: bool,
    is_live: bool,
}

impl Command {
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    /// Has `shell` interpret `line`, which has to be a user's own text and never one put together from values.
    pub fn shell(shell: &str, line: &str) -> Self {
        Self::new(shell).args(["-c", line])
    }

    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds each flag whose condition holds.
    pub fn flags<'a>(self, flags: impl IntoIterator<Item = (bool, &'a str)>) -> Self {
        self.args(flags.into_iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, flag)| flag))
    }

    /// Adds `flag` and its value, if there is one.
    pub fn option(self, flag: &str, value: Option<impl ToString>) -> Self {
        self.args(value.into_iter().flat_map(|value| [flag.to_owned(), value.to_string()]))
    }

    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        self.environment.given.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Whether to leave out the variables of this process.
    pub fn clean_env(mut self, is_clean: bool) -> Self {
        self.environment.is_clean = is_clean;
        self
    }

    pub fn keep_locale(mut self, keeps: bool) -> Self {
        self.environment.keeps_locale = keeps;
        self
    }

    pub fn prepend_path(mut self, folders: Option<String>) -> Self {
        self.environment.path_prefix = folders;
        self
    }

    /// Runs it with the groups of `user`, and the variables that a login by `user` would have.
    pub fn user(self, user: impl Into<Option<User>>) -> Self {
        Self { user: user.into(), ..self }
    }

    /// The shell whose login files give the variables for [`Command::user`].
    pub fn login_shell(mut self, shell: &str) -> Self {
        self.environment.login_shell = Some(shell.to_owned());
        self
    }

    pub fn group(self, group: impl Into<Option<Group>>) -> Self {
        Self { group: group.into(), ..self }
    }

    pub fn umask(self, umask: impl Into<Option<Mode>>) -> Self {
        Self { umask: umask.into(), ..self }
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    pub fn timeout(self, limit: impl Into<Option<Duration>>) -> Self {
        Self { timeout: limit.into(), ..self }
    }

    /// Whether standard error goes to standard output.
    pub fn merge_stderr(self, merges_stderr: bool) -> Self {
        Self { merges_stderr, ..self }
    }

    /// Whether `--stream` shows what it prints.
    pub fn live(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    /// Runs it to its end. Only a failure to start it is an error.
    pub fn run(&self) -> Result<Output> {
        let (pipes, stdio) = Pipes::open(&self.stdin, self.merges_stderr).map_err(|cause| self.fault(cause))?;
        let child = Running::start(self.launch()?, stdio);
        child.and_then(|child| capture(child, pipes, self.timeout, self.is_live)).map_err(|cause| self.fault(cause))
    }

    /// Runs it and returns [`Output::stdout_text`]. Any status but zero is an error, in the program's own words.
    pub fn read(&self) -> Result<String> {
        self.read_accepting(&[])
    }

    /// As [`Command::read`], for a program to which `statuses` also mean success.
    pub fn read_accepting(&self, statuses: &[i32]) -> Result<String> {
        let output = self.run()?;
        if !output.status.is_success() && !statuses.contains(&output.status.retcode()) {
            let complaint = output.complaint();
            let colon = if complaint.is_empty() { "" } else { ": " };
            fail!("{} {}{colon}{complaint}", self.program.display(), output.status);
        }
        Ok(output.stdout_text())
    }

    /// Starts it and returns its process id. It has no input or output, and outlives this process.
    pub fn detach(&self) -> Result<u32> {
        self.detach_reading(null().map_err(|cause| self.fault(cause))?)
    }

    pub(super) fn detach_reading(&self, stdin: OwnedFd) -> Result<u32> {
        let stdio = null().and_then(|null| Ok([stdin, null.try_clone()?, null])).map_err(|cause| self.fault(cause))?;
        let pid = self.launch()?.start(stdio).map_err(|cause| self.fault(cause))?;
        // Without the thread, the worst outcome is a zombie until this process ends.
        drop(std::thread::Builder::new().spawn(move || waitpid(Some(pid), WaitOptions::empty())));
        Ok(Pid::as_raw(Some(pid)).unsigned_abs())
    }

    fn launch(&self) -> Result<Launch> {
        let credentials = self.credentials()?;
        let cwd = self.working_folder()?;
        let variables = self.environment.resolve(self.user.as_ref())?;
        let Some(program) = environment::locate(Path::new(&self.program), &variables) else {
            fail!("cannot run {}: there is no such program", self.program.display());
        };
        let (name, args) = (self.program.clone(), self.args.clone());
        Ok(Launch { program, name, args, variables, cwd, credentials, umask: self.umask })
    }

    fn working_folder(&self) -> Result<PathBuf> {
        match &self.cwd {
            Some(folder) if !folder.is_absolute() => fail!("the working folder {} is not absolute", folder.display()),
            Some(folder) if !folder.is_dir() => fail!("the working folder {} does not exist", folder.display()),
            Some(folder) => Ok(folder.clone()),
            None => {
                let home = self.user.as_ref().map(|user| user.home.clone());
                let home = home.or_else(|| std::env::var_os("HOME").map(PathBuf::from));
                let is_usable =
                    |home: &PathBuf| rustix::fs::access(home.join("."), rustix::fs::Access::EXEC_OK).is_ok();
                Ok(home.filter(|home| home.is_absolute()).filter(is_usable).unwrap_or_else(|| "/".into()))
            }
        }
    }

    fn credentials(&self) -> Result<Option<Credentials>> {
        let (own_uid, own_gid) = (geteuid().as_raw(), getegid().as_raw());
        let uid = self.user.as_ref().map_or(own_uid, |user| user.uid);
        let chosen_gid = self.group.as_ref().map(|group| group.gid);
        if !geteuid().is_root() {
            if uid != own_uid || chosen_gid.is_some_and(|gid| gid != own_gid) {
                fail!("only root can run {} as another user or group", self.program.display());
            }
            return Ok(None);
        }
        let gid = chosen_gid.or(self.user.as_ref().map(|user| user.gid));
        Ok(gid.map(|gid| Credentials { uid, gid, groups: self.user.as_ref().map_or(vec![gid], User::group_ids) }))
    }

    fn fault(&self, cause: io::Error) -> Error {
        Error::during(format_args!("cannot run {}", self.program.display()), cause)
    }
}

pub(super) fn null() -> io::Result<OwnedFd> {
    match File::options().read(true).write(true).open("/dev/null") {
        Ok(null) => Ok(null.into()),
        // A bare root has no /dev. A pipe without a writer reads the same.
        Err(_) => Ok(io::pipe()?.0.into()),
    }
}
