//! The files that travel with a job.

use std::collections::BTreeMap;

use brine_engine::Plan;
use brine_functions::files::FileInfo;
use brine_functions::{Context, Files, Result, SYNCED_KINDS, TreePath};
use brine_wire::{Packed, Parcel};

/// A larger file goes as a digest, and is streamed only if the host's copy differs.
pub const INLINE_UP_TO: u64 = 64 * 1024;
/// Past this much content in one parcel, small files go as digests too.
const BUDGET: u64 = 8 << 20;

pub fn pack(files: &dyn Files, file: &TreePath, inline_up_to: u64) -> Result<Option<Packed>> {
    let with_content = |info: FileInfo| {
        let content = if info.size <= inline_up_to { files.read(file)? } else { None };
        Ok(Packed { info, content: content.map(|content| content.to_vec().into()) })
    };
    files.info(file)?.map(with_content).transpose()
}

/// What cannot be read is left out: the host asks for it, and the error fails the state that needs it.
pub fn for_plan(plan: &Plan, context: &Context) -> Parcel {
    let needed = brine_sls::needed_files(plan, context);
    let (mut parcel, mut budget) = (Parcel::default(), BUDGET);
    for file in needed.files {
        if let Ok(packed) = pack(&*context.files, &file, INLINE_UP_TO.min(budget)) {
            budget -=
                packed.iter().filter(|packed| packed.content.is_some()).map(|packed| packed.info.size).sum::<u64>();
            parcel.files.insert(file, packed);
        }
    }
    let list = |folder: TreePath| Some((folder.clone(), context.files.list(&folder).ok()?));
    parcel.listings.extend(needed.folders.into_iter().filter_map(list));
    parcel
}

/// What a Salt Bundle is to load. Where several environments have a file, the first wins.
pub fn custom_modules(files: &dyn Files) -> Result<Vec<(TreePath, FileInfo)>> {
    let mut modules = BTreeMap::new();
    for saltenv in files.environments().iter().rev() {
        for kind in SYNCED_KINDS {
            let listing = files.list(&TreePath::new(saltenv, &format!("_{kind}"))?)?;
            for path in listing.files.iter().filter(|path| !path.ends_with(".pyc")) {
                let file = TreePath::new(saltenv, path)?;
                modules.extend(files.info(&file)?.map(|info| (path.clone(), (file, info))));
            }
        }
    }
    Ok(modules.into_values().collect())
}
