//! Tests that need more than a case can say.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread;

use anyhow::{Result, anyhow, ensure};
use brine_value::Map;

use crate::fleet::Fleet;
use crate::site::{self, Finished, Site, Tool};

const JOBS: usize = 8;

/// Three states, so that holding the host for one state at a time would not pass.
const LOGGED_JOB: &str = "
echo begin {{ pillar.job }} >>/var/log/turns: cmd.run
sleep 0.5: cmd.run
echo end {{ pillar.job }} >>/var/log/turns: cmd.run
";

pub fn eight_processes_take_turns() -> Result<()> {
    take_turns(1)
}

/// These share no cache, so only the lock on the host keeps them apart.
pub fn eight_masters_take_turns() -> Result<()> {
    take_turns(JOBS)
}

fn take_turns(masters: usize) -> Result<()> {
    let fleet = Fleet::boot(1, "light")?;
    let sites = (0..masters).map(|_| Site::new(&fleet, &Map::new())).collect::<Result<Vec<_>>>()?;
    sites.iter().try_for_each(|site| site.write("states/job.sls", LOGGED_JOB))?;

    thread::scope(|scope| {
        let start = |(job, site): (usize, &Site)| {
            let pillar = format!("pillar={{job: {job}}}");
            let mut command = site.invoke(&Tool::Brine, "ssh", &["h1", "state.apply", "job", &pillar]);
            scope.spawn(move || succeed(&mut command))
        };
        let running: Vec<_> = (0..JOBS).zip(sites.iter().cycle()).map(start).collect();
        running.into_iter().try_for_each(|job| job.join().map_err(|_| anyhow!("a thread panicked"))?.map(drop))
    })?;

    let log = succeed(&mut fleet.shell(1, "cat /var/log/turns"))?.stdout;
    let lines: Vec<_> = log.lines().collect();
    let mut turns: Vec<_> = lines.chunks(2).map(|turn| turn.join(", ")).collect();
    turns.sort();
    let wanted: Vec<_> = (0..JOBS).map(|job| format!("begin {job}, end {job}")).collect();
    ensure!(turns == wanted, "each job must run once, and alone. The host's log:\n{log}");
    Ok(())
}

pub fn example_needs_no_root() -> Result<()> {
    const NOBODY: u32 = 65534;
    // A copy, since the checkout may be where another user cannot read.
    let home = tempfile::tempdir()?;
    let binary = home.path().join("brine");
    succeed(Command::new("cp").arg("-R").arg(crate::repository().join("examples")).arg(home.path()))?;
    succeed(Command::new("cp").arg(site::brine()).arg(&binary))?;
    succeed(Command::new("chmod").args(["-R", "a+rX"]).arg(home.path()))?;

    let mut example = Command::new(home.path().join("examples/run"));
    example.current_dir(home.path()).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path());
    example.env("TMPDIR", home.path()).env("BRINE", binary);
    if crate::is_root() {
        chown(home.path(), Some(NOBODY), Some(NOBODY))?;
        example.uid(NOBODY).gid(NOBODY);
    }
    let finished = succeed(&mut example)?;
    let reported = ["Summary for", "changed=", "Failed:    0"].iter().all(|words| finished.stdout.contains(words));
    ensure!(reported, "the example must report a state run that changed something:\n{finished}");
    Ok(())
}

fn succeed(command: &mut Command) -> Result<Finished> {
    let finished = Finished::run(command)?;
    ensure!(finished.exit == 0, "{command:?} failed\n{finished}");
    Ok(finished)
}
