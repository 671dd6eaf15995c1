//! rpm's database and names, which dnf, yum and zypper share.

use brine_functions::Result;
use brine_system::Reader;
use brine_system::process::Command;

use super::{Format, Inventory};

/// Where the various releases keep the database.
pub const DATABASE_FILES: [&str; 7] = [
    "/usr/lib/sysimage/rpm/rpmdb.sqlite",
    "/usr/lib/sysimage/rpm/rpmdb.sqlite-wal",
    "/usr/lib/sysimage/rpm/Packages.db",
    "/usr/lib/sysimage/rpm/Packages",
    "/var/lib/rpm/rpmdb.sqlite",
    "/var/lib/rpm/rpmdb.sqlite-wal",
    "/var/lib/rpm/Packages",
];
const VERSION: &str = "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}";
const ARCHITECTURES: [&str; 9] = ["x86_64", "i386", "i586", "i686", "aarch64", "armv7hl", "ppc64le", "s390x", "noarch"];

fn query(format: &str) -> Command {
    Command::new("rpm").args(["--query", "--nosignature", "--queryformat", format])
}

pub fn inventory(reader: &Reader, architecture: &str) -> Result<Inventory> {
    let listing = query(&format!("%{{NAME}}.%{{ARCH}} {VERSION}\n")).args(["--all", "--nodigest"]).read(reader)?;
    Ok(parse(&listing, architecture))
}

/// Given a package's file, it prints the name and the version.
pub fn file_query() -> Command {
    query(&format!("%{{NAME}} {VERSION}")).arg("--package")
}

pub fn provider(reader: &Reader, capability: &str) -> Option<String> {
    let names = query("%{NAME}\n").args(["--whatprovides", capability]).read(reader).ok()?;
    names.lines().find(|name| *name == capability).or(names.lines().next()).map(str::to_owned)
}

fn parse(listing: &str, native: &str) -> Inventory {
    let mut inventory = Inventory::default();
    // Signing keys are stored as packages without an architecture.
    let packages =
        listing.lines().filter_map(|line| line.split_once(' ')).filter(|(name, _)| !name.ends_with("(none)"));
    for (name, version) in packages {
        inventory.installed.add(Format::Rpm, plain_name(name, native).to_owned(), plain_version(version).to_owned());
    }
    inventory
}

/// `name` without `.architecture`, unless that is a foreign one.
pub fn plain_name<'a>(name: &'a str, native: &str) -> &'a str {
    match name.rsplit_once('.') {
        Some((plain, architecture)) if [native, "noarch"].contains(&architecture) => plain,
        _ => name,
    }
}

pub fn plain_version(version: &str) -> &str {
    version.strip_prefix("0:").unwrap_or(version)
}

/// The name proper, and the dot and architecture after it, if any.
pub fn split_architecture(name: &str) -> (&str, &str) {
    let plain = name.rsplit_once('.').filter(|(_, architecture)| ARCHITECTURES.contains(architecture));
    name.split_at(plain.map_or(name.len(), |(plain, _)| plain.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_foreign_architecture_stays_in_a_name() {
        let listing = "glibc.x86_64 2.34-1\nglibc.i686 2.34-1\npython3.11.noarch 0:3-1\ngpg-pubkey.(none) a-b\n";
        let installed = parse(listing, "x86_64").installed;
        assert!(installed.0.keys().eq(["glibc", "glibc.i686", "python3.11"]));
        assert_eq!(installed.text("python3.11"), "3-1");
        assert_eq!(["glibc.i686", "python3.11"].map(split_architecture), [("glibc", ".i686"), ("python3.11", "")]);
    }
}
