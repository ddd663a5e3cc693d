//! The last step of ONNX LayerNormalization.

use super::precision::{self, ULP};
use super::{
    Launch, MAX_RANK, Operator, ShapeError, Tiling, axis_of, in_half, require_length, strides, tensor_info,
    to_half,
};
use crate::harness::{Buffer, Case, Draw, Expect, Permutation, Reference, ReferenceError};

/// `Output = (Input - InputMean) * InputInvStdDev * InputScale + InputBias`, where a layer is everything from an axis inwards.
#[derive(Clone, Debug)]
pub struct LayerNormalization {
    shape: Vec<usize>,
    axis: usize,
    epsilon: f32,
    scale: Vec<usize>,
    bias: Option<Vec<usize>>,
}

/// The tensors that the kernel reads.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct LayerInputs {
    pub input: Vec<f32>,
    pub scale: Vec<f32>,
    /// Empty if the operator has none.
    pub bias: Vec<f32>,
    /// One for each layer.
    pub mean: Vec<f32>,
    /// One for each layer.
    pub inverse_deviation: Vec<f32>,
}

impl LayerNormalization {
    /// `scale` and `bias` are shapes that broadcast to `shape`. ONNX's defaults are axis -1 and epsilon 1e-5.
    pub fn new(
        shape: &[usize],
        axis: i64,
        epsilon: f32,
        scale: &[usize],
        bias: Option<&[usize]>,
    ) -> Result<Self, ShapeError> {
        let axis = axis_of(shape, axis)?;
        let padded = |from: &[usize]| {
            let padded =
                shape.len().checked_sub(from.len()).map(|missing| [&vec![1; missing], from].concat());
            let fits =
                |padded: &Vec<usize>| padded.iter().zip(shape).all(|(side, full)| side == full || *side == 1);
            padded.filter(fits).ok_or_else(|| ShapeError::Broadcast { from: from.into(), to: shape.into() })
        };
        Ok(Self {
            shape: shape.into(),
            axis,
            epsilon,
            scale: padded(scale)?,
            bias: bias.map(padded).transpose()?,
        })
    }

    fn layer_size(&self) -> usize {
        self.shape[self.axis..].iter().product::<usize>().max(1)
    }

    /// Each layer's mean and inverse deviation, which an earlier pass gives the kernel.
    pub fn statistics(&self, input: &[f32]) -> (Vec<f32>, Vec<f32>) {
        let of_layer = |layer: &[f32]| {
            let average = |term: &dyn Fn(f64) -> f64| {
                layer.iter().map(|x| term((*x).into())).sum::<f64>() / layer.len() as f64
            };
            let mean = average(&|x| x);
            (mean as f32, (average(&|x| (x - mean).powi(2)) + f64::from(self.epsilon)).sqrt().recip() as f32)
        };
        input.chunks(self.layer_size()).map(of_layer).unzip()
    }

    /// The right output, and for each element the error that Vulkan allows.
    pub fn reference(&self, tensors: &LayerInputs) -> Result<(Vec<f64>, Vec<f32>), ShapeError> {
        let LayerInputs { input, scale, bias, mean, inverse_deviation } = tensors;
        let layers = &self.shape[..self.axis];
        require_length(input, &self.shape)
            .and(require_length(scale, &self.scale))
            .and(require_length(bias, self.bias.as_deref().unwrap_or(&[0])))?;
        require_length(mean, layers).and(require_length(inverse_deviation, layers))?;
        let (layer_size, mut coordinates) = (self.layer_size(), vec![0; self.shape.len()]);
        let element = |(at, x): (usize, &f32)| {
            let pick = |values: &[f32], shape: &[usize]| {
                f64::from(
                    values[shape
                        .iter()
                        .zip(&coordinates)
                        .fold(0, |flat, (side, at)| flat * side + at.min(&(side - 1)))],
                )
            };
            let (x, mean) = (f64::from(*x), f64::from(mean[at / layer_size]));
            let factor = f64::from(inverse_deviation[at / layer_size]) * pick(scale, &self.scale);
            let output = (x - mean) * factor + self.bias.as_ref().map_or(0.0, |shape| pick(bias, shape));
            for (coordinate, side) in coordinates.iter_mut().zip(&self.shape).rev() {
                *coordinate = (*coordinate + 1) % side;
                if *coordinate != 0 {
                    break;
                }
            }
            // The bound allows for three roundings and for that of the sum. A driver may multiply the difference out first.
            (
                output,
                precision::finish(output, ULP * (3.0 * (x.abs() + mean.abs()) * factor.abs() + output.abs())),
            )
        };
        Ok(input.iter().enumerate().map(element).unzip())
    }

    /// A case with these inputs.
    pub fn case(&self, tiling: Tiling, tensors: LayerInputs) -> Result<Case, ShapeError> {
        let (expected, bounds) = self.reference(&tensors)?;
        let bias = self.bias.as_ref().map_or_else(String::new, |bias| format!(", bias {bias:?}"));
        let mut case = self
            .launch(tiling)
            .into_case(format!("input {:?}, axis {}, scale {:?}{bias}", self.shape, self.axis, self.scale));
        let inputs = [
            ("Input", tensors.input),
            ("InputScale", tensors.scale),
            ("InputMean", tensors.mean),
            ("InputInvStdDev", tensors.inverse_deviation),
        ];
        for (name, values) in
            inputs.into_iter().chain(self.bias.as_ref().map(|_| ("InputBias", tensors.bias)))
        {
            case = case.buffer(name, Buffer::values(values));
        }
        Ok(case
            .buffer("Output", Buffer::output(expected.len()))
            .expect("Output", Expect::values(expected).bounds(bounds)))
    }
}

impl Operator for LayerNormalization {
    fn launch(&self, tiling: Tiling) -> Launch {
        let broadcast_info = |shape: &[usize]| {
            tensor_info(
                &strides(shape)
                    .iter()
                    .zip(shape)
                    .map(|(stride, side)| if *side == 1 { 0 } else { *stride })
                    .collect::<Vec<_>>(),
                shape,
            )
        };
        let values =
            vec![("NUM_DIMENSIONS", (self.shape.len() as u32).into()), ("HAS_B", self.bias.is_some().into())];
        Launch::counting(self.shape.iter().product(), tiling, values)
            .with("Axis", self.axis as u32)
            .with("Epsilon", self.epsilon)
            .with("LayerSize", self.layer_size() as u32)
            .with("InputTensorInfo", tensor_info(&strides(&self.shape), &self.shape))
            .with("ScaleTensorInfo", broadcast_info(&self.scale))
            .with("BiasTensorInfo", broadcast_info(self.bias.as_deref().unwrap_or_default()))
    }
}

pub(super) struct LayerNormalizationCases;

impl Reference for LayerNormalizationCases {
    fn workloads(&self, permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        super::workloads::layer_normalization(permutation)
    }

    fn generate(&self, permutation: &Permutation, draw: &mut Draw) -> Result<Option<Case>, ReferenceError> {
        let shape = draw.shape(permutation.int("NUM_DIMENSIONS")?.clamp(1, MAX_RANK as i64) as usize);
        let axis = draw.up_to(shape.len() - 1);
        let is_usual = draw.flag();
        let mut broadcast = || -> Vec<usize> {
            if is_usual {
                return shape[axis..].into();
            }
            shape[draw.up_to(shape.len())..]
                .iter()
                .map(|side| if draw.up_to(2) == 0 { 1 } else { *side })
                .collect()
        };
        let (scale, bias) = (broadcast(), (permutation.int("HAS_B")? != 0).then(broadcast));
        let operator = LayerNormalization::new(&shape, axis as i64, 1e-5, &scale, bias.as_deref())?;

        let is_half = super::draws_half(permutation, draw);
        let mut floats = |shape: &[usize], range| draw.floats(shape.iter().product(), range);
        let (input, scale, bias) = (
            floats(&shape, -3.0..5.0),
            floats(&scale, -2.0..2.0),
            floats(bias.as_deref().unwrap_or(&[0]), -2.0..2.0),
        );
        let (mean, inverse_deviation) = operator.statistics(&input);
        let mut tensors = [input, scale, bias, mean, inverse_deviation];
        if is_half {
            for tensor in &mut tensors {
                to_half(tensor);
            }
        }
        let [input, scale, bias, mean, inverse_deviation] = tensors;
        let case = operator
            .case(Tiling::of(permutation), LayerInputs { input, scale, bias, mean, inverse_deviation })?;
        Ok(Some(precision::allow_half_rounding(in_half(case, is_half))))
    }
}
