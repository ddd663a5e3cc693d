//! Lowers the instructions on images.

use ::spirv::{ImageOperands, Op};

use super::{Lowered, Lowering};
use crate::simulator::SimulatorError::{Malformed, Unsupported};
use crate::simulator::step::{ImageAction, ImageStep, Register, Step};
use crate::spirv::eval::Machine;
use crate::spirv::ir::{Id, Instruction};

impl Lowering<'_> {
    pub(super) fn lower_image(&mut self, instruction: Instruction) -> Lowered<Option<Vec<Register>>> {
        let mut action = match instruction.op {
            // The simulator's images are resident in full.
            Op::ImageSparseTexelsResident => return Ok(Some(vec![self.constant(1)])),
            Op::ImageFetch | Op::ImageRead | Op::ImageSparseFetch | Op::ImageSparseRead => ImageAction::Read,
            Op::ImageWrite => ImageAction::Write,
            Op::ImageGather | Op::ImageSparseGather | Op::ImageDrefGather | Op::ImageSparseDrefGather => {
                ImageAction::Gather { channel: 0 }
            }
            Op::ImageQuerySize | Op::ImageQuerySizeLod => ImageAction::QuerySize,
            Op::ImageQueryLevels => ImageAction::QueryLevels,
            Op::ImageQuerySamples => ImageAction::QuerySamples,
            Op::ImageQueryLod => ImageAction::QueryLod,
            Op::ImageSampleImplicitLod | Op::ImageSampleExplicitLod => ImageAction::Sample,
            Op::ImageSparseSampleImplicitLod | Op::ImageSparseSampleExplicitLod => ImageAction::Sample,
            op if compares_depth(op) => ImageAction::Sample,
            _ => return Ok(None),
        };
        let mut operands = instruction.operands.iter().copied();
        let mut next = || operands.next().ok_or(Malformed("an image instruction lacks an operand"));
        let (image, sampler) = match self.value(next()?)?[..] {
            [image] => (image, None),
            [image, sampler] => (image, Some(sampler)),
            _ => return Err(Malformed("an operand is no image")),
        };
        let (mut coordinates, mut level, mut reference) = (Vec::new(), None, None);
        match instruction.op {
            Op::ImageQuerySizeLod => level = Some(self.scalar(next()?)?),
            Op::ImageQuerySize | Op::ImageQueryLevels | Op::ImageQuerySamples => {}
            _ => coordinates = self.value(next()?)?,
        }
        if compares_depth(instruction.op) {
            reference = Some(self.scalar(next()?)?);
        } else if let ImageAction::Gather { channel } = &mut action {
            *channel = self.literal(next()?)? as u32 % 4;
        }

        // A sparse instruction gives a struct of a status and the texel.
        let (mut results, mut data_type) = (Vec::new(), instruction.ty);
        if let (Op::TypeStruct, &[_, texel]) = self.module.parts_of(instruction.ty) {
            (results, data_type) = (vec![self.constant(0)], texel);
        }
        let data = if action == ImageAction::Write {
            let texel = next()?;
            data_type = self.module.type_of(texel);
            self.value(texel)?
        } else {
            let count = self.scalars(data_type)?;
            let data = self.fresh_list(count);
            results.extend(&data);
            data
        };
        let scalar = self.module.number_type(data_type).ok_or(Malformed("a texel is no vector"))?.scalar;
        let mut step = ImageStep {
            action,
            image,
            sampler,
            coordinates,
            reference,
            level,
            bias: None,
            min_level: None,
            gradients: Vec::new(),
            offsets: Vec::new(),
            scalar,
            data,
        };
        self.add_image_operands(&mut step, &operands.collect::<Vec<_>>())?;
        self.code.uses_quads |= step.sampler.is_some() && step.level.is_none();
        self.emit(Step::Image(Box::new(step)));
        Ok(Some(results))
    }

    /// `operands` are a mask, and the ids that its bits call for, the lowest bit's first.
    fn add_image_operands(&mut self, step: &mut ImageStep, operands: &[Id]) -> Lowered<()> {
        let Some((&mask, ids)) = operands.split_first() else { return Ok(()) };
        let mut ids = ids.iter().copied();
        let mut next = || ids.next().ok_or(Malformed("an image instruction lacks an operand"));
        for bit in (0..32).map(|bit| 1 << bit).filter(|bit| mask & bit != 0) {
            match ImageOperands::from_bits_retain(bit) {
                ImageOperands::BIAS => step.bias = Some(self.scalar(next()?)?),
                ImageOperands::LOD | ImageOperands::SAMPLE => step.level = Some(self.scalar(next()?)?),
                ImageOperands::GRAD => step.gradients = self.concatenate(&[next()?, next()?])?,
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET | ImageOperands::CONST_OFFSETS => {
                    step.offsets = self.value(next()?)?;
                }
                ImageOperands::MIN_LOD => step.min_level = Some(self.scalar(next()?)?),
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => drop(next()?),
                ImageOperands::NON_PRIVATE_TEXEL
                | ImageOperands::VOLATILE_TEXEL
                | ImageOperands::SIGN_EXTEND
                | ImageOperands::ZERO_EXTEND
                | ImageOperands::NONTEMPORAL => {}
                _ => return Err(Unsupported(format!("the image operand {bit:#x}"))),
            }
        }
        Ok(())
    }
}

fn compares_depth(op: Op) -> bool {
    matches!(
        op,
        Op::ImageSampleDrefImplicitLod
            | Op::ImageSampleDrefExplicitLod
            | Op::ImageSparseSampleDrefImplicitLod
            | Op::ImageSparseSampleDrefExplicitLod
            | Op::ImageDrefGather
            | Op::ImageSparseDrefGather
    )
}
