//! Structs that Rust and CUDA both declare, and the check that they agree.

/// Where one field of a struct lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name, in both languages.
    pub name: &'static str,
    /// Its distance from the start of the struct, in bytes.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
}

/// A struct with a twin of the same name in CUDA. Only [`device_struct!`] may implement it.
///
/// [`device_struct!`]: crate::device_struct
pub trait Layout: Copy {
    /// The struct's name, in both languages.
    #[doc(hidden)]
    const NAME: &'static str;
    /// Its fields.
    #[doc(hidden)]
    const FIELDS: &'static [Field];
}

/// Declares `#[repr(C)]`, `Clone` and `Copy` structs that implement [`Layout`].
///
/// ```
/// use woodlot_gpu::{Ptr, device_struct};
///
/// device_struct! {
///     /// The arguments of a kernel.
///     pub struct Args {
///         /// The number of items.
///         pub len: u32,
///         /// The items.
///         pub items: Ptr<f32>,
///     }
/// }
/// assert_eq!(std::mem::offset_of!(Args, items), 8);
/// ```
#[macro_export]
macro_rules! device_struct {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),* $(,)?
        }
    )+) => {$(
        #[repr(C)]
        #[derive(Clone, Copy)]
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)*
        }

        impl $crate::Layout for $name {
            const NAME: &'static str = stringify!($name);
            const FIELDS: &'static [$crate::Field] = &[$($crate::Field {
                name: stringify!($field),
                offset: ::core::mem::offset_of!($name, $field),
                size: ::core::mem::size_of::<$type>(),
            }),*];
        }
    )+};
}

/// Defines `offsetof`, for which NVRTC has a built-in of its own and no header.
pub(crate) const OFFSET_MACRO: &str = "\
#ifdef __CUDACC_RTC__
#define WOODLOT_OFFSET(type, field) __INTADDR__(&((type*)0)->field)
#else
#define WOODLOT_OFFSET(type, field) __builtin_offsetof(type, field)
#endif
";

/// A [`Layout`] as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Check {
    name: &'static str,
    size: usize,
    fields: &'static [Field],
}

impl Check {
    pub fn of<T: Layout>() -> Self {
        Self { name: T::NAME, size: size_of::<T>(), fields: T::FIELDS }
    }

    /// C++ that compiles only if the CUDA struct is laid out as the Rust one.
    pub fn assertions(&self) -> String {
        let Self { name, size, fields } = self;
        let mut text = format!(
            "static_assert(sizeof({name}) == {size}, \"{name} is {size} bytes in Rust\");\n"
        );
        for Field { name: field, offset, size } in *fields {
            let field = field.trim_start_matches("r#");
            text += &format!(
                "static_assert(WOODLOT_OFFSET({name}, {field}) == {offset} && \
                 sizeof((({name}*)0)->{field}) == {size}, \
                 \"{name}.{field} is {size} bytes at offset {offset} in Rust\");\n"
            );
        }
        text
    }
}
