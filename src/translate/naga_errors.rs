//! Puts the errors of naga's front end and validator in HLSL's terms, where the construct behind them is known.

use ::spirv::{BuiltIn, ExecutionMode, GlslStd450Op, ImageFormat, Op, StorageClass};
use naga::WithSpan;
use naga::front::spv::Error;
use naga::valid::{EntryPointError, ValidationError, VaryingError};

use super::locate;
use super::lower::Lowered;
use super::refusal::{LEAVE_OUT, REPHRASE, Unsupported};
use crate::spirv::grammar::op_name;
use crate::spirv::lines::SourceLine;

pub(super) fn of_front_end(error: Error, lowered: &Lowered) -> Unsupported {
    match error {
        Error::UnsupportedInstruction(_, op) => of_instruction(op),
        Error::UnsupportedBuiltIn(number) if let Some(built_in) = BuiltIn::from_u32(number) => {
            Unsupported::new(format!("the built-in {built_in:?}"), LEAVE_OUT)
        }
        Error::UnsupportedExecutionMode(number) if let Some(mode) = ExecutionMode::from_u32(number) => {
            of_execution_mode(mode)
        }
        Error::UnsupportedExtInst(number) if let Some(function) = GlslStd450Op::from_u32(number) => {
            Unsupported::new(format!("the function {function:?}"), REPHRASE)
        }
        Error::UnsupportedImageFormat(number) if let Some(format) = ImageFormat::from_u32(number) => {
            Unsupported::new(format!("a texture of the format {format:?}"), "give it another element type")
        }
        Error::UnsupportedStorageClass(class) if class == StorageClass::PhysicalStorageBuffer as u32 => {
            of_instruction(Op::ConvertUToPtr)
        }
        // naga numbers the global variables in the order of their declarations.
        Error::InconsistentComparisonSampling(handle)
            if let Some(variable) = lowered.module.global_variables().nth(handle.index()) =>
        {
            let name = lowered.module.name(variable);
            let construct = format!("`{name}`, which is used both with and without comparison");
            Unsupported::new(construct, "declare it twice, once for each use")
                .at(locate::definition(&lowered.module, variable))
        }
        Error::InvalidTypeWidth(2) => {
            Unsupported::new("a 16-bit integer constant", "compute with 32-bit integers")
        }
        other => Unsupported::from_naga(&other),
    }
}

fn of_instruction(op: Op) -> Unsupported {
    let (construct, help) = match op {
        Op::TypeRayQueryKHR | Op::TypeAccelerationStructureKHR => ("a ray query", LEAVE_OUT),
        Op::SDot | Op::UDot | Op::SUDot => ("`dot4add`", "unpack the bytes, and multiply and add them"),
        Op::ImageQueryLod => ("`CalculateLevelOfDetail`", "compute the level from `ddx` and `ddy`"),
        Op::IsHelperInvocationEXT => ("a test for a helper lane", LEAVE_OUT),
        Op::ReadClockKHR => ("`vk::ReadClock`", LEAVE_OUT),
        Op::GroupNonUniformPartitionEXT => ("`WaveMatch`", "loop over the values with `WaveReadLaneFirst`"),
        _ if op == Op::ImageSparseRead
            || (Op::ImageSparseSampleImplicitLod..=Op::ImageSparseTexelsResident).contains(&op) =>
        {
            ("a texture access with a status output", "use the form without the status")
        }
        Op::SpecConstantOp => {
            ("a constant that is computed from a specialisation constant", "compute it inside a function")
        }
        Op::TypeForwardPointer | Op::ConvertUToPtr => ("a buffer's address", "bind the memory as a buffer"),
        _ => return Unsupported::new(format!("the SPIR-V instruction Op{}", op_name(op)), REPHRASE),
    };
    Unsupported::new(construct, help)
}

fn of_execution_mode(mode: ExecutionMode) -> Unsupported {
    match mode {
        ExecutionMode::DerivativeGroupLinearKHR | ExecutionMode::DerivativeGroupQuadsKHR => {
            Unsupported::new("a derivative in a compute shader", "use `SampleLevel` or `SampleGrad`")
        }
        _ if (ExecutionMode::PixelInterlockOrderedEXT..=ExecutionMode::ShadingRateInterlockUnorderedEXT)
            .contains(&mode) =>
        {
            Unsupported::new("a rasteriser-ordered view", LEAVE_OUT)
        }
        _ => Unsupported::new(format!("the execution mode {mode:?}"), LEAVE_OUT),
    }
}

pub(super) fn of_validator(error: &WithSpan<ValidationError>, lowered: &Lowered) -> Unsupported {
    let refusal = match error.as_inner() {
        ValidationError::EntryPoint { source: EntryPointError::MissingVertexOutputPosition, .. } => {
            Unsupported::new("a vertex shader that has no `SV_Position`", "give it that output")
        }
        ValidationError::EntryPoint {
            source:
                EntryPointError::Argument(_, VaryingError::InvalidBuiltInStage(naga::BuiltIn::ClipDistances)),
            ..
        } => Unsupported::new("`SV_ClipDistance` as an input", "pass the value under another semantic too"),
        other => Unsupported::from_naga(other),
    };
    refusal.at(line_of(error, lowered))
}

/// An error's spans lead from the function inwards, so the last that has a line is the most exact.
pub(super) fn line_of(error: &WithSpan<ValidationError>, lowered: &Lowered) -> Option<SourceLine> {
    let line = error.spans().filter_map(|(span, _)| lowered.line_of_span(*span)).last();
    match error.as_inner() {
        // naga gives no span for what concerns the entry point as a whole.
        ValidationError::EntryPoint { .. } => line.or_else(|| locate::entry_point(&lowered.module)),
        _ => line,
    }
}
