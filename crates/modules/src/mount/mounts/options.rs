//! Telling whether a mount has the options asked for. The kernel lists some in other words, and some not at all.

use brine_system::accounts::{Account, Group, User};
use brine_value::Map;

/// Keys that only `mount` and its helpers read, or that the kernel does not list.
const UNLISTED: &[&str] = &[
    "_netdev",
    "actimeo",
    "auto",
    "backup-volfile-servers",
    "bg",
    "bind",
    "comment",
    "credentials",
    "defaults",
    "delay_connect",
    "direct-io-mode",
    "fg",
    "group",
    "intr",
    "loop",
    "noauto",
    "nobootwait",
    "nofail",
    "nointr",
    "nonempty",
    "nouser",
    "owner",
    "password",
    "port",
    "rbind",
    "reconnect",
    "remount",
    "retry",
    "secretfile",
    "soft",
    "transform_symlinks",
    "user",
    "users",
];

/// Options that show only as the absence of their opposite.
const OPPOSITES: &[(&str, &str)] = &[
    ("acl", "noacl"),
    ("async", "sync"),
    ("atime", "noatime"),
    ("dev", "nodev"),
    ("barrier", "nobarrier"),
    ("diratime", "nodiratime"),
    ("exec", "noexec"),
    ("lock", "nolock"),
    ("nodiscard", "discard"),
    ("nolazytime", "lazytime"),
    ("nomand", "mand"),
    ("norelatime", "relatime"),
    ("strictatime", "relatime"),
    ("suid", "nosuid"),
    ("user_xattr", "nouser_xattr"),
];

/// How a mount shares later mounts with its peers. The kernel does not list these among the options.
const PROPAGATION: [&str; 8] =
    ["private", "rprivate", "rshared", "rslave", "runbindable", "shared", "slave", "unbindable"];

/// What a state adds to the above.
#[derive(Debug, Default)]
pub struct Dialect {
    /// Whole options, or keys.
    pub unlisted: Vec<String>,
    /// From an option to the kernel's word for it.
    pub translations: Map,
}

fn key_of(option: &str) -> &str {
    option.split_once('=').map_or(option, |(key, _)| key)
}

impl Dialect {
    fn is_unlisted(&self, option: &str) -> bool {
        let key = key_of(option);
        UNLISTED.contains(&key)
            || key.starts_with("x-")
            || key.starts_with("X-")
            || self.unlisted.iter().any(|known| known == option || known == key)
    }

    fn canonical(&self, option: &str) -> String {
        if let Some(translation) = self.translations.get(option) {
            return translation.to_string();
        }
        let Some((key, value)) = option.split_once('=') else {
            return if ["tcp", "udp"].contains(&option) { format!("proto={option}") } else { option.to_owned() };
        };
        let number = match key {
            // The kernel rounds a size up to whole pages.
            "size" => bytes(value).and_then(|size| size.checked_next_multiple_of(rustix::param::page_size() as u64)),
            "nr_inodes" => bytes(value),
            "uid" => User::named(value).ok().flatten().map(|user| user.uid.into()),
            "gid" => Group::named(value).ok().flatten().map(|group| group.gid.into()),
            _ => None,
        };
        let value = number.or_else(|| value.parse().ok()).map_or_else(|| value.to_owned(), |number| number.to_string());
        format!("{}={value}", if key == "nfsvers" { "vers" } else { key })
    }

    /// The options that call for a remount: those of `wanted` that are not `active`, and those that are active only
    /// because the fstab had `recorded` them.
    pub fn differences(&self, wanted: &[String], active: &[String], recorded: &[String]) -> Vec<String> {
        let active: Vec<_> = active.iter().map(|option| self.canonical(option)).collect();
        let is_active = |option: &str| active.contains(&self.canonical(option));
        let lists_key = |option: &str| active.iter().any(|own| key_of(own) == key_of(&self.canonical(option)));
        let is_met = |option: &String| match OPPOSITES.iter().find(|(own, _)| own == option) {
            Some((_, opposite)) => !is_active(opposite),
            // A default value is not listed, and a share of the memory is listed as a size.
            None if option.contains('=') && (!lists_key(option) || option.ends_with('%')) => recorded.contains(option),
            None if PROPAGATION.contains(&option.as_str()) => recorded.contains(option),
            None => is_active(option),
        };
        let is_left_over = |option: &String| {
            is_active(option) && option != "rw" && !wanted.iter().any(|own| key_of(own) == key_of(option))
        };
        let (unmet, left_over) = (wanted.iter().filter(|o| !is_met(o)), recorded.iter().filter(|o| is_left_over(o)));
        let mut options: Vec<_> =
            unmet.chain(left_over).filter(|o| !self.is_unlisted(o)).map(|o| as_listed(o)).collect();
        options.sort();
        options
    }
}

fn bytes(size: &str) -> Option<u64> {
    let digits = size.trim_end_matches(char::is_alphabetic);
    let unit = size.strip_prefix(digits)?.to_lowercase();
    let power = ["", "k", "m", "g", "t"].into_iter().zip(0..).find(|(known, _)| *known == unit)?.1;
    digits.parse::<u64>().ok()?.checked_mul(1024_u64.pow(power))
}

fn as_listed(option: &str) -> String {
    option.strip_prefix("size=").and_then(bytes).map_or_else(|| option.into(), |size| format!("size={}k", size / 1024))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differences(wanted: &str, recorded: &str) -> String {
        let split = |options: &str| options.split(',').map(str::to_owned).collect::<Vec<_>>();
        let active = split("rw,nosuid,relatime,size=2048k,mode=755,uid=0");
        Dialect::default().differences(&split(wanted), &active, &split(recorded)).join(",")
    }

    #[test]
    fn other_spellings_and_unlisted_options_are_no_difference() {
        assert_eq!(differences("defaults,exec,size=2M,mode=0755,uid=root,nofail,x-systemd.automount", ""), "");
        assert_eq!(differences("gid=0,size=50%", "gid=0,size=50%"), "");
    }

    #[test]
    fn a_missing_or_dropped_option_is_a_difference() {
        assert_eq!(differences("suid,size=4m,noexec,gid=5", ""), "gid=5,noexec,size=4096k,suid");
        assert_eq!(differences("size=2m", "rw,nosuid,nodev,size=1m"), "nosuid");
    }
}
