//! Reads what the POSIX format says of a member beyond its header: owners, time, and the layout of a sparse file.

use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::Extent;

/// This bounds the memory that an archive's own claim can take.
const MOST_EXTENTS: u64 = 1 << 22;
const BLOCK: u64 = 512;

#[derive(Default)]
pub struct Extensions {
    pub user: Option<String>,
    pub group: Option<String>,
    pub modified: Option<i64>,
    /// A sparse file's own name and size.
    pub name: Option<PathBuf>,
    pub size: Option<u64>,
    has_map_in_content: bool,
    /// Offsets and lengths in turn.
    map: Vec<u64>,
}

fn damaged() -> io::Error {
    io::Error::other("the map of a sparse file is damaged")
}

impl Extensions {
    pub fn of(entry: &mut tar::Entry<'_, impl Read>) -> io::Result<Self> {
        let mut all = Self::default();
        // An attribute's binary value may hold a line feed, which the reader takes for a damaged record.
        for extension in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let value = String::from_utf8_lossy(extension.value_bytes());
            match extension.key().unwrap_or_default() {
                "uname" => all.user = Some(value.into()),
                "gname" => all.group = Some(value.into()),
                "mtime" => all.modified = value.split('.').next().and_then(|seconds| seconds.parse().ok()),
                "GNU.sparse.name" => {
                    all.name = Some(std::ffi::OsString::from_vec(extension.value_bytes().into()).into())
                }
                "GNU.sparse.size" | "GNU.sparse.realsize" => all.size = Some(value.parse().map_err(|_| damaged())?),
                "GNU.sparse.major" => all.has_map_in_content = value != "0",
                "GNU.sparse.offset" | "GNU.sparse.numbytes" | "GNU.sparse.map" => {
                    for number in value.split(',') {
                        all.map.push(number.parse().map_err(|_| damaged())?);
                    }
                }
                _ => {}
            }
        }
        Ok(all)
    }

    /// Returns where the pieces of a sparse file's content belong, and leaves `content` at the first of them.
    pub fn extents(&mut self, content: &mut dyn Read) -> io::Result<Vec<Extent>> {
        if self.has_map_in_content {
            let mut used = 0;
            let count = Some(read_number(content, &mut used)?).filter(|&it| it <= MOST_EXTENTS).ok_or_else(damaged)?;
            self.map = (0..count * 2).map(|_| read_number(content, &mut used)).collect::<io::Result<_>>()?;
            io::copy(&mut content.take(used.next_multiple_of(BLOCK) - used), &mut io::sink())?;
        }
        let (pairs, []) = self.map.as_chunks() else { return Err(damaged()) };
        Ok(pairs.iter().map(|&[offset, length]| Extent { offset, length }).collect())
    }
}

fn read_number(content: &mut dyn Read, used: &mut u64) -> io::Result<u64> {
    let mut number = 0u64;
    loop {
        let mut byte = [0];
        content.read_exact(&mut byte)?;
        *used += 1;
        number = match byte {
            [b'\n'] => return Ok(number),
            [digit @ b'0'..=b'9'] => number.checked_mul(10).and_then(|it| it.checked_add((digit - b'0').into())),
            _ => None,
        }
        .ok_or_else(damaged)?;
    }
}
