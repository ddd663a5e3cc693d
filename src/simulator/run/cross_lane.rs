//! Runs the steps that look at other lanes.

use super::Dispatch;
use super::wave::Wave;
use crate::simulator::findings::Cause;
use crate::simulator::lanes::{Lanes, Mask, first_lanes, has_lane};
use crate::simulator::step::{CrossLane, CrossLaneAction, Extent, Register, Site, Span};
use crate::simulator::value::{Undefined, Value};
use crate::spirv::eval::Operation;

impl Dispatch<'_, '_> {
    pub(super) fn cross_lane(
        &mut self,
        wave: &mut Wave,
        site: Site,
        &CrossLane { action, value, result }: &CrossLane,
    ) {
        // Helpers that are left on their own in a branch must still be able to leave a loop over the lanes.
        let members = Some(wave.effective()).filter(|lanes| lanes.mask != 0).unwrap_or(wave.active);
        match action {
            CrossLaneAction::Combine { operation, identity, span } => {
                combine(wave, members.mask, [result, value], operation, identity, span);
            }
            CrossLaneAction::Ballot { word } => {
                let ballot = ballot_word(wave, members, value, word, |bits| bits != 0);
                wave.registers.fill(result, wave.active, ballot);
            }
            CrossLaneAction::Match { word } => {
                for lane in wave.active.iter() {
                    let own = wave.registers.get(value, lane);
                    let ballot = ballot_word(wave, members, value, word, |bits| bits == own.bits);
                    wave.registers.set(result, lane, ballot.depending_on(own));
                }
            }
            CrossLaneAction::ReadFirst => {
                let first = wave.registers.get(value, members.first());
                wave.registers.fill(result, wave.active, first);
            }
            CrossLaneAction::ReadLane(source) => {
                self.read_lanes(wave, site, members.mask, [result, value, source])
            }
            CrossLaneAction::ReadQuadLane(source) => {
                self.read_lanes(wave, site, wave.active.mask, [result, value, source])
            }
            CrossLaneAction::Derivative { subtract, axis, is_coarse } => {
                for lane in wave.active.iter() {
                    let slope = derivative(wave, value, lane, subtract, axis, is_coarse);
                    wave.registers.set(result, lane, slope);
                }
            }
        }
    }

    fn read_lanes(
        &mut self,
        wave: &mut Wave,
        site: Site,
        readable: Mask,
        [result, value, source]: [Register; 3],
    ) {
        for lane in wave.active.iter() {
            let source = wave.registers.get(source, lane);
            let read = if source.bits < 128 && has_lane(readable, source.bits as usize) {
                wave.registers.get(value, source.bits as usize)
            } else {
                let (event, cause) =
                    (self.event(wave, lane, site), Cause::AbsentLane(source.bits.min(u32::MAX.into())));
                Value {
                    bits: 0,
                    undefined: Undefined::entirely(self.memory.findings.origin_id(event, cause)),
                }
            };
            wave.registers.set(result, lane, read.depending_on(source));
        }
    }
}

fn ballot_word(
    wave: &Wave,
    members: Lanes,
    register: Register,
    word: u32,
    test: impl Fn(u64) -> bool,
) -> Value {
    let mut ballot = Value::defined(0);
    for lane in Lanes::new(members.mask & Mask::from(u32::MAX) << (32 * word)).iter() {
        let value = wave.registers.get(register, lane);
        ballot.bits |= u64::from(test(value.bits)) << (lane % 32);
        if !value.is_defined() {
            ballot.undefined =
                Undefined { bits: ballot.undefined.bits | 1 << (lane % 32), ..value.undefined };
        }
    }
    ballot
}

fn combine(
    wave: &mut Wave,
    members: Mask,
    [result, value]: [Register; 2],
    operation: Operation,
    identity: u64,
    span: Span,
) {
    // Most lanes combine the same lanes as the one before them, or a few more, so the total carries on.
    let (mut counted, mut total): (Mask, Option<Value>) = (0, None);
    for lane in wave.active.iter() {
        let mut wanted = members
            & match span.extent {
                Extent::Cluster(size) => first_lanes(size as usize) << (lane - lane % size as usize),
                Extent::UpToThisLane => first_lanes(lane + 1),
                Extent::BeforeThisLane => first_lanes(lane),
            };
        if let Some([low, high]) = span.partition {
            wanted &= Mask::from(wave.registers.bits(high, lane)) << 64
                | Mask::from(wave.registers.bits(low, lane));
        }
        if counted & !wanted != 0 {
            (counted, total) = (0, None);
        }
        for added in Lanes::new(wanted ^ counted).iter() {
            let next = wave.registers.get(value, added);
            total = Some(total.map_or(next, |total| Value::compute(operation, [total, next, total])));
        }
        counted = wanted;
        wave.registers.set(result, lane, total.unwrap_or(Value::defined(identity)));
    }
}

/// It is 0 where the neighbour is not active, since a GPU gives no particular value there.
pub(super) fn derivative(
    wave: &Wave,
    register: Register,
    lane: usize,
    subtract: Operation,
    axis: u32,
    is_coarse: bool,
) -> Value {
    let low = lane & !(if is_coarse { 3 } else { 1 << axis });
    let high = low | 1 << axis;
    if !has_lane(wave.active.mask, low) || !has_lane(wave.active.mask, high) {
        return Value::defined(0);
    }
    let [low, high] = [low, high].map(|lane| wave.registers.get(register, lane));
    Value::compute(subtract, [high, low, high])
}
