//! Uses bindings whose names and layouts are as awkward as can be.
#![deny(missing_docs, warnings)]

/// The bindings.
pub mod shaders {
    include!(concat!(env!("OUT_DIR"), "/shaders.rs"));
}

use shaders::runtime::{Choice, Plain};
use shaders::{type_, v3d_packed};

fn float_at(bytes: &[u8], offset: usize) -> f32 {
    f32::from_le_bytes(bytes[offset..offset + 4].try_into().unwrap())
}

fn main() {
    let narrow = type_::Permutation { wide: false, result: type_::Result2::of::<-7>(), self_: type_::Self_::V2x, self_2: type_::Self2::V8 };
    assert_eq!(narrow.id(), 2 * 3 + 10 * 2 + 70);
    assert_eq!((narrow.result.get(), narrow.self_.name()), (-7, "2x"));
    assert_eq!(type_::Result2::all().map(type_::Result2::get).collect::<Vec<_>>(), [1, 2, 3, -7, 64]);
    assert_eq!(type_::Result2::new(4).unwrap_err().to_string(), "`Result` has no value 4");
    assert!(type_::Permutation { wide: true, ..narrow }.module().is_err());
    assert_eq!(type_::Permutation::all().len(), 8 * 7 * 2);
    assert!(type_::Permutation::all().map(type_::Permutation::id).is_sorted_by(|a, b| a < b));

    let module = narrow.module().unwrap();
    let twin = type_::Permutation { self_2: type_::Self2::Auto, ..narrow }.module().unwrap();
    assert!(std::ptr::eq(module.spirv, twin.spirv) && module.spirv[0] == 0x0723_0203);
    assert_eq!((module.entry_point, module.group_size, module.stage), (c"main", Some([1, 1, 1]), 0x20));
    assert!(module.capabilities.contains(&"Float64") && module.binding("Out").unwrap().writable);

    let Some(type_::AnyGlobals::Globals(mut globals)) = narrow.globals() else { panic!("the narrow layout") };
    globals.foo_bar_2[1] = 1.0.into();
    globals.match_[2].value[1] = 2.0;
    globals.loop_[1][1].value[2] = 3.0;
    globals.result.self_[1].value = 4.0;
    globals.last = 5.0;
    assert_eq!([32, 100, 168, 208, 224].map(|offset| float_at(globals.as_bytes(), offset)), [1.0, 2.0, 3.0, 4.0, 5.0]);
    let wide = type_::Permutation { wide: true, result: type_::Result2::of::<2>(), ..narrow }.globals().unwrap();
    assert_eq!(wide.as_bytes().len(), globals.as_bytes().len() + 16);
    assert_eq!((size_of::<type_::PointsElement>(), size_of::<type_::OutElement>()), (16, 16));

    let mut packed = v3d_packed::Globals::default();
    (packed.foo_bar_2.last, packed.foo_bar_3) = (1.0, 2.0);
    assert_eq!([32, 36].map(|offset| float_at(packed.as_bytes(), offset)), [1.0, 2.0]);
    assert_eq!(size_of::<v3d_packed::PointsElement>(), 12);
    assert!(v3d_packed::Permutation {}.module().is_ok() && shaders::runtime_2::Permutation::all().len() == 2);
}
