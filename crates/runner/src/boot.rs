use std::fs;

/// Differs after every boot. Containers share the kernel's boot id, so the start time of process 1 goes with it.
pub fn identity() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    format!("{}/{}", read("/proc/sys/kernel/random/boot_id").trim(), start_time(&read("/proc/1/stat")).unwrap_or(""))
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
