//! Sets a wave's inputs, and collects its outputs.

use ::spirv::BuiltIn;

use super::wave::Wave;
use super::{Dispatch, Halt};
use crate::reflection::Scalar;
use crate::simulator::SimulatorError::Unsupported;
use crate::simulator::address::{Object, Offset};
use crate::simulator::executable::{Home, Role, RunnableStage, VaryingSlot};
use crate::simulator::findings::{Part, Place, Sink};
use crate::simulator::lanes::Lanes;
use crate::simulator::made_up::MadeUp;
use crate::simulator::value::Value;
use crate::spirv::eval::encode_float;

/// One scalar that a vertex or a pixel gives to the next stage. A discarded pixel gives none.
pub(in crate::simulator) struct StageOutput {
    pub(in crate::simulator) thread: u32,
    pub(in crate::simulator) slot: VaryingSlot,
    pub(in crate::simulator) object: Object,
    pub(in crate::simulator) offset: u64,
    pub(in crate::simulator) scalar: Scalar,
    pub(in crate::simulator) value: Value,
}

impl Dispatch<'_, '_> {
    pub(super) fn set_inputs(&mut self, wave: &mut Wave) -> Result<(), Halt> {
        for variable in &self.executable.code.variables {
            let Home::Registers { first, role: Role::Input(input) } = &variable.home else { continue };
            for lane in wave.active.iter() {
                let known = match input.slot {
                    VaryingSlot::BuiltIn(built_in) => self.thread_number(built_in, wave.thread(lane), lane),
                    VaryingSlot::Location(..) => None,
                };
                for (component, field) in input.fields.iter().enumerate() {
                    let bits = match (known, self.settings.made_up) {
                        (Some(numbers), _) => numbers[component.min(2)].into(),
                        (None, Some(source)) => {
                            self.make_up_input(source, input.slot, component, field.scalar, wave.thread(lane))
                        }
                        (None, None) => return Err(Unsupported(format!("the input {}", input.slot)).into()),
                    };
                    wave.registers.set(
                        variable.register(*first, field.offset.into()),
                        lane,
                        Value::defined(bits),
                    );
                }
            }
        }
        Ok(())
    }

    /// `SV_DispatchThreadID`, which for a pixel is its position.
    fn global_id(&self, thread: u32) -> [u32; 3] {
        let (id, size) = (self.thread_ids[thread as usize], self.executable.entry.group_size);
        let along = |axis: usize| self.group[axis].wrapping_mul(size[axis]).wrapping_add(id[axis]);
        [along(0), along(1), along(2)]
    }

    /// The value of an input that only tells a thread which it is.
    #[inline]
    fn thread_number(&self, built_in: BuiltIn, thread: u32, lane: usize) -> Option<[u32; 3]> {
        let (size @ [width, height, _], wave_size) =
            (self.executable.entry.group_size, self.wave_size as u32);
        Some(match built_in {
            BuiltIn::GlobalInvocationId | BuiltIn::VertexIndex => self.global_id(thread),
            BuiltIn::LocalInvocationId => self.thread_ids[thread as usize],
            BuiltIn::LocalInvocationIndex => {
                let [x, y, z] = self.thread_ids[thread as usize];
                [(z * height + y) * width + x; 3]
            }
            BuiltIn::WorkgroupId => self.group,
            BuiltIn::NumWorkgroups => self.groups,
            BuiltIn::WorkgroupSize => size,
            BuiltIn::SubgroupSize => [wave_size; 3],
            BuiltIn::SubgroupLocalInvocationId => [lane as u32; 3],
            BuiltIn::SubgroupId => [thread / wave_size; 3],
            BuiltIn::NumSubgroups => [self.executable.threads().div_ceil(wave_size); 3],
            BuiltIn::HelperInvocation | BuiltIn::BaseVertex | BuiltIn::BaseInstance => [0; 3],
            _ => return None,
        })
    }

    fn make_up_input(
        &self,
        source: MadeUp,
        slot: VaryingSlot,
        component: usize,
        scalar: Scalar,
        thread: u32,
    ) -> u64 {
        let [x, y, _] = self.global_id(thread);
        let key = match slot {
            VaryingSlot::BuiltIn(BuiltIn::FragCoord) if component < 2 => {
                return encode_float(scalar, f64::from([x, y][component]) + 0.5);
            }
            VaryingSlot::BuiltIn(built_in) => 1 << 32 | built_in as u64,
            VaryingSlot::Location(location, _) => location.into(),
        };
        let source = source.at(u64::MAX).at(key).at(component as u64).draw();
        if self.executable.entry.stage != RunnableStage::Pixel {
            return source.at(x.into()).number(scalar);
        }
        // Each quad is a small triangle of its own, across which a float changes linearly.
        let quad = source.at((x / 2).into()).at((y / 2).into());
        if !scalar.is_float() {
            return quad.number(scalar);
        }
        let slope = f64::from(x % 2) * quad.at(0).fraction() + f64::from(y % 2) * quad.at(1).fraction();
        encode_float(scalar, source.float(0.9 * quad.fraction() + 0.05 * slope))
    }

    pub(super) fn collect_outputs(&mut self, wave: &Wave) {
        self.discarded.extend(Lanes::new(wave.discarded).iter().map(|lane| wave.thread(lane)));
        for (index, variable) in (0..).zip(&self.executable.code.variables) {
            let Home::Registers { first, role: Role::Output(output) } = &variable.home else { continue };
            for field in output.fields.iter() {
                let (object, offset) = (Object::new(index), field.offset.into());
                let register = variable.register(*first, offset);
                let sink = Sink::Output(Place { object, part: Part::Bytes(Offset(offset)) });
                self.require_defined(wave, wave.last_site(), &[register], sink);
                for lane in Lanes::new(wave.present & !wave.discarded).iter() {
                    self.stage_outputs.push(StageOutput {
                        thread: wave.thread(lane),
                        slot: output.slot,
                        object,
                        offset,
                        scalar: field.scalar,
                        value: wave.registers.get(register, lane),
                    });
                }
            }
        }
    }
}
