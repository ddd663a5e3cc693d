//! ONNX Gather.

use super::{
    Launch, MAX_RANK, Operator, ShapeError, Tiling, axis_of, from_either_end, in_half, movable_floats,
    require_length, strides, volume,
};
use crate::harness::{Buffer, Case, Draw, Expect, Permutation, Reference, ReferenceError};

/// Picks slices of `Data` along an axis, by `Indices`, into `Output`.
#[derive(Clone, Debug)]
pub struct Gather {
    data: Vec<usize>,
    indices: Vec<usize>,
    output: Vec<usize>,
    axis: usize,
    has_64_bit_indices: bool,
}

impl Gather {
    /// For tensors of these shapes. A negative axis counts from the end.
    pub fn new(
        data: &[usize],
        indices: &[usize],
        axis: i64,
        has_64_bit_indices: bool,
    ) -> Result<Self, ShapeError> {
        let axis = axis_of(data, axis)?;
        let output = [&data[..axis], indices, &data[axis + 1..]].concat();
        volume(&output)?;
        if output.len() > MAX_RANK {
            return Err(ShapeError::Rank(output.len()));
        }
        Ok(Self { data: data.into(), indices: indices.into(), output, axis, has_64_bit_indices })
    }

    /// The shape of `Output`.
    pub fn output_shape(&self) -> &[usize] {
        &self.output
    }

    /// The right output. It is exact.
    pub fn reference<T: Copy>(&self, data: &[T], indices: &[i64]) -> Result<Vec<T>, ShapeError> {
        require_length(data, &self.data).and(require_length(indices, &self.indices))?;
        let (axis_size, inner) = (self.data[self.axis], strides(&self.data)[self.axis]);
        let rows: Vec<usize> = indices
            .iter()
            .map(|&index| from_either_end(index, axis_size).ok_or(ShapeError::Index { index, axis_size }))
            .collect::<Result<_, _>>()?;
        let mut output = Vec::with_capacity(self.output.iter().product());
        for slab in data.chunks((axis_size * inner).max(1)) {
            for row in &rows {
                output.extend_from_slice(&slab[row * inner..][..inner]);
            }
        }
        Ok(output)
    }

    /// A 64-bit index is two words, the low one first.
    pub(super) fn index_buffer(&self, indices: &[i64]) -> Buffer {
        let words = if self.has_64_bit_indices { 2 } else { 1 };
        Buffer::values(
            indices
                .iter()
                .flat_map(|&index| [index as i32, (index >> 32) as i32].into_iter().take(words))
                .collect::<Vec<_>>(),
        )
    }

    /// A case with these inputs.
    pub fn case(&self, tiling: Tiling, data: Vec<f32>, indices: &[i64]) -> Result<Case, ShapeError> {
        let expected = self.reference(&data, indices)?;
        let case = self
            .launch(tiling)
            .into_case(format!("data {:?}, indices {:?}, axis {}", self.data, self.indices, self.axis));
        let case = case.buffer("Data", Buffer::values(data)).buffer("Indices", self.index_buffer(indices));
        Ok(case.buffer("Output", Buffer::output(expected.len())).expect("Output", Expect::values(expected)))
    }
}

impl Operator for Gather {
    fn launch(&self, tiling: Tiling) -> Launch {
        let columns = [strides(&self.data), strides(&self.indices), strides(&self.output), self.data.clone()];
        let rows: Vec<[u32; 4]> = (0..MAX_RANK)
            .map(|at| columns.each_ref().map(|column| column.get(at).map_or(0, |number| *number as u32)))
            .collect();
        let reciprocal =
            |stride: u32| if stride == 0 { 0.0 } else { (1.0 / f64::from(stride as f32)) as f32 };
        let reciprocals: Vec<[f32; 4]> = rows
            .iter()
            .map(|&[data, indices, output, _]| [data, indices, output, 0].map(reciprocal))
            .collect();
        let elements = self.output.iter().product();
        let values = vec![
            ("NUM_OUTPUT_DIMENSIONS", (self.output.len().max(1) as u32).into()),
            ("HAS_64BIT_INDICES", self.has_64_bit_indices.into()),
        ];
        Launch::covering(elements, tiling, values)
            .with("Axis", self.axis as u32)
            .with("OutputSize", elements as u32)
            .with("NumDataDimensions", self.data.len() as u32)
            .with("NumIndicesDimensions", self.indices.len() as u32)
            .with("DataStride_IndicesStride_OutputStride_DataSizes", rows)
            .with("OneDivDataStride_OneDivIndicesStride_OneDivOutputStride", reciprocals)
    }
}

pub(super) struct GatherCases;

impl Reference for GatherCases {
    fn workloads(&self, permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        super::workloads::gather(permutation)
    }

    fn generate(&self, permutation: &Permutation, draw: &mut Draw) -> Result<Option<Case>, ReferenceError> {
        let rank = permutation.int("NUM_OUTPUT_DIMENSIONS")?.clamp(1, MAX_RANK as i64) as usize;
        let output = draw.shape(rank);
        // A scalar index leaves the data with one dimension more than the output.
        let least = usize::from(rank == MAX_RANK);
        let index_rank = least + draw.up_to(rank - least);
        let axis = draw.up_to(rank - index_rank);
        let (before, indices, after) =
            (&output[..axis], &output[axis..axis + index_rank], &output[axis + index_rank..]);
        let others: usize = before.iter().chain(after).product();
        let axis_size = draw.side((100_000 / others).clamp(2, 300));
        let shape = [before, &[axis_size], after].concat();

        let gather = Gather::new(&shape, indices, axis as i64, permutation.int("HAS_64BIT_INDICES")? != 0)?;
        let is_half = super::draws_half(permutation, draw);
        let data = movable_floats(draw, others * axis_size, is_half);
        let picks = draw.ints(indices.iter().product(), -(axis_size as i64)..=axis_size as i64 - 1);
        Ok(Some(in_half(gather.case(Tiling::of(permutation), data, &picks)?, is_half)))
    }
}
