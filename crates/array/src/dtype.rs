//! The types of item.

use std::fmt;

/// A number that arrays can hold.
pub trait Element: bytemuck::Pod + Send + Sync + sealed::Number {
    /// This type, as a value.
    const DTYPE: Dtype;
}

pub(crate) mod sealed {
    pub trait Number {
        fn to_f64(self) -> f64;
        /// An integer's value, modulo 2^64.
        fn to_u64(self) -> u64;
    }
}

macro_rules! dtypes {
    ($($variant:ident $type:ident $name:literal $sum:ident),*) => {
        /// The type of an array's items. It displays as NumPy names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Dtype {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant,)*
        }

        impl Dtype {
            /// The bytes in an item.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* }
            }

            /// The type of a sum of such items.
            pub(crate) fn of_sum(self) -> Self {
                match self { $(Self::$variant => Self::$sum,)* }
            }

            /// Its name in the kernels.
            pub(crate) fn in_cuda(self) -> &'static str {
                match self { $(Self::$variant => stringify!($type),)* }
            }
        }

        impl fmt::Display for Dtype {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.pad(match self { $(Self::$variant => $name,)* })
            }
        }

        $(impl Element for $type {
            const DTYPE: Dtype = Dtype::$variant;
        }

        impl sealed::Number for $type {
            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline]
            fn to_u64(self) -> u64 {
                self as u64
            }
        })*
    };
}

dtypes!(
    U8 u8 "uint8" U64, U16 u16 "uint16" U64, U32 u32 "uint32" U64, U64 u64 "uint64" U64,
    I8 i8 "int8" I64, I16 i16 "int16" I64, I32 i32 "int32" I64, I64 i64 "int64" I64,
    F32 f32 "float32" F32, F64 f64 "float64" F64
);

impl Dtype {
    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) fn bits(self) -> u32 {
        8 * self.size() as u32
    }

    /// The unsigned integer of the same size.
    pub(crate) fn unsigned(self) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][self.size().ilog2() as usize]
    }
}

/// An unsigned integer that holds an item's bits.
pub(crate) trait Bits: Element + Ord {
    fn narrow(bits: u64) -> Self;
}

macro_rules! bits {
    ($($type:ty),*) => {$(impl Bits for $type {
        #[inline]
        fn narrow(bits: u64) -> Self {
            bits as Self
        }
    })*};
}
bits!(u8, u16, u32, u64);

/// Evaluates `$body` with `$T` as the unsigned integer of a [`Dtype`]'s size.
macro_rules! with_width {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dtype::with_type!(@ $dtype.unsigned(), $T, $body, U8 u8, U16 u16, U32 u32; u64)
    };
}

/// As [`with_type`], for a type that is known to be an integer.
macro_rules! with_integer {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dtype::with_type!(
            @ $dtype, $T, $body, U8 u8, U16 u16, U32 u32, I8 i8, I16 i16, I32 i32, I64 i64; u64
        )
    };
}

/// Evaluates `$body` with `$T` as the type that a [`Dtype`] stands for.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dtype::with_type!(
            @ $dtype, $T, $body,
            U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64, F32 f32; f64
        )
    };
    (@ $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*; $last:ty) => {
        match $dtype {
            $($crate::Dtype::$variant => { type $T = $type; $body })*
            _ => { type $T = $last; $body }
        }
    };
}
pub(crate) use {with_integer, with_type, with_width};
