//! A `brine serve` on a fleet's network, and a plain HTTP client for it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use brine_value::{Map, Value, json, yaml};
use rustix::process::{Pid, Signal, kill_process};

use crate::fleet::Fleet;
use crate::site::{Finished, Site, brine};

/// Ends a wait that would never end. It is far above what any takes.
const PATIENCE: Duration = Duration::from_secs(120);
pub const SECRET: &str = "open sesame";

/// Plain HTTP on a free port, every client, and the user `admin`, who may do anything. `more` is laid over it.
pub fn config(more: &str) -> Result<Map> {
    let usual = "
rest_cherrypy: {host: 127.0.0.1, port: 0, disable_ssl: true}
netapi_enable_clients: [local, local_async, runner, runner_async, ssh, ssh_async]
sharedsecret: open sesame
external_auth: {sharedsecret: {admin: [.*, '@runner']}}
";
    let read = |text| Ok::<_, anyhow::Error>(yaml::load(text)?.as_map().cloned().unwrap_or_default());
    Ok(read(usual)?.into_iter().chain(read(more)?).collect())
}

/// Asks again until `look` finds something.
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(found) = look()? {
            return Ok(found);
        }
        thread::sleep(Duration::from_millis(50));
    }
    bail!("waited in vain for {what}")
}

/// A file of a host, or nothing if it is absent.
pub fn file_on(fleet: &Fleet, host: usize, path: &str) -> Result<String> {
    Ok(Finished::run(&mut fleet.shell(host, &format!("cat {path}")))?.stdout)
}

pub struct Daemon {
    child: Child,
    /// Of brine itself, behind the commands that wrap it.
    pid: Pid,
    log: Arc<Mutex<String>>,
    /// 0 if it opened none.
    pub port: u16,
}

impl Daemon {
    pub fn start(site: &Site) -> Result<Self> {
        let mut command = site.command(Path::new("/bin/sh"));
        command.args(["-c", r#"echo $$ >&2; exec "$@""#, "sh"]).arg(brine()).args(["serve", "-c", "."]);
        command.env("BRINE_STATE_DIR", site.home().join("state"));
        let mut child = command.stderr(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stderr.take().context("no stderr")?).lines();
        let pid = Pid::from_raw(lines.next().context("no PID")??.parse()?).context("not a PID")?;
        let log = Arc::<Mutex<String>>::default();
        let written = log.clone();
        thread::spawn(move || {
            for line in lines.map_while(Result::ok).chain(["[ended]".into()]) {
                let _ = written.lock().map(|mut log| *log += &(line + "\n"));
            }
        });
        let mut daemon = Self { child, pid, log, port: 0 };
        let line = daemon.await_log("serving ")?;
        daemon.port = line.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).unwrap_or(0);
        Ok(daemon)
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw_pid()
    }

    pub fn log(&self) -> String {
        self.log.lock().map(|log| log.clone()).unwrap_or_default()
    }

    /// Waits for a line of the log that holds `words`.
    pub fn await_log(&self, words: &str) -> Result<String> {
        let found = eventually(words, || {
            let log = self.log();
            let line = log.lines().find(|line| line.contains(words)).map(str::to_owned);
            ensure!(line.is_some() || !log.ends_with("[ended]\n"), "the daemon ended without saying {words:?}");
            Ok(line)
        });
        found.with_context(|| self.log())
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(self.pid, signal)?)
    }

    /// Waits for the end that a SIGTERM has begun.
    pub fn finish(mut self) -> Result<()> {
        let status = self.child.wait()?;
        ensure!(status.success() && !self.log().contains("panicked at"), "{status}\n{}", self.log());
        Ok(())
    }

    pub fn stop(self) -> Result<()> {
        self.signal(Signal::TERM)?;
        self.finish()
    }

    pub fn kill(self) {}

    /// A socket belongs to the network of the thread that made it.
    #[allow(unsafe_code)]
    pub fn connect(&self) -> Result<TcpStream> {
        let (network, port) = (File::open(format!("/proc/{}/ns/net", self.pid()))?, self.port);
        let connect = move || {
            // SAFETY: the descriptor is open, and only this thread changes its network.
            let status = unsafe { libc::setns(network.as_raw_fd(), libc::CLONE_NEWNET) };
            ensure!(status == 0, "cannot join the fleet's network");
            Ok(TcpStream::connect(("127.0.0.1", port))?)
        };
        let stream = thread::spawn(connect).join().ok().context("the connecting thread panicked")??;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(stream)
    }

    /// Sends a request such as `POST /run`, and leaves its answer unread. HTTP/1.0 gets no chunks.
    pub fn send(&self, route: &str, headers: &[String], body: &[u8]) -> Result<TcpStream> {
        let mut stream = self.connect()?;
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let head = format!("{route} HTTP/1.0\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
        stream.write_all(&[head.as_bytes(), body].concat())?;
        Ok(stream)
    }

    pub fn exchange(&self, route: &str, headers: &[String], body: &[u8]) -> Result<Answer> {
        Answer::read(self.send(route, headers, body)?)
    }

    /// `body` is written as YAML, and sent as JSON. An empty token is left out.
    pub fn send_json(&self, route: &str, token: &str, body: &str) -> Result<TcpStream> {
        let mut headers = vec!["Content-Type: application/json".to_owned()];
        headers.extend((!token.is_empty()).then(|| format!("X-Auth-Token: {token}")));
        let body =
            if body.is_empty() { String::new() } else { json::dump(&yaml::load(body)?, &json::Style::default()) };
        self.send(route, &headers, body.as_bytes())
    }

    pub fn request(&self, route: &str, token: &str, body: &str) -> Result<Answer> {
        Answer::read(self.send_json(route, token, body)?)
    }

    pub fn log_in(&self, user: &str) -> Result<String> {
        let login = format!("{{eauth: sharedsecret, username: {user}, password: {SECRET}}}");
        Ok(self.request("POST /login", "", &login)?.with_status(200)?.at("return:0:token")?.to_string())
    }

    /// The return of one call, which has to be carried out.
    pub fn call(&self, token: &str, call: &str) -> Result<Value> {
        self.request("POST /", token, call)?.with_status(200)?.at("return:0")
    }

    /// The returns of a job, once all its hosts have given one.
    pub fn await_job(&self, token: &str, jid: &Value) -> Result<Value> {
        let job = eventually(&format!("job {jid}"), || {
            let job = self.request(&format!("GET /jobs/{jid}"), token, "")?.with_status(200)?;
            let (returns, hosts) = (job.at("return:0")?, job.at("info:0:Minions")?);
            Ok((returns.as_map().map(|map| map.len()) == hosts.as_list().map(<[_]>::len)).then_some(returns))
        });
        job.with_context(|| self.log())
    }

    pub fn events(&self, token: &str) -> Result<Events> {
        let mut lines = BufReader::new(self.send_json("GET /events", token, "")?).lines();
        let status = lines.next().context("no answer")??;
        ensure!(status.contains(" 200 "), "/events: {status}");
        Ok(Events(lines))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.signal(Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Answer {
    pub fn read(mut stream: TcpStream) -> Result<Self> {
        let mut text = String::new();
        stream.read_to_string(&mut text)?;
        let (head, body) = text.split_once("\r\n\r\n").with_context(|| format!("not an answer: {text:?}"))?;
        let status = head.split(' ').nth(1).context("no status")?.parse()?;
        Ok(Self { status, head: head.to_lowercase(), body: body.to_owned() })
    }

    pub fn with_status(self, status: u16) -> Result<Self> {
        ensure!(self.status == status, "expected {status}: {self:?}");
        Ok(self)
    }

    /// Fails unless it has this status, and these words in its body.
    pub fn says(self, status: u16, words: &str) -> Result<()> {
        ensure!(self.status == status && self.body.contains(words), "expected {status} with {words:?}: {self:?}");
        Ok(())
    }

    pub fn at(&self, path: &str) -> Result<Value> {
        at(&json::load(&self.body).with_context(|| self.body.clone())?, path)
    }
}

/// The part of `value` at a path such as `return:0:h1`.
pub fn at(value: &Value, path: &str) -> Result<Value> {
    let step = |value: Value, key: &str| match value.as_list() {
        Some(items) => items.get(key.parse::<usize>().ok()?).cloned(),
        None => value.get(key).cloned(),
    };
    path.split(':').try_fold(value.clone(), step).with_context(|| format!("no {path} in {value}"))
}

/// `wanted` is YAML.
pub fn expect(value: &Value, wanted: &str) -> Result<()> {
    ensure!(*value == yaml::load(wanted)?, "expected {wanted}, found {value}");
    Ok(())
}

pub struct Events(std::io::Lines<BufReader<TcpStream>>);

impl Events {
    /// Each event's tag and data, up to the first whose tag fits the glob.
    pub fn until(&mut self, tags: &str) -> Result<Vec<(String, Value)>> {
        let (began, mut seen) = (Instant::now(), Vec::new());
        for line in self.0.by_ref().take_while(|_| began.elapsed() < PATIENCE) {
            let Some(event) = line?.strip_prefix("data: ").map(json::load).transpose()? else { continue };
            let tag = at(&event, "tag")?.to_string();
            let is_last = brine_value::glob::matches(tags, &tag);
            seen.push((tag, at(&event, "data")?));
            if is_last {
                return Ok(seen);
            }
        }
        bail!("no event {tags} came, only {seen:?}")
    }

    /// The data of the next event whose tag fits the glob.
    pub fn next(&mut self, tags: &str) -> Result<Value> {
        Ok(self.until(tags)?.pop().context("no event")?.1)
    }
}
