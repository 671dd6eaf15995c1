//! Hosts with a Salt Bundle, and the clean-up of superseded copies.

use anyhow::{Result, ensure};
use brine_value::{Map, map};

use crate::background::Background;
use crate::case;
use crate::fleet::Fleet;
use crate::scenarios::succeed;
use crate::site::Site;

pub const RECEIVED: &str = "awk '/eth0:/ { print $2 }' /proc/net/dev";

const TALKING_JOB: &str = "
echo early; until [ -e /run/go ]; do sleep 0.1; done:
  cmd.run: [onlyif: echo kept back]
";

/// One host serves for all, to keep the tests short.
pub fn core_cases_pass() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    fleet.give_bundle()?;
    let on_host = |script: &str| succeed(&mut fleet.shell(1, script)).map(|finished| finished.stdout);

    let site = Site::new(&fleet, &Map::new())?;
    site.write("states/talk.sls", TALKING_JOB)?;
    let mut job = Background::start(&site, &["--stream", "h1", "state.apply", "talk"])?;
    job.await_line("h1 | early")?;
    on_host("touch /run/go")?;
    let said = job.finish()?;
    ensure!(said.exit == 0 && said.mentions(r#""__runtime__": "python""#) && !said.mentions("| kept back"), "{said}");

    let cases = crate::find_cases(&crate::repository().join("tests/cases/core"))?;
    for path in cases {
        case::check_on(&path, &fleet)?;
        on_host("rm -rf /opt/*")?;
    }
    ensure!(on_host("find /var/tmp -path '*/.brine-*/salt'")?.is_empty(), "a Salt was sent");
    Ok(())
}

/// A job uses a bundle that is superseded meanwhile, as by a package's update.
pub fn superseded_under_a_job() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    fleet.give_bundle()?;
    let on_host = |script: &str| succeed(&mut fleet.shell(1, script)).map(|finished| finished.stdout);
    let site = |runtime: &str| Site::new(&fleet, &map! { "runtime" => runtime });
    let (venv, other_master, thin) = (site("venv")?, site("venv")?, site("thin")?);

    on_host("cd /var/tmp; mv venv-salt-minion venv-salt-minion.1; ln -s venv-salt-minion.1 venv-salt-minion")?;
    let job =
        Background::start(&venv, &["h1", "cmd.run", "touch /run/begun; until [ -e /run/go ]; do sleep 0.1; done"])?;
    on_host("until [ -e /run/begun ]; do sleep 0.1; done")?;
    let mut waiter = Background::start(&other_master, &["h1", "cmd.run", "echo ran"])?;
    waiter.await_line("waiting for job")?;
    on_host(
        "cd /var/tmp; cp -al venv-salt-minion.1 venv-salt-minion.2; rm venv-salt-minion.2/venv-hash.txt
         echo two >venv-salt-minion.2/venv-hash.txt; ln -sfn venv-salt-minion.2 venv-salt-minion",
    )?;

    for site in [&venv, &thin] {
        Background::start(site, &["h1", "venv.cleanup"])?.ends(true, "venv-salt-minion.1")?;
        on_host("ls /var/tmp/venv-salt-minion.1/bin/python")?;
    }
    let cleanup = Background::start(&venv, &["h1", "venv.cleanup", "wait=True"])?;
    on_host("until [ $(grep -c -- '-> FLOCK' /proc/locks) = 2 ]; do sleep 0.1; done; ls /var/tmp/*.1/bin/python")?;
    on_host("touch /run/go")?;
    job.ends(true, "h1")?;
    waiter.ends(true, "ran")?;
    cleanup.ends(true, r#""in_use": []"#)?;
    let left = on_host("ls -d /var/tmp/venv-*; ls /var/lib/brine/venv | wc -l")?;
    ensure!(left == "/var/tmp/venv-salt-minion\n/var/tmp/venv-salt-minion.2\n1\n", "the host has:\n{left}");
    Ok(())
}

pub fn thin_cleanup_waits_without_the_lock() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let on_host = |script: &str| succeed(&mut fleet.shell(1, script)).map(|finished| finished.stdout);
    let site = Site::new(&fleet, &Map::new())?;
    on_host(
        "mkdir -p /var/tmp/.brine-root/old; cd /var/tmp/.brine-root/old
         flock -s brine-runner sh -c 'touch /run/begun; until [ -e /run/go ]; do sleep 0.1; done' >/dev/null 2>&1 &
         until [ -e /run/begun ]; do sleep 0.1; done",
    )?;
    let cleanup = Background::start(&site, &["h1", "thin.cleanup", "wait=True"])?;
    on_host("until grep -q -- '-> FLOCK' /proc/locks; do sleep 0.1; done")?;
    Background::start(&site, &["h1", "cmd.run", "ls /var/tmp/.brine-root/old; touch /run/go"])?
        .ends(true, "brine-runner")?;
    cleanup.ends(true, r#""in_use": []"#)?;
    let left = on_host("cd /var/tmp/.brine-root; test ! -e old && ls | wc -l")?;
    ensure!(left == "1\n", "the current thin must stay");
    Ok(())
}
