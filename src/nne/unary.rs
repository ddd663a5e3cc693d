//! ONNX's element-wise unary operators.

use super::{Launch, Operator, ShapeError, Tiling, in_half, precision, to_half, volume};
use crate::harness::{Buffer, Case, Draw, Expect, Permutation, Reference, ReferenceError};

macro_rules! operators {
    ($($name:ident)*) => {
        /// An operator, under the name of its `OP` variant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum UnaryOp { $($name),* }

        impl UnaryOp {
            /// The operator of this name, in any letter case.
            pub fn named(name: &str) -> Option<Self> {
                [$(Self::$name),*].into_iter().find(|op| op.name().eq_ignore_ascii_case(name))
            }

            /// The value of the `OP` dimension.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name)),* }
            }
        }
    };
}

operators! {
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil Clip Cos Cosh Elu Erf Exp Floor IsInf IsNan HardSigmoid
    HardSwish LeakyRelu Log Neg Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh
}

/// Applies an operator to every element of `Input`, into `Output`. Tests give 0 or 1.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unary {
    /// The operator.
    pub op: UnaryOp,
    /// Its attribute of that name, or Clip's lower bound.
    pub alpha: f32,
    /// Its attribute of that name, or Clip's upper bound.
    pub beta: f32,
    /// Selu's attribute.
    pub gamma: f32,
    /// Whether Clip reads its lower bound from `AlphaTensor`.
    pub alpha_on_gpu: bool,
    /// Whether Clip reads its upper bound from `BetaTensor`.
    pub beta_on_gpu: bool,
    len: usize,
}

impl Unary {
    /// For `len` elements, with ONNX's default attributes.
    pub fn new(op: UnaryOp, len: usize) -> Result<Self, ShapeError> {
        let (alpha, beta, gamma) = match op {
            UnaryOp::Clip => (f32::MIN, f32::MAX, 0.0),
            UnaryOp::Elu => (1.0, 0.0, 0.0),
            UnaryOp::HardSigmoid => (0.2, 0.5, 0.0),
            UnaryOp::LeakyRelu => (0.01, 0.0, 0.0),
            UnaryOp::Selu => (1.673_263_2, 0.0, 1.050_701),
            _ => (0.0, 0.0, 0.0),
        };
        Ok(Self { op, alpha, beta, gamma, alpha_on_gpu: false, beta_on_gpu: false, len: volume(&[len])? })
    }

    /// The true result for one element. [`bound`](Self::bound) says how close a device must come.
    pub fn reference(&self, x: f32) -> f64 {
        use UnaryOp::*;
        let [x, alpha, beta, gamma] = [x, self.alpha, self.beta, self.gamma].map(f64::from);
        let elu = || if x < 0.0 { alpha * x.exp_m1() } else { x };
        match self.op {
            IsNan => u8::from(x.is_nan()).into(),
            IsInf => u8::from(x.is_infinite()).into(),
            _ if x.is_nan() => x,
            Abs => x.abs(),
            Acos => x.acos(),
            Acosh if x < 1.0 => f64::NAN,
            Acosh => libm::acosh(x),
            Asin => x.asin(),
            Asinh => libm::asinh(x),
            Atan => x.atan(),
            Atanh => libm::atanh(x),
            Ceil => x.ceil(),
            Clip => x.max(alpha).min(beta),
            Cos => x.cos(),
            Cosh => x.cosh(),
            Elu => elu(),
            Erf => libm::erf(x),
            Exp => x.exp(),
            Floor => x.floor(),
            HardSigmoid => (alpha * x + beta).clamp(0.0, 1.0),
            HardSwish => x * (x / 6.0 + 0.5).clamp(0.0, 1.0),
            LeakyRelu => {
                if x < 0.0 {
                    alpha * x
                } else {
                    x
                }
            }
            Log => x.ln(),
            Neg => -x,
            Reciprocal => x.recip(),
            Relu => x.max(0.0),
            Round => x.round_ties_even(),
            Selu => gamma * elu(),
            Sigmoid => (1.0 + (-x).exp()).recip(),
            Sign => {
                if x == 0.0 {
                    0.0
                } else {
                    x.signum()
                }
            }
            Sin => x.sin(),
            Sinh => x.sinh(),
            Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Softsign => x / (1.0 + x.abs()),
            Sqrt => x.sqrt(),
            Tan => x.tan(),
            Tanh => x.tanh(),
        }
    }

    pub(super) fn bound_tensors(&self) -> impl Iterator<Item = (String, Buffer)> {
        let bounds =
            [("AlphaTensor", self.alpha, self.alpha_on_gpu), ("BetaTensor", self.beta, self.beta_on_gpu)];
        bounds
            .into_iter()
            .filter(|(.., is_tensor)| *is_tensor)
            .map(|(name, value, _)| (name.into(), Buffer::values(vec![value])))
    }

    /// A case with this input.
    pub fn case(&self, tiling: Tiling, input: Vec<f32>) -> Result<Case, ShapeError> {
        super::require_length(&input, &[self.len])?;
        let (expected, bounds): (Vec<f64>, _) =
            input.iter().map(|&x| (self.reference(x), self.bound(x))).unzip();
        let shown = if let [only] = input[..] {
            format!("the input {only:?}")
        } else {
            format!("{} elements", self.len)
        };
        let mut case = self.launch(tiling).into_case(format!(
            "{shown}, alpha {:?}, beta {:?}, gamma {:?}",
            self.alpha, self.beta, self.gamma
        ));
        case.buffers.extend(self.bound_tensors());
        Ok(case
            .buffer("Input", Buffer::values(input))
            .buffer("Output", Buffer::output(self.len))
            .expect("Output", Expect::values(expected).bounds(bounds)))
    }
}

impl Operator for Unary {
    fn launch(&self, tiling: Tiling) -> Launch {
        let values = vec![
            ("OP", self.op.name().into()),
            ("ALPHA_ON_GPU", self.alpha_on_gpu.into()),
            ("BETA_ON_GPU", self.beta_on_gpu.into()),
        ];
        // The host does not know a bound that is on the GPU, and a kernel must not get by with the constant.
        let unless = |is_on_gpu: bool, value: f32| if is_on_gpu { 0.0 } else { value };
        let launch =
            Launch::counting(self.len, tiling, values).with("Alpha", unless(self.alpha_on_gpu, self.alpha));
        launch.with("Beta", unless(self.beta_on_gpu, self.beta)).with("Gamma", self.gamma)
    }
}

fn operator(permutation: &Permutation, len: usize) -> Result<Unary, ReferenceError> {
    let op = permutation
        .value("OP")
        .and_then(|op| UnaryOp::named(op.as_text()?))
        .ok_or("the dimension `OP` must name an operator")?;
    Ok(Unary {
        alpha_on_gpu: permutation.int("ALPHA_ON_GPU")? != 0,
        beta_on_gpu: permutation.int("BETA_ON_GPU")? != 0,
        ..Unary::new(op, len)?
    })
}

pub(super) struct UnaryCases;

impl Reference for UnaryCases {
    fn workloads(&self, permutation: &Permutation) -> Result<Vec<Case>, ReferenceError> {
        super::workloads::unary(permutation, |len| operator(permutation, len))
    }

    fn generate(&self, permutation: &Permutation, draw: &mut Draw) -> Result<Option<Case>, ReferenceError> {
        let mut unary = operator(permutation, draw.shape(1)[0])?;
        let is_half = super::draws_half(permutation, draw);
        if draw.flag() || is_half {
            let mut attributes = draw.floats(3, -2.0..2.0);
            to_half(&mut attributes);
            (unary.alpha, unary.beta, unary.gamma) = (attributes[0], attributes[1], attributes[2]);
        }
        let input =
            if is_half { super::movable_floats(draw, unary.len, true) } else { draw.any_floats(unary.len) };
        Ok(Some(precision::allow_half_rounding(in_half(
            unary.case(Tiling::of(permutation), input)?,
            is_half,
        ))))
    }
}
