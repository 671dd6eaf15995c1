//! The many names of one device.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use brine_functions::{Result, fail};
use brine_system::Reader;
use brine_system::fs::read_or_empty;
use brine_system::process::Command;

use super::{Mount, real_path};
use crate::mount::fstab::{Entry, mount_point};

const TAGS: [&str; 4] = ["UUID", "LABEL", "PARTUUID", "PARTLABEL"];

fn tag_of(device: &str) -> Option<(String, &str)> {
    let (tag, value) = device.split_once('=')?;
    Some((tag.to_uppercase(), value.trim_matches('"'))).filter(|(tag, _)| TAGS.contains(&tag.as_str()))
}

/// The device that a tag such as `UUID=…` or a link stands for. Any other name stands for itself.
pub fn path_of(reader: &Reader, device: &str) -> Option<String> {
    let Some((tag, value)) = tag_of(device) else { return Some(real_path(device)) };
    let link = format!("/dev/disk/by-{}/{value}", tag.to_lowercase());
    let ask = || Command::new("blkid").args(["-l", "-o", "device", "-t", &format!("{tag}={value}")]).read(reader).ok();
    if Path::new(&link).exists() { Some(link) } else { ask() }.map(|path| real_path(&path))
}

/// The device's name of one `kind`: `device`, or a tag such as `uuid`.
pub fn rename(reader: &Reader, device: &str, kind: &str) -> Result<String> {
    let tag = kind.to_uppercase();
    if tag_of(device).map_or(tag == "DEVICE", |(own, _)| own == tag) {
        return Ok(device.to_owned());
    }
    let renamed = path_of(reader, device).and_then(|path| {
        if tag == "DEVICE" {
            return Some(path);
        }
        let value = Command::new("blkid").args(["-o", "value", "-s", &tag, "--", &path]).read(reader).ok()?;
        (!value.is_empty()).then(|| format!("{tag}={value}"))
    });
    let Some(renamed) = renamed else { fail!("the device {device} has no {kind}") };
    Ok(renamed)
}

/// Whether `mount` shows the device that `wanted` names. An error if that cannot be told, since a no unmounts it.
pub fn is_mounted_as(reader: &Reader, wanted: &Entry, mount: &Mount) -> Result<bool> {
    if wanted.is_bind() {
        let identity = |path: &str| std::fs::metadata(path).map(|found| (found.dev(), found.ino())).ok();
        let Some(source) = identity(&wanted.device) else { fail!("{} does not exist", wanted.device) };
        return Ok(Some(source) == identity(&mount.point));
    }
    // FUSE's older spelling is `program#device`.
    let name =
        wanted.device.split_once('#').filter(|_| wanted.fstype == "fuse").map_or(&*wanted.device, |(_, name)| name);
    let Some(path) = path_of(reader, name) else { fail!("there is no device with {name}") };
    let device_number =
        |path: &str| std::fs::metadata(path).ok().map(|found| found.rdev()).filter(|number| *number != 0);
    let holds_point =
        || device_number(&path).is_some_and(|n| std::fs::metadata(&mount.point).is_ok_and(|p| p.dev() == n));
    let loop_file =
        mount.device.strip_prefix("/dev/").map(|name| read_or_empty(format!("/sys/block/{name}/loop/backing_file")));
    Ok(mount_point(&path) == mount_point(&real_path(&mount.device))
        || loop_file.is_some_and(|file| file.trim_end() == path)
        || holds_point())
}
