//! Writes parameters into constant buffers, push constants and specialisation constants.

use std::collections::HashSet;

use super::layout::lanes;
use super::{FailureKind, Number, Param, Params, Problem, Storage};
use crate::diagnostic::suggest;
use crate::reflection::{Reflection, Struct, Type};

/// Lays parameters out as a block's bytes. Every member that the module uses must be among them.
pub fn block_bytes(block: &Struct, params: &Params) -> Result<Vec<u8>, Problem> {
    Filler { params, used: HashSet::new(), blocks: vec![(&block.name, block)] }.block(&block.name, block)
}

/// Fills a module's blocks, and remembers which parameters went into one.
pub(super) struct Filler<'a> {
    params: &'a Params,
    pub(super) used: HashSet<&'a str>,
    blocks: Vec<(&'a str, &'a Struct)>,
}

impl<'a> Filler<'a> {
    pub(super) fn new(params: &'a Params, reflection: &'a Reflection) -> Self {
        let uniform = reflection
            .bindings
            .iter()
            .filter(|binding| binding.kind == crate::reflection::DescriptorKind::UniformBuffer);
        let uniform = uniform.filter_map(|binding| Some((binding.name.as_str(), binding.layout.as_ref()?)));
        Self {
            params,
            used: HashSet::new(),
            blocks: uniform
                .chain(reflection.push_constants.iter().map(|block| (block.name.as_str(), block)))
                .collect(),
        }
    }

    /// Every name that a parameter could have.
    pub(super) fn known(&self) -> impl Iterator<Item = &'a str> {
        self.blocks.iter().flat_map(|(_, block)| &block.members).map(|member| member.name.as_str())
    }

    /// How many blocks use a member of this name. DXC also puts dead copies of push constants into `$Globals`.
    fn claims(&self, name: &str) -> usize {
        self.blocks
            .iter()
            .flat_map(|(_, block)| &block.members)
            .filter(|member| member.used && member.name == name)
            .count()
    }

    fn take(&mut self, name: &str) -> Option<&'a Param> {
        let (key, param) = self.params.get_key_value(name)?;
        self.used.insert(key);
        Some(param)
    }

    /// A member comes from the table named after its block, or else from the parameter of its own name.
    pub(super) fn block(&mut self, name: &str, block: &Struct) -> Result<Vec<u8>, Problem> {
        let mut bytes = vec![0; block.size.next_multiple_of(16) as usize];
        let is_member = self.claims(name) > 0;
        let table = match self.params.get(name) {
            Some(Param::Table(table)) if !is_member => self.take(name).map(|_| table),
            _ => None,
        };
        table.map(|table| only_members(name, table, block)).transpose()?;
        for member in &block.members {
            let param = match table.and_then(|table| table.get(&member.name)) {
                Some(param) => Some(param),
                None if self.params.contains_key(&member.name) && self.claims(&member.name) > 1 => {
                    return Err(Problem::case(format!(
                        "several blocks have a member `{0}`: write `{name} = {{ {0} = … }}`",
                        member.name
                    )));
                }
                None if !member.used && self.claims(&member.name) > 0 => None,
                None => self.take(&member.name),
            };
            match param {
                Some(param) => write(&member.name, &member.ty, param, &mut bytes[member.offset as usize..])?,
                None if member.used => {
                    return Err(Problem::omitted("parameter", &member.name, self.params.keys()));
                }
                None => {}
            }
        }
        Ok(bytes)
    }

    /// Those that the case leaves out keep their defaults.
    pub(super) fn specialization(&mut self, reflection: &Reflection) -> Result<Vec<(u32, Vec<u8>)>, Problem> {
        let mut constants = Vec::new();
        for constant in &reflection.specialization_constants {
            let Some(param) = self.take(&constant.name) else { continue };
            let mut bytes = vec![0; Storage::from(constant.scalar).size()];
            write(&constant.name, &Type::Scalar { scalar: constant.scalar }, param, &mut bytes)?;
            constants.push((constant.id, bytes));
        }
        Ok(constants)
    }
}

fn only_members(path: &str, table: &Params, layout: &Struct) -> Result<(), Problem> {
    let names = || layout.members.iter().map(|member| member.name.as_str());
    match table.keys().find(|key| names().all(|name| name != *key)) {
        Some(key) => Err(Problem::new(
            FailureKind::UnknownParameter,
            format!("`{path}` has no member `{key}`; {}", suggest(key, names()).unwrap_or_default()),
        )),
        None => Ok(()),
    }
}

fn flatten(param: &Param, numbers: &mut Vec<Number>) -> Option<()> {
    match param {
        Param::Number(number) => numbers.push(*number),
        Param::List(items) => items.iter().try_for_each(|item| flatten(item, numbers))?,
        Param::Table(_) => return None,
    }
    Some(())
}

fn write(path: &str, ty: &Type, param: &Param, bytes: &mut [u8]) -> Result<(), Problem> {
    let misfit = || {
        Problem::case(format!(
            "the parameter `{path}` is {ty} in the module, and the case gives something of another shape"
        ))
    };
    match (ty, param) {
        (Type::Struct(layout), Param::Table(table)) => {
            only_members(path, table, layout)?;
            layout.members.iter().try_for_each(|member| {
                let path = format!("{path}.{}", member.name);
                let param =
                    table.get(&member.name).ok_or_else(|| Problem::omitted("parameter", &path, []))?;
                write(&path, &member.ty, param, &mut bytes[member.offset as usize..])
            })
        }
        (Type::Array { element, length, stride }, Param::List(items))
            if items.len() <= length.unwrap_or(0) as usize =>
        {
            items.iter().enumerate().try_for_each(|(at, item)| {
                write(&format!("{path}[{at}]"), element, item, &mut bytes[at * *stride as usize..])
            })
        }
        (Type::Matrix { rows, .. }, Param::List(items))
            if matches!(items.first(), Some(Param::List(_))) && items.len() != *rows as usize =>
        {
            Err(misfit())
        }
        _ => {
            let (lanes, mut numbers) = (lanes(ty, 0), Vec::new());
            flatten(param, &mut numbers).filter(|()| numbers.len() == lanes.len()).ok_or_else(misfit)?;
            let written = lanes
                .iter()
                .zip(numbers)
                .try_for_each(|(lane, number)| lane.storage.write(number, &mut bytes[lane.offset..]));
            written.map_err(|cause| Problem::case(format!("in the parameter `{path}`, {cause}")))
        }
    }
}
