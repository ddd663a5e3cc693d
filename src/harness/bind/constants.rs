//! Writes parameters into constant buffers, push constants and specialisation constants.

use std::collections::HashSet;

use super::layout::components_of;
use crate::diagnostic::suggest;
use crate::harness::{FailureKind, Number, Param, Params, Problem, Storage};
use crate::reflection::{DescriptorKind, Reflection, Struct, Type};

/// Lays parameters out as a block's bytes. Every member that the module uses must be among them.
pub fn block_bytes(block: &Struct, params: &Params) -> Result<Vec<u8>, Problem> {
    BlockWriter { params, used: HashSet::new(), blocks: vec![block] }.block(&block.name, block)
}

/// Fills a module's blocks, and remembers which parameters went into one.
pub(super) struct BlockWriter<'a> {
    params: &'a Params,
    used: HashSet<&'a str>,
    blocks: Vec<&'a Struct>,
}

impl<'a> BlockWriter<'a> {
    pub(super) fn new(params: &'a Params, reflection: &'a Reflection) -> Self {
        let mut blocks = Vec::new();
        for binding in &reflection.bindings {
            if let (DescriptorKind::UniformBuffer, Some(block)) = (binding.kind, &binding.layout) {
                blocks.push(block);
            }
        }
        blocks.extend(&reflection.push_constants);
        Self { params, used: HashSet::new(), blocks }
    }

    /// Every name that a parameter could have.
    pub(super) fn member_names(&self) -> impl Iterator<Item = &'a str> {
        self.blocks.iter().flat_map(|block| &block.members).map(|member| member.name.as_str())
    }

    /// The parameters that went into nothing.
    pub(super) fn unused_params(&self) -> impl Iterator<Item = &'a String> {
        self.params.keys().filter(|name| !self.used.contains(name.as_str()))
    }

    /// How many blocks use a member of this name. DXC also puts dead copies of push constants into `$Globals`.
    fn blocks_using(&self, name: &str) -> usize {
        self.blocks
            .iter()
            .flat_map(|block| &block.members)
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
        let is_member = self.blocks_using(name) > 0;
        let table = match self.params.get(name) {
            Some(Param::Table(table)) if !is_member => self.take(name).map(|_| table),
            _ => None,
        };
        if let Some(table) = table {
            reject_unknown_members(name, table, block)?;
        }
        for member in &block.members {
            let param = match table.and_then(|table| table.get(&member.name)) {
                Some(param) => Some(param),
                None if self.params.contains_key(&member.name) && self.blocks_using(&member.name) > 1 => {
                    return Err(Problem::case(format!(
                        "several blocks have a member `{0}`: write `{name} = {{ {0} = … }}`",
                        member.name
                    )));
                }
                None if !member.used && self.blocks_using(&member.name) > 0 => None,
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

    /// The specialisation constants that the case sets, by id. The others keep their defaults.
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

fn reject_unknown_members(path: &str, table: &Params, layout: &Struct) -> Result<(), Problem> {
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
        Param::List(items) => {
            for item in items {
                flatten(item, numbers)?;
            }
        }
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
            reject_unknown_members(path, table, layout)?;
            for member in &layout.members {
                let path = format!("{path}.{}", member.name);
                let param =
                    table.get(&member.name).ok_or_else(|| Problem::omitted("parameter", &path, []))?;
                write(&path, &member.ty, param, &mut bytes[member.offset as usize..])?;
            }
        }
        (Type::Array { element, length, stride }, Param::List(items))
            if items.len() <= length.unwrap_or(0) as usize =>
        {
            for (index, item) in items.iter().enumerate() {
                write(&format!("{path}[{index}]"), element, item, &mut bytes[index * *stride as usize..])?;
            }
        }
        (Type::Matrix { rows, .. }, Param::List(items))
            if matches!(items.first(), Some(Param::List(_))) && items.len() != *rows as usize =>
        {
            return Err(misfit());
        }
        _ => {
            let (components, mut numbers) = (components_of(ty), Vec::new());
            if flatten(param, &mut numbers).is_none() || numbers.len() != components.len() {
                return Err(misfit());
            }
            for (component, number) in components.iter().zip(numbers) {
                let written = component.storage.write(number, &mut bytes[component.offset..]);
                written.map_err(|cause| Problem::case(format!("in the parameter `{path}`, {cause}")))?;
            }
        }
    }
    Ok(())
}
