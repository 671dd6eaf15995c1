//! The grains of a typical host of each system, for hosts whose own are not known.

use brine_functions::{Result, fail};
use brine_value::suggest::did_you_mean;
use brine_value::{Map, Value, map};

#[derive(Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: &'static str,
    os: &'static str,
    family: &'static str,
    fullname: &'static str,
    release: &'static str,
    codename: &'static str,
    finger: &'static str,
}

const fn profile([name, os, family, fullname, release, codename, finger]: [&'static str; 7]) -> Profile {
    Profile { name, os, family, fullname, release, codename, finger }
}

/// The first of each system is the one that its bare name means.
#[rustfmt::skip]
const PROFILES: &[Profile] = &[
    profile(["debian-12", "Debian", "Debian", "Debian GNU/Linux", "12", "bookworm", "Debian-12"]),
    profile(["debian-13", "Debian", "Debian", "Debian GNU/Linux", "13", "trixie", "Debian-13"]),
    profile(["debian-11", "Debian", "Debian", "Debian GNU/Linux", "11", "bullseye", "Debian-11"]),
    profile(["ubuntu-24.04", "Ubuntu", "Debian", "Ubuntu", "24.04", "noble", "Ubuntu-24.04"]),
    profile(["ubuntu-22.04", "Ubuntu", "Debian", "Ubuntu", "22.04", "jammy", "Ubuntu-22.04"]),
    profile(["ubuntu-20.04", "Ubuntu", "Debian", "Ubuntu", "20.04", "focal", "Ubuntu-20.04"]),
    profile(["rhel-9", "RedHat", "RedHat", "Red Hat Enterprise Linux", "9.4", "Plow", "Red Hat Enterprise Linux-9"]),
    profile(["rhel-8", "RedHat", "RedHat", "Red Hat Enterprise Linux", "8.10", "Ootpa", "Red Hat Enterprise Linux-8"]),
    profile(["rocky-9", "Rocky", "RedHat", "Rocky Linux", "9.3", "Blue Onyx", "Rocky Linux-9"]),
    profile(["almalinux-9", "AlmaLinux", "RedHat", "AlmaLinux", "9.4", "Seafoam Ocelot", "AlmaLinux-9"]),
    profile(["centos-7", "CentOS", "RedHat", "CentOS Linux", "7.9.2009", "CentOS Linux 7 (Core)", "CentOS Linux-7"]),
    profile(["fedora-40", "Fedora", "RedHat", "Fedora Linux", "40", "", "Fedora Linux-40"]),
    profile(["opensuse-15", "SUSE", "Suse", "Leap", "15.6", "openSUSE Leap 15.6", "Leap-15"]),
    profile(["arch", "Arch", "Arch", "Arch Linux", "rolling", "Arch Linux", "Arch Linux-rolling"]),
    profile(["alpine-3", "Alpine", "Alpine", "Alpine Linux", "3.20.1", "Alpine Linux v3.20", "Alpine Linux-3"]),
];

impl Profile {
    pub const USUAL: &Self = &PROFILES[0];

    pub fn all() -> impl Iterator<Item = &'static Self> {
        PROFILES.iter()
    }

    /// `debian-12`, or just `debian`.
    pub fn named(typed: &str) -> Result<&'static Self> {
        let wanted = typed.to_lowercase();
        let is_meant = |profile: &&Self| profile.name == wanted || profile.name.split('-').next() == Some(&wanted);
        let Some(found) = Self::all().find(is_meant) else {
            let names: Vec<_> = Self::all().map(|profile| profile.name).collect();
            fail!(
                "there is no profile '{typed}' (brine has {}){}",
                names.join(", "),
                did_you_mean(typed, names.clone())
            );
        };
        Ok(found)
    }

    /// The first that agrees with most of the system's grains among `grains`, if it agrees with any.
    pub(super) fn nearest(grains: &Map) -> Option<&'static Self> {
        let likeness = |profile: &Self| {
            let own = [("os_family", profile.family), ("os", profile.os), ("oscodename", profile.codename)];
            let own = own.into_iter().chain([("osrelease", profile.release), ("osfinger", profile.finger)]);
            own.filter(|(key, value)| grains.get(*key).is_some_and(|given| given.to_string() == *value)).count()
        };
        PROFILES.iter().rev().filter(|profile| likeness(profile) > 0).max_by_key(|profile| likeness(profile))
    }

    /// Addresses, disks and the like are left out: what depends on them is not judged, rather than judged wrongly.
    pub(super) fn grains(&self, id: &str) -> Map {
        let (host, domain) = id.split_once('.').unwrap_or((id, ""));
        let part = |part: &str| part.parse::<u64>().map_or_else(|_| part.into(), Value::from);
        let parts: Vec<_> = self.release.split('.').map(part).collect();
        let mut grains = map! {
            "os" => self.os,
            "os_family" => self.family,
            "osfullname" => self.fullname,
            "osrelease" => self.release,
            "osrelease_info" => parts.clone(),
            "oscodename" => self.codename,
            "osfinger" => self.finger,
            "osarch" => if self.family == "Debian" { "amd64" } else { "x86_64" },
            "lsb_distrib_id" => self.fullname,
            "lsb_distrib_release" => self.release,
            "lsb_distrib_codename" => self.codename,
            "kernel" => "Linux",
            "cpuarch" => "x86_64",
            "init" => if self.family == "Alpine" { "unknown" } else { "systemd" },
            "virtual" => "kvm",
            "num_cpus" => 2,
            "mem_total" => 4096,
            "swap_total" => 0,
            "fqdn" => id,
            "host" => host,
            "domain" => domain,
            "nodename" => host,
            "localhost" => host,
            "saltversion" => "3008.4",
            "saltversioninfo" => vec![3008, 4],
        };
        grains.extend(
            parts
                .into_iter()
                .next()
                .filter(|major| major.as_int().is_some())
                .map(|major| ("osmajorrelease".into(), major)),
        );
        grains.extend(brine_modules::grains::identity(id));
        grains
    }
}
