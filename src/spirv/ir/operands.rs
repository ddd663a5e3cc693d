//! Tells which of an instruction's words are ids, literals and enumerants, going by the grammar.

use ::spirv::Op;

use super::{Id, Instruction, Module, NO_ID, split_string};
use crate::spirv::grammar::{self, LogicalOperand, OperandKind, OperandQuantifier, Syntax};

/// What one word among an instruction's operands is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Id(Id),
    /// A number, or a part of a number or of a string.
    Literal(u32),
    /// A value of an enumeration, or a mask.
    Enumerant(OperandKind, u32),
    /// The grammar does not tell. It may be an id.
    Unknown(u32),
}

impl Module {
    /// One item for each word of `instruction.operands`.
    pub fn classify<'a>(&'a self, instruction: Instruction<'a>) -> impl Iterator<Item = Operand> {
        let syntax = Syntax::of(instruction.op as u32);
        Classifier {
            module: self,
            instruction,
            position: 0,
            expected: syntax.map_or(&[], Syntax::operands),
            parameters: Vec::new(),
            literal_words: 0,
            pair_second: None,
        }
    }

    /// The positions in `instruction.operands` of the words that are certainly ids.
    pub fn id_positions(&self, instruction: Instruction) -> impl Iterator<Item = usize> + use<> {
        let len = instruction.operands.len();
        // Nearly all instructions have their ids at the start or at the end, and need no classifier.
        let (leading, trailing) = match instruction.op {
            Op::ExtInst if self.parts_of(instruction.operands[0]).1.first() == Some(&GLSL_FIRST_WORD) => {
                (1, 2)
            }
            Op::Name | Op::MemberName | Op::Decorate | Op::MemberDecorate | Op::CompositeExtract => (1, len),
            Op::VectorShuffle | Op::CompositeInsert => (2, len),
            Op::Constant => (0, len),
            Op::Load | Op::Store | Op::BranchConditional if len <= fixed_id_count(instruction.op) => {
                (len, len)
            }
            op if Syntax::of(op as u32).is_some_and(|syntax| syntax.has_only_ids) => (len, len),
            _ => {
                let operands = self.classify(instruction).enumerate();
                let listed: Vec<_> = operands
                    .filter(|(_, operand)| matches!(operand, Operand::Id(_)))
                    .map(|(at, _)| at)
                    .collect();
                return (0..0).chain(0..0).chain(listed);
            }
        };
        (0..leading).chain(trailing..len).chain(Vec::new())
    }

    /// The ids that an instruction uses, with its type first. A word that may be an id counts as one.
    pub fn ids<'a>(&'a self, instruction: Instruction<'a>) -> impl Iterator<Item = Id> {
        let operands = self.classify(instruction).filter_map(|operand| match operand {
            Operand::Id(id) | Operand::Unknown(id) => Some(id),
            Operand::Literal(_) | Operand::Enumerant(..) => None,
        });
        (instruction.ty != NO_ID).then_some(instruction.ty).into_iter().chain(operands)
    }
}

/// The start of the name of the standard maths functions, whose operands are all ids.
const GLSL_FIRST_WORD: u32 = u32::from_le_bytes(*b"GLSL");

/// How many ids come before an instruction's optional literals.
fn fixed_id_count(op: Op) -> usize {
    Syntax::of(op as u32).map_or(0, |syntax| syntax.least_operands.into())
}

struct Classifier<'a> {
    module: &'a Module,
    instruction: Instruction<'a>,
    /// The index of the next word.
    position: usize,
    /// The operands that the grammar still expects.
    expected: &'static [LogicalOperand],
    /// The parameters of the latest enumerant, in reverse. They come before `expected`.
    parameters: Vec<OperandKind>,
    /// How many words remain of a literal that has begun.
    literal_words: usize,
    /// The other half of a pair that has begun.
    pair_second: Option<OperandKind>,
}

impl Iterator for Classifier<'_> {
    type Item = Operand;

    fn next(&mut self) -> Option<Operand> {
        let word = *self.instruction.operands.get(self.position)?;
        self.position += 1;
        if self.literal_words > 0 {
            self.literal_words -= 1;
            return Some(Operand::Literal(word));
        }
        Some(match self.next_kind() {
            Some(kind) => self.begin_operand(kind, word),
            None => Operand::Unknown(word),
        })
    }
}

impl Classifier<'_> {
    fn next_kind(&mut self) -> Option<OperandKind> {
        if let Some(kind) = self.pair_second.take().or_else(|| self.parameters.pop()) {
            return Some(kind);
        }
        let (first, rest) = self.expected.split_first()?;
        if first.quantifier != OperandQuantifier::ZeroOrMore {
            self.expected = rest;
        }
        Some(first.kind)
    }

    /// Classifies the first word of an operand, and notes what that word says about the following ones.
    fn begin_operand(&mut self, kind: OperandKind, word: u32) -> Operand {
        let operands = self.instruction.operands;
        let following = operands.len() - self.position;
        match kind {
            OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics => {
                return Operand::Id(word);
            }
            OperandKind::PairIdRefIdRef => return Operand::Id(word),
            OperandKind::PairIdRefLiteralInteger => {
                self.pair_second = Some(OperandKind::LiteralInteger);
                return Operand::Id(word);
            }
            // Only `OpSwitch` has these pairs, and a case's literal is as wide as the selector.
            OperandKind::PairLiteralIntegerIdRef => {
                let selector_type = self.module.parts_of(self.module.type_of(operands[0]));
                self.literal_words = usize::from(matches!(selector_type, (Op::TypeInt, [64, _])));
                self.pair_second = Some(OperandKind::IdRef);
            }
            OperandKind::LiteralInteger | OperandKind::LiteralFloat => {}
            OperandKind::LiteralContextDependentNumber => self.literal_words = following,
            OperandKind::LiteralString => {
                self.literal_words = following - split_string(&operands[self.position - 1..]).1.len();
            }
            OperandKind::LiteralExtInstInteger => {
                let set = self.module.string(operands[0]).unwrap_or_default();
                self.expected = grammar::extended_operands(&set, word).unwrap_or(self.expected);
            }
            OperandKind::LiteralSpecConstantOpInteger => {
                self.expected = Syntax::of(word).map_or(&[], Syntax::operands);
            }
            _ => {
                self.expect_parameters(kind, word);
                return Operand::Enumerant(kind, word);
            }
        }
        Operand::Literal(word)
    }

    fn expect_parameters(&mut self, kind: OperandKind, word: u32) {
        // Most enumerants end their instruction, and asking the grammar allocates.
        if self.position == self.instruction.operands.len() {
            return;
        }
        let earlier = self.parameters.len();
        let is_known = grammar::visit_enumerants(kind, word, |enumerant| {
            self.parameters.extend(enumerant.parameters().iter().map(|parameter| parameter.kind));
        });
        if is_known {
            self.parameters[earlier..].reverse();
        } else {
            self.parameters.clear();
            self.expected = &[];
        }
    }
}
