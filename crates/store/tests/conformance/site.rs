//! A master's data folder, with a database or without.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use brine_session::{Queue, SessionCache};
use brine_store::Store;
use brine_store::postgres::{Postgres, Settings};
use tempfile::{TempDir, tempdir};

use crate::server::Server;

pub const LEASE: Duration = Duration::from_secs(3);

/// For the tests that leave it running.
pub static SERVER: LazyLock<Server> = LazyLock::new(server);

pub fn server() -> Server {
    Server::new(here()).unwrap()
}

pub fn here() -> Command {
    Command::new("env")
}

pub struct Site {
    pub folder: PathBuf,
    pub url: Option<String>,
    pub _scratch: Option<TempDir>,
}

impl Site {
    pub fn embedded() -> Self {
        Self::at(None)
    }

    pub fn shared() -> Self {
        Self::on(&SERVER)
    }

    pub fn on(server: &Server) -> Self {
        Self::at(Some(server.database().unwrap()))
    }

    pub fn at(url: Option<String>) -> Self {
        let scratch = tempdir().unwrap();
        Self { folder: scratch.path().join("brine"), url, _scratch: Some(scratch) }
    }

    /// Another machine with the same database.
    pub fn neighbour(&self) -> Self {
        Self::at(self.url.clone())
    }

    pub fn url(&self) -> &str {
        self.url.as_ref().unwrap()
    }

    pub fn settings(&self) -> Settings {
        Settings { lease: LEASE, ..Settings::new(self.url().parse().unwrap(), &self.folder, rules()) }
    }

    /// Each is like a process of its own.
    pub fn store(&self) -> Store {
        match self.url {
            Some(_) => Postgres::open(self.settings()).unwrap().store(),
            None => Store::embedded(&self.folder),
        }
    }

    pub fn queue(&self) -> Arc<dyn Queue> {
        self.queue_with(rules())
    }

    pub fn queue_with(&self, rules: brine_session::Settings) -> Arc<dyn Queue> {
        match self.url {
            Some(_) => Arc::new(Postgres::open(Settings { queue: rules, ..self.settings() }).unwrap()),
            None => Arc::new(SessionCache::open(&self.folder, rules).unwrap()),
        }
    }
}

pub fn rules() -> brine_session::Settings {
    brine_session::Settings { grace_time: Duration::from_millis(100), ..brine_session::Settings::new("master") }
}

#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// What `count` threads give that all start at once.
pub fn race<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = std::sync::Barrier::new(count);
    let (start, work) = (&start, &work);
    std::thread::scope(|scope| {
        let racers: Vec<_> = (0..count).map(|number| scope.spawn(move || (start.wait(), work(number)).1)).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    })
}
