//! Answers the questions of the system's `ssh`. Secrets pass through named pipes, and so are on no disk.

use std::fs::{DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use tempfile::TempPath;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe::{OpenOptions, Receiver, Sender};

use crate::printable;

pub(super) struct Question {
    /// Identifies the process that asks. A jump host's `ssh` is another one than the target's.
    pub asker: String,
    pub kind: Kind,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Kind {
    /// It wants no answer, but perhaps a touch of a hardware key.
    Notice,
    HostKey {
        name: String,
        key: String,
    },
    /// It asks for what opens a key, in a file or in hardware.
    Passphrase,
    Password,
    /// The server asks it, in a keyboard-interactive login.
    Dialogue,
    Other,
}

pub(super) struct Askpass {
    pub program: TempPath,
    questions: BufReader<Receiver>,
    answers: Sender,
    /// Holds the part of a question that has arrived.
    pending: Vec<u8>,
}

impl Askpass {
    pub fn new(folder: &Path, program_folder: &Path) -> io::Result<Self> {
        let (questions, answers) = (folder.join("questions"), folder.join("answers"));
        [&questions, &answers].into_iter().try_for_each(|pipe| mkfifo(pipe, Mode::S_IRUSR | Mode::S_IWUSR))?;
        DirBuilder::new().recursive(true).mode(0o700).create(program_folder)?;
        let mut program = tempfile::Builder::new();
        let mut program =
            program.prefix("askpass-").permissions(Permissions::from_mode(0o700)).tempfile_in(program_folder)?;
        program.write_all(include_bytes!("askpass.sh"))?;
        Ok(Self {
            program: program.into_temp_path(),
            questions: BufReader::new(OpenOptions::new().read_write(true).open_receiver(questions)?),
            answers: OpenOptions::new().read_write(true).open_sender(answers)?,
            pending: Vec::new(),
        })
    }

    /// Waits for a question. Cancel-safe.
    pub async fn question(&mut self) -> io::Result<Question> {
        self.questions.read_until(0, &mut self.pending).await?;
        let bytes = std::mem::take(&mut self.pending);
        let text = printable(bytes.strip_suffix(&[0]).unwrap_or(&bytes));
        let mut parts = text.splitn(3, '\n');
        let [asker, style, text] = [(); 3].map(|()| parts.next().unwrap_or_default());
        Ok(Question { asker: asker.to_owned(), kind: kind_of(style, text), text: text.trim().to_owned() })
    }

    /// `line` must hold no line break.
    pub async fn answer(&mut self, line: &str) -> io::Result<()> {
        self.answers.write_all(format!("{line}\n").as_bytes()).await
    }
}

/// `ssh` has only its wording to tell these apart. It puts `(user@host)` before whatever the server wrote.
fn kind_of(style: &str, text: &str) -> Kind {
    if style == "none" {
        Kind::Notice
    } else if text.starts_with('(') {
        Kind::Dialogue
    } else if let Some(rest) = text.strip_prefix("The authenticity of host '") {
        let key = text.lines().find(|line| line.contains(" key fingerprint is")).unwrap_or_default();
        let key = key.replace(" key fingerprint is:", "").replace(" key fingerprint is", "");
        let name = rest.split([' ', '\'']).next().unwrap_or_default();
        Kind::HostKey { name: name.to_owned(), key: key.trim_end_matches('.').to_owned() }
    } else if text.starts_with("Enter passphrase for") || text.starts_with("Enter PIN for") {
        Kind::Passphrase
    } else if text.ends_with("'s password: ") {
        Kind::Password
    } else {
        Kind::Other
    }
}
