//! Reads the entry point and its execution modes.

use ::spirv::{ExecutionMode, ExecutionModel, Op};

use super::{Lowered, Lowering};
use crate::simulator::SimulatorError::{Malformed, Unsupported};
use crate::simulator::executable::{Entry, RunnableStage};
use crate::spirv::ir::{Instruction, Module, Section};

/// A race's record has 10 bits for a thread, and HLSL allows no larger group.
const MAX_THREADS: u64 = 1024;

pub(super) fn only_entry_point(module: &Module) -> Lowered<Instruction<'_>> {
    let mut entry_points = module.section(Section::EntryPoints);
    match (entry_points.next(), entry_points.next()) {
        (Some(only), None) if only.op == Op::EntryPoint => Ok(only),
        _ => Err(Unsupported("libraries".into())),
    }
}

impl Lowering<'_> {
    pub(super) fn entry(&mut self, entry_point: Instruction) -> Lowered<Entry> {
        let (stage, group_size) = match ExecutionModel::from_u32(entry_point.operands[0]) {
            Some(ExecutionModel::GLCompute) => (RunnableStage::Compute, [0; 3]),
            Some(ExecutionModel::Vertex) => (RunnableStage::Vertex, [32, 1, 1]),
            Some(ExecutionModel::Fragment) => (RunnableStage::Pixel, [8, 4, 1]),
            Some(model) => return Err(Unsupported(format!("{} shaders", stage_name(model)))),
            None => return Err(Malformed("its stage is unknown")),
        };
        let mut entry = Entry { stage, group_size, has_square_quads: stage == RunnableStage::Pixel };
        for mode in self.module.section(Section::ExecutionModes) {
            let &[_, kind, ref values @ ..] = mode.operands else { continue };
            match (ExecutionMode::from_u32(kind), values) {
                (Some(ExecutionMode::LocalSize), &[x, y, z]) => entry.group_size = [x, y, z],
                (Some(ExecutionMode::LocalSizeId), &[x, y, z]) => {
                    entry.group_size =
                        [self.literal(x)?, self.literal(y)?, self.literal(z)?].map(|size| size as u32);
                }
                (Some(ExecutionMode::DerivativeGroupQuadsKHR), _) => entry.has_square_quads = true,
                (Some(ExecutionMode::DenormFlushToZero), _) => {
                    return Err(Unsupported("flushing denormals".into()));
                }
                (Some(ExecutionMode::RoundingModeRTZ), _) => {
                    return Err(Unsupported("rounding towards zero".into()));
                }
                _ => {}
            }
        }
        let [width, height, depth] = entry.group_size.map(u64::from);
        if (width * height).saturating_mul(depth) > MAX_THREADS {
            return Err(Unsupported(format!("groups of more than {MAX_THREADS} threads")));
        }
        if entry.group_size.contains(&0) || entry.has_square_quads && (width | height) % 2 == 1 {
            return Err(Malformed("its group has no sound size"));
        }
        Ok(entry)
    }
}

fn stage_name(model: ExecutionModel) -> &'static str {
    match model {
        ExecutionModel::TessellationControl => "hull",
        ExecutionModel::TessellationEvaluation => "domain",
        ExecutionModel::Geometry => "geometry",
        ExecutionModel::TaskEXT | ExecutionModel::TaskNV => "amplification",
        ExecutionModel::MeshEXT | ExecutionModel::MeshNV => "mesh",
        ExecutionModel::Kernel => "OpenCL",
        _ => "ray",
    }
}
