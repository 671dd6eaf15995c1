//! Masters that share a database, from the command line.
#![cfg(test)]

use anyhow::{Result, ensure};
use brine_value::{Value, json, map};
use rustix::process::Signal;

use crate::background::Background;
use crate::database::Server;
use crate::fleet::Fleet;
use crate::site::{Finished, Site, Tool};

const HOLD: &str = "touch /tmp/held; until [ -e /tmp/go ]; do sleep 0.05; done; rm /tmp/held /tmp/go; printf 'a\\0b'";

fn run(site: &Site, verb: &str, arguments: &[&str]) -> Result<Finished> {
    let finished = Finished::run(site.invoke(&Tool::Brine, verb, arguments).args(["--out=json", "-l", "debug"]))?;
    ensure!(!finished.mentions("Fword") && !finished.mentions("sesame"), "the password shows:\n{finished}");
    Ok(finished)
}

fn ask(site: &Site, arguments: &[&str]) -> Result<Value> {
    let finished = run(site, "run", arguments)?;
    ensure!(finished.exit == 0, "{finished}");
    Ok(json::load(&finished.stdout)?)
}

pub fn masters_share_a_queue_and_a_history() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let server = Server::new(fleet.controller())?;
    let url = server.database()?;
    let (east, west) = (Site::new(&fleet, &map! { "id" => "east" })?, Site::new(&fleet, &map! { "id" => "west" })?);
    let on_host = |script| Finished::run(&mut fleet.shell(1, script));
    let hold = |jid| -> Result<Background> {
        let job = Background::start(&east, &["--jid", jid, "h1", "cmd.run", HOLD])?;
        on_host("until [ -e /tmp/held ]; do sleep 0.05; done").map(|_| job)
    };
    let result_of = |site, jid| ask(site, &["jobs.lookup_jid", jid]);
    let held_result = Value::from(map! { "h1" => "a\0b" });

    ensure!(run(&east, "ssh", &["--jid", "embedded", "h1", "test.ping"])?.exit == 0);
    ensure!(run(&east, "run", &["store.import"])?.mentions("`store` is not set"));
    for site in [&east, &west] {
        site.write("master.d/store.conf", &format!("store: {url}"))?;
    }
    ensure!(ask(&east, &["store.import"])? == map! { "jobs" => 2, "already_there" => 0, "boots" => 0 }.into());
    ensure!(result_of(&west, "embedded")? == map! { "h1" => true }.into());
    ensure!(ask(&west, &["test.get_opts"])?.get("store").is_none());

    let first = hold("first")?;
    let mut second = Background::start(&west, &["--jid", "second", "h1", "cmd.run", "echo next"])?;
    second.await_line(&format!("waiting for job first (master east, PID {}", first.pid()))?;
    let line = ask(&east, &["session.list"])?.to_string();
    ensure!(line.contains("'waiting': [{'jid': 'second', 'master_id': 'west'"), "{line}");
    ensure!(ask(&west, &["jobs.active"])?.get("first").is_some());
    on_host("touch /tmp/go")?;
    first.ends(true, "")?;
    second.ends(true, "next")?;
    ensure!(result_of(&west, "first")? == held_result);
    ensure!(run(&west, "ssh", &["--jid", "first", "h1", "test.ping"])?.mentions("exists already"));

    let cut_off = hold("cut-off")?;
    // It is written before the database goes, so that the end is all that is spooled.
    ask(&west, &["jobs.list_job", "cut-off"])?;
    server.stop()?;
    on_host("touch /tmp/go")?;
    cut_off.ends(true, "results are kept in")?;
    let mut impatient = Background::start(&west, &["h1", "cmd.run", "touch /tmp/ran"])?;
    impatient.await_line("new jobs wait for it for up to 30 s")?;
    impatient.signal(Signal::INT)?;
    impatient.ends(false, "interrupted while waiting for the store")?;
    west.write("master.d/timeout.conf", "store_timeout: 0.5")?;
    let refused = run(&west, "ssh", &["h1", "cmd.run", "touch /tmp/ran"])?;
    ensure!(refused.exit != 0 && refused.mentions("gave up after 0.5 s (store_timeout)"), "{refused}");
    ensure!(on_host("test -e /tmp/ran")?.exit == 1);
    server.start(fleet.controller())?;
    ensure!(run(&east, "ssh", &["h1", "test.ping"])?.exit == 0);
    ensure!(result_of(&west, "cut-off")? == held_result);

    for (wrong, words) in [
        (url.replace("pass%2Fword", "sesame"), "password authentication failed"),
        (url.replace("pass%2Fword", "open/sesame"), "store.conf:1: store: in a name or a password, write '/' as %2F"),
        (url.replace("pass%2Fword", "open: sesame"), "store.conf:1"),
        ("[sesame]".into(), "expected text"),
    ] {
        west.write("master.d/store.conf", &format!("store: {wrong}"))?;
        let refused = run(&west, "ssh", &["h1", "test.ping"])?;
        ensure!(refused.exit != 0 && refused.mentions(words), "{refused}");
    }
    Ok(())
}

/// The server listens on the controller's end of the fleet's network, which is no loopback address.
pub fn a_remote_server_has_to_prove_who_it_is() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let (server, site) = (Server::new(fleet.controller())?, Site::new(&fleet, &map! {})?);
    let mut urls = Vec::new();
    for _ in 0..4 {
        urls.push(server.database()?.replace("127.0.0.1", "10.213.0.1"));
    }
    let [scram, password, trust, plain] = &urls[..] else { unreachable!() };
    let rules = "host d0 all all scram-sha-256\nhost d1 all all password\nhost d2 all all trust\n";
    std::fs::write(
        server.folder.join("data/pg_hba.conf"),
        format!("local all all trust\n{rules}host all all all trust"),
    )?;
    server.sql(scram, "ALTER SYSTEM SET listen_addresses = '*'")?;
    server.stop()?;
    server.start(fleet.controller())?;

    let expect = |url: &str, complaint: &str| {
        site.write("master.d/store.conf", &format!("store: {url}"))?;
        let listed = run(&site, "run", &["jobs.list_jobs"])?;
        ensure!((listed.exit == 0) == complaint.is_empty() && listed.mentions(complaint), "{url}: {listed}");
        Ok(())
    };
    let root = format!("sslrootcert={}", server.folder.join("server.crt").display());
    let unverified = "not in this machine's trusted certificates, and its login is not SCRAM with channel binding";
    expect(scram, "")?;
    expect(&format!("{scram}?channel_binding=disable"), unverified)?;
    expect(password, unverified)?;
    expect(trust, unverified)?;
    expect(&format!("{password}?sslmode=require"), "")?;
    expect(&format!("{scram}?{root}"), "is for '127.0.0.1', and not for '10.213.0.1'")?;
    expect(&format!("{password}?{root}&host=127.0.0.1&hostaddr=10.213.0.1"), "")?;

    server.sql(plain, "ALTER SYSTEM SET ssl = off")?;
    server.stop()?;
    server.start(fleet.controller())?;
    expect(plain, "it does not offer TLS, so it cannot be verified")?;
    expect(&format!("{plain}?sslmode=disable"), "")
}
