use std::fs;
use std::time::Duration;

use crate::store::Store;

/// `/proc` counts in these on every architecture that brine runs on.
const TICKS_IN_A_SECOND: f64 = 100.0;

/// Differs after every boot. Containers share the kernel's boot id, so the start time of process 1 goes with it.
pub fn identity() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    format!("{}/{}", read("/proc/sys/kernel/random/boot_id").trim(), start_time(&read("/proc/1/stat")).unwrap_or(""))
}

/// Returns how long ago a job last signed the host lock, if that was in this boot.
pub fn last_job_age() -> Option<Duration> {
    let signed = |store: Store| fs::metadata(store.lock_file()).ok().filter(|note| note.len() > 0)?.modified().ok();
    let age = Store::existing().filter_map(signed).max()?.elapsed().unwrap_or_default();
    let machine: f64 = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
    let ticks: f64 =
        start_time(&fs::read_to_string("/proc/1/stat").unwrap_or_default()).map_or(Ok(0.0), str::parse).ok()?;
    // Some containers have an uptime of their own, which may be less than the time at which process 1 began.
    let uptime = Some(machine - ticks / TICKS_IN_A_SECOND).filter(|&uptime| uptime > 0.0).unwrap_or(machine);
    (age.as_secs_f64() < uptime).then_some(age)
}

/// Field 22 of `stat`. Field 2 is the command's name in brackets, which may itself hold blanks and brackets.
fn start_time(stat: &str) -> Option<&str> {
    stat.rsplit_once(')')?.1.split_whitespace().nth(22 - 3)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_start_time_is_found_after_an_awkward_name() {
        let stat = "1 (a) b) S 0 1 1 0 -1 4194560 9 8 7 6 5 4 3 2 20 0 1 0 1234 170 3";
        assert_eq!(super::start_time(stat), Some("1234"));
    }
}
