//! Reading and writing.

use hlslkit::spirv::binary::{HEADER_WORDS, read, write};
use hlslkit::spirv::ir::Section;
use hlslkit::spirv::verify::verify;
use hlslkit::spirv::{capabilities, lines, reflect};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::damage::{damaged, damages};
use super::{KERNEL_MODULES, assemble};

#[test]
fn dxcs_modules_round_trip_and_pass_the_verifier() {
    assert!(KERNEL_MODULES.len() >= 150, "{}", KERNEL_MODULES.len());
    for words in KERNEL_MODULES.iter() {
        let module = read(words).unwrap();
        assert_eq!(verify(&module), Ok(()));
        assert!(write(&module).unwrap() == *words);
    }
}

#[test]
fn unknown_instructions_and_stray_line_markers_pass_through() {
    // `!` gives a raw word. This one is an instruction of two words whose opcode is not assigned.
    let unknown = "!0x0002fff0 !7";
    let addition_without_operands = "!0x00030080 !2 !6";
    let words = assemble(&format!(
        "OpCapability Shader
         %1 = OpString \"a.hlsl\"
         OpNoLine
         %2 = OpTypeVoid
         %3 = OpTypeFunction %2
         OpLine %1 1 1
         OpLine %1 2 1
         {unknown}
         %4 = OpFunction %2 None %3
         OpLine %1 2 1
         %5 = OpLabel
         OpNop
         {unknown}
         {addition_without_operands}
         OpReturn
         OpLine %1 2 1
         OpFunctionEnd
         OpNoLine
         OpLine %1 9 9"
    ));
    let module = read(&words).unwrap();
    assert_eq!(write(&module).unwrap(), words);
    let known: Vec<bool> = module.code().map(|instruction| module.is_known(instruction.handle)).collect();
    assert_eq!(known, [true, false, false, true]);
    assert_eq!(module.section(Section::Globals).count(), 3);
}

#[test]
fn damage_is_named() {
    let good = assemble("%1 = OpTypeVoid %2 = OpTypeFunction %1 %3 = OpFunction %1 None %2 OpFunctionEnd");
    let with_word = |at: usize, word: u32| [&good[..at], &[word], &good[at + 1..]].concat();
    for (words, message) in [
        (good[..3].to_vec(), "it does not start as SPIR-V does"),
        (with_word(3, u32::MAX), "it passes SPIR-V's limit on ids"),
        (with_word(HEADER_WORDS, 0), "an instruction has a wrong length"),
        (with_word(HEADER_WORDS, good[HEADER_WORDS] - (1 << 16)), "an instruction lacks an operand"),
        (with_word(HEADER_WORDS + 1, 1 << 30), "an id is out of range"),
        (good[..good.len() - 1].to_vec(), "it ends inside a function"),
        (assemble("%1 = OpLabel"), "its functions and blocks are not nested rightly"),
        (assemble("%1 = OpTypeVoid OpCapability Shader"), "its sections are out of order"),
    ] {
        assert_eq!(read(&words).err().unwrap().to_string(), format!("the module is malformed: {message}"));
    }
}

#[test]
fn a_damaged_module_is_refused_or_round_trips_and_nothing_panics() {
    let config =
        Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let (taken, refused) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let outcome = TestRunner::new(config).run(&(any::<Index>(), damages()), |(which, damages)| {
        let words = damaged(which.get::<Vec<u32>>(&KERNEL_MODULES), damages);
        let Ok(module) = read(&words) else {
            refused.set(refused.get() + 1);
            return Ok(());
        };
        taken.set(taken.get() + 1);
        prop_assert!(write(&module).unwrap() == words);
        // These may refuse the module. In a debug build the stripping also runs the verifier.
        let _ = (reflect(&words), lines::of_offset(&words, words.len() / 3));
        prop_assert!(read(&capabilities::strip_unused(&words).unwrap()).is_ok());
        Ok(())
    });
    outcome.unwrap();
    assert!(taken.get().min(refused.get()) > 300, "{taken:?} taken, {refused:?} refused");
}
