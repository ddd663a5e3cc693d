//! Finds the references that supply each shader's cases.

use std::collections::HashMap;
use std::time::Duration;

use super::Reference;
use super::program::ReferenceProgram;
use crate::build::BuildError;
use crate::diagnostic::{Mistake, suggest};
use crate::files::command_line;
use crate::harness::{Options, ValidateError};
use crate::manifest::{Manifest, ReferenceName, Shader};

/// The references of one run. Shaders that name the same command share its process.
pub(crate) struct Suppliers<'a> {
    options: &'a Options<'a>,
    programs: HashMap<&'a [String], ReferenceProgram>,
}

impl<'a> Suppliers<'a> {
    /// Starts the programs that `shaders` name, and checks the names of their built-in references.
    pub(crate) fn start(
        manifest: &Manifest,
        shaders: &[&'a Shader],
        options: &'a Options<'a>,
        time_limit: Duration,
    ) -> Result<Self, ValidateError> {
        let mut suppliers = Self { options, programs: HashMap::new() };
        for shader in shaders {
            match &shader.reference {
                Some((ReferenceName::Program(command), _))
                    if !suppliers.programs.contains_key(&command[..]) =>
                {
                    let program = ReferenceProgram::start(command, manifest.root(), time_limit)
                        .map_err(|cause| ValidateError::Program { command: command_line(command), cause })?;
                    suppliers.programs.insert(command, program);
                }
                Some((ReferenceName::BuiltIn(name), span)) if suppliers.built_in(name).is_none() => {
                    let help = if name.contains([' ', '.']) {
                        let words: Vec<&str> = name.split(' ').collect();
                        Some(format!("a program is an array of words, such as {words:?}"))
                    } else {
                        suggest(name, options.built_in_references.iter().map(|(name, _)| *name))
                    };
                    let mistake =
                        Mistake::new(span.clone(), format!("there is no built-in reference `{name}`"));
                    return Err(BuildError::from(manifest.blame(mistake.help(help))).into());
                }
                _ => {}
            }
        }
        Ok(suppliers)
    }

    fn built_in(&self, name: &str) -> Option<&dyn Reference> {
        let found = self.options.built_in_references.iter().find(|(known, _)| *known == name);
        found.map(|(_, reference)| *reference)
    }

    /// The reference that the manifest names for one of the started shaders, then those from the options.
    pub(crate) fn of(&self, shader: &Shader) -> Vec<&dyn Reference> {
        let mut references: Vec<&dyn Reference> = Vec::new();
        match &shader.reference {
            Some((ReferenceName::Program(command), _)) => references.push(&self.programs[&command[..]]),
            Some((ReferenceName::BuiltIn(name), _)) => references.extend(self.built_in(name)),
            None => {}
        }
        for (name, reference) in &self.options.references {
            if name == shader.name() {
                references.push(*reference);
            }
        }
        references
    }
}
