//! A `brine ssh` that runs while the test does something to it.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStderr, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::site::{Finished, Site, brine};

pub struct Background {
    child: Child,
    /// Of brine itself, behind the commands that wrap it.
    pid: Pid,
    stderr: BufReader<ChildStderr>,
    said: String,
}

impl Background {
    pub fn start(site: &Site, arguments: &[&str]) -> Result<Self> {
        let mut command = site.command(Path::new("/bin/sh"));
        command.args(["-c", r#"echo $$ >&2; exec "$@""#, "sh"]).arg(brine()).args(["ssh", "-c", ".", "--out=json"]);
        let mut child = command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut stderr = BufReader::new(child.stderr.take().context("no stderr")?);
        let mut line = String::new();
        stderr.read_line(&mut line)?;
        let pid = line.trim().parse().ok().and_then(Pid::from_raw).with_context(|| format!("not a PID: {line}"))?;
        Ok(Self { child, pid, stderr, said: String::new() })
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw_pid()
    }

    /// One that has ended meanwhile is left in peace.
    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        if self.child.try_wait()?.is_none() {
            let _ = kill_process(self.pid, signal);
        }
        Ok(())
    }

    /// Waits for a line on stderr that holds `words`, and returns it.
    pub fn await_line(&mut self, words: &str) -> Result<String> {
        loop {
            let mut line = String::new();
            ensure!(self.stderr.read_line(&mut line)? > 0, "it never said {words:?}:\n{}", self.said);
            self.said += &line;
            if line.contains(words) {
                return Ok(line);
            }
        }
    }

    pub fn kill(mut self) -> Result<()> {
        self.signal(Signal::KILL)?;
        self.wait()
    }

    /// Waits for the end, of whatever kind.
    pub fn wait(self) -> Result<()> {
        Ok(self.child.wait_with_output().map(drop)?)
    }

    /// Waits for the end, which must be of this kind and hold these words.
    pub fn ends(self, succeeds: bool, words: &str) -> Result<()> {
        let finished = self.finish()?;
        ensure!((finished.exit == 0) == succeeds && finished.mentions(words), "expected {words:?}:\n{finished}");
        Ok(())
    }

    pub fn finish(mut self) -> Result<Finished> {
        let output = self.child.wait_with_output()?;
        self.stderr.read_to_string(&mut self.said)?;
        let exit = output.status.code().with_context(|| format!("{}: {}", output.status, self.said))?;
        Ok(Finished { exit, stdout: String::from_utf8(output.stdout)?, stderr: self.said })
    }
}
