use std::collections::HashMap;
use std::fs::File;
use std::io;

use brine_system::accounts::{Account, Group, User};
use brine_system::fs::{Mode, Permissions};
use tar::EntryType;

use super::compression::decompress;
use super::pax::Extensions;
use super::{Kind, Layout, Member, Options, Visit, refusal};

/// A name that this machine knows comes before the number beside it.
#[derive(Default)]
struct Ids(HashMap<String, Option<u32>>);

impl Ids {
    fn find<A: Account>(&mut self, name: Option<&str>, number: io::Result<u64>) -> io::Result<Option<u32>> {
        let name = name.unwrap_or_default();
        if !name.is_empty() && !self.0.contains_key(name) {
            self.0.insert(name.to_owned(), A::named(name).map_err(io::Error::other)?.map(|own| own.id()));
        }
        Ok(self.0.get(name).copied().flatten().or_else(|| number.ok()?.try_into().ok()))
    }
}

pub fn each(file: File, options: &Options, visit: Visit<'_>) -> io::Result<()> {
    let mut archive = tar::Archive::new(decompress(file)?);
    let (mut users, mut groups) = (Ids::default(), Ids::default());
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_pax_global_extensions() {
            continue;
        }
        let mut extensions = Extensions::of(&mut entry)?;
        let (name, header) = (extensions.name.take().unwrap_or(entry.path()?.into_owned()), entry.header());
        let link = || entry.link_name()?.map(Into::into).ok_or_else(|| refusal(&name, "is a link to nothing"));
        let kind = match header.entry_type() {
            // GNU tar's label of a volume, and its folder in an incremental archive.
            other if other.as_byte() == b'V' => continue,
            other if other.is_dir() || other.as_byte() == b'D' => Kind::Folder,
            EntryType::Regular if entry.path_bytes().ends_with(b"/") => Kind::Folder,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Kind::File,
            EntryType::Symlink => Kind::Link(link()?),
            EntryType::Link => Kind::HardLink(link()?),
            EntryType::Fifo => Kind::Pipe,
            device @ (EntryType::Char | EntryType::Block) => {
                let number = header.device_major()?.zip(header.device_minor()?);
                let (major, minor) = number.ok_or_else(|| refusal(&name, "is a device without a number"))?;
                Kind::Device { is_block: device == EntryType::Block, number: rustix::fs::makedev(major, minor) }
            }
            _ => return Err(refusal(&name, "is of an unknown kind")),
        };
        let mut permissions = Permissions::with_mode(Mode::new(header.mode()?));
        if options.keeps_owners {
            let user = extensions.user.as_deref().or(header.username().ok().flatten());
            let group = extensions.group.as_deref().or(header.groupname().ok().flatten());
            permissions.uid = users.find::<User>(user.filter(|_| !options.has_numeric_owners), header.uid())?;
            permissions.gid = groups.find::<Group>(group.filter(|_| !options.has_numeric_owners), header.gid())?;
        }
        let modified = extensions.modified.or_else(|| header.mtime().ok()?.try_into().ok());
        let layout = match extensions.size {
            Some(size) => Layout::Extents { size, extents: extensions.extents(&mut entry)? },
            None if header.entry_type().is_gnu_sparse() => Layout::WithHoles,
            None => Layout::Whole,
        };
        let modified = modified.filter(|_| options.keeps_times);
        visit(Member { name, kind, permissions, modified, layout }, &mut entry)?;
    }
    // The compression's own checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}
