//! Many jobs from many processes, while masters and connections are killed at random. `tests/soak` runs the long
//! version. The seed fixes which jobs go where and what is killed, though not the machine's timing.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use brine_value::{json, map};

use crate::background::Background;
use crate::fleet::Fleet;
use crate::site::{Finished, Site, Tool};

pub const JOB: &str = "
echo begin {{ pillar.job }} >>/var/log/turns: cmd.run
sleep 0.05: cmd.run
echo end {{ pillar.job }} >>/var/log/turns: cmd.run
";
/// Masters with separate caches, which only the host lock keeps apart.
const SITES: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    None,
    KilledMaster,
    CutConnection,
}

struct Trial {
    job: usize,
    host: usize,
    site: usize,
    mishap: Mishap,
    /// From the job's start to its mishap.
    delay: Duration,
}

pub fn setting(name: &str, usual: usize) -> Result<usize> {
    env::var(name).map_or(Ok(usual), |text| text.parse().with_context(|| format!("{name}={text}")))
}

pub fn run() -> Result<()> {
    let (jobs, processes) = (setting("SOAK_JOBS", 40)?, setting("SOAK_PROCESSES", 6)?);
    let (hosts, seed) = (setting("SOAK_HOSTS", 3)?, setting("SOAK_SEED", 1)?);
    let fleet = Fleet::boot(hosts, "light")?;
    let config = map! { "ssh_session_grace_time" => 0.5 };
    let sites = (0..SITES).map(|_| Site::new(&fleet, &config)).collect::<Result<Vec<_>>>()?;
    sites.iter().try_for_each(|site| site.write("states/job.sls", JOB))?;

    let mut random = fastrand::Rng::with_seed(seed as u64);
    let draw = |job| Trial {
        job,
        host: random.usize(1..=hosts),
        site: random.usize(..SITES),
        mishap: match random.u8(..10) {
            0 => Mishap::KilledMaster,
            1 | 2 => Mishap::CutConnection,
            _ => Mishap::None,
        },
        delay: Duration::from_millis(random.u64(..1000)),
    };
    let trials: Vec<_> = (0..jobs).map(draw).collect();

    let (waiting, rejoined) = (Mutex::new(trials.iter()), Mutex::new(0));
    let work = || -> Result<()> {
        while let Some(trial) = waiting.lock().ok().and_then(|mut waiting| waiting.next()) {
            let has_rejoined = play(&fleet, &sites[trial.site], trial)?;
            *rejoined.lock().map_err(|_| anyhow!("a thread panicked"))? += usize::from(has_rejoined);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..processes).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| anyhow!("a thread panicked"))?)
    })?;

    expect_nothing_left(&fleet, &sites)?;
    let ran = read_logs(&fleet)?;
    for trial in trials.iter().filter(|trial| trial.mishap != Mishap::KilledMaster) {
        ensure!(ran.get(&trial.job) == Some(&trial.host), "job {} reported success, and did not run", trial.job);
    }
    let count = |mishap| trials.iter().filter(|trial| trial.mishap == mishap).count();
    let (kills, cuts) = (count(Mishap::KilledMaster), count(Mishap::CutConnection));
    let rejoined = rejoined.into_inner()?;
    eprintln!(
        "soak: {} of {jobs} jobs ran; {kills} kills and {cuts} cuts were tried; {rejoined} jobs reconnected",
        ran.len()
    );
    Ok(())
}

/// A master that lives has to bring home the whole result. Tells whether it had to reconnect.
fn play(fleet: &Fleet, site: &Site, trial: &Trial) -> Result<bool> {
    let (host, pillar) = (format!("h{}", trial.host), format!("pillar={{job: {}}}", trial.job));
    let job = Background::start(site, &[&host, "state.apply", "job", &pillar])?;
    if trial.mishap != Mishap::None {
        thread::sleep(trial.delay);
    }
    match trial.mishap {
        Mishap::KilledMaster => return job.kill().map(|()| false),
        Mishap::CutConnection => drop(Finished::run(&mut fleet.shell(trial.host, "pkill -KILL -f '^sshd: [r]oot'"))?),
        Mishap::None => {}
    }
    let finished = job.finish()?;
    let states = json::load(&finished.stdout).ok().and_then(|returns| Some(returns.get(&host)?.as_map()?.len()));
    ensure!(finished.exit == 0 && states == Some(3), "job {}: {finished}", trial.job);
    Ok(finished.stderr.contains("reconnecting"))
}

/// The host on which each job ran, provided that each ran whole, alone and once.
pub fn read_logs(fleet: &Fleet) -> Result<HashMap<usize, usize>> {
    let mut ran = HashMap::new();
    for host in 1..=fleet.hosts {
        let log = Finished::run(&mut fleet.shell(host, "cat /var/log/turns"))?.stdout;
        for turn in log.lines().collect::<Vec<_>>().chunks(2) {
            let job = turn[0].strip_prefix("begin ").filter(|job| turn.get(1) == Some(&&*format!("end {job}")));
            let job: usize = job.with_context(|| format!("jobs overlapped on h{host}: {turn:?}"))?.parse()?;
            ensure!(ran.insert(job, host).is_none(), "job {job} ran twice");
        }
    }
    Ok(ran)
}

/// One more job from each master has to get every host, and leave it with no runner, lock or socket.
pub fn expect_nothing_left(fleet: &Fleet, sites: &[Site]) -> Result<()> {
    for site in sites {
        let last = Finished::run(&mut site.invoke(&Tool::Brine, "ssh", &["*", "cmd.run", "echo"]))?;
        let sessions = Finished::run(&mut site.invoke(&Tool::Brine, "run", &["session.list"]))?;
        ensure!(last.exit == 0 && sessions.exit == 0 && sessions.stdout.is_empty(), "{last}\n{sessions}");
    }
    let leftovers = "while pgrep -x brine-runner >/dev/null; do sleep 0.1; done
        flock -n /var/lib/brine/lock true || echo locked
        find /var/lib/brine -type s";
    for host in 1..=fleet.hosts {
        let left = Finished::run(&mut fleet.shell(host, leftovers))?.stdout;
        ensure!(left.is_empty(), "left on h{host}: {left}");
    }
    Ok(())
}
