//! What the commands write, and what they leave alone.

mod depfile;
mod guard;
mod stale;

use std::collections::BTreeMap;

use crate::project::{Project, files_below};

/// The files below a folder of the project, by their paths from that folder.
fn contents(project: &Project, folder: &str) -> BTreeMap<String, Vec<u8>> {
    let folder = project.path(folder);
    let mut contents = BTreeMap::new();
    for file in files_below(&folder) {
        let name = file.strip_prefix(&folder).unwrap().to_str().unwrap().replace('\\', "/");
        contents.insert(name, std::fs::read(&file).unwrap());
    }
    contents
}
