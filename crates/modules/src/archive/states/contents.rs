//! An archive's members, held against the folder that they belong in.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use brine_functions::Result;
use brine_system::fs;

use crate::archive::links::{Links, plain};
use crate::archive::{Archive, Format, Kind, Member};
use crate::shared::arguments::shown;

pub struct Contents {
    members: Vec<(PathBuf, Member)>,
    format: Format,
    pub links: Links,
}

/// How a folder falls short of an archive.
#[derive(Default)]
pub struct Gaps {
    pub is_any_missing: bool,
    /// What stands in a member's place and is of another kind.
    pub obstacles: Vec<PathBuf>,
}

impl Contents {
    pub fn of(archive: &Archive, target: &Path) -> Result<Self> {
        let members = archive.list()?;
        let own_links: HashSet<_> = members
            .iter()
            .filter(|(_, member)| matches!(member.kind, Kind::Link(_)))
            .map(|(place, _)| &**place)
            .collect();
        let folders = members.iter().filter_map(|(place, member)| match member.kind {
            Kind::Folder => Some(&**place),
            _ => place.parent(),
        });
        let links = Links::find(target, folders.filter(|folder| !own_links.contains(folder)));
        Ok(Self { members, format: archive.format, links })
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Salt lists a tar's folders with their slash only if it ran `tar` for them.
    pub fn names(&self, has_options: bool) -> impl Iterator<Item = String> {
        let keeps_slash = has_options || self.format == Format::Zip;
        let names = self.members.iter().map(|(_, member)| shown(&member.name));
        names.map(move |name| if keeps_slash { name } else { name.trim_end_matches('/').to_owned() })
    }

    /// As in Salt, a tar's folder counts only if it is a member itself. So one that holds just `usr/bin/tool` gives
    /// no say over `usr`.
    pub fn top(&self) -> BTreeMap<&Path, &Kind> {
        let mut top = self.top_below(Path::new("."));
        top.retain(|place, _| !self.links.contains(place));
        top
    }

    /// Returns each member's place, and the folders on the way to it.
    pub fn places(&self) -> impl Iterator<Item = (PathBuf, bool)> {
        let places = self.members.iter().flat_map(|(place, _)| place.ancestors().enumerate());
        let places = places.map(|(height, place)| (plain(place), height == 0));
        places.filter(|(place, _)| !place.as_os_str().is_empty() && !self.links.contains(place))
    }

    /// Tells whether the archive has `.` as a member, which stands for the target itself.
    pub fn holds_target(&self) -> bool {
        self.members.iter().any(|(place, _)| place == Path::new("."))
    }

    fn top_below(&self, start: &Path) -> BTreeMap<&Path, &Kind> {
        let top = self.members.iter().filter_map(|(place, member)| {
            let mut parts = place.strip_prefix(start).unwrap_or(place).iter();
            let first = Path::new(parts.next()?);
            if parts.next().is_none() {
                Some((first, &member.kind))
            } else {
                (self.format == Format::Zip).then_some((first, &Kind::Folder))
            }
        });
        top.collect()
    }

    pub fn has_single_top(&self) -> bool {
        let mut solid = self.top_below(Path::new("")).into_values().filter(|kind| !matches!(kind, Kind::Link(_)));
        solid.next().is_none_or(|kind| *kind == Kind::Folder) && solid.next().is_none()
    }

    pub fn gaps(&self, folder: &Path) -> Result<Gaps> {
        let mut gaps = Gaps::default();
        for (place, member) in &self.members {
            // What lies behind a link that is in the way is not this folder's.
            let path = folder.join(place);
            if gaps.obstacles.iter().any(|obstacle| path.starts_with(obstacle)) {
                continue;
            }
            let Some(found) = fs::lstat(&path)? else {
                gaps.is_any_missing = true;
                continue;
            };
            let fits = match member.kind {
                Kind::Folder => found.is_dir() || path == folder || self.links.contains(place),
                Kind::Link(_) => found.is_symlink(),
                Kind::HardLink(_) => !found.is_dir(),
                Kind::File | Kind::Pipe | Kind::Device { .. } => !found.is_dir() && !found.is_symlink(),
            };
            gaps.obstacles.extend((!fits).then_some(path));
        }
        Ok(gaps)
    }
}

/// Whether `path` is reached from `folder` through no link, so that removing it cannot harm what lies elsewhere.
pub fn is_truly_inside(path: &Path, folder: &Path) -> bool {
    path.ancestors().skip(1).take_while(|above| *above != folder).all(|above| !above.is_symlink())
}
