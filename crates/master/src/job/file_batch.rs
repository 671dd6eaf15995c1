//! The files that travel with a job.

use brine_engine::Plan;
use brine_functions::files::FileInfo;
use brine_functions::{Context, Files, Result, TreePath};
use brine_wire::{BatchedFile, FileBatch};

/// Past this much content in one parcel, small files go as digests too.
const BUDGET: u64 = 8 << 20;
/// If the folders to be copied hold more, their files go as digests: most often the host has them already.
const FOLDERS_UP_TO: u64 = 256 * 1024;

pub fn pack(files: &dyn Files, file: &TreePath, inline_up_to: u64) -> Result<Option<BatchedFile>> {
    let with_content = |info: FileInfo| {
        let content = if info.size <= inline_up_to { files.read(file)? } else { None };
        Ok(BatchedFile { info, content: content.map(|content| content.to_vec().into()) })
    };
    files.info(file)?.map(with_content).transpose()
}

/// What cannot be read is left out: the host asks for it, and the error fails the state that needs it.
fn fill(files: &dyn Files, wanted: impl Iterator<Item = (TreePath, bool)>) -> FileBatch {
    let (mut file_batch, mut budget) = (FileBatch::default(), BUDGET);
    for (file, with_content) in wanted {
        if let Ok(packed) = pack(files, &file, if with_content { BatchedFile::INLINE_UP_TO.min(budget) } else { 0 }) {
            budget -=
                packed.iter().filter(|packed| packed.content.is_some()).map(|packed| packed.info.size).sum::<u64>();
            file_batch.files.insert(file, packed);
        }
    }
    file_batch
}

/// Those of `wanted` whose content fits.
pub fn on_request(files: &dyn Files, wanted: Vec<TreePath>) -> FileBatch {
    let mut file_batch = fill(files, wanted.into_iter().map(|file| (file, true)));
    file_batch.files.retain(|_, packed| packed.as_ref().is_some_and(|packed| packed.content.is_some()));
    file_batch
}

pub fn for_plan(plan: &Plan, context: &Context) -> FileBatch {
    let needed = brine_sls::needed_files(plan, context);
    let sizes = needed.files.difference(&needed.foremost).filter_map(|file| Some(context.files.info(file).ok()??.size));
    let takes_all = sizes.filter(|&size| size <= BatchedFile::INLINE_UP_TO).sum::<u64>() <= FOLDERS_UP_TO;
    let wanted = needed.files.into_iter().map(|file| {
        let with_content = takes_all || needed.foremost.contains(&file);
        (file, with_content)
    });
    let mut file_batch = fill(&*context.files, wanted);
    let list = |folder: TreePath| Some((folder.clone(), context.files.list(&folder).ok()?));
    file_batch.listings.extend(needed.folders.into_iter().filter_map(list));
    file_batch
}
