//! Generates HLSL compute kernels from a seed.
//!
//! A kernel has no undefined behaviour, and gives the same bits on every device and at every wave size. Indices,
//! shifts and divisors are brought into range, and every variable starts with a value. A float is always a whole
//! number from -16 to 16, so that no order of rounding matters, even in a `half`.
//!
//! This module depends only on `fastrand`.

mod cooperation;
mod expressions;
mod statements;
mod types;

use fastrand::Rng;
use types::{Scalar, Type};

const THREADS: u32 = 64;
const GROUPS: u32 = 2;
/// The elements of `Out` that each thread owns.
const SLOTS: u32 = 4;
const INPUT_LEN: u32 = 16;
const RECORD_COUNT: u32 = 3;

/// The buffers that a kernel writes. Each holds `uint`s.
pub const OUTPUTS: [&str; 2] = ["Out", "Totals"];

/// What a kernel may use beyond 32-bit arithmetic, control flow, functions and aggregates.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    pub types_16_bit: bool,
    pub types_64_bit: bool,
    pub groupshared: bool,
    pub atomics: bool,
    pub waves: bool,
}

impl Features {
    /// Any 32 seeds in a row give every combination.
    pub fn of_seed(seed: u64) -> Self {
        let [types_16_bit, types_64_bit, groupshared, atomics, waves] =
            std::array::from_fn(|bit| seed >> bit & 1 == 1);
        Self { types_16_bit, types_64_bit, groupshared, atomics, waves }
    }
}

/// A kernel with the entry point `main`, and its case.
pub struct Kernel {
    pub source: String,
    /// What DXC needs beside the profile `cs_6_2`.
    pub args: &'static [&'static str],
    /// The groups to dispatch along x.
    pub groups: u32,
    /// The `uint4` that is the only loose global.
    pub knobs: [u32; 4],
    /// What each structured buffer starts with: every component of every element. DXC may drop any of them.
    pub buffers: [(&'static str, Vec<u32>); 4],
}

impl Kernel {
    /// The manifest's tables for a shader whose source is `NAME.hlsl`. They end within a case `c` that expects nothing.
    pub fn manifest_tables(&self, name: &str) -> String {
        let Self { args, groups, knobs, .. } = self;
        let mut tables = format!(
            "[shader.{name}]\nsource = '{name}.hlsl'\nprofile = 'cs_6_2'\nargs = {args:?}\n\
             [[shader.{name}.case]]\nname = 'c'\ngroups = [{groups}]\nparams.Knobs = {knobs:?}\n\
             optional = ['Knobs', 'In', 'Records']\n"
        );
        for (buffer, values) in &self.buffers {
            tables += &match OUTPUTS.contains(buffer) {
                true => format!("buffers.{buffer} = {{ fill = {}, len = {} }}\n", values[0], values.len()),
                false => format!("buffers.{buffer}.values = {values:?}\n"),
            };
        }
        tables
    }
}

/// The same seed and features always give the same kernel.
pub fn generate(seed: u64, features: Features) -> Kernel {
    let mut generator = Generator::new(seed, features);
    generator.declare_globals();
    for _ in 0..generator.random.u32(1..5) {
        generator.define_function();
    }
    generator.define_main();

    let record_numbers = generator.component_count(&Type::Struct(0)) * RECORD_COUNT;
    let Generator { mut random, source, .. } = generator;
    let input = (0..INPUT_LEN).map(|_| random.u32(..) >> random.u32(..32)).collect();
    // These numbers suit every type that a record can hold.
    let records = (0..record_numbers).map(|_| random.u32(..16)).collect();
    Kernel {
        source,
        args: if features.types_16_bit { &["-enable-16bit-types"] } else { &[] },
        groups: GROUPS,
        knobs: std::array::from_fn(|_| random.u32(..) >> random.u32(..32)),
        buffers: [
            ("In", input),
            ("Records", records),
            ("Out", vec![0; (GROUPS * THREADS * SLOTS) as usize]),
            ("Totals", vec![0x5555_5555; cooperation::TOTAL_COUNT]),
        ],
    }
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    access: Access,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Access {
    /// It is read-only, and lies in a buffer.
    Buffer,
    ReadOnly,
    /// A static. It is never an `out` argument, because the callee could see it change early.
    Static,
    Local,
}

struct Generator {
    random: Rng,
    features: Features,
    source: String,
    indent: usize,
    names_used: usize,
    /// The members of each struct.
    structs: Vec<Vec<Type>>,
    functions: Vec<statements::Signature>,
    /// The variables in scope, the outermost first.
    variables: Vec<Variable>,
    /// How many statements a thread may have run in the present function, with its calls.
    cost: u32,
}

impl Generator {
    fn new(seed: u64, features: Features) -> Self {
        Self {
            random: Rng::with_seed(seed),
            features,
            source: String::new(),
            indent: 0,
            names_used: 0,
            structs: Vec::new(),
            functions: Vec::new(),
            variables: Vec::new(),
            cost: 0,
        }
    }

    fn declare_globals(&mut self) {
        for index in 0..self.random.u32(1..4) {
            let members: Vec<Type> = (0..self.random.u32(2..5)).map(|_| self.member_type()).collect();
            let fields: Vec<String> =
                members.iter().enumerate().map(|(at, ty)| ty.declare(&format!("m{at}")) + ";").collect();
            self.line(format!("struct S{index} {{ {} }};", fields.join(" ")));
            self.structs.push(members);
        }
        self.line("StructuredBuffer<uint> In;");
        self.line("StructuredBuffer<S0> Records;");
        self.line("RWStructuredBuffer<uint> Out;");
        self.line("RWStructuredBuffer<uint> Totals;");
        self.line("uint4 Knobs;");
        self.declare_groupshared();
        self.line("static uint Thread, Local, Hash;");
        self.line("void Mix(uint Bits) { Hash = (Hash ^ Bits) * 16777619u + (Hash >> 15); }");
        for (name, ty) in [
            ("Knobs", Type::Vector(Scalar::Uint, 4)),
            ("In", Type::Array(Type::UINT.into(), INPUT_LEN)),
            ("Records", Type::Array(Type::Struct(0).into(), RECORD_COUNT)),
        ] {
            self.variables.push(Variable { name: name.into(), ty, access: Access::Buffer });
        }
        self.variables.push(Variable { name: "Thread".into(), ty: Type::UINT, access: Access::ReadOnly });
        for _ in 0..self.random.u32(1..4) {
            let (name, ty, is_constant) = (self.fresh_name('G'), self.any_type(), self.one_in(3));
            let value = self.initialiser(&ty, 0);
            let (qualifier, access) =
                if is_constant { ("static const", Access::ReadOnly) } else { ("static", Access::Static) };
            self.line(format!("{qualifier} {} = {value};", ty.declare(&name)));
            self.variables.push(Variable { name, ty, access });
        }
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.source += &format!("{:width$}{}\n", "", text.as_ref(), width = 2 * self.indent);
    }

    /// Writes `head`, and a scope in braces that `fill` puts statements into.
    fn braces(&mut self, head: impl AsRef<str>, fill: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()));
        let outer_variables = self.variables.len();
        self.indent += 1;
        fill(self);
        self.indent -= 1;
        self.variables.truncate(outer_variables);
        self.line("}");
    }

    fn fresh_name(&mut self, letter: char) -> String {
        self.names_used += 1;
        format!("{letter}{}", self.names_used)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.u32(..choices.len() as u32) as usize].clone()
    }
}
