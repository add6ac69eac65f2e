//! Shared libraries as tables of functions.

use std::ffi::OsStr;

use libloading::Library;

/// Loads a library for the life of the process: CUDA's do not survive being unloaded.
pub fn open(name: &OsStr) -> Result<&'static Library, String> {
    // SAFETY: loading runs the library's initialisers. It is NVIDIA's, or one the user named.
    let library = unsafe { Library::new(name) }.map_err(|error| error.to_string())?;
    Ok(Box::leak(Box::new(library)))
}

/// Declares a struct of C functions that return a status, and a `load` that looks them all up.
#[doc(hidden)]
#[macro_export]
macro_rules! function_table {
    ($table:ident { $($name:ident($($argument:ty),*);)* }) => {
        #[allow(non_snake_case)]
        pub(crate) struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
        }

        impl $table {
            /// Fails with the name of the first function that `library` lacks.
            fn load(library: &'static libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the types are NVIDIA's own, and the library stays loaded.
                    $($name: *unsafe { library.get(stringify!($name).as_bytes()) }
                        .map_err(|_| stringify!($name))?,)*
                })
            }
        }
    };
}
pub use function_table;

/// Calls a function of a table, and turns its status into a result. Needs an `unsafe` block.
macro_rules! call {
    ($functions:expr, $name:ident($($argument:expr),*)) => {
        match ($functions.$name)($($argument),*) {
            0 => Ok(()),
            status => Err(format!("{} gave status {status}", stringify!($name))),
        }
    };
}
pub(crate) use call;
