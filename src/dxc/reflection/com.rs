//! Direct3D's reflection interfaces, as DXC implements them. hassle-rs wraps next to none of their methods.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;

use hassle_rs::{DxcBlob, DxcReflector};

/// A pointer to a C++ object, which starts with a pointer to its table of methods.
type Object = *mut c_void;

/// Calls the method at an index of an object's table.
macro_rules! call {
    ($object:expr, $index:expr, fn($($ty:ty),*) -> $result:ty $(, $argument:expr)*) => {{
        let methods = *$object.cast::<*const unsafe extern "system" fn(Object $(, $ty)*) -> $result>();
        (*methods.add($index))($object $(, $argument)*)
    }};
}

#[repr(C)]
struct Guid(u32, u16, u16, [u8; 8]);

const SHADER_REFLECTION: Guid =
    Guid(0x5a58797d, 0xa72c, 0x478d, [0x8b, 0xa2, 0xef, 0xc6, 0xb0, 0xef, 0xe8, 0x8e]);
const LIBRARY_REFLECTION: Guid =
    Guid(0x8e349d19, 0x54db, 0x4a56, [0x9d, 0xc9, 0x11, 0x9d, 0x87, 0xbd, 0xb8, 0x04]);

/// `D3D12_SHADER_INPUT_BIND_DESC`.
#[repr(C)]
struct BindDesc {
    name: *const c_char,
    input_type: u32,
    register: u32,
    count: u32,
    _flags_return_type: [u32; 2],
    dimension: u32,
    _samples: u32,
    space: u32,
    id: u32,
}

/// `D3D12_SHADER_BUFFER_DESC`.
#[repr(C)]
struct BufferDesc {
    _name: *const c_char,
    _kind: u32,
    variables: u32,
    size: u32,
    _flags: u32,
}

/// `D3D12_SHADER_VARIABLE_DESC`.
#[repr(C)]
struct VariableDesc {
    name: *const c_char,
    offset: u32,
    size: u32,
    _flags: u32,
    _default_value: *const c_void,
    _textures_and_samplers: [u32; 4],
}

/// `D3D12_SHADER_TYPE_DESC`.
#[repr(C)]
struct TypeDesc {
    class: u32,
    _scalar_rows_columns_elements: [u32; 4],
    members: u32,
    offset: u32,
    _name: *const c_char,
}

/// `D3D_SVC_STRUCT`.
const STRUCT_CLASS: u32 = 5;
/// An array of buffers with more dimensions than this is reflected without its layout.
const MAX_ARRAY_DIMENSIONS: usize = 8;

/// A resource that a shader binds.
pub(super) struct ShaderInput {
    pub(super) name: String,
    /// A `D3D_SHADER_INPUT_TYPE`.
    pub(super) input_type: u32,
    /// A `D3D_SRV_DIMENSION`.
    pub(super) dimension: u32,
    pub(super) space: u32,
    pub(super) register: u32,
    /// 0 or `u32::MAX` is an unbounded array.
    pub(super) count: u32,
    /// Its place among the resources of its register class.
    pub(super) id: u32,
    pub(super) layout: Option<BufferLayout>,
}

/// A constant buffer, a texture buffer, or the element of a structured buffer.
pub(super) struct BufferLayout {
    pub(super) size: u32,
    /// Each with its size.
    pub(super) variables: Vec<(Field, u32)>,
}

/// A variable of a buffer or a member of a struct. Its offset counts from the start of what holds it.
pub(super) struct Field {
    pub(super) name: String,
    pub(super) offset: u32,
    pub(super) members: Vec<Field>,
}

/// What a shader, or all the functions of a library, use.
#[derive(Default)]
pub(super) struct ShaderDesc {
    pub(super) resources: Vec<ShaderInput>,
    /// Zeros for a stage without groups.
    pub(super) group_size: [u32; 3],
}

/// An `ID3D12ShaderReflection` or an `ID3D12LibraryReflection`, which owns all that its methods return.
struct Reflected<'a>(Object, PhantomData<&'a DxcReflector>);

impl Drop for Reflected<'_> {
    fn drop(&mut self) {
        // SAFETY: the object is a live `IUnknown`, whose third method is `Release`.
        unsafe { call!(self.0, 2, fn() -> u32) };
    }
}

pub(super) fn describe(reflector: &DxcReflector, container: &DxcBlob) -> Option<ShaderDesc> {
    const {
        assert!(
            size_of::<DxcReflector>() == size_of::<Object>() && size_of::<DxcBlob>() == size_of::<Object>()
        )
    };
    let mut shader = ShaderDesc::default();
    // SAFETY: each wrapper is only a pointer to its live interface. The indexes and signatures are those of
    // dxcapi.h and d3d12shader.h, which COM's ABI fixes. The objects that a reflection returns are never null,
    // and live as long as it does.
    unsafe {
        let reflector: Object = std::mem::transmute_copy(reflector);
        let mut part = 0;
        succeeded(call!(reflector, 3, fn(Object) -> i32, std::mem::transmute_copy(container)))?;
        succeeded(call!(reflector, 7, fn(u32, *mut u32) -> i32, u32::from_le_bytes(*b"DXIL"), &mut part))?;
        let reflect_as = |interface: &Guid| {
            let mut object = null_mut();
            succeeded(call!(reflector, 8, fn(u32, &Guid, *mut Object) -> i32, part, interface, &mut object))?;
            Some(Reflected(object, PhantomData))
        };
        if let Some(owned) = reflect_as(&SHADER_REFLECTION) {
            read_uses(owned.0, 3, &mut shader);
            let [x, y, z] = &mut shader.group_size;
            call!(owned.0, 20, fn(*mut u32, *mut u32, *mut u32) -> u32, x, y, z);
            return Some(shader);
        }
        let library = reflect_as(&LIBRARY_REFLECTION)?;
        /// `D3D12_LIBRARY_DESC`.
        #[repr(C)]
        struct LibraryDesc(*const c_char, u32, u32);
        let LibraryDesc(.., functions) = desc(library.0, 3)?;
        for index in 0..functions {
            read_uses(call!(library.0, 4, fn(u32) -> Object, index), 0, &mut shader);
        }
    }
    Some(shader)
}

fn succeeded(result: i32) -> Option<()> {
    (result >= 0).then_some(())
}

/// Calls a `GetDesc` method.
///
/// # Safety
/// The method at `index` must fill a `Desc`, for which zeros must be a valid value.
unsafe fn desc<Desc>(object: Object, index: usize) -> Option<Desc> {
    // SAFETY: the caller vouches for the method and for the type.
    unsafe {
        let mut desc: Desc = std::mem::zeroed();
        succeeded(call!(object, index, fn(*mut Desc) -> i32, &mut desc))?;
        Some(desc)
    }
}

/// # Safety
/// `name` must be null or a C string.
unsafe fn string(name: *const c_char) -> String {
    // SAFETY: the caller vouches for the pointer.
    if name.is_null() { String::new() } else { unsafe { CStr::from_ptr(name) }.to_string_lossy().into() }
}

/// Reads resources up to the first index that has none.
///
/// # Safety
/// `object` must be a shader's or a function's reflection. The two have the same methods from `GetDesc` on,
/// and `first` must be the index of that method.
unsafe fn read_uses(object: Object, first: usize, shader: &mut ShaderDesc) {
    // SAFETY: the caller vouches for the object. For a name that it lacks, DXC gives a buffer whose `GetDesc` fails.
    unsafe {
        for index in 0.. {
            let mut bind: BindDesc = std::mem::zeroed();
            if call!(object, first + 3, fn(u32, *mut BindDesc) -> i32, index, &mut bind) < 0 {
                break;
            }
            let BindDesc { name, input_type, register, count, dimension, space, id, .. } = bind;
            let name = string(name);
            // The layout of an array of structured buffers is named after its first element.
            let layout = (0..=MAX_ARRAY_DIMENSIONS).find_map(|dimensions| {
                let element = CString::new(name.clone() + &"[0]".repeat(dimensions)).ok()?;
                read_buffer(call!(object, first + 2, fn(*const c_char) -> Object, element.as_ptr()))
            });
            shader.resources.push(ShaderInput {
                name,
                input_type,
                dimension,
                space,
                register,
                count,
                id,
                layout,
            });
        }
    }
}

/// # Safety
/// `buffer` must be an `ID3D12ShaderReflectionConstantBuffer`.
unsafe fn read_buffer(buffer: Object) -> Option<BufferLayout> {
    // SAFETY: the caller vouches for the object, and the indexes are those of d3d12shader.h.
    unsafe {
        let BufferDesc { variables: count, size, .. } = desc(buffer, 0)?;
        let mut variables = Vec::new();
        for index in 0..count {
            let variable = call!(buffer, 1, fn(u32) -> Object, index);
            let VariableDesc { name, offset, size, .. } = desc(variable, 0)?;
            let members = read_members(call!(variable, 1, fn() -> Object));
            variables.push((Field { name: string(name), offset, members }, size));
        }
        Some(BufferLayout { size, variables })
    }
}

/// # Safety
/// `ty` must be an `ID3D12ShaderReflectionType`.
unsafe fn read_members(ty: Object) -> Vec<Field> {
    let mut members = Vec::new();
    // SAFETY: the caller vouches for the object, and the indexes are those of d3d12shader.h.
    unsafe {
        let Some(TypeDesc { class: STRUCT_CLASS, members: count, .. }) = desc(ty, 0) else { return members };
        for index in 0..count {
            let member = call!(ty, 1, fn(u32) -> Object, index);
            members.push(Field {
                name: string(call!(ty, 3, fn(u32) -> *const c_char, index)),
                offset: desc(member, 0).map_or(0, |desc: TypeDesc| desc.offset),
                members: read_members(member),
            });
        }
    }
    members
}
