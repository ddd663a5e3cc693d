//! Reflects DXIL from the tables that head its disassembly. Only a worker may use this.

use std::collections::{BTreeMap, HashMap};

use super::Invocation;
use super::compiler::Compiler;
use crate::Target;
use crate::reflection::DescriptorKind;
use crate::target::{Interface, Resource};

/// Where a container keeps the hash that signs it.
const HASH: std::ops::Range<usize> = 4..20;

/// A buffer's size or stride, and its members' offsets.
type Layout = (u32, BTreeMap<String, u32>);

pub(super) fn reflect(compiler: &Compiler, container: &[u8], invocation: &Invocation) -> Option<Interface> {
    let listing = compiler.disassemble(container).ok()?;
    let lines: Vec<&str> = listing.lines().map_while(|line| Some(line.strip_prefix(';')?.trim())).collect();

    let group_size = lines.iter().find_map(|line| {
        let sides = line.strip_prefix("NumThreads=(")?.trim_end_matches(')').split(',');
        sides.map(|side| side.parse().ok()).collect::<Option<Vec<u32>>>()?.try_into().ok()
    });
    let mut layouts = layouts(&lines);
    let table = lines.iter().skip_while(|line| **line != "Resource Bindings:").skip(4);
    let bindings = table.take_while(|row| !row.is_empty()).map(|row| {
        let mut resource = resource(row)?;
        if let Some((size, offsets)) = layouts.remove(resource.name.as_str()) {
            (resource.size, resource.offsets) = (Some(size), offsets);
        }
        Some(resource)
    });
    Some(Interface {
        version: Some(invocation.profile.clone()),
        bindings: bindings.collect::<Option<_>>()?,
        signed: Some(container.get(HASH)?.iter().any(|byte| *byte != 0)),
        ..Interface::new(Target::Dxil, invocation.entry.clone(), group_size)
    })
}

/// A row of name, type, format, dimension, id, register and count. Wide columns run together.
fn resource(row: &str) -> Option<Resource> {
    let row = row.replace("unbounded", " unbounded");
    let columns: Vec<&str> = row.split_whitespace().collect();
    let &[name, class, ref shape @ .., register, count] = &columns[..] else { return None };
    let has = |words: &[&str]| shape.iter().any(|column| words.iter().any(|word| column.starts_with(word)));
    let writable = class == "UAV";
    let kind = match class {
        "cbuffer" => DescriptorKind::UniformBuffer,
        "sampler" => DescriptorKind::Sampler,
        _ if has(&["ras"]) => DescriptorKind::AccelerationStructure,
        _ if has(&["struct", "byte", "tbuffer"]) || class == "tbuffer" => DescriptorKind::StorageBuffer,
        _ if has(&["buf"]) && writable => DescriptorKind::StorageTexelBuffer,
        _ if has(&["buf"]) => DescriptorKind::UniformTexelBuffer,
        _ if writable => DescriptorKind::StorageImage,
        _ => DescriptorKind::SampledImage,
    };
    let (register, space) = register.split_once(",space").unwrap_or((register, "0"));
    // A library's resources may have no register yet.
    let number = register.rsplit(char::is_alphabetic).next()?.parse().unwrap_or(u32::MAX);
    Some(Resource {
        count: count.parse().ok(),
        ..Resource::new(name, kind, (space.parse().ok()?, number), writable)
    })
}

fn layouts<'a>(lines: &[&'a str]) -> HashMap<&'a str, Layout> {
    let mut layouts = HashMap::new();
    let mut buffer = "";
    // The members of each struct that is open.
    let mut open: Vec<BTreeMap<String, u32>> = Vec::new();
    for line in lines {
        let titles = ["cbuffer ", "tbuffer ", "Resource bind info for "];
        if let Some(name) = titles.iter().find_map(|title| line.strip_prefix(title)) {
            (buffer, open) = (name.split('[').next().unwrap_or(name), Vec::new());
        }
        open.extend((*line == "{").then(BTreeMap::new));
        let Some((declaration, numbers)) = line.split_once("; Offset:") else { continue };
        let mut numbers = numbers.split_whitespace().filter_map(|word| word.parse().ok());
        let (offset, size) = (numbers.next().unwrap_or(0), numbers.next());
        let inner = declaration.starts_with('}').then(|| open.pop()).flatten().unwrap_or_default();
        let name = declaration
            .split(['[', ';', ':'])
            .next()
            .and_then(|head| head.split_whitespace().last())
            .unwrap_or_default();
        match (size, open.last_mut()) {
            // A `ConstantBuffer<T>` shows as one member under its own name.
            (Some(size), _) => {
                let bare = |(path, offset): (String, u32)| {
                    (path.strip_prefix(&format!("{buffer}.")).map_or(path.clone(), String::from), offset)
                };
                layouts.insert(buffer, (size, inner.into_iter().map(bare).collect()));
            }
            (None, Some(outer)) if inner.is_empty() => _ = outer.insert(name.into(), offset),
            (None, Some(outer)) => {
                outer.extend(inner.into_iter().map(|(path, offset)| (format!("{name}.{path}"), offset)))
            }
            (None, None) => {}
        }
    }
    layouts
}
