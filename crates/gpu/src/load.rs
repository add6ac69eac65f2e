//! Loads programs on a GPU, from memory, from the disk cache or through the compiler.

use std::sync::{Arc, Mutex};
use std::thread;

use crate::driver::{Handle, call};
use crate::link::link;
use crate::module::Slot;
use crate::{Error, Gpu, Module, Program, Result, lock};

impl Gpu {
    /// Loads a module for each program, from memory, from the disk cache, or by compiling it.
    /// Those not yet in memory are fetched in parallel.
    pub fn load(&self, programs: &[Program]) -> Result<Vec<Module>> {
        let _cuda = self.context.enter()?;
        let slots: Vec<_> = programs.iter().map(|program| (program, self.slot(program))).collect();
        let missing: Vec<_> =
            slots.iter().filter(|(_, slot)| slot.module.get().is_none()).collect();
        map_on_threads(&missing, |(program, slot)| self.fill(program, slot).map(drop))?;
        slots.iter().map(|(program, slot)| self.fill(program, slot)).collect()
    }

    /// Loads one program's module.
    pub fn module(&self, program: &Program) -> Result<Module> {
        let _cuda = self.context.enter()?;
        self.fill(program, &self.slot(program))
    }

    fn slot(&self, program: &Program) -> Arc<Slot> {
        let mut modules = lock(&self.modules);
        match modules.get(program) {
            Some(slot) => slot.clone(),
            None => modules.entry(program.clone()).or_default().clone(),
        }
    }

    fn fill(&self, program: &Program, slot: &Slot) -> Result<Module> {
        let _alone = lock(&slot.filling);
        if let Some(module) = slot.module.get() {
            return Ok(module.clone());
        }
        let parts: Vec<_> = [program].into_iter().chain(&program.linked).collect();
        let capability = self.limits().capability;
        let mut cubins = map_on_threads(&parts, |part| self.compiler.cubin(part, capability))?;
        let (cuda, mut handle) = (self.context.enter()?, Handle::NULL);
        let cubin = if program.launches_kernels {
            link(&cuda, &self.compiler, capability, program, &cubins)?
        } else {
            cubins.remove(0)
        };
        // SAFETY: the cubin is NVIDIA's output, whole, and the module keeps it alive.
        unsafe { call!(cuda, cuModuleLoadData(&mut handle, cubin.as_ptr())) }
            .map_err(|cause| Error::refused(program.name(), &cause))?;
        Ok(slot.module.get_or_init(|| Module::new(self.context, handle, program, cubin)).clone())
    }
}

/// Does `work` on each item, on as many threads as there are cores. The caller's is one of them.
///
/// It does not use rayon: the caller's pool may have one thread, and the global pool does not survive
/// a fork.
fn map_on_threads<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    let next = || lock(&queue).next();
    let work_through = || {
        while let Some((item, result)) = next() {
            *result = Some(work(item));
        }
    };
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 1..if items.len() > 1 { cores().min(items.len()) } else { 1 } {
            let _ = thread::Builder::new().spawn_scoped(scope, work_through);
        }
        work_through();
    });
    results.into_iter().flatten().collect()
}
