//! ONNX Split.

use super::{
    Launch, MAX_RANK, Operator, ShapeError, Tiling, axis_of, in_half, movable_floats, require_length,
    strides, tensor_info,
};
use crate::harness::{Buffer, Case, Draw, Expect, Permutation, Reference, ReferenceError};

/// Cuts `Input` along an axis into `Output_0`, `Output_1` and so on.
#[derive(Clone, Debug)]
pub struct Split {
    shape: Vec<usize>,
    axis: usize,
    sizes: Vec<usize>,
}

impl Split {
    /// `sizes` must add up to the axis, and may be 0. A negative axis counts from the end.
    pub fn new(shape: &[usize], axis: i64, sizes: &[usize]) -> Result<Self, ShapeError> {
        let axis = axis_of(shape, axis)?;
        if !(1..=MAX_RANK).contains(&sizes.len())
            || sizes.iter().copied().reduce(usize::saturating_add) != Some(shape[axis])
        {
            return Err(ShapeError::Sizes { sizes: sizes.into(), axis_size: shape[axis] });
        }
        Ok(Self { shape: shape.into(), axis, sizes: sizes.into() })
    }

    /// ONNX's default: `count` equal parts, of which the last may be smaller.
    pub fn evenly(shape: &[usize], axis: i64, count: usize) -> Result<Self, ShapeError> {
        let size = shape[axis_of(shape, axis)?];
        let part = size.div_ceil(count.max(1));
        Self::new(
            shape,
            axis,
            &(0..count.min(MAX_RANK + 1))
                .map(|at| part.min(size.saturating_sub(at * part)))
                .collect::<Vec<_>>(),
        )
    }

    /// The shape of each output.
    pub fn output_shapes(&self) -> Vec<Vec<usize>> {
        self.sizes
            .iter()
            .map(|size| [&self.shape[..self.axis], &[*size], &self.shape[self.axis + 1..]].concat())
            .collect()
    }

    /// The right outputs. They are exact.
    pub fn reference<T: Copy>(&self, input: &[T]) -> Result<Vec<Vec<T>>, ShapeError> {
        require_length(input, &self.shape)?;
        let inner = strides(&self.shape)[self.axis];
        let mut outputs = vec![Vec::new(); self.sizes.len()];
        for mut slab in input.chunks((self.shape[self.axis] * inner).max(1)) {
            for (output, size) in outputs.iter_mut().zip(&self.sizes) {
                let run;
                (run, slab) = slab.split_at(size * inner);
                output.extend_from_slice(run);
            }
        }
        Ok(outputs)
    }

    /// A case with this input.
    pub fn case(&self, tiling: Tiling, input: Vec<f32>) -> Result<Case, ShapeError> {
        let mut case = self
            .launch(tiling)
            .into_case(format!("input {:?}, axis {}, sizes {:?}", self.shape, self.axis, self.sizes));
        for (at, expected) in self.reference(&input)?.into_iter().enumerate() {
            case = case
                .buffer(format!("Output_{at}"), Buffer::output(expected.len()))
                .expect(format!("Output_{at}"), Expect::values(expected));
        }
        Ok(case.buffer("Input", Buffer::values(input)))
    }
}

impl Operator for Split {
    fn launch(&self, tiling: Tiling) -> Launch {
        let info = |shape: &Vec<usize>| tensor_info(&strides(shape), shape);
        let values = [("RANK", self.shape.len()), ("AXIS", self.axis), ("NUM_SPLITS", self.sizes.len())]
            .map(|(name, number)| (name, (number as u32).into()));
        Launch::counting(self.shape.iter().product(), tiling, values.into())
            .with("InputTensorInfo", info(&self.shape))
            .with("OutputTensorInfo", self.output_shapes().iter().flat_map(info).collect::<Vec<_>>())
    }
}

pub(super) struct SplitCases;

impl Reference for SplitCases {
    fn workloads(&self, permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        super::workloads::split(permutation)
    }

    fn generate(&self, permutation: &Permutation, draw: &mut Draw) -> Result<Option<Case>, ReferenceError> {
        let shape = draw.shape(permutation.int("RANK")?.clamp(1, MAX_RANK as i64) as usize);
        let axis = permutation.int("AXIS")?;
        let size = shape[axis_of(&shape, axis)?];
        let mut cuts: Vec<usize> =
            (1..permutation.int("NUM_SPLITS")?.min(64)).map(|_| draw.up_to(size)).chain([0, size]).collect();
        cuts.sort_unstable();
        let split =
            Split::new(&shape, axis, &cuts.windows(2).map(|cut| cut[1] - cut[0]).collect::<Vec<_>>())?;
        let is_half = super::draws_half(permutation, draw);
        Ok(Some(in_half(
            split.case(Tiling::of(permutation), movable_floats(draw, shape.iter().product(), is_half))?,
            is_half,
        )))
    }
}
