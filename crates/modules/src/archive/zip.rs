use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use brine_system::fs::{Mode, Permissions};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use zip::{ZipArchive, ZipReadOptions};

use super::{Kind, Layout, Member, Visit};

const LONGEST_LINK: u64 = 4096;

pub fn each(file: File, password: Option<&str>, visit: Visit<'_>) -> io::Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let zone = TimeZone::system();
    for index in 0..archive.len() {
        let mut entry =
            archive.by_index_with_options(index, ZipReadOptions::new().password(password.map(str::as_bytes)))?;
        let mode = Some(entry.external_attributes() >> 16).filter(|bits| *bits != 0);
        // An archive from Windows has no modes, and may have backslashes between the parts of a name.
        let name = if mode.is_some() { entry.name()?.into_owned() } else { entry.name()?.replace('\\', "/") };
        let name = PathBuf::from(name);
        let kind = if entry.is_symlink() {
            Kind::Link(io::read_to_string(entry.by_ref().take(LONGEST_LINK))?.into())
        } else if entry.is_dir() {
            Kind::Folder
        } else {
            Kind::File
        };
        // As with `unzip`, no member becomes a set-id program.
        let permissions = Permissions { mode: mode.map(|bits| Mode::new(bits & 0o1777)), ..Permissions::default() };
        let modified = entry.last_modified().and_then(|time| {
            let [month, day, hour, minute, second] =
                [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(u8::cast_signed);
            let local = DateTime::new(time.year().cast_signed(), month, day, hour, minute, second, 0).ok()?;
            Some(zone.to_timestamp(local).ok()?.as_second())
        });
        visit(Member { name, kind, permissions, modified, layout: Layout::Whole }, &mut entry)?;
    }
    Ok(())
}
