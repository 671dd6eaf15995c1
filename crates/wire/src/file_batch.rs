use std::collections::BTreeMap;
use std::sync::Arc;

use brine_functions::TreePath;
use brine_functions::files::{FileInfo, Listing};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// What the master knows that a job will ask for, sent with the job so that round trips do not grow with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileBatch {
    /// `None` for a file that the tree does not have.
    #[serde(with = "pairs")]
    pub files: BTreeMap<TreePath, Option<BatchedFile>>,
    #[serde(with = "pairs")]
    pub listings: BTreeMap<TreePath, Arc<Listing>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchedFile {
    pub info: FileInfo,
    /// Left out for a large file and for those of a large folder. The host asks for it if its own copy differs.
    pub content: Option<ByteBuf>,
}

impl BatchedFile {
    /// A larger file is streamed.
    pub const INLINE_UP_TO: u64 = 64 * 1024;
}

/// A map as a list of pairs: not every MessagePack reader accepts a list as a key.
mod pairs {
    use super::*;

    pub fn serialize<V: Serialize, S: serde::Serializer>(
        map: &BTreeMap<TreePath, V>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        out.collect_seq(map)
    }

    pub fn deserialize<'de, V: Deserialize<'de>, D: serde::Deserializer<'de>>(
        input: D,
    ) -> Result<BTreeMap<TreePath, V>, D::Error> {
        Vec::<(TreePath, V)>::deserialize(input).map(BTreeMap::from_iter)
    }
}
