//! The phis at a loop's header. They are made before the body is walked, for whatever it may store to.

use ::spirv::Op;

use super::summaries::{LoopSummary, Members};
use super::{IdMeaning, Walked, Walker};
use crate::optimise::code::NewCode;
use crate::optimise::input::ValueHints;
use crate::optimise::tree::{JoinIndex, RunIndex};
use crate::spirv::ir::Id;

/// What the walks of one loop have found. Each walk meets the scalars and vectors of the locals in the same order.
#[derive(Default)]
pub(super) struct HeaderPhis {
    /// The value that each has at the header in the latest walk, and whether that is a phi of this loop.
    leaves: Vec<(Id, bool)>,
    /// Those that an earlier walk has shown never to change.
    is_invariant: Vec<bool>,
}

impl HeaderPhis {
    /// Whether a walk with fewer phis could fold more. The next walk leaves out all that were not needed.
    pub(super) fn has_hidden_a_constant(&mut self, code: &NewCode) -> bool {
        self.is_invariant.clear();
        let mut has_hidden = false;
        for (value, is_phi) in self.leaves.drain(..) {
            let replacement = code.resolve(value);
            self.is_invariant.push(!is_phi || replacement != value);
            has_hidden |=
                replacement != value && (code.is_constant(replacement) || code.is_resource(replacement));
        }
        has_hidden
    }
}

impl Walker<'_, '_> {
    /// Gives phis to the locals that the loop may store to, and returns those locals.
    pub(super) fn open_phis(
        &mut self,
        summary: &LoopSummary,
        join: JoinIndex,
        phis: &mut HeaderPhis,
    ) -> Walked<Vec<usize>> {
        let mut changed = Vec::new();
        for (&variable, &members) in &summary.written {
            let IdMeaning::Place(place) = self.meaning(variable)? else { continue };
            let (local, path) = (place.local as usize, self.path(place));
            let members = match path.fixed.first() {
                Some(&member) => Members::only(member),
                None if path.is_whole() => members,
                None => Members::ALL,
            };
            let value = self.value_of_local(local);
            let value = self.open_phis_in(join, value, members, self.locals[local].hints, phis)?;
            self.values.set(local, value);
            changed.push(local);
        }
        changed.sort_unstable();
        changed.dedup();
        Ok(changed)
    }

    fn open_phis_in(
        &mut self,
        join: JoinIndex,
        value: Id,
        members: Members,
        hints: ValueHints,
        phis: &mut HeaderPhis,
    ) -> Walked<Id> {
        let ty = self.code.module.type_of(value);
        let Some(count) = self.code.deep_split_count(ty) else {
            // Two parameters may point to one local.
            let is_open = self.code.run_of(value) == self.code.current_run();
            let is_invariant = phis.is_invariant.get(phis.leaves.len()) == Some(&true);
            let value =
                if is_open || is_invariant { value } else { self.code.phi(join, ty, &[value], hints) };
            phis.leaves.push((value, !is_invariant));
            return Ok(value);
        };
        self.check_work()?;
        let mut parts = Vec::with_capacity(count as usize);
        for index in 0..count {
            let part = self.code.extract(value, index)?;
            parts.push(if members.has(index) {
                self.open_phis_in(join, part, Members::ALL, hints, phis)?
            } else {
                part
            });
        }
        Ok(self.code.construct(ty, &parts)?)
    }

    /// `first` is a local's value at the header, and `next` is its value at the back edge.
    pub(super) fn close_phis(&mut self, header: RunIndex, first: Id, next: Id) -> Walked {
        if self.code.run_of(first) != header {
            return Ok(());
        }
        match self.code.module.parts_of(first) {
            (Op::Phi, _) => self.code.close_phi(first, next),
            (_, members) => {
                for (index, member) in (0..).zip(members.to_vec()) {
                    if self.code.run_of(member) == header {
                        let next_member = self.code.extract(next, index)?;
                        self.close_phis(header, member, next_member)?;
                    }
                }
            }
        }
        Ok(())
    }
}
