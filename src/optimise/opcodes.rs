//! What the optimiser may assume of each instruction.

use ::spirv::{GlslStd450Op, ImageOperands, Op};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purity {
    /// Its operands decide its result, so an equal instruction that dominates it can take its place.
    Pure,
    /// It reads something that may change. It can go if nothing uses it.
    Reads,
    /// It always stays. Wave operations count, because SPIRV-Tools keeps them and the resources that they use.
    Effect,
}

pub(super) fn purity(op: Op) -> Purity {
    let is_in = |first: Op, last: Op| (first..=last).contains(&op);
    match op {
        Op::Load | Op::ImageRead | Op::ImageSparseRead => Purity::Reads,
        Op::ImageTexelPointer | Op::ArrayLength | Op::CopyLogical => Purity::Pure,
        _ if is_in(Op::VectorExtractDynamic, Op::ImageDrefGather)
            || is_in(Op::Image, Op::FwidthCoarse)
            || is_in(Op::ImageSparseSampleImplicitLod, Op::ImageSparseTexelsResident) =>
        {
            Purity::Pure
        }
        _ => Purity::Effect,
    }
}

/// Whether each component of the result depends only on the same component of each vector operand.
///
/// Integer division is left out, because it must never be given an undefined divisor.
pub(super) fn is_componentwise(op: Op) -> bool {
    let is_in = |first: Op, last: Op| (first..=last).contains(&op);
    is_in(Op::ConvertFToU, Op::QuantizeToF16)
        || is_in(Op::SNegate, Op::FMul)
        || is_in(Op::FRem, Op::VectorTimesScalar)
        || is_in(Op::IsNan, Op::BitCount)
        || matches!(op, Op::FDiv | Op::Phi)
}

pub(super) fn is_componentwise_function(function: GlslStd450Op) -> bool {
    use GlslStd450Op::{FMin, FindILsb, FindUMsb, Fma, InverseSqrt, Ldexp, NClamp, NMin, Round};
    let is_in = |first: GlslStd450Op, last: GlslStd450Op| (first..=last).contains(&function);
    is_in(Round, InverseSqrt)
        || is_in(FMin, Fma)
        || is_in(FindILsb, FindUMsb)
        || is_in(NMin, NClamp)
        || function == Ldexp
}

/// The position of the `Offset` among the operands of an image instruction, and that of the mask.
pub(super) fn find_image_offset(op: Op, operands: &[u32]) -> Option<(usize, usize)> {
    let mask_position = match op {
        Op::ImageSampleImplicitLod
        | Op::ImageSampleExplicitLod
        | Op::ImageFetch
        | Op::ImageRead
        | Op::ImageSparseSampleImplicitLod
        | Op::ImageSparseSampleExplicitLod
        | Op::ImageSparseFetch
        | Op::ImageSparseRead => 2,
        Op::ImageSampleDrefImplicitLod
        | Op::ImageSampleDrefExplicitLod
        | Op::ImageSparseSampleDrefImplicitLod
        | Op::ImageSparseSampleDrefExplicitLod => 3,
        _ if is_gather(op) => 3,
        _ => return None,
    };
    let mask = ImageOperands::from_bits_retain(*operands.get(mask_position)?);
    let mut position = mask_position + 1;
    for (earlier, words) in [(ImageOperands::BIAS, 1), (ImageOperands::LOD, 1), (ImageOperands::GRAD, 2)] {
        position += if mask.contains(earlier) { words } else { 0 };
    }
    (mask.contains(ImageOperands::OFFSET) && position < operands.len()).then_some((position, mask_position))
}

/// Vulkan lets only these take an offset that is no constant.
pub(super) fn is_gather(op: Op) -> bool {
    matches!(op, Op::ImageGather | Op::ImageDrefGather | Op::ImageSparseGather | Op::ImageSparseDrefGather)
}
