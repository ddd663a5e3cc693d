//! Damaged copies of good files. Each gives a result or an error that prints, and never a panic.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use hlslkit::harness::{Baseline, read_npy};
use hlslkit::manifest::Tuning;
use hlslkit::{Manifest, Pack};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::seeded::{check, count};
use crate::project::{Project, ROOT, files_below, kernel};

const PIECES: &str =
    "\"|'|'''|[|]|{|}|(|)|=|,|.|:|-|\\|#|##|/*|\n|\r|\t|\0| |é|😀|\u{301}|\u{feff}|nan|true|null|[]|{}|%|!";
const NUMBERS: &str = "0 1 2 3 -1 0.5 1e999 255 65536 2147483648 4294967295 4294967296 9223372036854775807 \
                       -9223372036854775808 18446744073709551615";

/// One change to a file, at some place in it.
#[derive(Clone, Debug)]
enum Edit {
    Delete {
        length: usize,
    },
    Insert(&'static str),
    ReplaceNumber(&'static str),
    /// Another word or line of the file takes this one's place, which mostly keeps the syntax whole.
    CopyOver {
        from: Index,
        whole_line: bool,
    },
}

type Edits = Vec<(Index, Edit)>;

fn edits() -> impl Strategy<Value = Edits> {
    let edit = prop_oneof![
        1 => (0..9usize).prop_map(|length| Edit::Delete { length }),
        1 => select(PIECES.split('|').collect::<Vec<_>>()).prop_map(Edit::Insert),
        1 => select(NUMBERS.split(' ').collect::<Vec<_>>()).prop_map(Edit::ReplaceNumber),
        2 => any::<(Index, bool)>().prop_map(|(from, whole_line)| Edit::CopyOver { from, whole_line }),
    ];
    vec((any::<Index>(), edit), 1..4)
}

fn mutate(good: &[u8], edits: &Edits) -> Vec<u8> {
    let mut bytes = good.to_vec();
    for (place, edit) in edits {
        let at = place.index(bytes.len() + 1);
        let next_run = |from: usize, is_in: fn(&u8) -> bool| {
            let start = from + bytes[from..].iter().take_while(|byte| !is_in(byte)).count();
            start..start + bytes[start..].iter().take_while(|byte| is_in(byte)).count()
        };
        let (old, new): (_, Vec<u8>) = match *edit {
            Edit::Delete { length } => (at..bytes.len().min(at + length), Vec::new()),
            Edit::Insert(piece) => (at..at, piece.into()),
            Edit::ReplaceNumber(number) => (next_run(at, u8::is_ascii_digit), number.into()),
            Edit::CopyOver { from, whole_line } => {
                let is_in = if whole_line { |byte: &u8| *byte != b'\n' } else { u8::is_ascii_alphanumeric };
                (next_run(at, is_in), bytes[next_run(from.index(bytes.len() + 1), is_in)].into())
            }
        };
        bytes.splice(old, new);
    }
    bytes
}

/// `read` must both take and refuse a fair share of the inputs, or the run would show nothing.
#[track_caller]
fn fuzz<S: Strategy>(cases: u32, inputs: S, read: impl Fn(S::Value) -> Result<(), String>) {
    let refused = Cell::new(0);
    let taken = count(cases, inputs, |input| {
        let Err(message) = read(input) else { return true };
        refused.set(refused.get() + u32::from(!message.is_empty()));
        false
    });
    assert!(taken.min(refused.get()) > cases / 50, "{taken} taken, {} refused", refused.get());
}

fn repository_files(folders: &[&str], extension: &str) -> Vec<Vec<u8>> {
    let mut paths: Vec<_> =
        folders.iter().flat_map(|folder| files_below(&Path::new(ROOT).join(folder))).collect();
    paths.retain(|path| path.extension().is_some_and(|own| own == extension));
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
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
    fuzz(2000, (any::<(Index, Index)>(), edits()), |((file, permutation), edits)| {
        let text = String::from_utf8_lossy(&mutate(file.get::<Vec<u8>>(&good), &edits)).into_owned();
        let manifest = Manifest::parse(&text, "permutations.toml").map_err(|error| error.to_string())?;
        for shader in manifest.shaders() {
            assert!(!shader.settings(*permutation.get(shader.ids())).entry.is_empty());
        }
        Ok(())
    });
}

#[test]
fn baselines_tunings_and_npy_files() {
    let scratch = Project::new(&[]);
    let file = |good: &[u8], edits: &Edits| {
        scratch.write("file", mutate(good, edits));
        scratch.path("file")
    };
    fuzz(1000, edits(), |edits| {
        Baseline::load(file(include_bytes!("../../formats/v1.baseline.json"), &edits))
            .map(drop)
            .map_err(|error| error.to_string())
    });
    let manifest =
        "[shader.S]\nsource = 's'\ndimensions.UNREAD = 'bool'\ntuning = { ROUNDS = [1, 2], WRONG = [0, 1] }";
    fuzz(1000, edits(), |edits| {
        let tuning = Tuning::load(file(include_bytes!("../../formats/v1.tuning.json"), &edits));
        let tuning = tuning.map_err(|error| error.to_string())?;
        Manifest::parse(manifest, "m").unwrap().tuned(&tuning).map(drop).map_err(|error| error.to_string())
    });
    fuzz(2000, edits(), |edits| {
        let header = mutate(b"{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3, 4), }\n", &edits);
        scratch.write(
            "file",
            [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], &header, &[1; 48]].concat(),
        );
        let array = read_npy(&scratch.path("file")).map_err(|error| error.to_string())?;
        assert_eq!(array.numbers.len(), array.shape.iter().product::<usize>());
        Ok(())
    });
}

/// Edits the reflection of one module, or else the index, and then makes every checksum right.
fn damage_pack(good: &[u8], module: Option<Index>, edits: &Edits) -> Vec<u8> {
    let (index, mut rest) =
        good[48..].split_at(u32::from_le_bytes(good[12..16].try_into().unwrap()) as usize);
    let mut index: serde_json::Value = serde_json::from_slice(index).unwrap();
    let victim =
        module.and_then(|module| module.get(index["modules"].as_array().unwrap())["reflection"].as_u64());
    let mut blobs = Vec::new();
    for (number, entry) in (0..).zip(index["blobs"].as_array_mut().unwrap()) {
        let size = entry["size"].as_u64().unwrap() as usize;
        let blob = if victim == Some(number) { mutate(&rest[..size], edits) } else { rest[..size].into() };
        *entry = serde_json::json!({ "size": blob.len(), "blake3": hlslkit::Digest::of(&blob) });
        rest = &rest[size.next_multiple_of(4)..];
        blobs.extend(blob);
        blobs.resize(blobs.len().next_multiple_of(4), 0);
    }
    let index = index.to_string().into_bytes();
    let index = if victim.is_none() { mutate(&index, edits) } else { index };
    [&good[..12], &(index.len() as u32).to_le_bytes(), blake3::hash(&index).as_bytes(), &index, &blobs]
        .concat()
}

/// A damaged pack that opens is used as far as the generated bindings.
#[test]
fn packs() {
    let good = built_packs();
    fuzz(1000, (any::<(Index, Option<Index>)>(), edits()), |((file, module), edits)| {
        let bytes = damage_pack(file.get::<Vec<u8>>(&good), module, &edits);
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
    // Each edit is a place, a way to choose the new word, a small number, and another place.
    let edits = vec((any::<Index>(), 0..6usize, 0..64u32, any::<Index>()), 1..4);
    fuzz(10_000, (any::<Index>(), edits), |(module, edits)| {
        let mut words = module.get(&good).to_vec();
        for (place, way, number, other) in edits {
            let at = place.index(words.len());
            words[at] =
                [0, number, 1 << 31, u32::MAX, words[at] ^ 1 << (number % 32), *other.get(&words)][way];
        }
        hlslkit::spirv::reflect(&words).map(drop).map_err(|error| error.to_string())
    });
}

/// These go through DXC, and test our scan of the text, the include guards, and the reading of DXC's messages.
#[test]
fn shader_sources() {
    let good = repository_files(&["tests/dxc-cases/preprocess-roundtrip"], "hlsl");
    let manifest: String =
        (0..50).map(|at| format!("[shader.S{at}]\nsource = '{at}.hlsl'\ndimensions.N = 'bool'\n")).collect();
    // Each shader gets a damaged copy of one of the good files as its header, or else a damaged main file.
    check(4, vec((any::<Option<Index>>(), edits()), 49), |damage| {
        let project = Project::new(&[("permutations.toml", &manifest)]);
        for at in 0..50 {
            let source =
                format!("#include \"{at}.h\"\n#include \"{at}.H\"\n#line 1 \"{at}.h\"\n").into_bytes();
            // The last shader is whole, and must build whatever came before it.
            let (header, source) = match damage.get(at) {
                None => (kernel("N").into(), source),
                Some((Some(file), edits)) => (mutate(file.get::<Vec<u8>>(&good), edits), source),
                Some((None, edits)) => (kernel("N").into(), mutate(&source, edits)),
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
    fuzz(200, (edits(), select(&["ON", "OFF"][..])), |(edits, define)| {
        project.write("all.cfg", mutate(good, &edits));
        import(&project, &["shadermake", "all.cfg", "-D", define])
    });
}

#[test]
fn unreal_plugins() {
    let project = Project::copy_of("tests/unreal-plugin");
    let mut sources = files_below(&project.path("Source"));
    sources.sort();
    let good: Vec<Vec<u8>> = sources.iter().map(|path| fs::read(path).unwrap()).collect();
    fuzz(200, (0..sources.len(), edits()), |(victim, edits)| {
        // Every file is written again, since a failing case that is being shrunk leaves its damage behind.
        for (number, (path, good)) in sources.iter().zip(&good).enumerate() {
            project.write(path, if number == victim { mutate(good, &edits) } else { good.clone() });
        }
        import(&project, &["unreal", "."])
    });
}
