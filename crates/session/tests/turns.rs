#![allow(clippy::unwrap_used)]

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use brine_session::{Queue, SessionCache, Settings, Ticket, Turn};
use tempfile::tempdir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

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

/// The body of [`another_process`].
#[tokio::test]
#[ignore = "started by other tests"]
async fn hold_until_stdin_closes() {
    let Some(folder) = env::var_os("SESSION_FOLDER") else { return };
    let queue = open(folder.as_ref());
    let ticket = ticket(&queue, "other").await;
    println!("joined");
    let _turn = turn(ticket).await;
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

/// Returns once the process is in the line.
async fn another_process(folder: &Path) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["hold_until_stdin_closes", "--ignored", "--nocapture"]).env("SESSION_FOLDER", folder);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    while !output.next_line().await.unwrap().unwrap().ends_with("joined") {}
    child
}

#[tokio::test]
async fn first_come_first_served_across_tasks_and_processes() {
    let folder = tempdir().unwrap();
    let (queue, second_queue) = (open(folder.path()), open(folder.path()));
    let first = turn(ticket(&queue, "a").await).await;
    let mut other = another_process(folder.path()).await;
    let (third, fourth) = (ticket(&second_queue, "b").await, ticket(&queue, "c").await);
    assert_eq!(lines(&queue).await, ["web: a other b c"]);

    drop(first);
    assert_eq!(lines(&queue).await, ["web: other b c"]);
    assert!(other.wait().await.unwrap().success());
    let third = turn(third).await;
    assert_eq!(lines(&queue).await, ["web: b c"]);
    drop(third);
    drop(turn(fourth).await);
    queue.flush().await.unwrap();
    assert_eq!(lines(&second_queue).await, [""; 0]);
}

#[tokio::test]
async fn a_job_goes_on_with_its_free_hosts_and_is_told_who_has_the_other() {
    let folder = tempdir().unwrap();
    let queue = open(folder.path());
    let mut other = another_process(folder.path()).await;
    let pid = other.id().unwrap();
    let mut tickets = queue.join("mine", &["web".to_owned(), "db".to_owned()]).await.unwrap();
    let _db = tickets.remove(1).turn(|holder| panic!("waiting for {holder}")).await.unwrap();

    let mut told = Vec::new();
    let waiting = tickets.remove(0).turn(|holder| {
        told.push((holder.master.clone(), holder.pid, holder.job.clone()));
        other.stdin = None;
    });
    let _web = waiting.await.unwrap();
    assert_eq!(told, [("master".to_owned(), pid, "other".to_owned())]);
}

#[tokio::test]
async fn giving_up_leaves_the_line() {
    let folder = tempdir().unwrap();
    let queue = open(folder.path());
    let _held = turn(ticket(&queue, "a").await).await;
    assert!(tokio::time::timeout(Duration::from_millis(10), turn(ticket(&queue, "b").await)).await.is_err());
    let closed = open(folder.path());
    let orphan = ticket(&closed, "c").await;
    drop(closed);
    assert!(orphan.turn(|_| {}).await.is_err());
    assert_eq!(lines(&queue).await, ["web: a"]);
}

#[tokio::test]
async fn killed_holders_and_waiters_are_passed_over() {
    let folder = tempdir().unwrap();
    let queue = open(folder.path());
    let (mut holder, mut waiter) = (another_process(folder.path()).await, another_process(folder.path()).await);
    let mine = ticket(&queue, "mine").await;
    waiter.kill().await.unwrap();
    // Not reaped, so that it lingers as a zombie.
    holder.start_kill().unwrap();
    let _turn = turn(mine).await;
    assert_eq!(lines(&queue).await, ["web: mine"]);
}

#[tokio::test]
async fn a_holder_that_stops_refreshing_is_overtaken() {
    let folder = tempdir().unwrap();
    let _silent_for_30_seconds = another_process(folder.path()).await;
    let settings = Settings { max_pid_wait: Duration::from_millis(200), ..Settings::new("another master") };
    let queue = SessionCache::open(folder.path(), settings).unwrap();
    let _turn = turn(ticket(&queue, "mine").await).await;
    assert_eq!(lines(&queue).await, ["web: mine"]);
}

#[tokio::test]
async fn release_hands_the_host_on_for_good() {
    let folder = tempdir().unwrap();
    let (stuck, waiting, admin) = (open(folder.path()), open(folder.path()), open(folder.path()));
    let old = turn(ticket(&stuck, "a").await).await;
    let next = ticket(&waiting, "b").await;
    assert_eq!(admin.release("web").await.unwrap().unwrap().job, "a");
    assert_eq!(admin.release("db").await.unwrap(), None);
    let _turn = turn(next).await;
    assert_eq!(lines(&stuck).await, ["web: b"]);
    drop(old);
    assert_eq!(lines(&stuck).await, ["web: b"]);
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
