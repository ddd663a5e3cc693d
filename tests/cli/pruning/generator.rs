//! Writes HLSL libraries whose declarations share few names, and depend on each other in every way that a
//! scanner could miss.

use fastrand::Rng;

pub const ENTRY_POINTS: usize = 4;
const DECLARATIONS: usize = 40;
/// Functions and methods share these, and the last overloads an intrinsic.
const NAMES: [&str; 5] = ["Mix", "Get", "Load", "Fade", "frac"];
/// A mistake may take the place of one of these.
const IN_BODY: &str = "/*body*/";
const BETWEEN: &str = "/*between*/";

/// A declaration, and an expression that uses it. In both, `$` is a number of its own and `@` a shared name.
/// Each `?` becomes an expression of `x` that uses earlier declarations.
const FORMS: [(&str, &str); 28] = [
    ("float F$(float x) { /*body*/ return ?; }", "F$(x)"),
    ("struct A$ { float x; };\nfloat @(A$ a) { float x = a.x; /*body*/ return ?; }", "@((A$)x)"),
    (
        "float O$(float x) { return ?; }\nfloat O$(int i) { float x = i; /*body*/ return ?; }",
        "O$(x) + O$((int)x)",
    ),
    ("float P$(float x);\nfloat Q$(float x) { return P$(x); }\nfloat P$(float x) { /*body*/ return ?; }", "Q$(x)"),
    ("template <typename T> T T$(T x) { /*body*/ return (T)(?); }", "T$(x)"),
    (
        "template <typename T> T E$(T x) { return x; }\ntemplate <> float E$<float>(float x) { return ?; }",
        "E$(x) + E$(2)",
    ),
    (
        "template <typename T> float L$(T t) { return Later$(t); }\nstruct B$ { float x; };
        float Later$(B$ b) { float x = b.x; /*body*/ return ?; }",
        "L$((B$)x)",
    ),
    (
        "struct V$ { float x;\nfloat Inner() { /*body*/ return ?; }\nfloat operator+(V$ o) { return o.x + Inner(); }
        float operator[](int i) { return ?; } };\nfloat U$(float x) { V$ v = { x }; return (v + v) * v[1]; }",
        "U$(x)",
    ),
    (
        "struct M$ { float y;\nfloat @(float x) { return y + Second(); }\nfloat Second() { /*body*/ return y * $; }
        float Idle() { /*body*/ return y; } };\nfloat C$(float x) { M$ m = { ? }; return m.@(x); }",
        "C$(x)",
    ),
    ("struct S$ { static float Make(float x); };\nfloat S$::Make(float x) { /*body*/ return ?; }", "S$::Make(x)"),
    (
        "struct G$ { float x; float Get() { return x; } };\nstruct D$ : G$ { float Twice() { return 2 * Get(); } };
        float H$(float x) { D$ d; d.x = ?; return d.Twice(); }",
        "H$(x)",
    ),
    ("namespace N$ {\nfloat Inside(float x) { /*body*/ return ?; }\n}", "N$::Inside(x)"),
    ("namespace W$ { namespace Deep { float Y$(float x) { return ?; } } }\nusing namespace W$::Deep;", "Y$(x)"),
    ("float I$(float x) { return Out[$] = ?; }\nstatic float Initialised$ = I$(Out[0]);", "Initialised$"),
    ("static float Count$ = $;\nstatic float Next$ = Count$++;", "Count$"),
    ("static const float Table$[3] = { $, 2, sqrt(3.0) };", "Table$[(uint)x % 3]"),
    (
        "template <int N> struct K$ { static const uint Value = N; };
        float J$(float x) { return K$<7>::Value + x; }\nfloat Z$(float x) { return K$<$>::Value; }",
        "x * K$<3>::Value + 7u * (uint)x",
    ),
    ("struct R$ { enum { First = $, Second }; static const int Size = 2; };", "x * R$::Size"),
    ("typedef float2 Pair$;\nusing Same$ = Pair$;", "((Same$)x).y"),
    ("Buffer<float> Free$;", "Free$[1]"),
    ("struct Row$ { float3 a; float b; };\nStructuredBuffer<Row$> Rows$ : register(t$);", "Rows$[1].b"),
    ("cbuffer Block$ : register(b$) { float Idle$; float Used$; };", "Used$"),
    ("cbuffer Mixed$ : register(b$) { float Plain$; Buffer<float> Inside$; };", "Plain$ + Inside$[0]"),
    ("RWStructuredBuffer<float> Counted$ : register(u$);", "Counted$[Counted$.IncrementCounter()]"),
    ("float Global$;", "Global$"),
    (
        "void Pragma$() {\n#pragma pack_matrix(row_major)\n}\ncbuffer Matrices$ : register(b$) { float2x3 Matrix$; };",
        "Matrix$[1][0]",
    ),
    ("#define MAKE$(name) float name##$(float x) { return ?; }\nMAKE$(Made)", "Made$(x)"),
    ("float Default$(float x) { return ?; }\nfloat X$(float x = Default$(1)) { return x; }", "X$()"),
];

const MISTAKES: [(&str, &str); 10] = [
    (IN_BODY, "nope;"),
    (IN_BODY, "float cut = float2(1, 2);"),
    (IN_BODY, "if (Out[0]);"),
    (IN_BODY, "if (Out[0]) NOTHING;"),
    (IN_BODY, "float same = 1; if (EQUAL(same, 2)) same = 3;"),
    (IN_BODY, "float same = 1; if ((same == 2)) same = 3;"),
    (BETWEEN, "struct Twice { int a; }; struct Twice { int b; };"),
    (BETWEEN, "float Lost() {}"),
    (BETWEEN, "float Ignored = 1;"),
    (BETWEEN, "}"),
];

pub struct Library {
    rng: Rng,
    text: String,
    uses: Vec<String>,
}

impl Library {
    pub fn generate(seed: u64) -> Self {
        let text =
            "#define NOTHING\n#define EQUAL(a, b) (a == b)\nRWBuffer<float> Out : register(u0);\n".into();
        let mut library = Self { rng: Rng::with_seed(seed), text, uses: vec!["x".into()] };
        for number in 1..=DECLARATIONS {
            let (declaration, usage) = library.rng.choice(FORMS).unwrap();
            let name = library.rng.choice(NAMES).unwrap();
            let fill = |form: &str| form.replace('$', &(number + 10).to_string()).replace('@', name);
            library.add(&format!("{}\n{BETWEEN}\n", fill(declaration)));
            library.uses.push(fill(usage));
        }
        for number in 0..ENTRY_POINTS {
            library.add(&format!(
                "[numthreads(1, 1, 1)] void main{number}() {{ float x = Out[0]; Out[1] = ?; }}\n"
            ));
        }
        library
    }

    fn add(&mut self, form: &str) {
        for character in form.chars() {
            if character == '?' {
                let [first, second] = [(); 2].map(|()| self.rng.choice(&self.uses).unwrap());
                self.text += &format!("({first}) + x * ({second})");
            } else {
                self.text.push(character);
            }
        }
    }

    pub fn text(&self) -> String {
        self.text.clone()
    }

    pub fn text_with_mistake(&mut self) -> String {
        let (place, mistake) = self.rng.choice(MISTAKES).unwrap();
        let places: Vec<usize> = self.text.match_indices(place).map(|(start, _)| start).collect();
        let mut text = self.text();
        text.insert_str(self.rng.choice(places).unwrap(), mistake);
        text
    }
}
