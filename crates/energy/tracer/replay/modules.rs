//! What the code of each loaded kernel can reach beside its arguments.

use std::collections::HashMap;
use std::ffi::CString;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::cubin;
use super::driver::{call, output};
use super::refusal::{COMMUNICATES, Result, SIDE_EFFECTS, UNKNOWN_CODE};

/// One kernel of one module. Several modules may have a kernel of the same name.
#[derive(Clone, PartialEq)]
pub struct Code {
    variables: Arc<[CString]>,
    has_side_effects: bool,
    allocates: bool,
}

#[derive(Default)]
pub struct Modules {
    /// By a hash of the name, since a library's names can take many megabytes.
    kernels: HashMap<u64, Vec<Code>>,
    hasher: RandomState,
    has_allocators: bool,
}

impl Modules {
    pub fn add(&mut self, file: &[u8]) {
        let Some(cubin) = cubin::read(file) else { return };
        let variables: Arc<[CString]> = cubin.variables.into_iter().map(CString::from).collect();
        for (name, calls) in cubin.kernels {
            let code = Code {
                variables: variables.clone(),
                // An assertion that held in the program's own launch holds in the repeats.
                has_side_effects: calls.iter().any(|&call| call != b"__assertfail"),
                allocates: calls.iter().any(|call| call.ends_with(b"malloc")),
            };
            self.has_allocators |= code.allocates;
            let known = self.kernels.entry(self.hasher.hash_one(name)).or_default();
            if !known.contains(&code) {
                known.push(code);
            }
        }
    }

    pub fn allocates(&self, kernel: &[u8]) -> bool {
        self.has_allocators && self.named(kernel).iter().any(|code| code.allocates)
    }

    /// All the code of that name, if it can be repeated.
    pub fn repeatable(&self, kernel: &[u8]) -> Result<Vec<Code>> {
        match self.named(kernel) {
            _ if kernel.windows(4).any(|part| part == b"nccl") => Err(COMMUNICATES),
            all if all.iter().any(|code| code.has_side_effects) => Err(SIDE_EFFECTS),
            all => Ok(all.to_vec()),
        }
    }

    fn named(&self, kernel: &[u8]) -> &[Code] {
        self.kernels.get(&self.hasher.hash_one(kernel)).map_or(&[], Vec::as_slice)
    }
}

/// The address and the bytes of each variable in the module of `function`, whose code is one of
/// `candidates`.
pub fn variables(function: usize, candidates: &[Code]) -> Result<Vec<(usize, usize)>> {
    let module = output(|module| call!(cuFuncGetModule(module, function)))?;
    let (mut found, mut is_whole) = (Vec::new(), false);
    for code in candidates {
        let before = found.len();
        found.extend(code.variables.iter().flat_map(|name| {
            output(|(at, bytes)| call!(cuModuleGetGlobal_v2(at, bytes, module, name.as_ptr())))
        }));
        is_whole |= found.len() - before == code.variables.len();
    }
    if is_whole { Ok(found) } else { Err(UNKNOWN_CODE) }
}
