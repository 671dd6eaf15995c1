//! What only the session cache does. The store's conformance suite has the rules that every queue keeps.
#![cfg(test)]

use std::fs;
use std::path::Path;
use std::time::Duration;

use brine_session::{Queue, SessionCache, Settings, Ticket, Turn};
use tempfile::tempdir;

fn open(folder: &Path) -> SessionCache {
    SessionCache::open(folder, Settings { grace_time: Duration::from_millis(100), ..Settings::new("master") }).unwrap()
}

async fn ticket(queue: &SessionCache, job: &str) -> Ticket {
    queue.join(job, &["web".to_owned()]).await.unwrap().remove(0)
}

async fn turn(ticket: Ticket) -> Turn {
    ticket.turn(|_| {}).await.unwrap()
}

/// Each line as `host: holder waiter...`.
async fn lines(queue: &SessionCache) -> Vec<String> {
    let sessions = queue.list().await.unwrap().into_iter();
    sessions
        .map(|line| {
            line.waiting.iter().fold(format!("{}: {}", line.host, line.holder.job), |text, next| text + " " + &next.job)
        })
        .collect()
}

#[tokio::test]
async fn a_damaged_cache_is_rebuilt_and_its_holders_come_back() {
    let injuries: [fn(&Path); 5] = [
        |root| fs::write(root.join("sled/conf"), "nonsense, and more of it than a checksum").unwrap(),
        |root| fs::write(root.join("sled/db"), vec![0x55; 200_000]).unwrap(),
        |root| fs::write(root.join("sled/snap.00000000000000FF.generating"), "").unwrap(),
        |root| fs::write(root.join("board.json"), "{").unwrap(),
        |root| fs::remove_dir_all(root).unwrap(),
    ];
    for injure in injuries {
        let folder = tempdir().unwrap();
        let queue = open(folder.path());
        let held = turn(ticket(&queue, "a").await).await;
        let next = ticket(&queue, "b").await;
        injure(&folder.path().join("v1"));
        assert_eq!(lines(&queue).await, ["web: a b"]);
        drop(held);
        drop(turn(next).await);
    }
}

#[test]
fn an_unusable_folder_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let message = SessionCache::open(file.path(), Settings::new("master")).err().unwrap().to_string();
    assert!(message.contains(&*file.path().to_string_lossy()), "{message}");
}

#[tokio::test]
async fn a_process_that_is_suspended_inside_the_cache_blocks_nobody() {
    let folder = tempdir().unwrap();
    let queue = open(folder.path());
    let path = folder.path().join("v1/lock");
    let lock = fs::File::create(&path).unwrap();
    lock.lock().unwrap();
    let mut suspended = std::process::Command::new("sh").args(["-c", "kill -STOP $$"]).spawn().unwrap();
    fs::write(&path, suspended.id().to_string()).unwrap();

    let held = turn(ticket(&queue, "a").await).await;
    let next = ticket(&queue, "b").await;
    let refusal = queue.list().await.unwrap_err().to_string();
    assert!(refusal.contains(&format!("process {} is suspended", suspended.id())), "{refusal}");
    let mut held = Some(held);
    let _turn =
        next.turn(|holder| assert_eq!((holder.job.as_str(), held.take().is_some()), ("a", true))).await.unwrap();
    assert!(held.is_none(), "the second job did not wait for the first");

    suspended.kill().and_then(|()| suspended.wait()).unwrap();
    drop(lock);
    assert_eq!(lines(&queue).await, ["web: b"]);
}
