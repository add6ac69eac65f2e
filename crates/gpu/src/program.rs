//! CUDA source, and the choices that make one variant of it.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::Layout;
use crate::layout::{Check, OFFSET_MACRO};

/// One variant of a CUDA C++ file. It can include only the headers given here.
#[derive(Clone, PartialEq, Eq)]
pub struct Program {
    name: Cow<'static, str>,
    source: Cow<'static, str>,
    pub(crate) headers: Vec<(&'static str, &'static str)>,
    defines: Vec<(String, String)>,
    checks: Vec<Check>,
    pub(crate) launches_kernels: bool,
    pub(crate) linked: Vec<Program>,
}

impl Program {
    /// A program with no headers or defines. Its name shows in the compiler's messages.
    pub fn new(name: impl Into<Cow<'static, str>>, source: impl Into<Cow<'static, str>>) -> Self {
        let (name, source) = (name.into(), source.into());
        Self {
            name,
            source,
            headers: Vec::new(),
            defines: Vec::new(),
            checks: Vec::new(),
            launches_kernels: false,
            linked: Vec::new(),
        }
    }

    /// Adds files that the source may include, each as its name and its text.
    #[must_use]
    pub fn headers(mut self, headers: &[(&'static str, &'static str)]) -> Self {
        self.headers.extend(headers);
        self
    }

    /// Defines a macro.
    #[must_use]
    pub fn define(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.defines.push((name.to_owned(), value.to_string()));
        self
    }

    /// Makes compilation fail unless the CUDA struct named as `T` is laid out as `T`.
    #[must_use]
    pub fn check<T: Layout>(mut self) -> Self {
        self.checks.push(Check::of::<T>());
        self
    }

    /// Lets its kernels launch kernels. Loading it then needs CUDA's `libcudadevrt.a`.
    #[must_use]
    pub fn dynamic_parallelism(self) -> Self {
        Self { launches_kernels: true, ..self }
    }

    /// Lets its kernels launch those of `others`, which it declares. All end in one module.
    #[doc(hidden)]
    #[must_use]
    pub fn linked_with(self, others: impl IntoIterator<Item = Self>) -> Self {
        let linked = others.into_iter().map(Self::dynamic_parallelism).collect();
        Self { linked, ..self.dynamic_parallelism() }
    }

    /// The name given to [`Program::new`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the compiler reads: the macros, the source, then the layout checks.
    pub(crate) fn text(&self) -> String {
        // As options, macros would also rewrite NVRTC's built-in header, which has names like `T`.
        let define = |(name, value): &(String, String)| format!("#define {name} {value}\n");
        let macros: String = self.defines.iter().map(define).collect();
        let checks: String = self.checks.iter().map(Check::assertions).collect();
        format!("{macros}#line 1\n{}\n{OFFSET_MACRO}{checks}", self.source)
    }
}

/// Leaves out the text, which is far quicker to compare than to hash.
impl Hash for Program {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, self.source.len(), &self.defines).hash(state);
    }
}

/// The name and the defines, which tell one variant from another.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.defines.iter().try_for_each(|(name, value)| write!(f, " -D{name}={value}"))
    }
}
