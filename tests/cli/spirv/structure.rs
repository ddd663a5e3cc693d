//! Operands, analyses, the verifier and editing, on modules that are written out here.

use hlslkit::spirv::SpirvError;
use hlslkit::spirv::analysis::{ControlFlow, Dominators, Uses};
use hlslkit::spirv::binary::{read, write};
use hlslkit::spirv::ir::{Change, Module, NumberType, Section};
use hlslkit::spirv::lines;
use hlslkit::spirv::verify::{Defect, verify};
use spirv::{Decoration, Op, StorageClass};

use super::{assemble, compile, validate};

/// A branch that joins again, then a loop, and a block that nothing reaches.
const BRANCHES: &str = "
    %1 = OpTypeVoid
    %2 = OpTypeFunction %1
    %3 = OpTypeBool
    %4 = OpConstantTrue %3
    %5 = OpFunction %1 None %2
    %10 = OpLabel
    OpBranchConditional %4 %11 %12
    %11 = OpLabel
    %20 = OpLogicalNot %3 %4
    OpBranch %13
    %12 = OpLabel
    OpBranch %13
    %13 = OpLabel
    %21 = OpPhi %3 %20 %11 %4 %12 %22 %14
    OpBranchConditional %21 %14 %15
    %14 = OpLabel
    %22 = OpLogicalNot %3 %21
    OpBranch %13
    %15 = OpLabel
    OpReturn
    %16 = OpLabel
    OpBranch %15
    OpFunctionEnd";

fn module(text: &str) -> Module {
    read(&assemble(text)).unwrap()
}

#[test]
fn dominators_follow_branches_loops_and_unreachable_blocks() {
    let module = module(BRANCHES);
    let graph = ControlFlow::new(&module, module.functions().next().unwrap());
    assert_eq!((graph.successors(3), graph.predecessors(3)), (&[4, 5][..], &[1, 2, 4][..]));
    let dominators = Dominators::new(&graph);
    let dominators_of =
        |block| (0..7).filter(|other| dominators.dominates(*other, block)).collect::<Vec<_>>();
    let expected: [&[usize]; 7] = [&[0], &[0, 1], &[0, 2], &[0, 3], &[0, 3, 4], &[0, 3, 5], &[]];
    assert_eq!((0..7).map(dominators_of).collect::<Vec<_>>(), expected);
}

#[test]
fn uses_are_listed_in_order() {
    let module = module(BRANCHES);
    let uses = Uses::new(&module);
    let users = |id| uses.users(id).map(|user| module.instruction(user).op).collect::<Vec<_>>();
    assert_eq!(users(4), [Op::BranchConditional, Op::LogicalNot, Op::Phi]);
    assert_eq!(users(16), []);
}

#[test]
fn the_verifier_finds_each_defect() {
    assert_eq!(verify(&module(BRANCHES)), Ok(()));
    for (from, to, defect) in [
        ("%22 = OpLogicalNot %3 %21", "%20 = OpLogicalNot %3 %21", Defect::DefinedTwice(20)),
        ("%3 %21", "%3 %9", Defect::Undefined { id: 9, user: Op::LogicalNot }),
        ("%3 %21", "%3 %20", Defect::OutOfScope { id: 20, user: Op::LogicalNot }),
        ("%3 %21", "%3 %22", Defect::OutOfScope { id: 22, user: Op::LogicalNot }),
        ("%4 %12 %22", "%20 %12 %22", Defect::OutOfScope { id: 20, user: Op::Phi }),
        ("OpTypeFunction %1", "OpTypeFunction %3", Defect::OutOfScope { id: 3, user: Op::TypeFunction }),
        ("%3 %21", "%4 %21", Defect::NotAType(4)),
        ("OpReturn", "OpNop", Defect::BadTerminator(15)),
        ("OpReturn", "OpReturn OpReturn", Defect::BadTerminator(15)),
        (" %22 %14", "", Defect::BadPhi(21)),
    ] {
        assert_eq!(verify(&module(&BRANCHES.replacen(from, to, 1))), Err(defect));
    }
}

#[test]
fn literals_are_not_taken_for_ids() {
    let module = module(
        "%1 = OpTypeInt 64 0
         %2 = OpConstant %1 3
         %3 = OpSpecConstantOp %1 CompositeExtract %2 4
         %4 = OpFunction %1 None %20
         %5 = OpLabel
         OpStore %21 %22 Aligned|MakePointerAvailable 8 %23
         %6 = OpImageSampleExplicitLod %1 %24 %25 Grad|ConstOffset %26 %27 %28
         OpLoopMerge %29 %30 MinIterations 2
         OpSwitch %2 %31 1 %32 2 %33
         OpFunctionEnd",
    );
    let ids: Vec<Vec<u32>> =
        module.all_instructions().map(|instruction| module.ids(instruction).collect()).collect();
    let expected: [&[u32]; 10] = [
        &[],
        &[1],
        &[1, 2],
        &[1, 20],
        &[],
        &[21, 22, 23],
        &[1, 24, 25, 26, 27, 28],
        &[29, 30],
        &[2, 31, 32, 33],
        &[],
    ];
    assert_eq!(ids, expected);
}

#[test]
fn interning_reuses_what_is_there_but_not_what_may_be_decorated_or_is_gone() {
    let mut module = module("%1 = OpTypeInt 32 0  %2 = OpConstant %1 7  %3 = OpTypePointer Private %1");
    assert_eq!((module.intern_number_type(NumberType::UINT), module.uint(7)), (1, 2));
    assert_eq!([(); 2].map(|()| module.intern_pointer(StorageClass::Private, 1)), [4, 4]);
    module.set_name(2, "seven");
    module.set_decoration(2, Decoration::SpecId, &[1]);
    module.set_decoration(2, Decoration::SpecId, &[5]);
    assert_eq!((&*module.name(2), module.decoration(2, Decoration::SpecId)), ("seven", Some(5)));
    assert_eq!(module.section(Section::Decorations).count(), 1);

    module.remove_globals(|id| id == 2);
    assert_eq!((&*module.name(2), module.decoration(2, Decoration::SpecId)), ("", None));
    assert_eq!(module.uint(7), 5);
}

#[test]
fn a_rewrite_gives_a_valid_module_whose_new_code_has_the_old_line() {
    let source = "RWBuffer<uint> B;\n[numthreads(1, 1, 1)] void main() {\n  B[0] = B[1] * B[2];\n}";
    let mut module = read(&compile("cs_6_0", "-fspv-debug=line", source)).unwrap();
    let mut sum = 0;
    let outcome = module.rewrite(|builder, instruction| {
        let (Op::IMul, &[left, right]) = instruction.parts() else { return Ok(Change::Keep) };
        let parameters = [("value", instruction.ty)];
        let increment =
            builder.add_function("increment", Some(instruction.ty), &parameters, |builder, values| {
                sum = builder.compute_uint(Op::IAdd, values[0], 1);
                let is_zero = builder.compute(Op::IEqual, NumberType::BOOL, &[values[0], sum]);
                builder.return_if(is_zero, |_| Ok::<_, SpirvError>(Some(values[0])))?;
                Ok::<_, SpirvError>(Some(sum))
            })?;
        let left = builder.call(increment, &[left]).unwrap();
        Ok::<_, SpirvError>(builder.with_operands(instruction, &[left, right]))
    });
    outcome.unwrap();
    assert_eq!(verify(&module), Ok(()));
    let words = write(&module).unwrap();
    validate(&words).unwrap();
    assert_eq!(lines::of_id(&read(&words).unwrap(), sum).unwrap().line, 3);
}
