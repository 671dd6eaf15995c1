//! What `file.recurse` takes from the tree.

use std::collections::BTreeMap;

use brine_functions::files::Listing;
use brine_functions::{Context, Result, TreePath, fail};

use crate::shared::pattern::PathPatterns;

pub enum Item {
    Folder,
    /// A folder that holds no file itself. Salt creates it on the way down, but does not manage it.
    Passage,
    File(TreePath),
    /// With its target.
    Link(String),
}

pub struct Selection<'a> {
    pub included: &'a PathPatterns,
    pub excluded: &'a PathPatterns,
    pub max_depth: Option<usize>,
    pub has_empty_folders: bool,
    pub has_links: bool,
}

impl Selection<'_> {
    fn admits(&self, relative: &str) -> Result<bool> {
        Ok(self.max_depth.is_none_or(|depth| relative.matches('/').count() <= depth)
            && (self.included.is_empty() || self.included.any_matches(relative)?)
            && !self.excluded.any_matches(relative)?)
    }
}

/// By path from the top folder, which is itself the empty path.
pub struct Layout(pub BTreeMap<String, Item>);

impl Layout {
    pub fn read(context: &Context, sources: &[String], merge: bool, selection: &Selection<'_>) -> Result<Self> {
        let mut layout = Self(BTreeMap::new());
        for source in sources {
            let Some(top) = TreePath::from_url(source, &context.saltenv).transpose()? else {
                fail!("the source '{source}' is not a salt:// address");
            };
            let listing = context.files.list(&top)?;
            if *listing != Listing::default() {
                layout.0.entry(String::new()).or_insert(Item::Passage);
                layout.add(&top, &listing, selection)?;
                if !merge {
                    break;
                }
            }
        }
        if layout.0.is_empty() {
            fail!("none of the specified sources were found: {}", sources.join(", "));
        }
        Ok(layout)
    }

    fn add(&mut self, top: &TreePath, listing: &Listing, selection: &Selection<'_>) -> Result<()> {
        let kept_links = listing.links.iter().filter(|_| selection.has_links);
        // A link that is copied as such, or left out, stands for all that can be reached through it.
        let is_beyond_link =
            |path: &str| selection.has_links && ancestors(path).chain([path]).any(|up| listing.links.contains_key(up));
        let mut items: Vec<_> = kept_links.map(|(path, target)| (path, Item::Link(target.clone()))).collect();
        for path in listing.files.iter().filter(|path| !is_beyond_link(path)) {
            items.push((path, Item::File(TreePath::new(top.saltenv(), path)?)));
        }
        let folders = listing.folders.iter().filter(|path| selection.has_empty_folders && !is_beyond_link(path));
        items.extend(folders.map(|path| (path, Item::Folder)));

        let prefix = if top.path().is_empty() { String::new() } else { format!("{}/", top.path()) };
        for (path, item) in items {
            let Some(relative) = path.strip_prefix(&prefix) else { continue };
            if selection.admits(relative)? && self.has_room_for(relative) {
                for folder in ancestors(relative) {
                    self.0.entry(folder.to_owned()).or_insert(Item::Passage);
                }
                if matches!(item, Item::File(_)) {
                    self.0.insert(ancestors(relative).last().unwrap_or_default().to_owned(), Item::Folder);
                }
                self.0.insert(relative.to_owned(), item);
            }
        }
        Ok(())
    }

    fn has_room_for(&self, relative: &str) -> bool {
        !self.0.contains_key(relative)
            && ancestors(relative).all(|up| matches!(self.0.get(up), None | Some(Item::Folder | Item::Passage)))
    }
}

/// The folders above a path, short of the top.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}
