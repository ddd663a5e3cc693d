//! Damaged copies of good files. Each gives a result or an error that prints, and never a panic.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use hlslkit::harness::{Baseline, read_npy};
use hlslkit::manifest::Tuning;
use hlslkit::{Manifest, Pack};

use super::{for_seeds, pick};
use crate::project::{Project, ROOT, files_below, kernel};

const PIECES: &str =
    "\"|'|'''|[|]|{|}|(|)|=|,|.|:|-|\\|#|##|/*|\n|\r|\t|\0| |é|😀|\u{301}|\u{feff}|nan|true|null|[]|{}|%|!";
const NUMBERS: &str = "0 1 2 3 -1 0.5 1e999 255 65536 2147483648 4294967295 4294967296 9223372036854775807 \
                       -9223372036854775808 18446744073709551615";

fn mutate(random: &mut Rng, good: &[u8]) -> Vec<u8> {
    let mut bytes = good.to_vec();
    for _ in 0..random.u8(1..4) {
        let at = random.usize(..=bytes.len());
        let run = |from: usize, is_in: fn(&u8) -> bool| {
            let start = from + bytes[from..].iter().take_while(|byte| !is_in(byte)).count();
            start..start + bytes[start..].iter().take_while(|byte| is_in(byte)).count()
        };
        let (place, new): (_, Vec<u8>) = match random.u8(..5) {
            0 => (at..bytes.len().min(at + random.usize(..9)), Vec::new()),
            1 => (at..at, pick(random, &PIECES.split('|').collect::<Vec<_>>()).into()),
            2 => (run(at, u8::is_ascii_digit), pick(random, &NUMBERS.split(' ').collect::<Vec<_>>()).into()),
            // A word or a line takes another's place, which mostly keeps the syntax whole.
            _ => {
                let is_in = pick(random, &[u8::is_ascii_alphanumeric, |byte: &u8| *byte != b'\n']);
                (run(at, is_in), bytes[run(random.usize(..=bytes.len()), is_in)].into())
            }
        };
        bytes.splice(place, new);
    }
    bytes
}

/// `read` says whether it took the input. A run that never gets past the first check would show nothing.
fn fuzz(count: u64, mut read: impl FnMut(&mut Rng) -> Result<(), String>) {
    let (mut taken, mut refused) = (0, 0);
    for_seeds(count, |random| match read(random) {
        Ok(()) => taken += 1,
        Err(message) => refused += u64::from(!message.is_empty()),
    });
    assert!(taken.min(refused) > count / 50, "{taken} taken, {refused} refused");
}

fn repository_files(folders: &[&str], extension: &str) -> Vec<Vec<u8>> {
    let mut paths: Vec<_> =
        folders.iter().flat_map(|folder| files_below(&Path::new(ROOT).join(folder))).collect();
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

fn one_mutated(random: &mut Rng, good: &[Vec<u8>]) -> Vec<u8> {
    let at = random.usize(..good.len());
    mutate(random, &good[at])
}

fn built_packs() -> Vec<Vec<u8>> {
    ["resources", "stages", "awkward"]
        .map(|name| Project::copy_of(&format!("tests/kernels/{name}")).pack())
        .into()
}

#[test]
fn manifests() {
    let mut good = repository_files(&["tests/kernels", "hlsl"], "toml");
    good.push(include_bytes!("../../../permutations.toml").into());
    fuzz(2000, |random| {
        let text = String::from_utf8_lossy(&one_mutated(random, &good)).into_owned();
        let manifest = Manifest::parse(&text, "permutations.toml").map_err(|error| error.to_string())?;
        for shader in manifest.shaders() {
            assert!(!shader.settings(pick(random, shader.ids())).entry.is_empty());
        }
        Ok(())
    });
}

#[test]
fn baselines_tunings_and_npy_files() {
    let scratch = Project::new(&[]);
    let file = |random: &mut Rng, good: &[u8]| {
        scratch.write("file", mutate(random, good));
        scratch.path("file")
    };
    fuzz(1000, |random| {
        Baseline::load(file(random, include_bytes!("../../formats/v1.baseline.json")))
            .map(drop)
            .map_err(|error| error.to_string())
    });
    let manifest =
        "[shader.S]\nsource = 's'\ndimensions.UNREAD = 'bool'\ntuning = { ROUNDS = [1, 2], WRONG = [0, 1] }";
    fuzz(1000, |random| {
        let tuning = Tuning::load(file(random, include_bytes!("../../formats/v1.tuning.json")));
        let tuning = tuning.map_err(|error| error.to_string())?;
        Manifest::parse(manifest, "m").unwrap().tuned(&tuning).map(drop).map_err(|error| error.to_string())
    });
    fuzz(2000, |random| {
        let header = mutate(random, b"{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3, 4), }\n");
        scratch.write(
            "file",
            [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], &header, &[1; 48]].concat(),
        );
        let array = read_npy(&scratch.path("file")).map_err(|error| error.to_string())?;
        assert_eq!(array.numbers.len(), array.shape.iter().product::<usize>());
        Ok(())
    });
}

/// Damage under right checksums, in the index or in a reflection, as far as the generated bindings.
#[test]
fn packs() {
    let good = built_packs();
    fuzz(1000, |random| {
        let good = &good[random.usize(..good.len())];
        let (index, mut rest) =
            good[48..].split_at(u32::from_le_bytes(good[12..16].try_into().unwrap()) as usize);
        let mut index: serde_json::Value = serde_json::from_slice(index).unwrap();
        let reflections = index["modules"].as_array().unwrap();
        let victim =
            reflections[random.usize(..reflections.len())]["reflection"].as_u64().filter(|_| random.bool());
        let mut blobs = Vec::new();
        for (at, entry) in (0..).zip(index["blobs"].as_array_mut().unwrap()) {
            let size = entry["size"].as_u64().unwrap() as usize;
            let blob = if victim == Some(at) { mutate(random, &rest[..size]) } else { rest[..size].into() };
            *entry = serde_json::json!({ "size": blob.len(), "blake3": hlslkit::Digest::of(&blob) });
            rest = &rest[size.next_multiple_of(4)..];
            blobs.extend(blob);
            blobs.resize(blobs.len().next_multiple_of(4), 0);
        }
        let index = index.to_string().into_bytes();
        let index = if victim.is_none() { mutate(random, &index) } else { index };
        let bytes = [
            &good[..12],
            &(index.len() as u32).to_le_bytes(),
            blake3::hash(&index).as_bytes(),
            &index,
            &blobs,
        ]
        .concat();
        let pack = Pack::from_bytes(&bytes).map_err(|error| error.to_string())?;
        for (shader, id, module) in pack.permutations() {
            drop((
                pack.get_by_id(shader.name(), id),
                shader.space().values(id).condition(),
                module.reflection(),
            ));
        }
        hlslkit::bindings::generate(&pack, "shaders.bin").map(drop).map_err(|error| error.to_string())
    });
}

#[test]
fn spirv_modules() {
    let packs: Vec<Pack> = built_packs().iter().map(|bytes| Pack::from_bytes(bytes).unwrap()).collect();
    let good: Vec<&[u32]> = packs.iter().flat_map(Pack::modules).map(|module| module.spirv()).collect();
    fuzz(10_000, |random| {
        let mut words = pick(random, &good).to_vec();
        for _ in 0..random.u8(1..4) {
            let at = random.usize(..words.len());
            let choices = [
                0,
                random.u32(..64),
                1 << 31,
                u32::MAX,
                words[at] ^ 1 << random.u8(..32),
                pick(random, &words),
            ];
            words[at] = pick(random, &choices);
        }
        hlslkit::spirv::reflect(&words).map(drop).map_err(|error| error.to_string())
    });
}

/// Through DXC, for our scan of the text, the include guards, and the reading of DXC's messages.
#[test]
fn shader_sources() {
    let good = repository_files(&["tests/dxc-cases/preprocess-roundtrip"], "hlsl");
    let manifest: String =
        (0..50).map(|at| format!("[shader.S{at}]\nsource = '{at}.hlsl'\ndimensions.N = 'bool'\n")).collect();
    for_seeds(4, |random| {
        let project = Project::new(&[("permutations.toml", &manifest)]);
        for at in 0..50 {
            let source =
                format!("#include \"{at}.h\"\n#include \"{at}.H\"\n#line 1 \"{at}.h\"\n").into_bytes();
            // The last is whole, and must build whatever came before it.
            let (header, source) = match at {
                49 => (kernel("N").into(), source),
                _ if random.bool() => (one_mutated(random, &good), source),
                _ => (kernel("N").into(), mutate(random, &source)),
            };
            project.write(format!("{at}.h"), [&b"#pragma once\n"[..], &header].concat());
            project.write(format!("{at}.hlsl"), source);
        }
        let report = project.run(&["build", "--json", "--timeout", "20"]).exits(1).json();
        for failure in report["failures"].as_array().unwrap() {
            assert!(failure["shader"] != "S49" && failure["message"] != "", "{failure}");
        }
    });
}

/// An import that succeeds must write a manifest that loads.
fn import(project: &Project, arguments: &[&str]) -> Result<(), String> {
    let ran = project.run(&[&["import"], arguments, &["--force"]].concat()).never_says("panicked");
    if ran.code != 0 {
        return Err(ran.stderr);
    }
    Manifest::load(project.path("permutations.toml")).unwrap_or_else(|error| panic!("{error}"));
    if ran.stderr.is_empty() { Ok(()) } else { Err(ran.stderr) }
}

#[test]
fn shadermake_configs() {
    let good = b"// A comment\na.hlsl -T {vs,ps} -E {one,two}_main -D N={1,2}{0,5} -D F(X)={X,-X}\n#ifdef ON\n\
        \"a.hlsl\" -T cs -o out/x -s _{lo,hi} -O{1,2}\n#else\n#if 1\na.hlsl -Tcs -s _e {-D A,-D B -m 6_6}\n#endif\n#endif\n";
    let project = Project::new(&[("a.hlsl", "")]);
    fuzz(200, |random| {
        project.write("all.cfg", mutate(random, good));
        import(&project, &["shadermake", "all.cfg", "-D", pick(random, &["ON", "OFF"])])
    });
}

#[test]
fn unreal_plugins() {
    let project = Project::copy_of("tests/unreal-plugin");
    let mut sources = files_below(&project.path("Source"));
    sources.sort();
    fuzz(200, |random| {
        let path = &sources[random.usize(..sources.len())];
        let good = fs::read(path).unwrap();
        project.write(path, mutate(random, &good));
        let result = import(&project, &["unreal", "."]);
        project.write(path, good);
        result
    });
}
