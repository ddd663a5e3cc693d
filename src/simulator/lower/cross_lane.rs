//! Lowers wave operations, quad operations and derivatives.

use ::spirv::{GroupOperation, Op};

use super::{Lowered, Lowering, lacks};
use crate::reflection::Scalar::{self, Bool, U32, U64};
use crate::simulator::SimulatorError::Malformed;
use crate::simulator::step::{CrossLane, CrossLaneAction as Action, Extent, Register, Span, Step};
use crate::spirv::eval::Primitive::{self, *};
use crate::spirv::eval::{Machine, Operation, Reading, encode_float, low_bits, width};
use crate::spirv::ir::{Id, Instruction};

const WHOLE_WAVE: Span = Span { extent: Extent::Cluster(128), partition: None };

impl Lowering<'_> {
    pub(super) fn lower_cross_lane(&mut self, instruction: Instruction) -> Lowered<Option<Vec<Register>>> {
        // A quad is the same at every wave size.
        if let Some(registers) = self.lower_quad(instruction)? {
            return Ok(Some(registers));
        }
        let registers = match instruction.parts() {
            (Op::GroupNonUniformElect, _) => {
                let [lane, _] = self.lane_registers();
                let first = self.across(Action::ReadFirst, lane);
                vec![self.compute(Equal, U32, [lane, first])]
            }
            (Op::GroupNonUniformAll, &[_, test]) => self.each_across(combine(And, Bool, WHOLE_WAVE), test)?,
            (Op::GroupNonUniformAny, &[_, test]) => self.each_across(combine(Or, Bool, WHOLE_WAVE), test)?,
            (Op::GroupNonUniformAllEqual, &[_, value]) => {
                let (scalar, mut is_equal) = (self.scalar_type_of(value)?, self.constant(1));
                for component in self.value(value)? {
                    let first = self.across(Action::ReadFirst, component);
                    let matches = self.compute(Equal, scalar, [component, first]);
                    is_equal = self.compute(And, Bool, [is_equal, matches]);
                }
                vec![self.across(combine(And, Bool, WHOLE_WAVE), is_equal)]
            }
            (Op::GroupNonUniformBroadcastFirst, &[_, value]) => self.each_across(Action::ReadFirst, value)?,
            (Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle, &[_, value, lane]) => {
                let source = self.scalar(lane)?;
                self.each_across(Action::ReadLane(source), value)?
            }
            (Op::GroupNonUniformShuffleXor, &[_, value, distance]) => self.shuffle(Xor, value, distance)?,
            (Op::GroupNonUniformShuffleUp, &[_, value, distance]) => {
                self.shuffle(Subtract, value, distance)?
            }
            (Op::GroupNonUniformShuffleDown, &[_, value, distance]) => self.shuffle(Add, value, distance)?,
            (Op::GroupNonUniformBallot, &[_, test]) => {
                let test = self.scalar(test)?;
                (0..4).map(|word| self.across(Action::Ballot { word }, test)).collect()
            }
            (Op::GroupNonUniformPartitionEXT, &[value]) => {
                let mut words = vec![self.constant(u32::MAX.into()); 4];
                for component in self.value(value)? {
                    for (word, mask) in (0..).zip(&mut words) {
                        let equal = self.across(Action::Match { word }, component);
                        *mask = self.compute(And, U32, [*mask, equal]);
                    }
                }
                words
            }
            (Op::GroupNonUniformBallotBitCount, &[_, extent, ballot]) => {
                vec![self.count_ballot(extent, ballot)?]
            }
            (op, &[_, extent, value, ref rest @ ..]) if let Some((primitive, reading)) = arithmetic(op) => {
                let span = self.span(extent, rest)?.ok_or_else(|| lacks(instruction))?;
                self.each_across(combine(primitive, reading.of(self.scalar_type_of(value)?), span), value)?
            }
            _ => return Ok(None),
        };
        self.code.depends_on_wave_size = true;
        Ok(Some(registers))
    }

    fn lower_quad(&mut self, instruction: Instruction) -> Lowered<Option<Vec<Register>>> {
        Ok(Some(match instruction.parts() {
            (Op::GroupNonUniformQuadBroadcast, &[_, value, corner]) => {
                let ([lane, _], corner, mask) =
                    (self.lane_registers(), self.scalar(corner)?, self.constant(!3));
                let quad = self.compute(And, U32, [lane, mask]);
                let source = self.compute(Add, U32, [quad, corner]);
                self.each_across(Action::ReadQuadLane(source), value)?
            }
            (Op::GroupNonUniformQuadSwap, &[_, value, direction]) => {
                let distance = self.literal(direction)? % 3 + 1;
                self.value(value)?
                    .into_iter()
                    .map(|component| self.quad_neighbour(component, distance))
                    .collect()
            }
            (Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR, &[test]) => {
                let primitive = if instruction.op == Op::GroupNonUniformQuadAllKHR { And } else { Or };
                let mut total = self.scalar(test)?;
                for distance in [1, 2] {
                    let other = self.quad_neighbour(total, distance);
                    total = self.compute(primitive, Bool, [total, other]);
                }
                vec![total]
            }
            (Op::DPdx | Op::DPdxCoarse, &[value]) => self.derivative(value, 0, true)?,
            (Op::DPdy | Op::DPdyCoarse, &[value]) => self.derivative(value, 1, true)?,
            (Op::DPdxFine, &[value]) => self.derivative(value, 0, false)?,
            (Op::DPdyFine, &[value]) => self.derivative(value, 1, false)?,
            (Op::Fwidth | Op::FwidthCoarse | Op::FwidthFine, &[value]) => {
                let (scalar, is_coarse) = (self.scalar_type_of(value)?, instruction.op != Op::FwidthFine);
                let magnitude = self.constant(low_bits(width(scalar) - 1));
                let mut widths = Vec::new();
                for (x, y) in self
                    .derivative(value, 0, is_coarse)?
                    .into_iter()
                    .zip(self.derivative(value, 1, is_coarse)?)
                {
                    let both = [x, y].map(|slope| self.compute(And, U64, [slope, magnitude]));
                    widths.push(self.compute(Add, scalar, both));
                }
                widths
            }
            _ => return Ok(None),
        }))
    }

    fn compute<const N: usize>(
        &mut self,
        primitive: Primitive,
        scalar: Scalar,
        arguments: [Register; N],
    ) -> Register {
        self.apply(Operation::new(primitive, scalar), &arguments)
    }

    fn scalar_type_of(&self, value: Id) -> Lowered<Scalar> {
        Ok(self.module.number_type_of(value)?.scalar)
    }

    fn lane_registers(&mut self) -> [Register; 2] {
        let registers = self.code.lane_registers.unwrap_or_else(|| [self.lasting(1)[0], self.lasting(1)[0]]);
        *self.code.lane_registers.insert(registers)
    }

    fn across(&mut self, action: Action, value: Register) -> Register {
        self.code.uses_quads = true;
        let result = self.fresh();
        self.emit(Step::CrossLane(Box::new(CrossLane { action, value, result })));
        result
    }

    fn each_across(&mut self, action: Action, value: Id) -> Lowered<Vec<Register>> {
        Ok(self.value(value)?.into_iter().map(|component| self.across(action, component)).collect())
    }

    fn shuffle(&mut self, primitive: Primitive, value: Id, distance: Id) -> Lowered<Vec<Register>> {
        let arguments = [self.lane_registers()[0], self.scalar(distance)?];
        let source = self.compute(primitive, U32, arguments);
        self.each_across(Action::ReadLane(source), value)
    }

    fn quad_neighbour(&mut self, value: Register, distance: u64) -> Register {
        let arguments = [self.lane_registers()[0], self.constant(distance)];
        let source = self.compute(Xor, U32, arguments);
        self.across(Action::ReadQuadLane(source), value)
    }

    fn derivative(&mut self, value: Id, axis: u32, is_coarse: bool) -> Lowered<Vec<Register>> {
        let subtract = Operation::new(Subtract, self.scalar_type_of(value)?);
        self.each_across(Action::Derivative { subtract, axis, is_coarse }, value)
    }

    /// The four words of a ballot, as two of 64 bits.
    fn halves(&mut self, ballot: Id) -> Lowered<[Register; 2]> {
        let ([a, b, c, d], distance) = (self.exactly(ballot)?, self.constant(32));
        Ok([[a, b], [c, d]].map(|[low, high]| {
            let shifted = self.compute(ShiftLeft, U64, [high, distance]);
            self.compute(Or, U64, [low, shifted])
        }))
    }

    fn count_ballot(&mut self, extent: u32, ballot: Id) -> Lowered<Register> {
        let ([lane, wave_size], one, half) = (self.lane_registers(), self.constant(1), self.constant(64));
        let counted = match GroupOperation::from_u32(extent) {
            Some(GroupOperation::Reduce) => wave_size,
            Some(GroupOperation::InclusiveScan) => self.compute(Add, U32, [lane, one]),
            Some(GroupOperation::ExclusiveScan) => lane,
            _ => return Err(Malformed("a ballot is counted in an unknown way")),
        };
        let at_least_half = self.compute(Max, U32, [counted, half]);
        let counted = [counted, self.compute(Subtract, U32, [at_least_half, half])];
        let halves = self.halves(ballot)?;
        let counts = [0, 1].map(|index| {
            let mask = self.compute(LowBits, U64, [counted[index]]);
            let bits = self.compute(And, U64, [halves[index], mask]);
            self.compute(BitCount, U64, [bits])
        });
        Ok(self.compute(Add, U32, counts))
    }

    fn span(&mut self, extent: u32, operands: &[Id]) -> Lowered<Option<Span>> {
        use GroupOperation as G;
        let (extent, partition) = match (G::from_u32(extent), operands) {
            (Some(G::Reduce), _) => (WHOLE_WAVE.extent, None),
            (Some(G::InclusiveScan), _) => (Extent::UpToThisLane, None),
            (Some(G::ExclusiveScan), _) => (Extent::BeforeThisLane, None),
            (Some(G::ClusteredReduce), &[size]) => {
                (Extent::Cluster(self.literal(size)?.clamp(1, 128) as u32), None)
            }
            (Some(G::PartitionedReduceEXT), &[mask]) => (WHOLE_WAVE.extent, Some(self.halves(mask)?)),
            (Some(G::PartitionedInclusiveScanEXT), &[mask]) => {
                (Extent::UpToThisLane, Some(self.halves(mask)?))
            }
            (Some(G::PartitionedExclusiveScanEXT), &[mask]) => {
                (Extent::BeforeThisLane, Some(self.halves(mask)?))
            }
            _ => return Ok(None),
        };
        Ok(Some(Span { extent, partition }))
    }
}

fn arithmetic(op: Op) -> Option<(Primitive, Reading)> {
    Some(match op {
        Op::GroupNonUniformIAdd | Op::GroupNonUniformFAdd => (Add, Reading::AsDeclared),
        Op::GroupNonUniformIMul | Op::GroupNonUniformFMul => (Multiply, Reading::AsDeclared),
        Op::GroupNonUniformSMin => (Min, Reading::Signed),
        Op::GroupNonUniformUMin => (Min, Reading::Unsigned),
        Op::GroupNonUniformFMin => (Min, Reading::AsDeclared),
        Op::GroupNonUniformSMax => (Max, Reading::Signed),
        Op::GroupNonUniformUMax => (Max, Reading::Unsigned),
        Op::GroupNonUniformFMax => (Max, Reading::AsDeclared),
        Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => (And, Reading::Unsigned),
        Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => (Or, Reading::Unsigned),
        Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => (Xor, Reading::Unsigned),
        _ => return None,
    })
}

fn combine(primitive: Primitive, scalar: Scalar, span: Span) -> Action {
    let all = low_bits(width(scalar));
    let highest = all >> u32::from(scalar.is_signed());
    let identity = match (primitive, scalar.is_float()) {
        (Multiply, true) => encode_float(scalar, 1.0),
        (Min, true) => encode_float(scalar, f64::INFINITY),
        (Max, true) => encode_float(scalar, f64::NEG_INFINITY),
        (Multiply, false) => 1,
        (Min, false) => highest,
        (Max, false) => all ^ highest,
        (And, _) => all,
        _ => 0,
    };
    Action::Combine { operation: Operation::new(primitive, scalar), identity, span }
}
