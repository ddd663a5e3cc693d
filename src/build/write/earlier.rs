//! The packs that earlier builds left, which vouch for loose files that the record of owners does not cover.

use std::cell::OnceCell;
use std::path::Path;

use super::emit::FileKind;
use super::{PACK_NAME, PARTIAL_PACK_NAME, pack_name};
use crate::Pack;
use crate::permutation::Space;

pub(super) struct EarlierPacks<'a> {
    folder: &'a Path,
    /// The pack that the run replaces, if it has read that one already.
    previous: Option<&'a Pack>,
    /// Most runs need none of these, so they are read on first use.
    others: OnceCell<Vec<Pack>>,
}

impl<'a> EarlierPacks<'a> {
    pub(super) fn new(folder: &'a Path, previous: Option<&'a Pack>) -> Self {
        Self { folder, previous, others: OnceCell::new() }
    }

    fn packs(&self) -> impl Iterator<Item = &Pack> {
        let others = self.others.get_or_init(|| {
            let previous_name =
                self.previous.map(|pack| pack_name(pack.is_complete(), pack.part().map(|part| part.shard)));
            let mut others = Vec::new();
            for name in [PACK_NAME, PARTIAL_PACK_NAME] {
                if previous_name.as_deref() != Some(name) {
                    others.extend(Pack::open_partial(self.folder.join(name)));
                }
            }
            others
        });
        self.previous.into_iter().chain(others)
    }

    pub(super) fn has_shader(&self, shader: &str) -> bool {
        self.packs().any(|pack| pack.shader(shader).is_ok())
    }

    /// The dimensions that numbered a loose file, if a pack has these very bytes for its permutation.
    pub(super) fn space_of(&self, shader: &str, id: u32, kind: FileKind, bytes: &[u8]) -> Option<&Space> {
        let has_bytes =
            |pack: &&Pack| pack.get_by_id(shader, id).is_ok_and(|module| kind.bytes(module) == Some(bytes));
        Some(self.packs().find(has_bytes)?.shader(shader).ok()?.space())
    }
}
