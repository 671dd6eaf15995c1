//! Several daemons on one database. `tests/soak` runs the long version of the soak. Its seed fixes which jobs go where,
//! and which server is killed when, though not the machine's timing.
#![cfg(test)]

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use brine_value::Value;
use rustix::process::Signal;

use crate::daemon::{Daemon, Events, at, config, eventually, expect, file_on};
use crate::database::Server;
use crate::fleet::Fleet;
use crate::site::{Finished, Site, Tool};
use crate::soak::{JOB, expect_nothing_left, read_logs, setting};

/// A site for each master, `m0` onwards, with the same config and database.
fn sites<'a>(fleet: &'a Fleet, count: usize, url: &str, more: &str) -> Result<Vec<Site<'a>>> {
    (0..count).map(|site| Site::new(fleet, &config(&format!("id: m{site}\nstore: {url}\n{more}"))?)).collect()
}

/// What `work` gives for each of `items`, all at once.
fn together<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?).collect()
    })
}

pub fn daemons_act_as_one() -> Result<()> {
    let fleet = Fleet::boot(2, "light")?;
    let server = Server::new(fleet.controller())?;
    let url = server.database()?;
    let more = "
ssh_max_procs: 1
store_lease: 600
presence_interval: 1
startup_states: sls
sls_list: [startup]
reactor:
  - 'salt/minion/*/start': ['@HOME@/on-start.sls']
  - 'salt/job/by-hand/ret/*': ['@HOME@/on-return.sls']";
    let sites = sites(&fleet, 2, &url, more)?;
    for site in &sites {
        site.write("states/startup.sls", "echo startup >>/ran: cmd.run")?;
        for event in ["start", "return"] {
            let reaction = format!("note: {{local.cmd.run: [tgt: '{{{{ data.id }}}}', arg: ['echo {event} >>/ran']]}}");
            site.write(&format!("on-{event}.sls"), &reaction)?;
        }
    }
    let await_rest = |jobs: usize| {
        let ended = "SELECT count(*) FROM brine.entry WHERE kind = 'ended'";
        eventually("the jobs' ends", || Ok((server.sql(&url, ended)?.parse::<usize>()? >= jobs).then_some(())))
    };

    // They race to create the schema, and to see the hosts first.
    let daemons = together(&sites, Daemon::start)?;
    let [first, second] = &daemons[..] else { unreachable!() };
    await_rest(4)?;
    let token = first.log_in("admin")?;
    let mut streams = [first.events(&token)?, second.events(&token)?];

    let by_hand = Finished::run(&mut sites[0].invoke(&Tool::Brine, "ssh", &["--jid", "by-hand", "*", "test.ping"]))?;
    ensure!(by_hand.exit == 0, "{by_hand}");
    for (daemon, events) in daemons.iter().zip(&mut streams) {
        expect(&at(&events.next("salt/job/by-hand/ret/h2")?, "return")?, "true")?;
        expect(&daemon.await_job(&token, &"by-hand".into())?.get("h1").cloned().unwrap_or_default(), "true")?;
    }
    await_rest(7)?;

    // Each has room for one host, and neither host returns before both have begun.
    let meet = "touch /run/here; until test -e /run/go; do sleep 0.05; done";
    let call = format!("{{client: local_async, tgt: '*', fun: cmd.run, arg: ['{meet}']}}");
    let jid = at(&first.call(&token, &call)?, "jid")?;
    let on_hosts = |script| together(&[1, 2], |&host| Finished::run(&mut fleet.shell(host, script)));
    on_hosts("until test -e /run/here; do sleep 0.05; done")?;
    let lines = second.call(&token, "{client: runner, fun: session.list}")?;
    let holder = |host| Ok(at(&lines, &format!("{host}:holder:master_id"))?.to_string());
    let holders = ["h1", "h2"].into_iter().map(holder).collect::<Result<HashSet<_>>>()?;
    ensure!(holders == ["m0".into(), "m1".into()].into(), "{lines}");
    on_hosts("touch /run/go")?;
    second.await_job(&token, &jid)?;

    // What one has answered, the other can show at once.
    let answer = first.call(&token, "{client: local, tgt: h1, fun: test.echo, arg: [hello], jid: direct}")?;
    ensure!(second.request("GET /jobs/direct", &token, "")?.at("return:0")? == answer);
    ensure!(second.request("GET /jobs", &token, "")?.at("return:0:direct").is_ok());
    second.request("POST /logout", &token, "")?.with_status(200)?;
    first.request("GET /jobs", &token, "")?.with_status(401)?;

    drop(streams);
    daemons.into_iter().try_for_each(Daemon::stop)?;
    let jobs =
        server.sql(&url, "SELECT jid, array_agg(kind) FROM brine.job LEFT JOIN brine.entry USING (jid) GROUP BY 1")?;
    ensure!(jobs.lines().count() == 9, "a job was started twice:\n{jobs}");
    for host in [1, 2] {
        let ran = file_on(&fleet, host, "/ran")?;
        let mut lines: Vec<_> = ran.lines().collect();
        lines.sort_unstable();
        ensure!(lines == ["return", "start", "startup"], "h{host} ran {lines:?}");
    }
    Ok(())
}

const SERVERS: usize = 3;

/// The returns that one server's `/events` has shown.
struct Returns {
    events: Events,
    jids: HashSet<String>,
}

impl Returns {
    fn await_count(&mut self, count: usize) -> Result<()> {
        while self.jids.len() < count {
            let jid = at(&self.events.next("salt/job/*/ret/*")?, "jid")?.to_string();
            ensure!(self.jids.insert(jid.clone()), "job {jid} returned twice");
        }
        Ok(())
    }
}

/// Says what happens to the database in the middle of a soak.
#[derive(Clone, Copy, PartialEq)]
enum Outage {
    Restart,
    /// The primary crashes and its standby is promoted. Each has its own PgBouncer, and the URL names both.
    FailOver,
    /// The same happens behind one PgBouncer, which is then pointed at the standby.
    FailOverBehindOnePooler,
}

pub fn soak() -> Result<()> {
    soak_through(Outage::Restart)
}

/// One PgBouncer waits 15 s before it tries a server again, so only the long soak has time for it.
pub fn fail_over() -> Result<()> {
    soak_through(if setting("SOAK_POOLERS", 2)? == 1 { Outage::FailOverBehindOnePooler } else { Outage::FailOver })
}

fn soak_through(kind: Outage) -> Result<()> {
    let (jobs, hosts, seed) = (setting("SOAK_JOBS", 36)?, setting("SOAK_HOSTS", 3)?, setting("SOAK_SEED", 1)?);
    let fleet = Fleet::boot(hosts, "light")?;
    let server = Server::new(fleet.controller())?;
    let url = server.database()?;
    let standby = (kind != Outage::Restart).then(|| server.standby(fleet.controller())).transpose()?;
    let pooler = |server: &Server| server.pooler(fleet.controller(), &[]);
    let store = match &standby {
        None => url.clone(),
        Some(standby) if kind == Outage::FailOver => server.through(&url, &[&pooler(&server)?, &pooler(standby)?]),
        Some(_) => server.through(&url, &[&pooler(&server)?]),
    };
    // A synchronous standby has every row.
    let sql = |sql: &str| standby.as_ref().unwrap_or(&server).sql(&url, sql);
    let more = format!("ssh_max_procs: {}\nstore_lease: {}", hosts.div_ceil(SERVERS), setting("SOAK_LEASE", 3)?);
    let sites = sites(&fleet, SERVERS, &store, &format!("{more}\nssh_session_grace_time: 0.5"))?;
    sites.iter().try_for_each(|site| site.write("states/job.sls", JOB))?;

    let mut random = fastrand::Rng::with_seed(seed as u64);
    let plan: Vec<_> = (0..jobs).map(|_| (random.usize(1..=hosts), random.usize(..SERVERS))).collect();
    let (victim, outage) = (random.usize(..SERVERS), Duration::from_millis(random.u64(500..3000)));
    let [kill_from, restart_at] = [(); 2].map(|()| random.usize(jobs / 4..jobs * 2 / 3));
    let survivor = (victim + 1) % SERVERS;

    let mut daemons: Vec<_> = together(&sites, Daemon::start)?.into_iter().map(Some).collect();
    let witness = daemons[survivor].as_ref().context("no daemon")?;
    let token = witness.log_in("admin")?;
    let mut returns = Returns { events: witness.events(&token)?, jids: HashSet::new() };
    let logs = |daemons: &[Option<Daemon>]| daemons.iter().flatten().map(Daemon::log).collect::<String>();
    let restart = || -> Result<()> {
        server.stop()?;
        thread::sleep(outage);
        let Some(standby) = &standby else { return Ok(server.start(fleet.controller()).map(drop)?) };
        standby.promote()?;
        if kind == Outage::FailOverBehindOnePooler {
            server.repoint(standby)?;
        }
        Ok(())
    };
    // It is stopped while the question is asked, so that it is sure to die with work in hand.
    let has_work = |daemon: &Daemon| -> Result<bool> {
        daemon.signal(Signal::STOP)?;
        let question = format!(
            "SELECT count(*) > 0 FROM brine.part JOIN brine.process ON process.id = process WHERE master = 'm{victim}'
             AND NOT EXISTS (SELECT FROM brine.entry WHERE entry.jid = part.jid AND kind = 'returned')"
        );
        let has_work = sql(&question).is_ok_and(|answer| answer == "t");
        if has_work { Ok(true) } else { daemon.signal(Signal::CONT).map(|()| false) }
    };

    let played = thread::scope(|scope| {
        let mut restarting = None;
        for (job, &(host, site)) in plan.iter().enumerate() {
            returns.await_count(job.saturating_sub(hosts * 2))?;
            if job == restart_at {
                restarting = Some(scope.spawn(restart));
            }
            if job >= kill_from
                && daemons[victim].as_ref().map(has_work).transpose()? == Some(true)
                && let Some(daemon) = daemons[victim].take()
            {
                daemon.kill();
            }
            let call = format!(
                "{{client: local_async, jid: job{job}, tgt: h{host}, fun: state.apply, arg: [job], kwarg: {{pillar: {{job: {job}}}}}}}"
            );
            daemons[site].as_ref().or(daemons[survivor].as_ref()).context("no daemon")?.call(&token, &call)?;
        }
        restarting.context("no restart")?.join().map_err(|_| anyhow!("a thread panicked"))??;
        returns.await_count(jobs)
    });
    played.with_context(|| logs(&daemons))?;
    ensure!(daemons[victim].is_none(), "server {victim} never had work to be killed with");
    eventually("an empty backlog", || Ok((sql("TABLE brine.submission")?.is_empty()).then_some(())))?;
    let log = logs(&daemons);
    let adopted = log.matches("taking over").count();
    ensure!(adopted > 0 && log.contains("is back"), "the faults went unnoticed:\n{log}");

    daemons[victim] = Some(Daemon::start(&sites[victim])?);
    let daemons: Vec<_> = daemons.into_iter().flatten().collect();
    together(&daemons, |daemon| {
        plan.iter().enumerate().try_for_each(|(job, (host, _))| {
            let info =
                daemon.request(&format!("GET /jobs/job{job}"), &token, "")?.at(&format!("info:0:Result:h{host}"))?;
            let is_whole = at(&info, "return")?.as_map().is_some_and(|states| states.len() == 3);
            ensure!(is_whole && info.get("success") == Some(&Value::from(true)), "job {job}: {info}\n{log}");
            Ok(())
        })
    })?;
    drop(returns);
    daemons.into_iter().try_for_each(Daemon::stop)?;
    expect_nothing_left(&fleet, &sites[..1])?;
    let planned: HashMap<_, _> = plan.iter().map(|&(host, _)| host).enumerate().collect();
    ensure!(read_logs(&fleet)? == planned, "a job reported success, and did not run");
    eprintln!(
        "soak: {jobs} jobs ran once each on {hosts} hosts; {adopted} were adopted; the database was away for {outage:?}"
    );
    Ok(())
}
