//! What holds between master and host, and between two masters on one host.

use anyhow::{Context, Result, ensure};
use brine_value::Map;
use rustix::process::Signal;

use crate::background::Background;
use crate::fleet::Fleet;
use crate::scenarios::succeed;
use crate::site::{Site, Tool};

/// Logs its progress, and stays in its first state until `/run/go` exists.
const GATED_JOB: &str = "
first:
  cmd.run:
    - name: echo first >>/run/log; until [ -e /run/go ]; do sleep 0.1; done; sleep {{ pillar.linger }}; echo done >>/run/log
second:
  file.managed:
    - name: /run/second
    - source: salt://second
    - template: jinja
third:
  cmd.run:
    - name: cat /run/second >>/run/log
";
const TALKING_JOB: &str = "
hidden: {cmd.run: [name: echo kept back, hide_output: true]}
talk:
  cmd.run:
    - name: cat; until [ -e /run/go ]; do sleep 0.1; done; printf late >&2
    - stdin: 'early\\n'
    - onlyif: echo kept back
";
const WHOLE_LOG: &str = "first\ndone\nsecond\n";

/// One master runs jobs, while a master with a cache of its own deals with them.
pub fn suite() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let stage = Stage { fleet: &fleet, own: Site::new(&fleet, &Map::new())?, other: Site::new(&fleet, &Map::new())? };
    stage.own.write("states/job.sls", GATED_JOB)?;
    // The import is computed, so the host has to ask the master for it.
    stage.own.write("states/second", "{% include 'wo' ~ 'rd' %}\n")?;
    stage.own.write("states/word", "second")?;

    stage.lock_and_duplicate().context("the lock, and a duplicate")?;
    stage.resume().context("a lost connection")?;
    stage.stream().context("--stream")?;
    stage.stop().context("one interruption")?;
    stage.kill().context("two interruptions")?;
    stage.kill_job().context("saltutil.kill_job")
}

struct Stage<'a> {
    fleet: &'a Fleet,
    own: Site<'a>,
    other: Site<'a>,
}

impl Stage<'_> {
    fn lock_and_duplicate(&self) -> Result<()> {
        let holder = self.begin("1", 0)?;
        let running = succeed(&mut self.other.invoke(&Tool::Brine, "ssh", &["h1", "saltutil.running"]))?;
        ensure!(running.mentions("state.apply"), "the job is not listed\n{running}");
        let mut waiter = Background::start(&self.other, &["h1", "cmd.run", "echo waiter >>/run/log"])?;
        waiter.await_line("waiting for job 1 ")?;
        self.on_host("touch /run/go")?;
        holder.ends(true, "third")?;
        waiter.ends(true, "h1")?;
        let again = Background::start(&self.other, &["--jid=1", "h1", "cmd.run", "echo again >>/run/log"])?;
        again.ends(false, "already been started")?;
        self.logged(&format!("{WHOLE_LOG}waiter\n"))
    }

    fn resume(&self) -> Result<()> {
        let mut job = self.begin("2", 0)?;
        // The job's parent is the sshd of its connection.
        let heading: serde_json::Value = serde_json::from_str(&self.on_host("head -n 1 /var/lib/brine/jobs/2.*[!k]")?)?;
        self.on_host(&format!("kill -KILL $(ps -o ppid= -p {})", heading["pid"]))?;
        job.await_line("reconnecting")?;
        self.on_host("touch /run/go")?;
        job.ends(true, "third")?;
        self.logged(WHOLE_LOG)
    }

    fn stream(&self) -> Result<()> {
        self.own.write("states/talk.sls", TALKING_JOB)?;
        self.on_host("rm /run/go")?;
        let mut job = Background::start(&self.own, &["--stream", "--jid=talk", "h1", "state.apply", "talk"])?;
        job.await_line("h1 | early")?;
        self.on_host("touch /run/go")?;
        let said = job.finish()?;
        ensure!(said.stderr.contains("h1 ! late\n") && !said.mentions("| kept back"), "{said}");
        ensure!(said.exit == 0 && said.stdout.contains(r#""stdout": "early""#), "{said}");
        for words in [&["cmd.run", "echo one"], &["-r", "echo one"]] {
            let said = Background::start(&self.own, &[&["--stream", "h1"], &words[..]].concat())?.finish()?;
            ensure!(said.stderr == "h1 | one\n", "{said}");
        }
        Ok(())
    }

    fn stop(&self) -> Result<()> {
        let mut job = self.begin("3", 2)?;
        interrupt(&mut job, "Stopping")?;
        self.on_host("touch /run/go")?;
        job.ends(false, "This state was not run")?;
        self.logged("first\ndone\n")
    }

    fn kill(&self) -> Result<()> {
        let mut job = self.begin("4", 0)?;
        interrupt(&mut job, "Stopping")?;
        interrupt(&mut job, "Killing")?;
        job.ends(false, "interrupted")?;
        self.nothing_runs()
    }

    fn kill_job(&self) -> Result<()> {
        let job = self.begin("5", 0)?;
        Background::start(&self.other, &["h1", "saltutil.kill_job", "5"])?.ends(true, "Signal 15 sent to job 5")?;
        job.ends(false, "This state was not run")?;
        self.nothing_runs()
    }

    /// Returns once the job is in its first state.
    fn begin(&self, jid: &str, linger: u32) -> Result<Background> {
        self.on_host("rm -f /run/log /run/go /run/second")?;
        let (jid, pillar) = (format!("--jid={jid}"), format!("pillar={{linger: {linger}}}"));
        let job = Background::start(&self.own, &[&jid, "h1", "state.apply", "job", &pillar])?;
        self.on_host("until [ -s /run/log ]; do sleep 0.1; done")?;
        Ok(job)
    }

    fn nothing_runs(&self) -> Result<()> {
        self.on_host("flock -w 60 /var/lib/brine/lock true && ! pgrep -f 'echo [f]irst'")?;
        self.logged("first\n")
    }

    fn logged(&self, wanted: &str) -> Result<()> {
        let log = self.on_host("cat /run/log")?;
        ensure!(log == wanted, "the host's log is {log:?}, and should be {wanted:?}");
        Ok(())
    }

    fn on_host(&self, script: &str) -> Result<String> {
        Ok(succeed(&mut self.fleet.shell(1, script))?.stdout)
    }
}

fn interrupt(job: &mut Background, answer: &str) -> Result<()> {
    job.signal(Signal::INT)?;
    job.await_line(answer).map(drop)
}
