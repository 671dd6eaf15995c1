//! A user's config folder that points at a fleet, and the commands run from it.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::{Context, Result, ensure};
use brine_value::{Map, json, map};
use tempfile::TempDir;

use crate::fleet::Fleet;

thread_local! {
    /// Says whether the sites that this thread makes reach their hosts with the system's `ssh`.
    pub static USES_SYSTEM_SSH: Cell<bool> = const { Cell::new(false) };
}

pub struct Site<'a> {
    fleet: &'a Fleet,
    home: TempDir,
    /// Each placeholder, with what it stands for.
    placeholders: Vec<(String, String)>,
}

impl<'a> Site<'a> {
    /// Lays out `master` and `roster`, with `states/` and `pillar/` as the roots and a cache of the site's own.
    pub fn new(fleet: &'a Fleet, extra_config: &Map) -> Result<Self> {
        let home = tempfile::tempdir()?;
        let text = |path: &Path| path.display().to_string();
        let mut placeholders =
            vec![("@HOME@".to_owned(), text(home.path())), ("@KEY@".to_owned(), text(&fleet.folder.join("key")))];
        placeholders.extend((1..=fleet.hosts).map(|host| (format!("@H{host}@"), Fleet::address(host))));
        placeholders.extend(trees().map(|folder| ("@TREES@".to_owned(), text(&folder))));
        let site = Self { fleet, home, placeholders };

        let mut master = map! {
            "root_dir" => "@HOME@/root",
            "file_roots" => map! { "base" => vec!["@HOME@/states"] },
            "pillar_roots" => map! { "base" => vec!["@HOME@/pillar"] },
            "roster_file" => "@HOME@/roster",
            "ssh_log_file" => "@HOME@/ssh.log",
            "ssh_options" => vec![format!("UserKnownHostsFile={}", text(&fleet.folder.join("known_hosts")))],
            "id" => "master",
        };
        if USES_SYSTEM_SSH.get() || env::var_os("USE_OPENSSH").is_some() {
            master.insert("ssh_use_openssh", true);
        }
        master.extend(extra_config.clone());
        let style = json::Style { indent: Some("  ".into()), ..json::Style::default() };
        site.write("master", &json::dump(&master.into(), &style))?;
        fs::copy(fleet.folder.join("roster"), site.home.path().join("roster"))?;
        for root in ["states", "pillar"] {
            fs::create_dir(site.home.path().join(root))?;
        }
        Ok(site)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().context("a file needs a name")?)?;
        fs::write(&path, self.fill(text)).with_context(|| format!("writing {name}"))
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn fill(&self, text: &str) -> String {
        self.placeholders.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    /// The reverse of [`Self::fill`].
    pub fn unfill(&self, text: &str) -> String {
        self.placeholders.iter().rev().fold(text.to_owned(), |text, (name, value)| text.replace(value, name))
    }

    /// Runs a program from this folder, on the fleet's network.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = self.fleet.controller();
        command.arg(program).current_dir(self.home.path()).env("HOME", self.home.path()).env_remove("SSH_AUTH_SOCK");
        command
    }

    /// `brine VERB -c FOLDER ARGUMENTS`, unless the arguments name a folder of their own.
    pub fn invoke(&self, tool: &Tool, verb: &str, arguments: &[impl AsRef<str>]) -> Command {
        let mut command = match tool {
            Tool::Brine => self.command(&brine()),
            Tool::Salt(folder) => self.command(&folder.join(format!("salt-{verb}"))),
        };
        if matches!(tool, Tool::Brine) {
            command.arg(verb);
        }
        if !arguments.iter().any(|argument| argument.as_ref() == "-c") {
            command.arg("-c").arg(self.home.path());
        }
        command.args(arguments.iter().map(|argument| self.fill(argument.as_ref())));
        command
    }
}

pub enum Tool {
    Brine,
    /// The folder that holds `salt-ssh` and `salt-run`.
    Salt(PathBuf),
}

/// The binary under test.
pub fn brine() -> PathBuf {
    crate::repository().join(env::var_os("BRINE").unwrap_or_else(|| env!("CARGO_BIN_EXE_brine").into()))
}

/// The folder with checkouts of public trees, if one is named.
pub fn trees() -> Option<PathBuf> {
    env::var_os("TREES").filter(|folder| !folder.is_empty()).map(|folder| crate::repository().join(folder))
}

pub struct Finished {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Fails if the command hangs, dies of a signal or panics, which no test may count as a proper failure.
    pub fn run(command: &mut Command) -> Result<Self> {
        let output = command.output().with_context(|| format!("starting {command:?}"))?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let exit = output.status.code().with_context(|| format!("{command:?}: {}", output.status))?;
        let finished = Self { exit, stdout: text(&output.stdout), stderr: text(&output.stderr) };
        ensure!(exit != 124, "{command:?} timed out\n{finished}");
        ensure!(!finished.mentions("panicked at"), "{command:?} panicked\n{finished}");
        Ok(finished)
    }

    pub fn mentions(&self, words: &str) -> bool {
        self.stdout.contains(words) || self.stderr.contains(words)
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}[exit {}]", self.stdout, self.stderr, self.exit)
    }
}
