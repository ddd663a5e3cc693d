//! Works out which declarations an entry point leads to.
//!
//! It follows names and ignores scopes and overloads, so it errs towards reaching too much. Operators have no
//! name to follow, so equal results are a hint that two texts compile alike, and no proof.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::declarations::{Declaration, DeclarationKind, declarations};
use super::tokens::words;
use crate::Digest;

/// The hash of the declarations that `entry` leads to by name, in text that has been preprocessed.
pub(crate) fn reach(code: &str, entry: &str) -> Digest {
    let declarations = declarations(code);
    let mut hasher = blake3::Hasher::new();
    for (declaration, is_reached) in declarations.iter().zip(reached(code, &declarations, entry)) {
        if is_reached {
            hasher.update(code[own_text(declaration)].as_bytes());
        }
    }
    hasher.finalize().into()
}

/// Whether `entry` leads to each of the declarations.
fn reached(code: &str, declarations: &[Declaration], entry: &str) -> Vec<bool> {
    let mut unreached: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    for (index, declaration) in declarations.iter().enumerate() {
        unreached.entry(declaration.name.text).or_default().push(index);
    }
    let mut is_reached = vec![false; declarations.len()];
    let mut pending = unreached.remove(entry).unwrap_or_default();
    while let Some(index) = pending.pop() {
        is_reached[index] = true;
        for word in words(&code[own_text(&declarations[index])]) {
            pending.extend(unreached.remove(word).unwrap_or_default());
        }
    }
    is_reached
}

/// The members of a type, a buffer or a namespace are left out, because each is reached by its own name.
fn own_text(declaration: &Declaration) -> Range<usize> {
    match declaration.kind {
        DeclarationKind::Type | DeclarationKind::Buffer | DeclarationKind::Namespace => declaration.head(),
        DeclarationKind::Function | DeclarationKind::Variable | DeclarationKind::Alias => {
            declaration.range.clone()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_declarations_that_the_entry_point_leads_to_count() {
        let code = "namespace n { int Near(int a) { return a + A; } int Far() { return B; } }
            static const int Table[2][1] = { {C}, {0} };
            cbuffer K : register(b0) { float Used[D]; float Idle[E]; };
            struct S { int Method() { return F; } };
            [numthreads(G, 1, 1)] void main(uint i : SV_GroupIndex) { n::Near(Table[i][0] + Used[i]); }";
        let counts = |letter: &str| reach(&code.replace(letter, "9"), "main") != reach(code, "main");
        assert_eq!(
            ["+ A", "n B", "{C", "[D", "[E", "n F", "(G"].map(counts),
            [true, false, true, true, false, false, true]
        );
    }
}
