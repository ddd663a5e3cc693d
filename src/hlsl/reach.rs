//! Guesses which permutations the front end will find equal. A wrong guess costs time, never a result.

use std::collections::{BTreeSet, HashMap};

use crate::Digest;
use crate::source::vocabulary::words;

/// The hash of the declarations that `entry` leads to by name, in text that has been preprocessed.
pub(crate) fn reach(code: &str, entry: &str) -> Digest {
    let declarations = declarations(code);
    let mut unvisited: HashMap<&str, Vec<usize>> = HashMap::new();
    declarations.iter().enumerate().for_each(|(at, (name, _))| unvisited.entry(name).or_default().push(at));
    let (mut reached, mut pending) = (BTreeSet::new(), unvisited.remove(entry).unwrap_or_default());
    while let Some(at) = pending.pop() {
        reached.insert(at);
        pending.extend(words(declarations[at].1).filter_map(|word| unvisited.remove(word)).flatten());
    }
    let mut hasher = blake3::Hasher::new();
    reached.into_iter().for_each(|at| _ = hasher.update(declarations[at].1.trim().as_bytes()));
    hasher.finalize().into()
}

/// Names with their text. The members of a struct, a namespace or a `cbuffer` count one by one.
fn declarations(code: &str) -> Vec<(&str, &str)> {
    let bytes = code.as_bytes();
    let mut declarations = Vec::new();
    let (mut start, mut depth) = (0, 0usize);
    // Where the name ends, and whether braces after it hold a body or a value.
    let mut head: Option<(usize, bool)> = None;
    for (at, &byte) in bytes.iter().enumerate() {
        let is_in_path = || bytes.get(at + 1) == Some(&b':') || at > 0 && bytes[at - 1] == b':';
        if depth == 0 && head.is_none() && b"(=:;{".contains(&byte) && !(byte == b':' && is_in_path()) {
            head = Some((at, b"(=".contains(&byte)));
        }
        let is_end = match byte {
            b'{' if depth == 0 && head.is_some_and(|(_, has_body)| !has_body) => true,
            b'(' | b'[' | b'{' => {
                depth += 1;
                false
            }
            b')' | b']' | b'}' | b';' => {
                depth = depth.saturating_sub(usize::from(byte != b';'));
                depth == 0 && b"};".contains(&byte)
            }
            _ => false,
        };
        if is_end {
            declarations.extend(head.take().map(|(end, _)| (name_in(&code[start..end]), &code[start..=at])));
            start = at + 1;
        }
    }
    declarations
}

fn name_in(head: &str) -> &str {
    let mut head = head.trim_end();
    while let Some((before, _)) = head.strip_suffix(']').and_then(|open| open.rsplit_once('[')) {
        head = before.trim_end();
    }
    words(head).last().unwrap_or_default()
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
