//! SPIR-V's binary form. Unknown instructions pass through, so a newer DXC needs no newer hlslkit.

use ::spirv::Op;

use super::SpirvError;

pub(crate) const HEADER: usize = 5;
/// Where the header keeps the first unused id.
pub(crate) const BOUND: usize = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction<'a> {
    /// `Nop` if unknown.
    pub(crate) op: Op,
    /// With the word that holds the opcode.
    pub(crate) words: &'a [u32],
}

impl<'a> Instruction<'a> {
    pub(crate) fn operands(self) -> &'a [u32] {
        &self.words[1..]
    }
}

pub(crate) fn instructions(module: &[u32]) -> Result<Vec<Instruction<'_>>, SpirvError> {
    let mut rest = module
        .get(HEADER..)
        .filter(|_| module[0] == ::spirv::MAGIC_NUMBER)
        .ok_or(SpirvError::Malformed("it does not start as SPIR-V does"))?;
    let mut instructions = Vec::with_capacity(rest.len() / 4);
    while let Some(&first) = rest.first() {
        let split = rest.split_at_checked((first >> 16) as usize).filter(|(words, _)| !words.is_empty());
        let (words, after) = split.ok_or(SpirvError::Malformed("an instruction has a wrong length"))?;
        instructions.push(Instruction { op: Op::from_u32(first & 0xffff).unwrap_or(Op::Nop), words });
        rest = after;
    }
    Ok(instructions)
}

/// The string that `operands` start with, and the operands after it.
pub(crate) fn string(operands: &[u32]) -> (String, &[u32]) {
    let bytes: &[u8] = bytemuck::cast_slice(operands);
    let length = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    (String::from_utf8_lossy(&bytes[..length]).into(), operands.get(length / 4 + 1..).unwrap_or_default())
}

pub(crate) fn string_words(text: &str) -> Vec<u32> {
    let mut words = vec![0; text.len() / 4 + 1];
    bytemuck::cast_slice_mut(&mut words)[..text.len()].copy_from_slice(text.as_bytes());
    words
}

/// Appends an instruction whose last operand may be a string.
pub(crate) fn push(module: &mut Vec<u32>, op: Op, operands: &[u32], text: Option<&str>) {
    let start = module.len();
    module.push(op as u32);
    module.extend(operands);
    module.extend(text.into_iter().flat_map(string_words));
    module[start] |= ((module.len() - start) as u32) << 16;
}
