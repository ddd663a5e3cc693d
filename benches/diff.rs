//! Measures how many one-operator changes `hlslkit diff` catches.
//!
//! `cargo bench --bench diff -- [--changes N] [--every N] [--list] PACK ...`
//!
//! Each distinct module gets N seeded changes, one at a time, in blocks that the made-up inputs reach.

mod support;

use std::sync::Mutex;

use hlslkit::Pack;
use hlslkit::simulator::{Precision, compare};
use hlslkit::spirv::binary;
use hlslkit::spirv::ir::{Instruction, Module};
use spirv::Op;

/// Each operator is changed into its partner.
const PARTNERS: [[Op; 2]; 13] = [
    [Op::FAdd, Op::FSub],
    [Op::FMul, Op::FDiv],
    [Op::IAdd, Op::ISub],
    [Op::IMul, Op::SDiv],
    [Op::UDiv, Op::UMod],
    [Op::BitwiseAnd, Op::BitwiseOr],
    [Op::ShiftLeftLogical, Op::ShiftRightLogical],
    [Op::LogicalAnd, Op::LogicalOr],
    [Op::IEqual, Op::INotEqual],
    [Op::ULessThan, Op::UGreaterThan],
    [Op::SLessThan, Op::SGreaterThan],
    [Op::FOrdLessThan, Op::FOrdGreaterThan],
    [Op::FOrdLessThanEqual, Op::FOrdGreaterThanEqual],
];

#[derive(Default)]
struct Tally {
    modules: usize,
    changes: usize,
    caught: usize,
    coverage: f64,
}

fn main() {
    let (mut changes, mut every, mut lists_misses, mut paths) = (3, 1, false, Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--changes" => changes = arguments.next().unwrap().parse().unwrap(),
            "--every" => every = arguments.next().unwrap().parse().unwrap(),
            "--list" => lists_misses = true,
            "--bench" => {}
            _ => paths.push(argument),
        }
    }
    println!("| Pack | Modules | Blocks that ran | Changes | Caught |\n|---|---|---|---|---|");
    for path in paths {
        let pack = Pack::open_partial(&path).unwrap();
        let mut modules: Vec<_> =
            pack.permutations().map(|(shader, id, module)| (shader.name(), id, module)).collect();
        modules.sort_by_key(|(_, _, module)| module.digest());
        modules.dedup_by_key(|(_, _, module)| module.digest());
        let modules: Vec<_> = modules.into_iter().step_by(every).collect();
        let tally = Mutex::new(Tally::default());
        support::on_every_core(&modules, |(shader, id, module)| {
            let report = |miss: String| {
                if lists_misses {
                    eprintln!("{shader} {id}: {miss}");
                }
            };
            try_changes(module.spirv(), changes, &tally, report);
        });
        let Tally { modules, changes, caught, coverage } = tally.into_inner().unwrap();
        let (coverage, share) = (100.0 * coverage / modules as f64, 100.0 * caught as f64 / changes as f64);
        println!("| {path} | {modules} | {coverage:.0}% | {changes} | {share:.1}% |");
    }
}

fn partner(instruction: Instruction) -> Option<Op> {
    let pair = PARTNERS.iter().find(|pair| pair.contains(&instruction.op))?;
    Some(pair[usize::from(pair[0] == instruction.op)])
}

fn try_changes(words: &[u32], count: usize, tally: &Mutex<Tally>, report: impl Fn(String)) {
    let Ok(unchanged) = compare(words, words, Precision::Exact) else { return };
    assert_eq!(unchanged.difference, None, "a module differs from itself");
    let module = binary::read(words).unwrap();
    let blocks = module.functions().flat_map(|function| &function.blocks);
    let reached = blocks.filter(|block| unchanged.blocks_run.contains(&module.label(**block)));
    let operators = reached.flat_map(|block| module.list(&module[*block].body));
    let mut operators: Vec<_> =
        operators.filter_map(|operator| Some((operator, partner(operator)?))).collect();
    fastrand::Rng::with_seed(words.len() as u64).shuffle(&mut operators);
    operators.truncate(count);

    let mut caught = 0;
    for &(operator, partner) in &operators {
        let mut changed: Module = binary::read(words).unwrap();
        changed.replace(operator.handle, partner, operator.operands);
        match compare(words, &binary::write(&changed).unwrap(), Precision::WithinRounding)
            .map(|seen| seen.difference)
        {
            Ok(Some(_)) => caught += 1,
            _ => report(format!("missed %{} from {:?} to {partner:?}", operator.result, operator.op)),
        }
    }
    let mut tally = tally.lock().unwrap();
    tally.modules += 1;
    tally.changes += operators.len();
    tally.caught += caught;
    tally.coverage += unchanged.blocks_run.len() as f64 / unchanged.blocks as f64;
}
