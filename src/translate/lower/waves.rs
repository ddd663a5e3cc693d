//! Builds the wave intrinsics that naga lacks from those that it has.

use std::collections::HashMap;

use ::spirv::{GroupOperation, Op};

use super::Unsupported;
use super::editor::{Change, Editor, Id, UINT};

pub(super) fn lower(editor: &mut Editor) -> Result<(), Unsupported> {
    let mut predicates: HashMap<Id, Id> = HashMap::new();
    editor.rewrite(|editor, inst| {
        let value = match inst.parts() {
            (Op::GroupNonUniformBallot, &[_, id, _, predicate]) => {
                predicates.insert(id, predicate);
                return Ok(Change::Keep);
            }
            (Op::GroupNonUniformBallotBitCount, &[ty, _, scope, operation, ballot])
                if let Some(&predicate) = predicates.get(&ballot) =>
            {
                let operands = [predicate, editor.uint(1), editor.uint(0)];
                let count = editor.compute(Op::Select, UINT, &operands);
                editor.emit(Op::GroupNonUniformIAdd, ty, &[scope, operation, count])
            }
            (Op::GroupNonUniformElect, &[ty, _, scope]) => {
                let (one, zero) = (editor.uint(1), editor.uint(0));
                let before = editor.compute(
                    Op::GroupNonUniformIAdd,
                    UINT,
                    &[scope, GroupOperation::ExclusiveScan as u32, one],
                );
                editor.emit(Op::IEqual, ty, &[before, zero])
            }
            (Op::GroupNonUniformAllEqual, &[ty, _, scope, value]) if editor.shape_of(value)?.len == 1 => {
                let first =
                    editor.emit(Op::GroupNonUniformBroadcastFirst, editor.type_of(value), &[scope, value]);
                let equals =
                    if editor.shape_of(value)?.scalar.is_float() { Op::FOrdEqual } else { Op::IEqual };
                let is_equal = editor.emit(equals, ty, &[value, first]);
                editor.emit(Op::GroupNonUniformAll, ty, &[scope, is_equal])
            }
            _ => return Ok(Change::Keep),
        };
        Ok(Change::Value(value))
    })
}
