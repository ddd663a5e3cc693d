//! The general generator. It records every choice, so a case can be replayed and shrunk by its choices alone.

use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{Case, Permutation, Reference, ReferenceError};

/// The name of a generated case is this, followed by its choices.
const NAME_PREFIX: &str = "generated:";

/// What the shapes of one case are like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ShapeStyle {
    Ones,
    Primes,
    /// This far from a whole group.
    AroundGroup(isize),
    /// Any sides, within this many elements.
    Mixed(usize),
    /// Past 2^24 elements and 65,535 groups.
    Huge,
}

impl ShapeStyle {
    pub(crate) fn sequence(is_thorough: bool) -> Vec<Self> {
        use ShapeStyle::{AroundGroup, Huge, Mixed, Ones, Primes};
        let basic = [
            Ones,
            Primes,
            AroundGroup(-1),
            AroundGroup(0),
            AroundGroup(1),
            Mixed(200),
            Primes,
            Mixed(4000),
            Mixed(4000),
            Mixed(20_000),
        ];
        let more = [Primes, Mixed(200), Mixed(4000), Mixed(20_000), Mixed(200_000)]
            .into_iter()
            .cycle()
            .take(60)
            .chain([Huge]);
        basic.into_iter().chain(more.filter(|_| is_thorough)).collect()
    }
}

/// A source of choices for [`Reference::generate`]. A smaller choice should mean a simpler case.
#[derive(Debug)]
pub struct Draw {
    random: Rng,
    style: ShapeStyle,
    group_size: usize,
    /// Whether the case is among those that a thorough run adds.
    is_extra: bool,
    /// Choices to make in place of random ones. Zeros follow them.
    replayed: Option<std::vec::IntoIter<u64>>,
    pub(crate) choices: Vec<u64>,
}

const SPECIAL_FLOATS: [f32; 14] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -1.5,
    2.5,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
    f32::MAX,
    f32::MIN,
    f32::MIN_POSITIVE,
    -1e-40,
];
/// Bounds what choices from a command line can ask for.
const MAX_ELEMENTS: usize = 1 << 27;

impl Draw {
    pub(crate) fn new(seed: u64, style: ShapeStyle, group_size: usize, is_extra: bool) -> Self {
        Self {
            random: Rng::with_seed(seed),
            style,
            group_size,
            is_extra,
            replayed: None,
            choices: Vec::new(),
        }
    }

    pub(crate) fn replaying(choices: Vec<u64>) -> Self {
        Self { replayed: Some(choices.into_iter()), ..Self::new(0, ShapeStyle::Ones, 1, false) }
    }

    /// Replays the generated case of this name. `None` if the name is not that of a generated case.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let choices = name.strip_prefix(NAME_PREFIX)?.split_terminator('-');
        choices.map(|choice| choice.parse().ok()).collect::<Option<_>>().map(Self::replaying)
    }

    /// Has a reference make a case, and names the case by its choices.
    pub(crate) fn generate(
        &mut self,
        reference: &dyn Reference,
        permutation: &Permutation,
    ) -> Result<Option<Case>, ReferenceError> {
        let Some(case) = reference.generate(permutation, self)? else { return Ok(None) };
        let choices: Vec<String> = self.choices.iter().map(u64::to_string).collect();
        Ok(Some(Case {
            description: case.name,
            is_generated: true,
            name: format!("{NAME_PREFIX}{}", choices.join("-")),
            ..case
        }))
    }

    fn record(&mut self, proposal: usize, most: usize) -> usize {
        let choice = self
            .replayed
            .as_mut()
            .map_or(proposal as u64, |choices| choices.next().unwrap_or(0))
            .min(most as u64);
        self.choices.push(choice);
        choice as usize
    }

    /// A number from 0 to `most`. The ends come up often.
    pub fn up_to(&mut self, most: usize) -> usize {
        let proposal = match self.random.u8(..8) {
            0 => 0,
            1 => most,
            _ => self.random.usize(..=most),
        };
        self.record(proposal, most)
    }

    /// Yes or no.
    pub fn flag(&mut self) -> bool {
        self.up_to(1) == 1
    }

    /// Yes or no in the cases that a thorough run adds, and no in the others.
    pub fn flag_if_thorough(&mut self) -> bool {
        let proposal = self.is_extra && self.random.u8(..4) == 0;
        self.record(proposal.into(), 1) == 1
    }

    /// A number from 1 to `most`, often 1 or a prime.
    pub fn side(&mut self, most: usize) -> usize {
        let proposal = self.propose_side(most.max(1));
        1 + self.record(proposal - 1, most.saturating_sub(1))
    }

    fn propose_side(&mut self, most: usize) -> usize {
        let any = self.random.usize(1..=most);
        let prime_below = || {
            (2..=any).rev().find(|n| (2..=n.isqrt()).all(|divisor| n % divisor != 0)).unwrap_or(most.min(2))
        };
        match (self.style, self.random.u8(..6)) {
            (ShapeStyle::Ones, _) => 1,
            (ShapeStyle::Primes, _) | (_, 0 | 1) => prime_below(),
            (_, 2) => 1,
            _ => any,
        }
    }

    /// A tensor's shape. Over a permutation's cases: all ones, primes, either side of a group's size, and more.
    pub fn shape(&mut self, rank: usize) -> Vec<usize> {
        let mut sides = match self.style {
            ShapeStyle::Ones => vec![1; rank],
            ShapeStyle::AroundGroup(distance) => {
                self.factors(self.group_size.saturating_add_signed(distance).max(1), rank)
            }
            ShapeStyle::Primes => self.sides_within(10_000, rank),
            ShapeStyle::Mixed(budget) => self.sides_within(budget, rank),
            ShapeStyle::Huge => {
                let mut sides = self.sides_within(50_000, rank.saturating_sub(1));
                sides.push((1 << 24).max(65_535 * self.group_size) / sides.iter().product::<usize>() + 2);
                sides
            }
        };
        sides.truncate(rank);
        self.random.shuffle(&mut sides);
        let mut room = MAX_ELEMENTS;
        for side in &mut sides {
            *side = 1 + self.record(*side - 1, room - 1);
            room /= *side;
        }
        sides
    }

    fn sides_within(&mut self, mut budget: usize, rank: usize) -> Vec<usize> {
        let mut sides = Vec::new();
        for left in (1..=rank).rev() {
            // Each side may take a few times its even share of what is left.
            let share = (budget as f64).powf(1.0 / left as f64) * 2.5;
            let side = self.propose_side((share as usize).min(budget));
            budget /= side;
            sides.push(side);
        }
        sides
    }

    fn factors(&mut self, mut total: usize, rank: usize) -> Vec<usize> {
        let mut sides = vec![1; rank.max(1)];
        while let Some(factor) = (2..=total).find(|factor| total.is_multiple_of(*factor)) {
            sides[self.random.usize(..rank.max(1))] *= factor;
            total /= factor;
        }
        sides
    }

    /// A generator for bulk data. Only its seed is a choice.
    fn bulk(&mut self) -> Rng {
        Rng::with_seed(self.up_to(999) as u64)
    }

    /// Integers in a range.
    pub fn ints(&mut self, count: usize, range: std::ops::RangeInclusive<i64>) -> Vec<i64> {
        let mut random = self.bulk();
        (0..count).map(|_| random.i64(*range.start()..=*range.end().max(range.start()))).collect()
    }

    /// Floats spread evenly over a range.
    pub fn floats(&mut self, count: usize, range: std::ops::Range<f32>) -> Vec<f32> {
        let mut random = self.bulk();
        (0..count).map(|_| range.start + random.f32() * (range.end - range.start)).collect()
    }

    /// Floats of every kind: most near 0, some of any magnitude, and zeros, infinities, NaN and subnormals.
    pub fn any_floats(&mut self, count: usize) -> Vec<f32> {
        let mut random = self.bulk();
        let mut any_float = || match random.u8(..16) {
            0 => SPECIAL_FLOATS[random.usize(..SPECIAL_FLOATS.len())],
            1 => f32::from_bits(random.u32(..)),
            kind => {
                (random.f32() * 2.0 - 1.0) * [1e-3, 1.0, 1.0, 4.0, 4.0, 20.0, 120.0][usize::from(kind % 7)]
            }
        };
        (0..count).map(|_| any_float()).collect()
    }
}

/// Lowers one choice at a time, for as long as the case still fails.
///
/// `still_fails` returns the choices that a failing case has in fact made.
pub(crate) fn shrink<E>(
    mut best: Vec<u64>,
    mut still_fails: impl FnMut(Vec<u64>) -> Result<Option<Vec<u64>>, E>,
) -> Result<(), E> {
    const TIME_LIMIT: Duration = Duration::from_secs(3);
    const MOST_TRIES: usize = 600;
    let start = Instant::now();
    let mut tries = 0;
    loop {
        let before = best.clone();
        let mut at = 0;
        while let Some(&current) = best.get(at) {
            // A fault may need one particular size, so small values are tried one by one.
            let halvings = (1..64).rev().map(|shift| current >> shift).filter(|lower| *lower >= 8);
            for lower in
                (0..current.min(8)).chain(halvings).chain(current.checked_sub(1).filter(|lower| *lower >= 8))
            {
                tries += 1;
                if tries > MOST_TRIES || start.elapsed() > TIME_LIMIT {
                    return Ok(());
                }
                let mut candidate = best.clone();
                candidate[at] = lower;
                if let Some(made) = still_fails(candidate)? {
                    best = made;
                    break;
                }
            }
            at += 1;
        }
        if best == before {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_have_the_sizes_that_their_styles_promise() {
        for (seed, rank) in (0..40).zip((1..=8).cycle()) {
            let total = |style| Draw::new(seed, style, 768, false).shape(rank).iter().product::<usize>();
            assert_eq!(
                [ShapeStyle::Ones, ShapeStyle::AroundGroup(-1), ShapeStyle::AroundGroup(1)].map(total),
                [1, 767, 769]
            );
            assert!(total(ShapeStyle::Mixed(200)) <= 200 && total(ShapeStyle::Huge) > 65_535 * 768);
        }
    }

    #[test]
    fn choices_replay_a_case() {
        let make = |draw: &mut Draw| {
            (draw.shape(4), draw.side(50), draw.flag_if_thorough(), draw.floats(3, 0.0..1.0))
        };
        let mut draw = Draw::new(7, ShapeStyle::Primes, 64, true);
        let first = make(&mut draw);
        assert_eq!(make(&mut Draw::replaying(draw.choices)), first);
    }

    #[test]
    fn shrinking_finds_the_boundary() {
        let mut smallest = Vec::new();
        let fails = |choices: Vec<u64>| {
            Ok::<_, ()>(
                (choices[0] >= 3 && choices[2] > 256)
                    .then(|| smallest.clone_from(&choices))
                    .map(|()| choices),
            )
        };
        shrink(vec![90, 14, 4200], fails).unwrap();
        assert_eq!(smallest, [3, 0, 257]);
    }
}
