//! What 100 waiting processes cost, and how long a host takes to pass from one to the next.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use brine_session::{Queue, SessionCache, Settings};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WAITERS: usize = 100;
const IDLE: Duration = Duration::from_secs(20);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let inherited = env::var_os("SESSION_FOLDER");
    let queue = SessionCache::open(inherited.as_ref().map_or(scratch.path(), AsRef::as_ref), Settings::new("master"))?;
    let ticket = queue.join("job", &["web".to_owned()]).await?.pop().ok_or("no ticket")?;
    if inherited.is_some() {
        println!("joined");
        let _turn = ticket.turn(|_| {}).await?;
        println!("{}", micros()?);
        return Ok(());
    }

    let mut waiters = Vec::new();
    for _ in 0..WAITERS {
        let mut child =
            Command::new(env::current_exe()?).env("SESSION_FOLDER", scratch.path()).stdout(Stdio::piped()).spawn()?;
        let mut output = BufReader::new(child.stdout.take().ok_or("no pipe")?).lines();
        output.next();
        waiters.push((child, output));
    }
    let spent = || waiters.iter().map(|(child, _)| cpu_time(child.id())).sum::<Result<Duration>>();
    let before = spent()?;
    std::thread::sleep(IDLE);
    println!("{WAITERS} waiting: {:.2}% of a core", 100.0 * (spent()? - before).div_duration_f64(IDLE));

    let mut previous = micros()?;
    drop(ticket);
    let mut gaps = Vec::new();
    for (mut child, mut output) in waiters {
        let granted: u128 = output.next().ok_or("a waiter failed")??.parse()?;
        gaps.push(granted - std::mem::replace(&mut previous, granted));
        child.wait()?;
    }
    gaps.sort_unstable();
    println!("hand-over: median {} ms, slowest {} ms", gaps[WAITERS / 2] / 1000, gaps[WAITERS - 1] / 1000);
    Ok(())
}

fn micros() -> Result<u128> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_micros())
}

fn cpu_time(pid: u32) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
        total += Duration::from_nanos(statistics.split(' ').next().unwrap_or_default().parse()?);
    }
    Ok(total)
}
