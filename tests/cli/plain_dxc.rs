//! What the `dxc` program does with a command line, on the same library and with none of hlslkit's code.

use std::path::{Path, PathBuf};

/// Where virtual paths lead, in search order. `dxc` has no such thing.
pub type Mounts = [(String, PathBuf)];

struct Files<'a> {
    folder: &'a Path,
    mounts: &'a Mounts,
}

impl hassle_rs::DxcIncludeHandler for Files<'_> {
    fn load_source(&mut self, name: String) -> Option<String> {
        let mounted = self
            .mounts
            .iter()
            .filter_map(|(prefix, folder)| Some(folder.join(name.strip_prefix(prefix)?.strip_prefix('/')?)));
        let bytes = mounted.chain([self.folder.join(&name)]).find_map(|path| std::fs::read(path).ok())?;
        Some(String::from_utf8_lossy(&bytes).into())
    }
}

pub struct PlainDxc {
    compiler: hassle_rs::DxcCompiler,
    library: hassle_rs::DxcLibrary,
}

impl PlainDxc {
    pub fn load(library: &Path) -> Self {
        // DXC does not survive being unloaded while another thread uses it.
        let dxc = Box::leak(Box::new(hassle_rs::Dxc::new(Some(library.into())).unwrap()));
        Self { compiler: dxc.create_compiler().unwrap(), library: dxc.create_library().unwrap() }
    }

    /// Compiles as if run in `folder`.
    pub fn compile(&self, arguments: &[&str], folder: &Path, mounts: &Mounts) -> Vec<u8> {
        use hassle_rs::DxcIncludeHandler;
        let ["-T", profile, "-E", entry, options @ .., source] = arguments else {
            panic!("unexpected command line {arguments:?}")
        };
        let mut files = Files { folder, mounts };
        let text = files.load_source(source.to_string()).expect("the source exists");
        let blob = self.library.create_blob_with_encoding_from_str(&text).unwrap();
        match self.compiler.compile(&blob, source, entry, profile, options, Some(&mut files), &[]) {
            Ok(result) => result.get_result().unwrap().to_vec(),
            Err((result, _)) => panic!(
                "{}",
                self.library.get_blob_as_string(&result.get_error_buffer().unwrap().into()).unwrap()
            ),
        }
    }
}
