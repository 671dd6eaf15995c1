//! Another process on the same store, to be killed or stopped.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::samples::{begin, returned};
use crate::site::Site;

pub struct Other(Child);

impl Other {
    /// Returns once the process has got as far as `role` goes. It stays there until it is dismissed.
    pub fn playing(role: &str, site: &Site) -> Self {
        Self::with(role, site, &[])
    }

    pub fn with(role: &str, site: &Site, variables: &[(&str, &str)]) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "other::play", "--ignored", "--nocapture"]).envs(variables.iter().copied());
        command.env("ROLE", role).env("SITE_FOLDER", &site.folder).envs(site.url.iter().map(|url| ("SITE_URL", url)));
        let mut other = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let mut said = BufReader::new(other.0.stdout.as_mut().unwrap()).lines();
        while !said.next().expect("the other process failed").unwrap().ends_with("ready") {}
        other
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// It is not reaped before this is dropped, so a killed one lingers as a zombie.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn dismiss(&mut self) {
        self.0.stdin = None;
    }
}

impl Drop for Other {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn stay() {
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

#[test]
#[ignore = "started by other tests"]
fn play() {
    let (Ok(role), Some(folder)) = (env::var("ROLE"), env::var_os("SITE_FOLDER")) else { return };
    let site = Site { folder: folder.into(), url: env::var("SITE_URL").ok(), _scratch: None };
    let store = site.store();
    match &*role {
        "job" => {
            let log = begin(&store, "other");
            log.make_durable().unwrap();
            println!("ready");
            stay();
        }
        // Claims everything, and gets the return of the first host.
        "daemon" => {
            store.backlog.enlist().unwrap();
            let shares = store.backlog.claim(100).unwrap();
            shares[0].log.append(&returned(&shares[0].hosts[0], "first")).unwrap();
            shares[0].log.make_durable().unwrap();
            println!("ready");
            stay();
        }
        _ => crate::queue::block_on(async {
            let queue = site.queue();
            let ticket = crate::queue::ticket(&*queue, "other").await;
            println!("ready");
            let turn = crate::queue::turn(ticket).await;
            stay();
            drop(turn);
            queue.flush().await.unwrap();
        }),
    }
}
