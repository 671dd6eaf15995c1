//! One bash for guards in a row. Each runs in a subshell, which costs a quarter of starting bash.
//!
//! The shell ends as soon as any other program starts, since that may change what a new one would find.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::command::null;
use super::environment::Variables;
use super::running::Running;
use super::spawn::Launch;

const LOOP: &str =
    r#"while IFS= read -r -d '' __guard; do (eval "$__guard") </dev/null >/dev/null 2>&1; echo "$?"; done"#;
/// By these a line could tell that its shell is shared, or count on finding its own text among the processes.
const TELLING_WORDS: [&str; 10] =
    ["ps", "pgrep", "pkill", "pidof", "pstree", "top", "proc", "kill", "HOSTNAME", "SECONDS"];
const TELLING_TEXTS: [&str; 4] = ["$$", "${$", "BASH", "\0"];

static IDLE: Mutex<Option<KeptShell>> = Mutex::new(None);

#[derive(PartialEq)]
struct Surroundings {
    program: PathBuf,
    variables: Variables,
    cwd: PathBuf,
    /// The folder may have been replaced.
    inode: (u64, u64),
}

struct KeptShell {
    surroundings: Surroundings,
    lines: PipeWriter,
    statuses: BufReader<PipeReader>,
    process: Running,
}

/// Whether `line` ends in a subshell of `shell` as it would in a shell of its own.
pub(super) fn can_share(shell: &Launch, line: &str) -> bool {
    let mut words = line.split(|character: char| !character.is_ascii_alphanumeric());
    shell.program.ends_with("bash")
        && !shell.variables.contains_key(OsStr::new("BASH_ENV"))
        && !words.any(|word| TELLING_WORDS.contains(&word))
        && !TELLING_TEXTS.iter().any(|text| line.contains(text))
}

pub(super) fn succeeds(shell: Launch, line: &str) -> io::Result<bool> {
    let folder = shell.cwd.metadata()?;
    let surroundings = Surroundings {
        program: shell.program.clone(),
        variables: shell.variables.clone(),
        cwd: shell.cwd.clone(),
        inode: (folder.dev(), folder.ino()),
    };
    let mut kept = match keep(None) {
        Some(kept) if kept.surroundings == surroundings && kept.process.try_wait()?.is_none() => kept,
        other => {
            other.into_iter().for_each(KeptShell::end);
            KeptShell::start(shell, surroundings)?
        }
    };
    kept.lines.write_all(format!("{line}\0").as_bytes())?;
    // There is none if the shell was killed, which would fail a guard in a shell of its own too.
    let mut status = String::new();
    kept.statuses.read_line(&mut status)?;
    let spare = if status.is_empty() { Some(kept) } else { keep(Some(kept)) };
    spare.into_iter().for_each(KeptShell::end);
    Ok(status == "0\n")
}

pub(super) fn dismiss() {
    keep(None).into_iter().for_each(KeptShell::end);
}

/// Gives the one that was kept before.
fn keep(shell: Option<KeptShell>) -> Option<KeptShell> {
    std::mem::replace(&mut IDLE.lock().unwrap_or_else(PoisonError::into_inner), shell)
}

impl KeptShell {
    fn start(shell: Launch, surroundings: Surroundings) -> io::Result<Self> {
        let ((input, lines), (statuses, output)) = (io::pipe()?, io::pipe()?);
        let launch = Launch { args: vec!["-c".into(), LOOP.into()], ..shell };
        let process = Running::start(launch, [input.into(), output.into(), null()?])?;
        Ok(Self { surroundings, lines, statuses: BufReader::new(statuses), process })
    }

    /// Not by its group, in which a guard may have left something running.
    fn end(self) {
        self.process.kill_leader();
        let _ = self.process.wait();
    }
}
