//! From an instruction to its line in the HLSL.

use hlslkit::spirv::binary::{HEADER_WORDS, read};
use hlslkit::spirv::lines::{self, SourceLine};
use spirv::{Decoration, Op};

use super::compile;

const SOURCE: &str = "struct Pair { float first; double second; };
RWBuffer<float> Out;
StructuredBuffer<Pair> Pairs;
[numthreads(1, 1, 1)] void main(uint i : SV_GroupIndex) {
    float value = Pairs[i].first;
    Out[i] = value * 1.5;
}";

#[test]
fn code_types_constants_and_decorations_have_lines() {
    let words = compile("cs_6_0", "-fspv-debug=line", SOURCE);
    let module = read(&words).unwrap();
    // The line of the first instruction that has this opcode and this word, found in all three ways.
    let line_of = |op: Op, word: Option<u32>| {
        let (mut index, mut offset) = (0, HEADER_WORDS);
        loop {
            let instruction = &words[offset..][..words[offset] as usize >> 16];
            if instruction[0] & 0xffff == op as u32
                && word.is_none_or(|word| instruction[2..].contains(&word))
            {
                break;
            }
            (index, offset) = (index + 1, offset + instruction.len());
        }
        let line = lines::of_index(&words, index).unwrap().unwrap();
        assert_eq!(lines::of_offset(&words, offset + 1).unwrap().as_ref(), Some(&line));
        line
    };
    let product = line_of(Op::FMul, None);
    assert_eq!(product, SourceLine { file: "s.hlsl".into(), line: 6, column: 20 });
    let multiplication = module.code().find(|instruction| instruction.op == Op::FMul).unwrap();
    assert_eq!(lines::of_id(&module, multiplication.result), Some(product));

    assert_eq!(line_of(Op::Constant, Some(1.5f32.to_bits())).line, 6);
    // DXC gives a variable no line, so these lead to the code that uses `Pairs` or `Out`.
    assert_eq!(line_of(Op::TypeFloat, Some(64)).line, 5);
    assert_eq!(line_of(Op::TypeImage, None).line, 6);
    assert_eq!(line_of(Op::MemberDecorate, Some(Decoration::Offset as u32)).line, 5);
    assert_eq!(line_of(Op::ExecutionMode, None).line, 4);
    assert_eq!(lines::of_offset(&words, words.len()).unwrap(), None);
}

#[test]
fn a_module_without_line_information_gives_none() {
    let words = compile("cs_6_0", "", SOURCE);
    assert_eq!(lines::of_offset(&words, words.len() - 3).unwrap(), None);
}
