//! Random damage to a module.

use proptest::prelude::*;
use proptest::sample::Index;

#[derive(Clone, Debug)]
pub enum Damage {
    Set(u32),
    FlipBit(u8),
    CopyFrom(Index),
    Remove,
    Truncate,
}

pub fn damages() -> impl Strategy<Value = Vec<(Index, Damage)>> {
    let damage = prop_oneof![
        4 => (0..200u32).prop_map(Damage::Set),
        1 => any::<u32>().prop_map(Damage::Set),
        4 => (0..32u8).prop_map(Damage::FlipBit),
        4 => any::<Index>().prop_map(Damage::CopyFrom),
        1 => Just(Damage::Remove),
        1 => Just(Damage::Truncate),
    ];
    prop::collection::vec((any::<Index>(), damage), 1..4)
}

pub fn damaged(module: &[u32], damages: Vec<(Index, Damage)>) -> Vec<u32> {
    let mut words = module.to_vec();
    for (place, damage) in damages {
        let at = place.index(words.len());
        match damage {
            Damage::Set(word) => words[at] = word,
            Damage::FlipBit(bit) => words[at] ^= 1 << bit,
            Damage::CopyFrom(other) => words[at] = *other.get(&words),
            Damage::Remove if words.len() > 1 => _ = words.remove(at),
            Damage::Remove | Damage::Truncate => words.truncate(at + 1),
        }
    }
    words
}
