//! A command on a real pseudo-terminal, and what a terminal would show of it.

use std::fs::File;
use std::io::Read;
use std::process::{Child, Command, Stdio};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

pub struct Terminal {
    child: Child,
    output: File,
    parser: vt100::Parser,
    /// Every byte so far.
    raw: Vec<u8>,
}

pub struct Shown {
    pub status: i32,
    pub screen: vt100::Screen,
    pub raw: String,
    /// Empty unless standard output was a pipe.
    pub piped: String,
}

impl Terminal {
    pub fn start(command: Command, rows: u16, columns: u16) -> Self {
        Self::open(command, rows, columns, false)
    }

    /// Only standard error is the terminal.
    pub fn beside_a_pipe(command: Command) -> Self {
        Self::open(command, 60, 100, true)
    }

    fn open(mut command: Command, rows: u16, columns: u16, is_piped: bool) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let near = openpt(flags).unwrap();
        unlockpt(&near).unwrap();
        tcsetwinsize(&near, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let far = ioctl_tiocgptpeer(&near, flags).unwrap();
        let stdout = if is_piped { Stdio::piped() } else { far.try_clone().unwrap().into() };
        let child = command.stdout(stdout).stderr(far).spawn().unwrap();
        Self {
            child,
            output: near.into(),
            parser: vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0),
            raw: Vec::new(),
        }
    }

    /// False once the command has closed the terminal.
    fn read(&mut self) -> bool {
        let mut buffer = [0; 4096];
        let count = self.output.read(&mut buffer).unwrap_or(0);
        self.parser.process(&buffer[..count]);
        self.raw.extend(&buffer[..count]);
        count > 0
    }

    /// Reads until the screen holds all of `words` at once, and returns it.
    #[track_caller]
    pub fn until(&mut self, words: &[&str]) -> String {
        loop {
            let screen = text(self.parser.screen());
            if words.iter().all(|words| screen.contains(words)) {
                return screen;
            }
            assert!(self.read(), "never showed {words:?}:\n{screen}");
        }
    }

    pub fn finish(mut self) -> Shown {
        while self.read() {}
        let output = self.child.wait_with_output().unwrap();
        Shown {
            status: output.status.code().unwrap(),
            screen: self.parser.screen().clone(),
            raw: String::from_utf8(self.raw).unwrap(),
            piped: String::from_utf8(output.stdout).unwrap(),
        }
    }
}

fn text(screen: &vt100::Screen) -> String {
    screen.rows(0, screen.size().1.into()).map(|row| row.trim_end().to_owned() + "\n").collect()
}

impl Shown {
    pub fn text(&self) -> String {
        text(&self.screen).trim_end().to_owned()
    }

    pub fn colour_of(&self, words: &str) -> vt100::Color {
        let text = self.text();
        let place = text.lines().enumerate().find_map(|(row, line)| Some((row, line.find(words)?)));
        let (row, column) = place.unwrap_or_else(|| panic!("no {words:?} in:\n{text}"));
        self.screen.cell(row as u16, column as u16).unwrap().fgcolor()
    }
}
