//! What the program has asked the driver for, as far as replay must know: its contexts, its
//! memory, and its captures.

use std::collections::{BTreeMap, HashSet};

use super::calls::{Call, Role};
use super::refusal::{GRAPH_MEMORY, GRAPH_NODES, GREEN_CONTEXTS, Refusal, SHARED, SURFACES};

#[derive(Clone, Default)]
pub struct Allocation {
    /// 0 if only the driver knows.
    pub bytes: usize,
    /// The physical memory that `cuMemMap` put there.
    pub handle: Option<usize>,
    /// Why a kernel that reaches it cannot be repeated, where the driver does not tell.
    pub hazard: Option<Refusal>,
}

#[derive(Default)]
pub struct Resources {
    pub contexts: Vec<usize>,
    /// By address. One that went with its context or module stays here, so the driver has the last word.
    pub allocations: BTreeMap<usize, Allocation>,
    /// The handles that this process made, and has not shared.
    private: HashSet<usize>,
    /// How many streams are being captured into graphs.
    pub captures: usize,
    /// Why none of the program's kernels can be replayed.
    pub obstacle: Option<Refusal>,
}

impl Resources {
    /// Memory is forgotten before it is freed, since another thread may then get its address.
    ///
    /// # Safety
    /// `call` has this `role`.
    pub unsafe fn note(&mut self, role: Role, call: &Call) {
        const INVALIDATED: i32 = 901;
        const UNJOINED: i32 = 904;
        const ALLOCATION_NODE: u32 = 10;
        // SAFETY: the role says which arguments there are.
        let word = |place| unsafe { call.word(place) };
        // SAFETY: the call has written there, unless it is null.
        let out = |place| unsafe { (word(place) as *const usize).as_ref() }.map_or(0, |&out| out);
        let plain = |bytes| Allocation { bytes, ..Allocation::default() };
        match (role, call.status()) {
            (Role::Free, None) => _ = self.allocations.remove(&word(0)),
            (Role::Unmap, None) => self.forget(word(0), word(1)),
            (Role::EndCapture, Some(0 | INVALIDATED | UNJOINED)) => {
                self.captures = self.captures.saturating_sub(1);
            }
            (_, Some(0)) => match role {
                Role::Allocate => self.add(out(0), plain(word(1))),
                Role::AllocateInStream => {
                    // A graph's address need not have memory behind it, so it is never read.
                    let hazard = (self.captures > 0).then_some(GRAPH_MEMORY);
                    self.add(out(0), Allocation { hazard, ..plain(word(1)) });
                }
                Role::AllocateRows => self.add(out(0), plain(out(1) * word(3))),
                Role::FindVariable if out(1) > 0 => self.add(out(0), plain(out(1))),
                Role::Register => self.add(word(0), plain(word(1))),
                Role::CreateHandle => _ = self.private.insert(out(0)),
                Role::ImportHandle => _ = self.private.remove(&out(0)),
                Role::Map => {
                    let hazard = (!self.private.contains(&word(3))).then_some(SHARED);
                    self.add(word(0), Allocation { bytes: word(1), handle: Some(word(3)), hazard });
                }
                Role::Import => self.add(out(0), Allocation { hazard: Some(SHARED), ..plain(0) }),
                Role::ShareAddress(place) => self.share_address(word(place)),
                Role::ShareHandle(place) => self.share_handle(word(place)),
                Role::BeginCapture => self.captures += 1,
                Role::AddGraphMemory => self.obstacle = Some(GRAPH_NODES),
                Role::AddGraphNode(place) if out(place) as u32 == ALLOCATION_NODE => {
                    self.obstacle = Some(GRAPH_NODES);
                }
                Role::CreateSurface => self.obstacle = Some(SURFACES),
                Role::CreateGreenContext => self.obstacle = Some(GREEN_CONTEXTS),
                _ => {}
            },
            _ => {}
        }
    }

    pub fn add(&mut self, address: usize, allocation: Allocation) {
        if address != 0 {
            self.forget(address, allocation.bytes.max(1));
            self.allocations.insert(address, allocation);
        }
    }

    /// Drops all that overlaps these addresses.
    fn forget(&mut self, address: usize, bytes: usize) {
        while let Some((&start, last)) =
            self.allocations.range(..address.saturating_add(bytes)).next_back()
            && start + last.bytes.max(1) > address
        {
            self.allocations.remove(&start);
        }
    }

    fn share_address(&mut self, address: usize) {
        if let Some((start, allocation)) = self.allocations.range_mut(..=address).next_back()
            && address - start < allocation.bytes
        {
            allocation.hazard = Some(SHARED);
        }
    }

    fn share_handle(&mut self, handle: usize) {
        self.private.remove(&handle);
        for allocation in self.allocations.values_mut().filter(|own| own.handle == Some(handle)) {
            allocation.hazard = Some(SHARED);
        }
    }
}
