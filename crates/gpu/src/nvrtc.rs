//! The NVRTC library: the functions we use, and one compilation.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;

use crate::Version;
use crate::library::{self, call, function_table};

function_table!(Functions {
    nvrtcVersion(*mut c_int, *mut c_int);
    nvrtcGetNumSupportedArchs(*mut c_int);
    nvrtcGetSupportedArchs(*mut c_int);
    nvrtcCreateProgram(
        *mut *mut c_void, *const c_char, *const c_char, c_int,
        *const *const c_char, *const *const c_char
    );
    nvrtcDestroyProgram(*mut *mut c_void);
    nvrtcCompileProgram(*mut c_void, c_int, *const *const c_char);
    nvrtcGetProgramLogSize(*mut c_void, *mut usize);
    nvrtcGetProgramLog(*mut c_void, *mut u8);
    nvrtcGetCUBINSize(*mut c_void, *mut usize);
    nvrtcGetCUBIN(*mut c_void, *mut u8);
});

/// What a release of NVRTC can do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Release {
    pub version: Version,
    /// The architectures that it compiles for, such as 75 and 90.
    pub architectures: Vec<u32>,
}

/// A loaded NVRTC. Its errors are plain words, which the caller puts in context.
pub(crate) struct Nvrtc {
    functions: Functions,
    pub release: Release,
}

impl Nvrtc {
    pub fn load(path: &Path) -> Result<Self, String> {
        let functions = Functions::load(library::open(path.as_os_str())?)
            .map_err(|missing| format!("it lacks {missing}"))?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the calls write these integers, and then `count` architectures.
        let architectures = unsafe {
            call!(functions, nvrtcVersion(&mut major, &mut minor))?;
            call!(functions, nvrtcGetNumSupportedArchs(&mut count))?;
            let mut architectures = vec![0u32; count.max(0) as usize];
            call!(functions, nvrtcGetSupportedArchs(architectures.as_mut_ptr().cast()))?;
            architectures
        };

        // NVRTC asks the loader for its built-ins by name, and the loader does not look beside
        // it. One that is already loaded answers to that name. If there is none here, the loader
        // may still know one, and the compiler's log names the file when it does not.
        let builtins = if cfg!(windows) {
            format!("nvrtc-builtins64_{major}{minor}.dll")
        } else {
            format!("libnvrtc-builtins.so.{major}.{minor}")
        };
        let _ = library::open(path.with_file_name(builtins).as_os_str());

        let version = (major as u32, minor as u32);
        Ok(Self { functions, release: Release { version, architectures } })
    }

    /// Compiles `source` to a cubin, or fails with the compiler's log.
    pub fn compile(
        &self,
        name: &str,
        source: &str,
        headers: &[(&str, &str)],
        options: &[String],
    ) -> Result<Vec<u8>, String> {
        let main = Strings::new([source, name])?;
        let names = Strings::new(headers.iter().map(|header| header.0))?;
        let texts = Strings::new(headers.iter().map(|header| header.1))?;
        let options = Strings::new(options.iter().map(String::as_str))?;
        let mut program = std::ptr::null_mut();
        // SAFETY: the strings outlive the program, which is destroyed after its last use.
        unsafe {
            let (source, name) = (main.pointers[0], main.pointers[1]);
            let (count, texts, names) = (names.count(), texts.list(), names.list());
            call!(
                self.functions,
                nvrtcCreateProgram(&mut program, source, name, count, texts, names)
            )?;
            let cubin = self.run(program, &options);
            call!(self.functions, nvrtcDestroyProgram(&mut program))?;
            cubin
        }
    }

    /// # Safety
    /// `program` is a live NVRTC program.
    unsafe fn run(&self, program: *mut c_void, options: &Strings) -> Result<Vec<u8>, String> {
        let (functions, mut size) = (&self.functions, 0);
        // SAFETY: each output is given the size that NVRTC says it has.
        unsafe {
            let compiled =
                call!(functions, nvrtcCompileProgram(program, options.count(), options.list()));
            if let Err(status) = compiled {
                call!(functions, nvrtcGetProgramLogSize(program, &mut size))?;
                let mut log = vec![0; size + 1];
                call!(functions, nvrtcGetProgramLog(program, log.as_mut_ptr()))?;
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                return Err(if log.trim().is_empty() { status } else { log.trim_end().into() });
            }
            call!(functions, nvrtcGetCUBINSize(program, &mut size))?;
            let mut cubin = vec![0; size];
            call!(functions, nvrtcGetCUBIN(program, cubin.as_mut_ptr()))?;
            Ok(cubin)
        }
    }
}

/// A C array of C strings.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let owned: Result<Vec<_>, _> = texts.into_iter().map(CString::new).collect();
        let owned = owned.map_err(|_| "the program holds a NUL character; remove it")?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }

    fn list(&self) -> *const *const c_char {
        if self.pointers.is_empty() { std::ptr::null() } else { self.pointers.as_ptr() }
    }
}
