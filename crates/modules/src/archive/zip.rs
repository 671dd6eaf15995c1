use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use brine_system::fs::{Mode, Permissions};
use zip::{ZipArchive, ZipReadOptions};

use super::{Kind, Member, Visit};

const LONGEST_LINK: u64 = 4096;

pub fn each(file: File, password: Option<&str>, visit: Visit<'_>) -> io::Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    for index in 0..archive.len() {
        let mut entry =
            archive.by_index_with_options(index, ZipReadOptions::new().password(password.map(str::as_bytes)))?;
        let name = PathBuf::from(&*entry.name()?);
        let kind = if entry.is_symlink() {
            Kind::Link(io::read_to_string(entry.by_ref().take(LONGEST_LINK))?.into())
        } else if entry.is_dir() {
            Kind::Folder
        } else {
            Kind::File
        };
        // An archive from Windows has no modes.
        let mode = Some(entry.external_attributes() >> 16).filter(|bits| *bits != 0).map(Mode::new);
        visit(
            Member { name, kind, permissions: Permissions { mode, ..Permissions::default() }, modified: None },
            &mut entry,
        )?;
    }
    Ok(())
}
