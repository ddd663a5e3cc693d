use hlslkit::pack::PackError;
use hlslkit::{Pack, Value};

use crate::project::{Project, kernel};

/// What users have stored. It must open in every later release, so it is never regenerated.
const VERSION_1: &[u8] = include_bytes!("../formats/v1.pack");

#[test]
fn a_version_1_pack_opens_whole() {
    let pack = Pack::from_bytes(VERSION_1).unwrap();
    assert_eq!(pack.shader("Scale").unwrap().ids(), [0, 1, 2]);
    let module = pack.get("Scale", &[("OP", "Neg".into()), ("HAS_BIAS", false.into())]).unwrap();
    assert_eq!(module.spirv()[0], 0x0723_0203);
    let reflection = module.reflection().unwrap();
    assert_eq!(reflection.entry_points[0].group_size, Some([64, 1, 1]));
    assert_eq!(reflection.binding("$Globals").unwrap().layout.as_ref().unwrap().members[1].name, "Gain");
}

#[test]
fn a_version_1_shard_with_translations_opens_whole() {
    let shard = Pack::open_partial(format!("{}/tests/formats/v1.shard.pack", crate::project::ROOT)).unwrap();
    assert_eq!(shard.part().unwrap().shard.to_string(), "1/1");
    let pack = Pack::merge(&[("only".into(), shard)]).unwrap();
    let module = pack.get("Scale", &[("OP", "Neg".into()), ("HAS_BIAS", false.into())]).unwrap();
    let interfaces: Vec<_> =
        module.translations().iter().map(|translation| translation.interface().unwrap()).collect();
    assert!(pack.is_complete() && module.translations()[0].text().unwrap().contains("@compute"));
    assert_eq!(interfaces[0].limits["maxStorageBuffersPerShaderStage"], 2);
    assert_eq!(interfaces[1].sizes_buffer.as_ref().unwrap().buffers, ["Input", "Output"]);
    assert_eq!(interfaces[3].binding("$Globals").unwrap().offsets["Gain"], 4);
}

#[test]
fn lookups_say_what_is_wrong() {
    let pack = Pack::from_bytes(VERSION_1).unwrap();
    let error = |shader, values: &[(&str, Value)]| pack.get(shader, values).unwrap_err().to_string();
    assert_eq!(
        error("Scale", &[("HAS_BIAS", true.into()), ("OP", "Neg".into())]),
        "the pack has no `Scale` with HAS_BIAS=true OP=Neg"
    );
    assert_eq!(error("Scale", &[("HAS_BIAS", true.into())]), "`OP` needs a value");
    assert_eq!(error("scale", &[]), "the pack has no shader `scale`");
    assert!(pack.get_by_id("Scale", u32::MAX).is_err());
}

#[test]
fn any_damage_is_an_error() {
    for at in 0..VERSION_1.len() {
        let mut flipped = VERSION_1.to_vec();
        flipped[at] ^= 1 << (at % 8);
        assert!(Pack::from_bytes(&flipped).is_err(), "a flip at {at}");
        assert!(Pack::from_bytes(&VERSION_1[..at]).is_err(), "a cut at {at}");
    }
    assert!(Pack::from_bytes(&[VERSION_1, &[0]].concat()).is_err());
    assert!(matches!(Pack::from_bytes(&[&VERSION_1[..8], &[2, 0, 0, 0]].concat()), Err(PackError::Newer(2))));
}

#[test]
fn an_index_that_lies_under_a_right_checksum_never_panics() {
    let end = 48 + u32::from_le_bytes(VERSION_1[12..16].try_into().unwrap()) as usize;
    let mut refused = 0;
    for (at, digit) in (48..end).flat_map(|at| [(at, b'0'), (at, b'9')]) {
        let mut bytes = VERSION_1.to_vec();
        bytes[at] = digit;
        let checksum = blake3::hash(&bytes[48..end]);
        bytes[16..48].copy_from_slice(checksum.as_bytes());
        match Pack::from_bytes(&bytes) {
            Ok(pack) => {
                for (shader, id, module) in pack.permutations() {
                    drop((shader.space().values(id).to_string(), module.reflection()));
                }
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > end);
}

#[test]
fn equal_modules_are_stored_once() {
    let pack = Pack::from_bytes(
        &Project::single("dimensions = { N = [1, 2], UNREAD = { min = 1, max = 500 } }", &kernel("N")).pack(),
    )
    .unwrap();
    assert_eq!((pack.permutations().count(), pack.modules().len()), (1000, 2));
}

#[test]
fn a_long_range_is_looked_up_and_adds_nothing_to_the_bindings() {
    let project =
        Project::single("dimensions.A = { min = 1, max = 1000000 }\nwhere = 'A <= 3'", &kernel("A"));
    let pack = Pack::from_bytes(&project.pack()).unwrap();
    let get = |value: u32| pack.get("S", &[("A", value.into())]).map_err(|error| error.to_string());
    assert!(get(3).unwrap().spirv().contains(&3f32.to_bits()));
    assert_eq!(get(1_000_000).unwrap_err(), "the pack has no `S` with A=1000000");
    assert_eq!(get(1_000_001).unwrap_err(), "`A` has no value 1000001");
    let bindings = hlslkit::bindings::generate(&pack, "shaders.bin").unwrap();
    assert!(bindings.rust.contains(r#"A, "A", 1000000, [(1, 1000000)]"#));
}

#[test]
fn a_stored_pack_is_written_back_byte_for_byte() {
    for name in ["v1.pack", "v1.shard.pack", "v1.awkward.pack"] {
        let path = format!("{}/tests/formats/{name}", crate::project::ROOT);
        let mut written = Vec::new();
        Pack::open_partial(&path).unwrap().write(&mut written).unwrap();
        assert!(written == std::fs::read(path).unwrap(), "{name}");
    }
}
