use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use brine_system::accounts::{Account, Group, User};
use brine_system::fs::{Mode, Permissions};
use tar::EntryType;

use super::{Kind, Member, Visit, refusal};

/// In KiB. `xz -9` needs 65 MiB.
const LZMA_MEMORY_LIMIT: u32 = 256 << 10;

fn decompress(file: File) -> io::Result<Box<dyn Read>> {
    let mut input = BufReader::with_capacity(64 << 10, file);
    Ok(match input.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(lzma_rust2::XzReader::new(input, true)),
        [0x5d, 0, 0, ..] => Box::new(lzma_rust2::LzmaReader::new_mem_limit(input, LZMA_MEMORY_LIMIT, None)?),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => return Err(io::Error::other("brine does not support zstd compression")),
        _ => Box::new(input),
    })
}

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

pub fn each(file: File, keeps_owners: bool, visit: Visit<'_>) -> io::Result<()> {
    let mut archive = tar::Archive::new(decompress(file)?);
    let (mut users, mut groups) = (Ids::default(), Ids::default());
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (name, header) = (entry.path()?.into_owned(), entry.header());
        let link = || entry.link_name()?.map(Into::into).ok_or_else(|| refusal(&name, "is a link to nothing"));
        let kind = match header.entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Directory => Kind::Folder,
            EntryType::Regular if entry.path_bytes().ends_with(b"/") => Kind::Folder,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Kind::File,
            EntryType::Symlink => Kind::Link(link()?),
            EntryType::Link => Kind::HardLink(link()?),
            EntryType::Fifo => Kind::Pipe,
            _ => return Err(refusal(&name, "is a device, or of an unknown kind")),
        };
        let mut permissions = Permissions::with_mode(Mode::new(header.mode()?));
        if keeps_owners {
            permissions.uid = users.find::<User>(header.username().ok().flatten(), header.uid())?;
            permissions.gid = groups.find::<Group>(header.groupname().ok().flatten(), header.gid())?;
        }
        let modified = header.mtime().ok().and_then(|seconds| seconds.try_into().ok());
        visit(Member { name, kind, permissions, modified }, &mut entry)?;
    }
    // The compression's own checksum comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}
