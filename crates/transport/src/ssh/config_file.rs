//! ssh_config files. OpenSSH itself (`ssh -G`) works out their `Host` and `Match` blocks; we read a file only to
//! learn whether it has any that could apply, and which options they name.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;
use tokio::time::timeout;

use super::keywords::current_name;
use super::known_hosts::{matches, matches_list};
use super::option_values::{split, words};
use super::options::SshOptions;
use crate::{Error, printable};

/// As in OpenSSH.
const INCLUDE_DEPTH: usize = 16;

/// A file's settings in order, with those of the files it includes.
#[derive(Default)]
pub(super) struct ConfigFile {
    blocks: Vec<Block>,
    /// Tells whether a command or a `Match exec` has the token `%r`.
    pub passes_user_to_shell: bool,
}

struct Block {
    /// All must hold: an included file's blocks are inside the one that includes it.
    conditions: Vec<Condition>,
    settings: Vec<(String, String)>,
}

#[derive(Clone)]
enum Condition {
    Host(Vec<String>),
    Match,
}

impl ConfigFile {
    /// Blocks. A file that cannot be read is empty, as it is to OpenSSH.
    pub fn read(path: &Path) -> Self {
        let mut file = Self::default();
        file.include(path, path.parent().unwrap_or(path), &[], &mut Vec::new());
        file
    }

    fn include(&mut self, path: &Path, home: &Path, outer: &[Condition], open: &mut Vec<PathBuf>) {
        if open.len() == INCLUDE_DEPTH || open.iter().any(|other| other == path) {
            return;
        }
        open.push(path.to_owned());
        let bytes = std::fs::read(path).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let mut block = Block { conditions: outer.to_vec(), settings: Vec::new() };
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with('#'));
        for (key, value) in lines.filter_map(split) {
            let key = current_name(&key.to_ascii_lowercase()).to_owned();
            let runs_shell = key == "match" || key == "proxyjump" || key.ends_with("command");
            self.passes_user_to_shell |= runs_shell && value.contains("%r");
            // In a command, the shell decides what a `#` means.
            let value = value.split_once(" #").filter(|_| key != "proxycommand").map_or(value, |(kept, _)| kept.trim());
            let conditions = match key.as_str() {
                "host" if value == "*" => outer.to_vec(),
                "host" => [outer, &[Condition::Host(words(value).map(str::to_owned).collect())]].concat(),
                "match" => [outer, &[Condition::Match]].concat(),
                "include" => block.conditions.clone(),
                _ => {
                    block.settings.push((key, value.to_owned()));
                    continue;
                }
            };
            self.blocks.push(std::mem::replace(&mut block, Block { conditions, settings: Vec::new() }));
            for included in words(value).filter(|_| key == "include").flat_map(|pattern| expand(home, pattern)) {
                self.include(&included, home, &block.conditions, open);
            }
        }
        self.blocks.push(block);
        open.pop();
    }

    /// What the file at `path`, which this was read from, sets for a host. Of an option given twice, the first counts.
    pub async fn settings_for(&self, path: &Path, options: &SshOptions) -> Result<Vec<(String, String)>, Error> {
        // After canonicalising, OpenSSH reads the file again under another name.
        let renames =
            self.blocks.iter().flat_map(|block| &block.settings).any(|(key, _)| key == "canonicalizehostname");
        let could_apply = |condition: &Condition| match condition {
            Condition::Host(patterns) => renames || matches_list(patterns, &options.alias),
            Condition::Match => true,
        };
        let blocks =
            self.blocks.iter().filter(|block| !block.settings.is_empty() && block.conditions.iter().all(could_apply));
        let named = blocks.clone().flat_map(|block| &block.settings);
        if !renames && blocks.clone().all(|block| block.conditions.is_empty()) {
            return Ok(named.cloned().collect());
        }
        let was_named = |key: &str| key == "hostname" && renames || named.clone().any(|(name, _)| name == key);
        let evaluated =
            evaluate(path, options).await.map_err(|cause| Error::Config { file: path.to_owned(), cause })?;
        let settings = evaluated.lines().filter_map(split).map(|(key, value)| (key.to_ascii_lowercase(), value.into()));
        Ok(settings.filter(|(key, _)| was_named(key)).collect())
    }
}

/// The files that an `Include` names, in order.
fn expand(home: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = match pattern.strip_prefix("~/") {
        Some(rest) => std::env::home_dir().unwrap_or_default().join(rest),
        None => home.join(pattern),
    };
    pattern.iter().fold(vec![PathBuf::new()], |folders, part| {
        let wanted = part.to_string_lossy();
        if !wanted.contains(['*', '?']) {
            return folders.iter().map(|folder| folder.join(part)).collect();
        }
        let entries = folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let fits = |name: &str| matches(&wanted, name) && !name.starts_with('.');
        let mut found: Vec<_> =
            entries.filter(|entry| fits(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
        found.sort();
        found
    })
}

async fn evaluate(path: &Path, options: &SshOptions) -> Result<String, String> {
    // `Match exec` hands both to a shell.
    options.check_names().map_err(|cause| cause.to_string())?;
    let mut ssh = Command::new("ssh");
    ssh.args(["-G", "-T", "-F"]).arg(path);
    if options.was_given("user") {
        ssh.args(["-l", &options.user]);
    }
    if options.was_given("port") {
        ssh.args(["-p", &options.port.to_string()]);
    }
    ssh.arg("--").arg(&options.alias).stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(options.timeout, ssh.output()).await.map_err(|_| "`ssh -G` timed out")?;
    let output = output.map_err(|cause| format!("its Host and Match blocks need OpenSSH's `ssh` ({cause})"))?;
    if !output.status.success() {
        return Err(printable(output.stderr.trim_ascii()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
