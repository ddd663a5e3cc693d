//! SPIR-V's grammar, from rspirv's tables. No other file uses rspirv.

use std::sync::LazyLock;

use ::spirv::{Capability, Op};
use rspirv::dr::Operand;
pub use rspirv::grammar::OperandKind;
pub(crate) use rspirv::grammar::reflect::is_block_terminator;
use rspirv::grammar::{
    GLSL_STD_450_INSTRUCTION_TABLE, INSTRUCTION_TABLE, Instruction, OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE,
};
pub(super) use rspirv::grammar::{LogicalOperand, OperandQuantifier};

/// The name of the extended instruction set that holds the standard maths functions.
pub(crate) const GLSL_SET: &str = "GLSL.std.450";

/// What the grammar says of one opcode.
#[derive(Clone, Copy)]
pub(super) struct Syntax {
    entry: &'static Instruction<'static>,
    pub(super) op: Op,
    pub(super) has_type: bool,
    pub(super) has_result: bool,
    /// The fewest words that must follow the type and the result.
    pub(super) least_operands: u8,
    /// Whether it has operands, and every one is an id.
    pub(super) has_only_ids: bool,
}

/// rspirv searches its table from the start for each lookup, so this one is indexed by opcode.
static SYNTAX_BY_OPCODE: LazyLock<Vec<Option<Syntax>>> = LazyLock::new(|| {
    let highest = INSTRUCTION_TABLE.iter().map(|entry| entry.opcode as usize).max().unwrap_or(0);
    let mut table = vec![None; highest + 1];
    for entry in INSTRUCTION_TABLE.iter() {
        let mut syntax = Syntax {
            entry,
            op: entry.opcode,
            has_type: false,
            has_result: false,
            least_operands: 0,
            has_only_ids: false,
        };
        for operand in entry.operands {
            match (operand.kind, operand.quantifier) {
                (OperandKind::IdResultType, _) => syntax.has_type = true,
                (OperandKind::IdResult, _) => syntax.has_result = true,
                (_, OperandQuantifier::One) => syntax.least_operands += 1,
                _ => {}
            }
        }
        let is_id = |operand: &LogicalOperand| {
            use OperandKind::{IdMemorySemantics, IdRef, IdScope, PairIdRefIdRef};
            matches!(operand.kind, IdRef | IdScope | IdMemorySemantics | PairIdRefIdRef)
        };
        syntax.has_only_ids = !syntax.operands().is_empty() && syntax.operands().iter().all(is_id);
        table[entry.opcode as usize] = Some(syntax);
    }
    table
});

impl Syntax {
    /// `None` for an opcode that is newer than the grammar.
    pub(super) fn of(opcode: u32) -> Option<Self> {
        *SYNTAX_BY_OPCODE.get(opcode as usize)?
    }

    /// How many words the type and the result take.
    pub(super) fn id_words(self) -> usize {
        usize::from(self.has_type) + usize::from(self.has_result)
    }

    /// The operands that follow the type and the result.
    pub(super) fn operands(self) -> &'static [LogicalOperand] {
        &self.entry.operands[self.id_words()..]
    }

    /// A module that uses the opcode must declare one of these, if there are any.
    pub(super) fn capabilities(self) -> &'static [Capability] {
        self.entry.capabilities
    }

    pub(super) fn extensions(self) -> &'static [&'static str] {
        self.entry.extensions
    }
}

/// The specification's name for an opcode, without `Op`.
pub fn op_name(op: Op) -> &'static str {
    INSTRUCTION_TABLE.get(op).opname
}

/// The capabilities that allow a function of [`GLSL_SET`].
pub(super) fn glsl_capabilities(function: u32) -> Option<&'static [Capability]> {
    Some(GLSL_STD_450_INSTRUCTION_TABLE.lookup_opcode(function)?.capabilities)
}

/// The operands of an extended instruction, for the one set of DXC's whose operands are not all ids.
pub(super) fn extended_operands(set: &str, number: u32) -> Option<&'static [LogicalOperand]> {
    if set != "OpenCL.DebugInfo.100" {
        return None;
    }
    Some(OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE.lookup_opcode(number).map_or(&[], |entry| entry.operands))
}

/// A value of one of SPIR-V's enumerations, or one bit of a mask.
pub(super) struct Enumerant(Operand);

/// Splits an operand's word into its enumerants, and gives each to `visit`, a mask's lowest bit first.
///
/// Returns false if the word holds a value that the grammar lacks, or is of a kind that DXC never emits.
pub(super) fn visit_enumerants(kind: OperandKind, word: u32, mut visit: impl FnMut(Enumerant)) -> bool {
    macro_rules! decode {
        (values: $($value:ident)*; masks: $($mask:ident)*) => {
            match kind {
                $(OperandKind::$value => {
                    let Some(value) = ::spirv::$value::from_u32(word) else { return false };
                    visit(Enumerant(Operand::$value(value)));
                })*
                $(OperandKind::$mask => {
                    let Some(mask) = ::spirv::$mask::from_bits(word) else { return false };
                    for bit in mask.iter() {
                        visit(Enumerant(Operand::$mask(bit)));
                    }
                })*
                _ => return false,
            }
        };
    }
    decode! {
        values: AddressingModel BuiltIn Capability Decoration Dim ExecutionMode ExecutionModel FPEncoding
            FPRoundingMode GroupOperation ImageFormat LinkageType MemoryModel PackedVectorFormat
            SourceLanguage StorageClass;
        masks: CooperativeMatrixOperands FPFastMathMode FunctionControl ImageOperands LoopControl
            MemoryAccess SelectionControl
    }
    true
}

impl Enumerant {
    pub(super) fn capability(capability: Capability) -> Self {
        Self(Operand::Capability(capability))
    }

    /// The operands that follow it, such as the number after `Binding`.
    pub(super) fn parameters(&self) -> Vec<LogicalOperand> {
        self.0.additional_operands()
    }

    /// The capabilities that allow it. For a capability, these are the ones that it implies.
    pub(super) fn capabilities(&self) -> Vec<Capability> {
        self.0.required_capabilities()
    }

    pub(super) fn extensions(&self) -> Vec<&'static str> {
        self.0.required_extensions()
    }
}
