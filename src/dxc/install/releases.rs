//! Microsoft's releases that hlslkit knows, and which of them suit a machine.

use std::env::consts::{ARCH, OS};
use std::fmt;

const DOWNLOADS: &str = "https://github.com/microsoft/DirectXShaderCompiler/releases/download";

/// One of Microsoft's archives.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Release {
    pub(crate) url: String,
    pub(crate) sha256: String,
}

struct Pin {
    tag: &'static str,
    file: &'static str,
    sha256: &'static str,
    /// The oldest glibc with which the release is known to load.
    glibc: Option<Glibc>,
}

/// The newest comes first. The releases between the first two are left out, since they need glibc 2.38 too.
const LINUX_X86_64: [Pin; 3] = [
    Pin {
        tag: "v1.9.2609",
        file: "linux_dxc_2026_09_28.x86_x64.tar.gz",
        sha256: "96faadc7f5c282d2ffda49804beb4c3ee38127bc252b723234e3c5cdf7aa39a1",
        glibc: Some(Glibc(2, 38)),
    },
    Pin {
        tag: "v1.8.2505.1",
        file: "linux_dxc_2025_07_14.x86_64.tar.gz",
        sha256: "f2213da1fc99dc8778c8823078e16ba97c7f80f86a1d4520ab1adf4b462bc48c",
        glibc: Some(Glibc(2, 34)),
    },
    Pin {
        tag: "v1.8.2502",
        file: "linux_dxc_2025_02_20.x86_64.tar.gz",
        sha256: "e0580d90dbf6053a783ddd8d5153285f0606e5deaad17a7a6452f03acdf88c71",
        glibc: Some(Glibc(2, 35)),
    },
];

const WINDOWS: [Pin; 1] = [Pin {
    tag: "v1.9.2609",
    file: "dxc_2026_09_29.zip",
    sha256: "ad31b1fc8443175d204f77a611fdb3ef2ec42759bdc2f1167368de24a4a7e7f1",
    glibc: None,
}];

/// A major and minor version of the GNU C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Glibc(u32, u32);

impl fmt::Display for Glibc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "glibc {}.{}", self.0, self.1)
    }
}

/// Why Microsoft has no release for a machine.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoRelease {
    #[error("Microsoft has no DXC release for {os} on {arch}")]
    Platform { os: &'static str, arch: &'static str },
    #[error("Microsoft's DXC releases need {needed} or later, and this machine has {found}")]
    OldGlibc { needed: Glibc, found: Glibc },
    #[error("Microsoft's DXC releases need glibc, and this hlslkit was built for another C library")]
    NoGlibc,
}

/// What decides which releases load on a machine.
pub(crate) struct Platform {
    os: &'static str,
    arch: &'static str,
    glibc: Option<Glibc>,
}

impl Platform {
    pub(crate) fn current() -> Self {
        Self { os: OS, arch: ARCH, glibc: running_glibc() }
    }

    fn pins(&self) -> Result<&'static [Pin], NoRelease> {
        match (self.os, self.arch) {
            ("linux", "x86_64") => Ok(&LINUX_X86_64),
            ("windows", _) => Ok(&WINDOWS),
            (os, arch) => Err(NoRelease::Platform { os, arch }),
        }
    }

    /// The releases that should load here, the newest first. There is at least one.
    pub(crate) fn releases(&self) -> Result<Vec<Release>, NoRelease> {
        let pins = self.pins()?;
        let mut releases = Vec::new();
        for Pin { tag, file, sha256, glibc } in pins {
            if glibc.is_none() || *glibc <= self.glibc {
                releases.push(Release { url: format!("{DOWNLOADS}/{tag}/{file}"), sha256: (*sha256).into() });
            }
        }
        match (pins.iter().filter_map(|pin| pin.glibc).min(), self.glibc) {
            _ if !releases.is_empty() => Ok(releases),
            (Some(needed), Some(found)) => Err(NoRelease::OldGlibc { needed, found }),
            _ => Err(NoRelease::NoGlibc),
        }
    }

    /// The hash of every release for this system and processor, whichever glibc it needs.
    pub(crate) fn hashes(&self) -> Result<Vec<&'static str>, NoRelease> {
        Ok(self.pins()?.iter().map(|pin| pin.sha256).collect())
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn running_glibc() -> Option<Glibc> {
    // SAFETY: glibc returns a static string that ends with a NUL.
    let version = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) };
    let mut numbers = version.to_str().ok()?.split('.').map(|number| number.parse().ok());
    Some(Glibc(numbers.next()??, numbers.next()??))
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn running_glibc() -> Option<Glibc> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(os: &'static str, arch: &'static str, glibc: Option<Glibc>) -> Result<Vec<String>, String> {
        let releases = Platform { os, arch, glibc }.releases().map_err(|error| error.to_string())?;
        Ok(releases.iter().map(|release| release.url.rsplit('/').nth(1).unwrap().to_owned()).collect())
    }

    #[test]
    fn each_machine_gets_the_releases_that_load_on_it() {
        let linux = |minor| tags("linux", "x86_64", Some(Glibc(2, minor)));
        let (ubuntu_24_04, debian_12, ubuntu_22_04, ubuntu_20_04) = (39, 36, 35, 31);
        assert_eq!(linux(ubuntu_24_04).unwrap(), ["v1.9.2609", "v1.8.2505.1", "v1.8.2502"]);
        assert_eq!(linux(debian_12).unwrap(), ["v1.8.2505.1", "v1.8.2502"]);
        assert_eq!(linux(ubuntu_22_04).unwrap(), ["v1.8.2505.1", "v1.8.2502"]);
        assert_eq!(tags("windows", "aarch64", None).unwrap(), ["v1.9.2609"]);
        assert_eq!(
            linux(ubuntu_20_04).unwrap_err(),
            "Microsoft's DXC releases need glibc 2.34 or later, and this machine has glibc 2.31"
        );
        assert!(tags("linux", "x86_64", None).unwrap_err().ends_with("another C library"));
        assert_eq!(
            tags("macos", "aarch64", None).unwrap_err(),
            "Microsoft has no DXC release for macos on aarch64"
        );
    }

    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[test]
    fn the_running_glibc_is_the_one_that_getconf_names() {
        let named = std::process::Command::new("getconf").arg("GNU_LIBC_VERSION").output().unwrap().stdout;
        assert!(String::from_utf8(named).unwrap().starts_with(&running_glibc().unwrap().to_string()));
    }
}
