/// A compiled shader. Permutations that come to the same code share its words.
#[derive(Clone, Copy, Debug)]
pub struct Module {
    /// The code, ready for `vkCreateShaderModule`.
    pub spirv: &'static [u32],
    /// The entry point. For a library, the first.
    pub entry_point: &'static ::core::ffi::CStr,
    /// Its stage, as the value of a `VkShaderStageFlagBits`.
    pub stage: u32,
    /// Threads in a group, for the stages that have groups.
    pub group_size: Option<[u32; 3]>,
    /// Its descriptors, by set and binding.
    pub bindings: &'static [Binding],
    /// The bytes of push constants that it takes.
    pub push_constants_size: u32,
    /// Its specialisation constants, each with its id.
    pub specialization_constants: &'static [(&'static str, u32)],
    /// The SPIR-V capabilities that the device must support.
    pub capabilities: &'static [&'static str],
    /// The SPIR-V extensions that the device must support.
    pub extensions: &'static [&'static str],
}

impl Module {
    /// The descriptor with this HLSL name. Loose globals are in `$Globals`.
    #[must_use]
    pub fn binding(&self, name: &str) -> Option<&'static Binding> {
        self.bindings.iter().find(|binding| binding.name == name)
    }
}

/// One descriptor, or an array of them.
#[derive(Debug)]
pub struct Binding {
    /// The HLSL name.
    pub name: &'static str,
    /// The descriptor set.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
    /// The value of its `VkDescriptorType`.
    pub descriptor_type: i32,
    /// How many descriptors. `None` is an unbounded array.
    pub count: Option<u32>,
    /// Whether the shader may write to it.
    pub writable: bool,
    /// SPIR-V's name for the format that a view must have, such as `R32f`.
    pub format: Option<&'static str>,
}

/// A shader in WGSL, Metal, GLSL or DXIL.
#[derive(Clone, Copy, Debug)]
pub struct Translation {
    /// The code as its file holds it.
    pub code: &'static [u8],
    /// The name to give the API.
    pub entry_point: &'static str,
    /// Threads in a group, for the stages that have groups.
    pub group_size: Option<[u32; 3]>,
    /// What the code uses, under the numbers that it has on this target.
    pub bindings: &'static [Resource],
    /// The least value of each limit that bears on it, under WebGPU's names.
    pub limits: &'static [(&'static str, u32)],
    /// For WGSL, the optional features that it needs.
    pub features: &'static [&'static str],
    /// For Metal, the index of a buffer that must hold the size in bytes of each of these, as a `u32`.
    pub sizes_buffer: Option<(u32, &'static [&'static str])>,
    /// For Metal, the bytes to give `setThreadgroupMemoryLength`, by index.
    pub threadgroup_memory: &'static [u32],
}

impl Translation {
    /// The code. For DXIL it is empty.
    #[must_use]
    pub fn text(&self) -> &'static str {
        ::core::str::from_utf8(self.code).ok().filter(|text| !text.starts_with("DXBC")).unwrap_or_default()
    }

    /// The resource with this HLSL name. Loose globals are in `$Globals`.
    #[must_use]
    pub fn binding(&self, name: &str) -> Option<&'static Resource> {
        self.bindings.iter().find(|binding| binding.name == name)
    }

    /// One of `limits`, or 0.
    #[must_use]
    pub fn limit(&self, name: &str) -> u32 {
        self.limits.iter().find(|limit| limit.0 == name).map_or(0, |limit| limit.1)
    }

    /// `words` start with the number of bytes after them.
    pub(super) fn with_code(self, words: &'static [u32]) -> Self {
        Self { code: &Plain::slice_as_bytes(&words[1..])[..words[0] as usize], ..self }
    }
}

/// A buffer, a texture or a sampler of a [`Translation`], or an array of them.
#[derive(Debug)]
pub struct Resource {
    /// The HLSL name.
    pub name: &'static str,
    /// WGSL's group or DXIL's space.
    pub set: u32,
    /// WGSL's binding, DXIL's register, or the index among Metal's or GLSL's bindings of its kind.
    pub binding: u32,
    /// Its kind, as the value of a `VkDescriptorType`.
    pub descriptor_type: i32,
    /// `None` is an unbounded array.
    pub count: Option<u32>,
    /// Whether it is declared as readable.
    pub readable: bool,
    /// Whether it is declared as writable.
    pub writable: bool,
    /// Whether it is a comparison sampler, or the depth texture of one.
    pub comparison: bool,
    /// The fewest bytes to bind, which for a structured or typed buffer is the stride.
    pub size: Option<u32>,
    /// SPIR-V's name for the format that a storage texture must have.
    pub format: Option<&'static str>,
    /// For GLSL, the sampler to bind at this texture's unit.
    pub sampler: Option<&'static str>,
}

/// A combination that the manifest's `where` excludes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Excluded {
    /// The shader's name.
    pub shader: &'static str,
    /// The combination's id.
    pub id: u32,
}

impl ::core::fmt::Display for Excluded {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        write!(f, "the manifest excludes permutation {} of `{}`", self.id, self.shader)
    }
}

impl ::core::error::Error for Excluded {}

/// A number that is not among a dimension's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfRange {
    /// The dimension's name.
    pub dimension: &'static str,
    /// The number.
    pub value: i64,
}

impl ::core::fmt::Display for OutOfRange {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        write!(f, "`{}` has no value {}", self.dimension, self.value)
    }
}

impl ::core::error::Error for OutOfRange {}

/// A type that is laid out as a shader expects it.
///
/// # Safety
///
/// It has no implicit padding, and every bit pattern is valid.
pub unsafe trait Plain: Copy {
    /// All bits zero.
    // SAFETY: every bit pattern is valid.
    const ZERO: Self = unsafe { ::core::mem::zeroed() };

    /// Its bytes.
    fn as_bytes(&self) -> &[u8] {
        Self::slice_as_bytes(::core::slice::from_ref(self))
    }

    /// The bytes of several.
    fn slice_as_bytes(values: &[Self]) -> &[u8] {
        // Evaluating it runs the checks that `Padded` keeps there.
        let _: Self = Self::ZERO;
        // SAFETY: without padding, every byte is initialised.
        unsafe { ::core::slice::from_raw_parts(values.as_ptr().cast(), ::core::mem::size_of_val(values)) }
    }
}

macro_rules! plain_numbers {
    ($($number:ty),*) => {$(
        // SAFETY: it is a number.
        unsafe impl Plain for $number {}
    )*};
}
plain_numbers!(i8, u8, i16, u16, i32, u32, i64, u64, Half, f32, f64);

// SAFETY: an array adds no padding.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// The bits of a 16-bit float.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Half(pub u16);

/// An element of an array whose stride leaves a gap of `GAP` bytes. Make one with `into()`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Padded<T, const GAP: usize> {
    /// The element.
    pub value: T,
    gap: [u8; GAP],
}

impl<T, const GAP: usize> From<T> for Padded<T, GAP> {
    fn from(value: T) -> Self {
        Self { value, gap: [0; GAP] }
    }
}

// SAFETY: `ZERO` and the byte views do not compile for a gap that leaves implicit padding.
unsafe impl<T: Plain, const GAP: usize> Plain for Padded<T, GAP> {
    const ZERO: Self = {
        assert!(::core::mem::size_of::<Self>() == ::core::mem::size_of::<T>() + GAP);
        Self { value: T::ZERO, gap: [0; GAP] }
    };
}

/// An array whose last gap holds the next member, as under `-fvk-use-dx-layout`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Tight<Head, Last> {
    /// All elements but the last.
    pub head: Head,
    /// The last element.
    pub last: Last,
}

/// The type of a dimension.
pub trait Choice: Copy {
    /// How many values it has.
    const COUNT: u32;

    /// Where this value stands among them.
    fn index(self) -> u32;

    /// The value at `index` modulo `COUNT`.
    fn from_index(index: u32) -> Self;

    /// Every value, in the manifest's order.
    #[must_use]
    fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self::from_index)
    }
}

impl Choice for bool {
    const COUNT: u32 = 2;

    fn index(self) -> u32 {
        self.into()
    }

    fn from_index(index: u32) -> Self {
        index % 2 == 1
    }
}

/// The values of an integer dimension, as runs of consecutive numbers: the first of each, and the last.
pub(super) struct Runs(pub(super) &'static [(i64, i64)]);

impl Runs {
    pub(super) const fn index(&self, value: i64) -> Option<u32> {
        let (mut runs, mut before) = (self.0, 0);
        while let &[(first, last), ref rest @ ..] = runs {
            if first <= value && value <= last {
                return Some((before + (value - first)) as u32);
            }
            (runs, before) = (rest, before + (last - first) + 1);
        }
        None
    }

    pub(super) const fn value(&self, index: u32) -> i64 {
        let (mut run, mut index) = (0, index as i64);
        while index > self.0[run].1 - self.0[run].0 {
            (run, index) = (run + 1, index - (self.0[run].1 - self.0[run].0) - 1);
        }
        self.0[run].0 + index
    }
}

/// Where one shader's permutations are listed in the embedded words. First come `count` rows, each with
/// an id, the start and the length of its code, and its interface. Then, for every 32 ids up to the last,
/// a bit for each that has a row, and the number of rows before them.
pub(super) struct Table {
    pub(super) shader: &'static str,
    pub(super) start: usize,
    pub(super) count: usize,
    pub(super) end: usize,
}

impl Table {
    pub(super) fn ids(&self, words: &'static [u32]) -> impl ExactSizeIterator<Item = u32> + 'static {
        words[self.start..][..4 * self.count].chunks(4).map(|row| row[0])
    }

    pub(super) fn find(&self, words: &'static [u32], id: u32) -> Result<(&'static [u32], usize), Excluded> {
        let bit = 1 << (id % 32);
        match words[..self.end].get(self.start + 4 * self.count + id as usize / 32 * 2..) {
            Some(&[bits, before, ..]) if bits & bit != 0 => {
                let row = &words[self.start + 4 * (before + (bits & (bit - 1)).count_ones()) as usize..];
                Ok((&words[row[1] as usize..][..row[2] as usize], row[3] as usize))
            }
            _ => Err(Excluded { shader: self.shader, id }),
        }
    }
}

macro_rules! integer_dimension {
    ($(#[$doc:meta])* $name:ident, $dimension:literal, $count:literal, $runs:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name {
            index: u32,
        }

        impl $name {
            const VALUES: super::runtime::Runs = super::runtime::Runs(&$runs);

            /// Checks a number at run time.
            ///
            /// # Errors
            ///
            /// If the dimension lacks it.
            pub const fn new(value: i64) -> Result<Self, super::runtime::OutOfRange> {
                match Self::VALUES.index(value) {
                    Some(index) => Ok(Self { index }),
                    None => Err(super::runtime::OutOfRange { dimension: $dimension, value }),
                }
            }

            /// Checks a number at compile time.
            #[must_use]
            pub const fn of<const VALUE: i64>() -> Self {
                const {
                    match Self::new(VALUE) {
                        Ok(checked) => checked,
                        Err(_) => panic!(concat!("`", $dimension, "` has no such value")),
                    }
                }
            }

            /// The number.
            #[must_use]
            pub const fn get(self) -> i64 {
                Self::VALUES.value(self.index)
            }
        }

        impl ::core::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                ::core::fmt::Debug::fmt(&self.get(), f)
            }
        }

        impl super::runtime::Choice for $name {
            const COUNT: u32 = $count;

            fn index(self) -> u32 {
                self.index
            }

            fn from_index(index: u32) -> Self {
                Self { index: index % Self::COUNT }
            }
        }
    };
}
pub(super) use integer_dimension;

macro_rules! named_dimension {
    ($(#[$doc:meta])* $name:ident, $count:literal, $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(clippy::enum_variant_names, clippy::upper_case_acronyms)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            /// The value as the manifest spells it.
            #[must_use]
            pub const fn name(self) -> &'static str {
                [$($text),*][self as usize]
            }
        }

        impl super::runtime::Choice for $name {
            const COUNT: u32 = $count;

            fn index(self) -> u32 {
                self as u32
            }

            fn from_index(index: u32) -> Self {
                [$(Self::$variant),*][(index % Self::COUNT) as usize]
            }
        }
    };
}
pub(super) use named_dimension;

macro_rules! permutation {
    ($($(#[$doc:meta])* $field:ident: $ty:ty,)*) => {
        /// A value for each of the shader's dimensions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct Permutation {
            $($(#[$doc])* pub $field: $ty,)*
        }

        impl Permutation {
            /// The id that `hlslkit list` prints.
            #[must_use]
            pub fn id(self) -> u32 {
                let digits: &[(u32, u32)] = &[$((super::runtime::Choice::index(self.$field), <$ty as super::runtime::Choice>::COUNT)),*];
                digits.iter().rev().fold(0, |id, (index, count)| id * count + index)
            }

            /// Every permutation that the manifest keeps, by id.
            #[allow(unused_mut, unused_variables)]
            pub fn all() -> impl ExactSizeIterator<Item = Self> {
                TABLE.ids(&super::WORDS).map(|mut rest| {
                    let mut digit = |count: u32| {
                        let index = rest % count;
                        rest /= count;
                        index
                    };
                    Self { $($field: super::runtime::Choice::from_index(digit(<$ty as super::runtime::Choice>::COUNT)),)* }
                })
            }

            /// Its compiled module.
            ///
            /// # Errors
            ///
            /// If the manifest excludes this combination.
            pub fn module(self) -> Result<super::runtime::Module, super::runtime::Excluded> {
                let (spirv, interface) = TABLE.find(&super::WORDS, self.id())?;
                Ok(super::runtime::Module { spirv, ..super::INTERFACES[interface] })
            }
        }
    };
}
pub(super) use permutation;
