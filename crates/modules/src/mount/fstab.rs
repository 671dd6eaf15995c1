//! The table of file systems to mount at boot.

use std::fmt;
use std::path::{Path, PathBuf};

use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_functions::{Result, fail};
use brine_system::Writer;
use brine_value::Value;

use crate::shared::effect::Effect;
use crate::shared::settings::{self, Rewrite, join_lines};

pub const PATH: &str = "/etc/fstab";

/// One "device" of these types may be mounted in several places.
const SHARED_DEVICES: &[&str] = &[
    "btrfs",
    "ceph",
    "cgroup",
    "debugfs",
    "devtmpfs",
    "fusectl",
    "glusterfs",
    "nfs",
    "nfs4",
    "none",
    "proc",
    "securityfs",
    "sysfs",
    "tmpfs",
];

const ESCAPES: [(&str, &str); 4] = [("\\", "\\134"), (" ", "\\040"), ("\t", "\\011"), ("\n", "\\012")];

/// Reads a field of the fstab, or of the kernel's lists of mounts.
pub fn unescape(field: &str) -> String {
    ESCAPES.iter().rev().fold(field.to_owned(), |text, (plain, code)| text.replace(code, plain))
}

fn escape(field: &str) -> String {
    ESCAPES.iter().fold(field.to_owned(), |text, (plain, code)| text.replace(plain, code))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub device: String,
    pub point: String,
    pub fstype: String,
    pub options: Vec<String>,
    pub dump: u32,
    pub pass: u32,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split_whitespace().take_while(|field| !field.starts_with('#')).map(unescape);
        Some(Self {
            device: fields.next()?,
            point: fields.next()?,
            fstype: fields.next()?,
            options: fields.next().as_deref().unwrap_or("defaults").split(',').map(str::to_owned).collect(),
            dump: fields.next().map_or(Some(0), |field| field.parse().ok())?,
            pass: fields.next().map_or(Some(0), |field| field.parse().ok())?,
        })
    }

    /// Checks an entry that a user gave, who may have escaped its spaces already.
    pub fn tidied(self) -> Result<Self> {
        if [&self.device, &self.point, &self.fstype].iter().any(|field| field.is_empty()) {
            fail!("a mount needs a device, a mount point and a type");
        }
        let plain = |field: &String| unescape(field).replace("\\ ", " ");
        let options = self.options.iter().flat_map(|option| option.split(',')).map(|option| plain(&option.into()));
        let options = if self.options.is_empty() { vec!["defaults".into()] } else { options.collect() };
        Ok(Self { device: plain(&self.device), point: mount_point(&plain(&self.point)).to_owned(), options, ..self })
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|own| own == option)
    }

    pub fn is_bind(&self) -> bool {
        self.has("bind") || self.has("rbind")
    }

    fn agrees(&self, other: &Self, field: Field) -> bool {
        let covers = |one: &Self, other: &Self| other.options.iter().all(|option| one.has(option));
        match field {
            Field::Device => self.device == other.device,
            Field::Point => mount_point(&self.point) == mount_point(&other.point),
            Field::Type => self.fstype == other.fstype,
            Field::Options => covers(self, other) && covers(other, self),
            Field::Dump => self.dump == other.dump,
            Field::Pass => self.pass == other.pass,
        }
    }
}

/// Without a slash at its end.
pub fn mount_point(path: &str) -> &str {
    Some(path.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(path)
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [device, point, fstype, options] =
            [&self.device, &self.point, &self.fstype, &self.options.join(",")].map(|field| escape(field));
        write!(out, "{device}\t\t{point}\t{fstype}\t{options}\t{} {}", self.dump, self.pass)
    }
}

#[derive(Clone, Copy, Debug)]
enum Field {
    Device,
    Point,
    Type,
    Options,
    Dump,
    Pass,
}

const FIELDS: [(&str, Field); 6] = [
    ("device", Field::Device),
    ("name", Field::Point),
    ("fstype", Field::Type),
    ("opts", Field::Options),
    ("dump", Field::Dump),
    ("pass_num", Field::Pass),
];

/// The fields by which an old entry is known as the same mount. None stands for `auto`.
#[derive(Debug, Default)]
pub struct MatchOn(Vec<Field>);

impl FromArgument for MatchOn {
    const REQUIRED: bool = false;

    fn from_argument(value: Value) -> Result<Self> {
        let field = |name: &String| match FIELDS.iter().find(|(known, _)| known == name) {
            Some((_, field)) => Ok(*field),
            None => fail!("'{name}' is none of {}", FIELDS.map(|(known, _)| known).join(", ")),
        };
        let names = OneOrMany::<String>::from_argument(value)?.0;
        names.iter().filter(|name| *name != "auto").map(field).collect::<Result<_>>().map(Self)
    }
}

impl MatchOn {
    fn pairs(&self, wanted: &Entry, old: &Entry) -> bool {
        if !self.0.is_empty() {
            return self.0.iter().all(|field| wanted.agrees(old, *field));
        }
        // An old device that kept its line for the same folder would be mounted there at the next boot.
        let is_shared = wanted.is_bind() || old.is_bind() || SHARED_DEVICES.contains(&wanted.fstype.as_str());
        (wanted.point.starts_with('/') && wanted.agrees(old, Field::Point))
            || (!is_shared && wanted.agrees(old, Field::Device))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Added,
    Updated,
}

#[derive(Debug)]
pub struct Fstab {
    path: PathBuf,
    lines: Vec<String>,
}

impl Fstab {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), lines: settings::read(path)?.lines().map(str::to_owned).collect() })
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.lines.iter().filter_map(|line| Entry::parse(line))
    }

    pub fn find(&self, wanted: &Entry, match_on: &MatchOn) -> Option<Entry> {
        self.entries().find(|old| match_on.pairs(wanted, old))
    }

    pub fn set(&mut self, wanted: &Entry, match_on: &MatchOn) -> Option<Edit> {
        if self.entries().any(|old| FIELDS.iter().all(|(_, field)| wanted.agrees(&old, *field))) {
            return None;
        }
        match self.lines.iter_mut().find(|line| Entry::parse(line).is_some_and(|old| match_on.pairs(wanted, &old))) {
            Some(line) => {
                *line = wanted.to_string();
                Some(Edit::Updated)
            }
            None => {
                self.lines.push(wanted.to_string());
                Some(Edit::Added)
            }
        }
    }

    /// Says whether there was such an entry.
    pub fn remove(&mut self, point: &str, device: Option<&str>) -> bool {
        let is_meant = |entry: Entry| {
            mount_point(&entry.point) == mount_point(point) && device.is_none_or(|device| device == entry.device)
        };
        self.lines.extract_if(.., |line| Entry::parse(line).is_some_and(is_meant)).count() > 0
    }
}

impl Effect for Fstab {
    fn perform(self, writer: &Writer) -> Result<()> {
        Rewrite::new(self.path, join_lines(self.lines)).perform(writer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_is_known_by_device_and_a_tmpfs_by_place() {
        let lines = ["# /dev/a /a ext4 ro", "/dev/a /a/ ext4 ro,nofail # data", "tmpfs /t tmpfs defaults 0 0"];
        let mut fstab = Fstab { path: PATH.into(), lines: lines.map(str::to_owned).into() };
        let mut set = |line| fstab.set(&Entry::parse(line).unwrap(), &MatchOn::default());
        assert_eq!(set("/dev/a /a ext4 nofail,ro 0 0"), None);
        assert_eq!(set("/dev/a /my\\040b ext4 rw 0 2"), Some(Edit::Updated));
        assert_eq!(set("tmpfs /u tmpfs"), Some(Edit::Added));
        assert!(fstab.remove("/t/", None) && !fstab.remove("/my b", Some("/dev/z")));
        assert_eq!(fstab.lines, [lines[0], "/dev/a\t\t/my\\040b\text4\trw\t0 2", "tmpfs\t\t/u\ttmpfs\tdefaults\t0 0"]);
    }
}
