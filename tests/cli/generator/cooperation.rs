//! Statements in which threads work together: groupshared memory, atomics and wave operations.
//!
//! Each element of `Totals` takes one commutative operation, so its result depends on no order of threads. A wave's
//! result goes only there, so it depends on no wave size either.

use super::types::Type;
use super::{Access, Generator, THREADS};

/// The atomic operation of each element of `Totals` but the first, and the wave operation that matches it.
const OPERATIONS: [(&str, &str); 6] =
    [("Add", "Sum"), ("Xor", "BitXor"), ("Min", "Min"), ("Max", "Max"), ("Or", "BitOr"), ("And", "BitAnd")];
pub(super) const TOTAL_COUNT: usize = OPERATIONS.len() + 1;
const BARRIER: &str = "GroupMemoryBarrierWithGroupSync();";

/// Each gives a wave's share of a sum over its active lanes. `Value` is a lane's own number.
const WAVE_SUMS: [&str; 4] = [
    "WaveActiveCountBits(Value % 3u == 0u)",
    "dot(countbits(WaveActiveBallot(Value % 3u == 0u)), 1u)",
    "WaveActiveMax(WavePrefixSum(Value & 255u) + (Value & 255u))",
    "WaveActiveSum(WavePrefixCountBits(Value % 2u == 0u) == WavePrefixSum(1u - Value % 2u) ? Value : 0u)",
];

impl Generator {
    pub(super) fn declare_groupshared(&mut self) {
        if self.features.groupshared {
            self.line(format!("groupshared S0 Tile[{THREADS}];"));
            self.line("groupshared uint Counter;");
        }
    }

    /// All the threads of a group must get here.
    pub(super) fn cooperate(&mut self) {
        if self.features.groupshared {
            match self.features.atomics && self.one_in(2) {
                true => self.count_in_group(),
                false => self.exchange_in_group(),
            }
        }
        if self.features.waves {
            self.reduce_in_wave();
        }
    }

    fn exchange_in_group(&mut self) {
        let record = Type::Struct(0);
        let value = self.initialiser(&record, 2);
        let own = self.declare_as(record.clone(), &value, Access::Local);
        let round = self.fresh_name('i');
        self.braces(format!("for (uint {round} = 0u; {round} <= Knobs.y % 3u; {round}++)"), |this| {
            this.line(format!("Tile[Local] = {own}; {BARRIER}"));
            let other = this.index(THREADS, 2);
            this.line(format!("{own} = Tile[{other}]; {BARRIER}"));
        });
        self.mix(&own, &record);
    }

    fn count_in_group(&mut self) {
        let ((operation, _), value) = (self.pick(&OPERATIONS), self.expression(&Type::UINT, 3));
        self.line("if (Local == 0u) Counter = Knobs.z;");
        self.line(format!("{BARRIER} Interlocked{operation}(Counter, {value}); {BARRIER}"));
        let total = self.declare_as(Type::UINT, "Counter", Access::Local);
        self.line(format!("Mix({total}); {BARRIER}"));
    }

    /// An atomic operation, with its wave operation and its element of `Totals`.
    fn total(&mut self) -> (&'static str, &'static str, String) {
        let index = self.random.u32(..OPERATIONS.len() as u32) as usize;
        (OPERATIONS[index].0, OPERATIONS[index].1, format!("Totals[{}]", index + 1))
    }

    pub(super) fn atomic(&mut self) {
        let (operation, _, total) = self.total();
        let value = self.expression(&Type::UINT, 3);
        if self.one_in(2) {
            return self.line(format!("Interlocked{operation}({total}, {value});"));
        }
        // An atomic's earlier value is certain only in memory that no other thread touches.
        let (slot, earlier) = (self.own_slot(), self.declare_as(Type::UINT, "0u", Access::Local));
        let call = match self.random.u32(..3) {
            0 => format!("InterlockedExchange({slot}, {value}, {earlier});"),
            1 => format!("InterlockedCompareExchange({slot}, 0u, {value}, {earlier});"),
            _ => format!("Interlocked{operation}({slot}, {value}, {earlier});"),
        };
        self.line(format!("{call} Mix({earlier});"));
    }

    fn reduce_in_wave(&mut self) {
        let is_divergent = self.one_in(2);
        let head = if is_divergent { format!("if ({})", self.condition()) } else { String::new() };
        self.braces(head, |this| {
            let value = this.expression(&Type::UINT, 3);
            this.line(format!("uint Value = {value} + Thread;"));
            let (operation, total, share) = match this.random.u32(..5) {
                0 | 1 => ("Add", "Totals[1]".into(), this.pick(&WAVE_SUMS).into()),
                // This reads a neighbour's number, so the neighbour has to be active.
                2 if !is_divergent => {
                    let share = "WaveActiveSum(WaveReadLaneAt(Value, WaveGetLaneIndex() ^ 1u))";
                    ("Add", "Totals[1]".into(), share.into())
                }
                3 => ("Or", "Totals[5]".into(), "WaveActiveAnyTrue(Value % 61u == 0u) ? 2u : 0u".into()),
                _ => {
                    let (operation, wave_operation, total) = this.total();
                    (operation, total, format!("WaveActive{wave_operation}(Value)"))
                }
            };
            this.line(format!("uint Share = {share};"));
            this.line(format!("if (WaveIsFirstLane()) Interlocked{operation}({total}, Share);"));
        });
    }
}
