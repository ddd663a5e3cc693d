//! Runs the steps that read, write and measure images.

use super::access::{take_agreeing, updated};
use super::bindings::Target;
use super::wave::Wave;
use super::{Dispatch, Halt};
use crate::reflection::{ImageDimension, Scalar};
use crate::simulator::SimulatorError::{Malformed, Unsupported};
use crate::simulator::address::Object;
use crate::simulator::executable::ImageType;
use crate::simulator::findings::{Finding, Limit, Part, Place, Sink};
use crate::simulator::memory::{AccessKind, ImageShape, Request, Texel};
use crate::simulator::step::{Atomic, ImageAction, ImageStep, Register, Site};
use crate::simulator::value::Value;
use crate::spirv::eval::encode_float;

/// The samples in each texel of a made-up multisampled image.
const MADE_UP_SAMPLES: u64 = 4;

/// An image as one lane sees it at one step.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub(super) ty: ImageType,
    pub(super) shape: ImageShape,
    pub(super) site: Site,
    pub(super) lane: usize,
    pub(super) region: usize,
    object: Object,
    is_coherent: bool,
}

impl View {
    /// The texel at integer coordinates.
    fn texel(
        &self,
        wave: &Wave,
        coordinates: &[Register],
        offsets: &[Register],
        level: Option<Register>,
    ) -> Texel {
        let integer =
            |register: Option<&Register>| register.map_or(0, |register| signed(wave, *register, self.lane));
        let mut texel = Texel { level: integer(level.as_ref()), ..Texel::default() };
        for axis in 0..self.ty.axes() {
            texel.position[axis] = integer(coordinates.get(axis)) + integer(offsets.get(axis));
        }
        if self.ty.arrayed || self.ty.dimension == ImageDimension::Cube {
            texel.layer = integer(coordinates.get(self.ty.axes()));
        }
        texel
    }
}

pub(super) fn signed(wave: &Wave, register: Register, lane: usize) -> i64 {
    (wave.registers.bits(register, lane) as i32).into()
}

impl Dispatch<'_, '_> {
    pub(super) fn image(&mut self, wave: &mut Wave, site: Site, step: &ImageStep) -> Result<(), Halt> {
        let mut remaining = if step.action == ImageAction::Write { wave.effective() } else { wave.active };
        self.require_defined(wave, site, &[step.image], Sink::Address);
        while let Some(lanes) = take_agreeing(wave, step.image, &mut remaining) {
            let mut view = self.view(wave, site, step.image, lanes.first())?;
            if let (Some(view), ImageAction::Read | ImageAction::Write) = (&view, step.action) {
                let used = step.coordinates.len().min(view.ty.axes() + usize::from(view.ty.arrayed));
                self.require_defined(wave, site, &step.coordinates[..used], Sink::Address);
                self.require_defined(wave, site, step.level.as_slice(), Sink::Address);
            }
            for lane in lanes.iter() {
                let mut results = [Value::defined(0); 4];
                if let Some(view) = &mut view {
                    view.lane = lane;
                    results = self.act_on_image(wave, step, view)?;
                }
                if step.action != ImageAction::Write {
                    for (&register, value) in step.data.iter().zip(results) {
                        wave.registers.set(register, lane, value);
                    }
                }
            }
        }
        Ok(())
    }

    fn act_on_image(&mut self, wave: &mut Wave, step: &ImageStep, view: &View) -> Result<[Value; 4], Halt> {
        let texel = |wave: &Wave| view.texel(wave, &step.coordinates, &step.offsets, step.level);
        Ok(match step.action {
            ImageAction::Read => {
                wave.has_polled |= self.memory.regions[view.region].is_watched();
                let offset = self.locate_texel(wave, view, texel(wave));
                let mut channels = [Value::default(); 4];
                for (index, channel) in (0..).zip(&mut channels).take(step.data.len()) {
                    *channel = self.read_channel(wave, view, offset, index, step.scalar);
                }
                channels
            }
            ImageAction::Write => {
                self.write_texel(wave, view, texel(wave), step);
                Default::default()
            }
            ImageAction::Sample | ImageAction::Gather { .. } | ImageAction::QueryLod => {
                self.sample(wave, step, view)?
            }
            ImageAction::QuerySize => {
                self.size(view, texel(wave).level).map(|side| Value::defined(side as u64))
            }
            ImageAction::QueryLevels => [Value::defined(view.shape.levels.into()); 4],
            ImageAction::QuerySamples => {
                [Value::defined(if view.shape.format.is_none() { MADE_UP_SAMPLES } else { 1 }); 4]
            }
        })
    }

    /// `None` if no image is bound, which is then reported.
    fn view(&mut self, wave: &Wave, site: Site, image: Register, lane: usize) -> Result<Option<View>, Halt> {
        let object = Object(wave.registers.bits(image, lane));
        let Target::Region { index: region, is_coherent } = self.target(object) else {
            self.report_missing(wave, site, lane, object);
            return Ok(None);
        };
        let ty = self.executable.variable(object).and_then(|variable| variable.descriptor()?.image);
        match (ty, self.memory.regions[region].image) {
            (Some(ty), Some(shape)) => Ok(Some(View { ty, shape, site, lane, region, object, is_coherent })),
            _ => Err(Malformed("a buffer is used as an image").into()),
        }
    }

    pub(super) fn report_missing(&mut self, wave: &Wave, site: Site, lane: usize, object: Object) {
        let (event, place) = (self.event(wave, lane, site), Place { object, part: Part::Whole });
        self.memory.findings.add(Finding::OutOfRange { event, place, limit: Limit::NoDescriptor });
    }

    fn size(&self, view: &View, level: i64) -> [i64; 4] {
        let (mut size, region) = ([0; 4], &self.memory.regions[view.region]);
        size[..3].copy_from_slice(&view.shape.extent_at(level));
        size[view.ty.axes()] =
            i64::from(view.shape.layers) / if view.ty.dimension == ImageDimension::Cube { 6 } else { 1 };
        if let (ImageDimension::Buffer, Some(format)) = (view.ty.dimension, view.shape.format) {
            size[0] = region.reported_length as i64 / format.size() as i64;
        }
        size
    }

    /// `None` for a texel that is out of range, which is reported unless access is robust.
    fn locate_texel(&mut self, wave: &Wave, view: &View, texel: Texel) -> Option<u64> {
        let offset = view.shape.locate(texel);
        if offset.is_none() && !self.settings.is_robust {
            let (event, limit) =
                (self.event(wave, view.lane, view.site), self.memory.regions[view.region].limit());
            let place = Place { object: view.object, part: Part::Texel(texel) };
            self.memory.findings.add(Finding::OutOfRange { event, place, limit });
        }
        offset
    }

    fn request(&self, wave: &Wave, view: &View, offset: u64, scalar: Scalar, kind: AccessKind) -> Request {
        let stamp = self.memory.ordering.stamp(view.site, wave.thread(view.lane), kind);
        Request {
            region: view.region,
            offset,
            scalar,
            stamp,
            object: view.object,
            is_coherent: view.is_coherent,
        }
    }

    /// A texel without an offset is 0. A channel that the format lacks is 0, or 1 for alpha.
    #[inline]
    pub(super) fn read_channel(
        &mut self,
        wave: &Wave,
        view: &View,
        offset: Option<u64>,
        index: u32,
        seen: Scalar,
    ) -> Value {
        let (channel, offset) = match (view.shape.channel(index, seen), offset) {
            (Some(channel), Some(offset)) => (channel, offset + channel.offset),
            (None, _) if index == 3 => {
                return Value::defined(if seen.is_float() { encode_float(seen, 1.0) } else { 1 });
            }
            _ => return Value::defined(0),
        };
        self.channels_read += 1;
        let stored = self.memory.read(self.request(wave, view, offset, channel.stored, AccessKind::Read));
        if channel.is_plain() {
            stored
        } else {
            Value::defined(channel.decode(stored.bits)).depending_on(stored)
        }
    }

    fn write_texel(&mut self, wave: &Wave, view: &View, texel: Texel, step: &ImageStep) {
        let Some(offset) = self.locate_texel(wave, view, texel) else { return };
        for (index, &register) in (0..4).zip(&step.data) {
            let Some(channel) = view.shape.channel(index, step.scalar) else { break };
            let given = wave.registers.get(register, view.lane);
            let stored = if channel.is_plain() {
                given
            } else {
                Value::defined(channel.encode(given.bits)).depending_on(given)
            };
            self.memory.write(
                self.request(wave, view, offset + channel.offset, channel.stored, AccessKind::Write),
                stored,
            );
        }
    }

    pub(super) fn texel_atomic(
        &mut self,
        wave: &mut Wave,
        site: Site,
        step: &Atomic,
        image: Register,
        coordinates: &[Register],
    ) -> Result<(), Halt> {
        self.require_defined(wave, site, &[image], Sink::Address);
        self.require_defined(wave, site, coordinates, Sink::Address);
        for lane in wave.effective().iter() {
            if let Some(view) = &self.view(wave, site, image, lane)?
                && let Some(offset) = self.locate_texel(wave, view, view.texel(wave, coordinates, &[], None))
            {
                if !view.shape.channel(0, step.scalar).is_some_and(|channel| channel.is_plain()) {
                    return Err(Unsupported("atomics on texels of this format".into()).into());
                }
                let request = self.request(wave, view, offset, step.scalar, AccessKind::Atomic);
                let old = self.memory.atomic(request, |old| updated(wave, lane, step, old));
                wave.registers.set(step.result, lane, old);
            }
        }
        Ok(())
    }
}
