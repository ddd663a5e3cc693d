//! Works out which units an entry point needs.

use super::units::{FRAME, Units};
use super::variables::{is_removable, may_be_bound, may_take_free_binding};

/// What pruning must leave as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) enum Preserve {
    /// DXC's output. Every variable stays, since even an unused one decides the order of a module's types.
    Bytes,
    /// What the module does, and its bindings and layouts.
    Interface,
}

/// Some units of one text, with all that they need.
pub(crate) struct UnitSet<'u> {
    units: &'u Units<'u>,
    has_unit: Vec<bool>,
    is_mentioned: Vec<bool>,
}

impl Units<'_> {
    /// The units that DXC must see to compile an entry point.
    pub(crate) fn reach(&self, entry: &str, preserve: Preserve) -> UnitSet<'_> {
        let acts_when_unused = self.act_when_unused();
        let has_operators = self.units.iter().any(|unit| unit.keywords.operator);
        let mut roots = self.named(entry).to_vec();
        for (index, unit) in self.units.iter().enumerate() {
            let may_go = || preserve == Preserve::Interface && is_removable(self, unit, has_operators);
            if acts_when_unused[index] || unit.is_always_emitted() && !may_go() {
                roots.push(index);
            }
        }
        let mut reached = self.closure(roots);
        // DXC gives a resource without a binding the first one that is free, which depends on all the others.
        if preserve == Preserve::Interface
            && reached.members().any(|index| may_take_free_binding(self, index))
        {
            let others = reached.others().into_iter();
            reached.extend(others.filter(|&index| may_be_bound(self, index)).collect());
        }
        reached
    }

    /// These units, and those that they need in order to be compiled.
    pub(crate) fn closure(&self, roots: Vec<usize>) -> UnitSet<'_> {
        let (has_unit, is_mentioned) = (vec![false; self.units.len()], vec![false; self.declarers.len()]);
        let mut set = UnitSet { units: self, has_unit, is_mentioned };
        set.extend(vec![FRAME]);
        set.extend(roots);
        set
    }

    /// Which units may show in the module although nothing uses them.
    ///
    /// DXC emits the static members of each instance of a template, wherever that was named. For DXIL it compiles
    /// every function whose outputs are tessellation factors. So all that leads to either counts.
    fn act_when_unused(&self) -> Vec<bool> {
        let mut acts = Vec::with_capacity(self.units.len());
        for unit in &self.units {
            acts.push(
                unit.keywords.tessellation_factor || unit.keywords.template && unit.is_always_emitted(),
            );
        }
        let mut name_acts = vec![false; self.declarers.len()];
        let mut has_spread = acts.contains(&true);
        while std::mem::take(&mut has_spread) {
            for (name, declarers) in self.declarers.iter().enumerate() {
                name_acts[name] = declarers.iter().any(|&index| acts[index]);
            }
            for (index, unit) in self.units.iter().enumerate() {
                let leads_there = unit.owner.is_some_and(|owner| acts[owner])
                    || unit.mentions.iter().any(|&name| name_acts[name]);
                if leads_there && !acts[index] {
                    (acts[index], has_spread) = (true, true);
                    if let Some(name) = unit.name {
                        name_acts[name] = true;
                    }
                }
            }
        }
        acts
    }
}

impl UnitSet<'_> {
    /// A method is needed once its name is mentioned and its struct is needed, in either order.
    fn extend(&mut self, mut pending: Vec<usize>) {
        let Units { units, declarers, .. } = self.units;
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut self.has_unit[index], true) {
                continue;
            }
            pending.extend(units[index].owner);
            for method in self.units.methods_of(index) {
                if units[method].name.is_some_and(|name| self.is_mentioned[name]) {
                    pending.push(method);
                }
            }
            for &name in &units[index].mentions {
                if !std::mem::replace(&mut self.is_mentioned[name], true) {
                    let is_usable =
                        |&&other: &&usize| units[other].owner.is_none_or(|owner| self.has_unit[owner]);
                    pending.extend(declarers[name].iter().filter(is_usable));
                }
            }
        }
    }

    pub(crate) fn units(&self) -> &Units<'_> {
        self.units
    }

    /// The indexes of the units in the set.
    pub(crate) fn members(&self) -> impl Iterator<Item = usize> {
        (0..self.has_unit.len()).filter(|&index| self.has_unit[index])
    }

    /// The indexes of the text's other units.
    pub(crate) fn others(&self) -> Vec<usize> {
        (0..self.has_unit.len()).filter(|&index| !self.has_unit[index]).collect()
    }

    /// The text of these units.
    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        for segment in self.units.segments.iter().filter(|segment| self.has_unit[segment.unit]) {
            text.extend([&self.units.code[segment.range.clone()], "\n"]);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asserts that exactly the declarations with `gone` in them are left out.
    #[track_caller]
    fn assert_pruned(preserve: Preserve, declarations: &[&str]) {
        let code = declarations.join("\n");
        let expected: Vec<&str> =
            declarations.iter().copied().filter(|text| !text.contains("gone")).collect();
        let pruned = Units::new(&code).unwrap().reach("main", preserve).text();
        assert_eq!(pruned.trim_end(), expected.join("\n"));
    }

    #[test]
    fn functions_and_types_stay_only_if_their_names_are_reached() {
        assert_pruned(
            Preserve::Bytes,
            &[
                "namespace n {",
                "int Near(int a) { return a; }",
                "int Near(float overload);",
                "int gone() { return 1; };",
                "}",
                "using namespace n;",
                "typedef int Used;",
                "typedef int gone2[2];",
                "struct gone3 { int a; int Near() { return a; } };",
                "int FromInitialiser() { return 1; }",
                "static int Unused = FromInitialiser();",
                "int größe() { return 1; }",
                "void main() { Used Later = n::Near(größe()); }",
                "void Later() { gone(); }",
            ],
        );
    }

    #[test]
    fn a_method_needs_both_its_name_and_its_struct() {
        assert_pruned(
            Preserve::Bytes,
            &[
                "int FromOperator() { return 1; }",
                "struct S { int a;",
                "int gone() { return a; }",
                "int Inner();",
                "int Outer() { return Inner(); }",
                "int operator+(S b) { return FromOperator(); } };",
                "int S::Inner() { return 1; }",
                "void main() { S s; s.Outer(); }",
            ],
        );
    }

    #[test]
    fn what_dxc_emits_without_a_use_stays() {
        assert_pruned(
            Preserve::Bytes,
            &[
                "template <int N> struct Count { static const int Value = N; };",
                "typedef Count<2> Two;",
                "int Instantiates() { return Two::Value; }",
                "struct Factors { float Edges[3] : sv_tessfactor; };",
                "Factors Patch() { return (Factors)0; }",
                "export void Exported() {}",
                "struct Constants { enum { A }; };",
                "template <class T> struct gone { T a; static T Make() { return 0; } };",
                "void main() {}",
            ],
        );
    }

    #[test]
    fn a_directive_outlives_the_function_around_it() {
        let pruned = Units::new("void f() {\n#pragma a\n}\nvoid main() {}")
            .unwrap()
            .reach("main", Preserve::Bytes)
            .text();
        assert_eq!(pruned, "#pragma a\nvoid main() {}\n");
    }

    #[test]
    fn unused_variables_go_if_only_the_interface_counts() {
        assert_pruned(
            Preserve::Interface,
            &[
                "static const float Used = 1;",
                "static const float2 gone[2] = { float2(1.f, sqrt(Used)), {2, 3} };",
                "groupshared uint gone2[64];",
                "[[vk::binding(0, 1)]] Texture2D gone3[];",
                "cbuffer K : register(b0) { float gone4; };",
                "float gone5;",
                "RWBuffer<uint> Out : register(u0);",
                "uint Effect() { return Out[1] = 1; }",
                "static uint Called = Effect();",
                "static uint Counted = Called++;",
                "[[vk::constant_id(0)]] const bool Switch = true;",
                "void main() { Out[0] = Used; }",
            ],
        );
    }

    #[test]
    fn resources_stay_if_a_used_one_takes_a_free_binding() {
        for (declaration, used) in [
            ("RWBuffer<uint> A;", "A"),
            ("Texture2D A : register(space1);", "A"),
            ("float A : register(b0);", "A"),
            ("cbuffer K { float A; };", "A"),
            ("Texture2D A : register(t0), B;", "B"),
            ("typedef Texture2D T;\ncbuffer K : register(b0) { T A; };", "A"),
            ("struct S { float x; } A;", "A"),
            ("RWStructuredBuffer<uint> A : register(u0);", "A.IncrementCounter()"),
        ] {
            let main = format!("void main() {{ {used}; }}");
            let others = ["Texture2D Idle : register(t1);", "static float gone;"];
            assert_pruned(Preserve::Interface, &[others[0], others[1], declaration, &main]);
        }
    }
}
