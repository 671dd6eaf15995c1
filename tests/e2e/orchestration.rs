//! Orchestrations that queue, restart sshd and reboot, judged by what happened on the hosts.

use std::fs;

use anyhow::{Result, ensure};
use brine_value::Map;

use crate::fleet::Fleet;
use crate::site::{Finished, Site, Tool};

fn orchestrate(site: &Site, arguments: &[&str]) -> Result<Finished> {
    Finished::run(&mut site.invoke(&Tool::Brine, "run", &[&["state.orchestrate"], arguments].concat()))
}

fn succeed(site: &Site, arguments: &[&str]) -> Result<()> {
    let finished = orchestrate(site, arguments)?;
    ensure!(finished.exit == 0, "{finished}");
    Ok(())
}

fn output_on(fleet: &Fleet, host: usize, script: &str) -> Result<String> {
    Ok(Finished::run(&mut fleet.shell(host, script))?.stdout)
}

pub fn parallel_steps_on_one_host_queue() -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let site = Site::new(&fleet, &Map::new())?;
    site.write(
        "states/job.sls",
        "
echo begin {{ pillar.step }} >>/var/log/turns: cmd.run
sleep 0.3: cmd.run
echo end {{ pillar.step }} >>/var/log/turns: cmd.run
",
    )?;
    site.write(
        "states/six.sls",
        "
{% for step in range(6) %}
step-{{ step }}:
  salt.state: [tgt: h1, sls: job, pillar: {step: {{ step }} }, parallel: true]
{% endfor %}
",
    )?;
    succeed(&site, &["six"])?;

    let log = output_on(&fleet, 1, "cat /var/log/turns")?;
    let mut turns: Vec<_> = log.lines().collect::<Vec<_>>().chunks(2).map(|turn| turn.join(", ")).collect();
    turns.sort();
    let wanted: Vec<_> = (0..6).map(|step| format!("begin {step}, end {step}")).collect();
    ensure!(turns == wanted, "each step must run once, and alone. The host's log:\n{log}");
    Ok(())
}

pub fn restarts_and_reboots_are_waited_out() -> Result<()> {
    let fleet = Fleet::boot(1, "systemd")?;
    let site = Site::new(&fleet, &Map::new())?;
    site.write(
        "states/restart.sls",
        "
restart:
  cmd.run:
    - name: systemctl stop ssh; pkill sshd; sleep 1; systemctl start ssh; touch /run/old-boot; echo restarted >>/var/log/steps
",
    )?;
    site.write(
        "states/upgrade.sls",
        "
restart: {salt.state: [tgt: h1, sls: restart]}
reboot: {salt.function: [name: system.reboot, tgt: h1, require: [restart]]}
back: {salt.wait_for_ready: [tgt: h1, rebooted: true, timeout: 120, require: [reboot]]}
last:
  salt.function:
    - name: cmd.run
    - tgt: h1
    - arg: ['test -e /run/old-boot || echo in the new boot >>/var/log/steps']
    - require: [back]
",
    )?;
    succeed(&site, &["upgrade"])?;
    let log = output_on(&fleet, 1, "cat /var/log/steps")?;
    ensure!(log == "restarted\nin the new boot\n", "the host's log:\n{log}");
    Ok(())
}

pub fn the_rolling_example_deploys_in_waves() -> Result<()> {
    let fleet = Fleet::boot(4, "systemd")?;
    let site = Site::new(&fleet, &Map::new())?;
    for file in ["deploy.sls", "app/init.sls", "app/app.service"] {
        let path = format!("states/{file}");
        site.write(&path, &fs::read_to_string(crate::repository().join("examples/rolling").join(&path))?)?;
    }
    let entry = |host| format!("web{host}: {{host: @H{host}@, user: root, priv: @KEY@}}\n");
    site.write("roster", &(1..=4).map(entry).collect::<String>())?;
    succeed(&site, &["deploy", "pillar={release: r2}"])?;

    // When the release was installed, and when the application started with it.
    let times = |host| -> Result<Vec<f64>> {
        let release = output_on(&fleet, host, "cat /run/app/release")?;
        ensure!(release == "r2\n", "web{host} runs {release:?}");
        let text = output_on(&fleet, host, "stat -c %.9Y /etc/app/release /run/app/release")?;
        text.lines().map(|line| Ok(line.parse()?)).collect()
    };
    let before = (1..=4).map(times).collect::<Result<Vec<_>>>()?;
    let (first_wave_up, second_wave_begun) = (before[0][1].max(before[1][1]), before[2][0].min(before[3][0]));
    ensure!(first_wave_up < second_wave_begun, "the second wave began before the first was healthy: {before:?}");

    succeed(&site, &["deploy", "pillar={release: r2}"])?;
    ensure!((1..=4).map(times).collect::<Result<Vec<_>>>()? == before, "the same release rebooted a host again");
    Ok(())
}
