//! The instructions that use each id.

use crate::spirv::ir::{Id, InstructionHandle, Module};

pub struct Uses {
    /// Sorted by id, and then in the module's order.
    uses: Vec<(Id, InstructionHandle)>,
}

impl Uses {
    pub fn new(module: &Module) -> Self {
        let mut uses = Vec::new();
        for user in module.all_instructions() {
            uses.extend(module.ids(user).map(|id| (id, user.handle)));
        }
        uses.sort_by_key(|(id, _)| *id);
        Self { uses }
    }

    /// In the module's order, with names and decorations. An instruction is listed for each use that it makes.
    pub fn users(&self, id: Id) -> impl Iterator<Item = InstructionHandle> {
        let start = self.uses.partition_point(|(used, _)| *used < id);
        self.uses[start..].iter().take_while(move |(used, _)| *used == id).map(|(_, user)| *user)
    }
}
