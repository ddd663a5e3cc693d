//! Turns every form of `discard` into `OpKill`, which is the only one that naga reads.

use ::spirv::Op;

use super::{Unsupported, rewrite};
use crate::spirv::ir::{Builder, Change, Id, Module};

pub(super) fn lower(module: &mut Module) -> Result<(), Unsupported> {
    let mut discarding_function = None;
    rewrite(module, |builder, instruction| {
        match instruction.op {
            Op::TerminateInvocation => builder.emit_statement(Op::Kill, &[]),
            // This form does not end its block, as `OpKill` must, so it becomes a call.
            Op::DemoteToHelperInvocation => {
                let function = match discarding_function {
                    Some(function) => function,
                    None => *discarding_function.insert(add_discarding_function(builder)?),
                };
                builder.call(function, &[]);
            }
            _ => return Ok(Change::Keep),
        }
        Ok(Change::Remove)
    })
}

fn add_discarding_function(builder: &mut Builder) -> Result<Id, Unsupported> {
    builder.add_function("discard_fragment", None, &[], |builder, _| {
        let unreached = builder.new_id();
        builder.emit_statement(Op::Kill, &[]);
        builder.start_block(unreached);
        Ok(None)
    })
}
