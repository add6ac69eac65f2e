//! The program's calls to the driver, as CUPTI shows them, and what each means to replay.

use std::ffi::{CStr, c_char, c_int};

/// `CUpti_CallbackData`.
#[repr(C)]
pub struct Call {
    pub is_return: u32,
    name: *const c_char,
    arguments: *const usize,
    status: *const c_int,
    kernel: *const c_char,
    pub context: usize,
    unused: [u64; 2],
    pub correlation: u32,
}

impl Call {
    /// The arguments, as a struct.
    ///
    /// # Safety
    /// They start with the fields of `T`.
    pub unsafe fn arguments<T: Copy>(&self) -> T {
        // SAFETY: as the caller promised.
        unsafe { *self.arguments.cast() }
    }

    /// # Safety
    /// The call has that many words of arguments.
    pub unsafe fn word(&self, place: usize) -> usize {
        // SAFETY: as the caller promised.
        unsafe { *self.arguments.add(place) }
    }

    /// What the call answered, once it has returned.
    pub fn status(&self) -> Option<c_int> {
        // SAFETY: CUPTI points at it then.
        (self.is_return != 0).then(|| unsafe { self.status.as_ref().copied() })?
    }

    /// # Safety
    /// The call is a launch.
    pub unsafe fn kernel(&self) -> Option<&[u8]> {
        // SAFETY: a launch has a C string there, if anything.
        (!self.kernel.is_null()).then(|| unsafe { CStr::from_ptr(self.kernel) }.to_bytes())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Launcher {
    Plain,
    Cooperative,
    Extended,
}

/// The comments give the first arguments, of which `out` ones are written by the call.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It only asks or waits, so it is not watched.
    Passive,
    /// It is held during a replay, like all that follow.
    Other,
    Launch(Launcher),
    /// It takes memory or asks how much is free, and gives no address.
    NeedsRoom,
    /// Out address, bytes.
    Allocate,
    /// Out address, bytes. In a capture, the memory is the graph's.
    AllocateInStream,
    /// Out address, out pitch, width, rows.
    AllocateRows,
    /// Out address, out bytes.
    FindVariable,
    /// Address, bytes.
    Register,
    /// Out handle.
    CreateHandle,
    /// Out handle, of memory that is not this GPU's alone.
    ImportHandle,
    /// Address, bytes, offset, handle.
    Map,
    /// Out address, of memory that is another process's.
    Import,
    /// Another process or device gets to use the address, or the handle, at this place.
    ShareAddress(usize),
    ShareHandle(usize),
    /// Address.
    Free,
    /// Address, bytes.
    Unmap,
    BeginCapture,
    EndCapture,
    AddGraphMemory,
    /// The node's parameters, which start with its kind, are at this place.
    AddGraphNode(usize),
    CreateSurface,
    CreateGreenContext,
}

impl Role {
    pub fn of(function: &str) -> Self {
        const PASSIVE: [&str; 6] =
            ["Get", "Query", "Synchronize", "Current", "IsCapturing", "cuInit"];
        match function.trim_end_matches("_ptsz") {
            "cuLaunchKernel" => Self::Launch(Launcher::Plain),
            "cuLaunchCooperativeKernel" => Self::Launch(Launcher::Cooperative),
            "cuLaunchKernelEx" => Self::Launch(Launcher::Extended),
            "cuMemGetInfo_v2" | "cuArrayCreate_v2" | "cuArray3DCreate_v2" => Self::NeedsRoom,
            "cuMemAlloc_v2" | "cuMemAllocManaged" | "cuMemAllocHost_v2" | "cuMemHostAlloc"
            | "cuMemHostAlloc_v2" => Self::Allocate,
            "cuMemAllocAsync" | "cuMemAllocFromPoolAsync" => Self::AllocateInStream,
            "cuMemAllocPitch_v2" => Self::AllocateRows,
            "cuModuleGetGlobal_v2" | "cuLibraryGetGlobal" | "cuLibraryGetManaged" => {
                Self::FindVariable
            }
            "cuMemHostRegister" | "cuMemHostRegister_v2" => Self::Register,
            "cuMemCreate" => Self::CreateHandle,
            "cuMemImportFromShareableHandle" | "cuMulticastCreate" => Self::ImportHandle,
            "cuMemMap" => Self::Map,
            "cuIpcOpenMemHandle"
            | "cuIpcOpenMemHandle_v2"
            | "cuMemPoolImportPointer"
            | "cuExternalMemoryGetMappedBuffer"
            | "cuGraphicsResourceGetMappedPointer_v2" => Self::Import,
            "cuIpcGetMemHandle" | "cuMemPoolExportPointer" | "cuMemGetHandleForAddressRange" => {
                Self::ShareAddress(1)
            }
            // A network library sets an attribute on the memory that its adapter will write.
            "cuPointerSetAttribute" | "cuMulticastBindAddr" => Self::ShareAddress(2),
            "cuMemExportToShareableHandle" => Self::ShareHandle(1),
            "cuMulticastBindMem" => Self::ShareHandle(2),
            "cuMemFree_v2"
            | "cuMemFreeAsync"
            | "cuMemFreeHost"
            | "cuMemHostUnregister"
            | "cuIpcCloseMemHandle" => Self::Free,
            "cuMemUnmap" => Self::Unmap,
            name if name.starts_with("cuStreamBeginCapture") => Self::BeginCapture,
            "cuStreamEndCapture" => Self::EndCapture,
            "cuGraphAddMemAllocNode" => Self::AddGraphMemory,
            "cuGraphAddNode" => Self::AddGraphNode(4),
            "cuGraphAddNode_v2" => Self::AddGraphNode(5),
            "cuSurfObjectCreate" | "cuSurfRefSetArray" => Self::CreateSurface,
            "cuGreenCtxCreate" => Self::CreateGreenContext,
            name if name.is_empty() || PASSIVE.iter().any(|part| name.contains(part)) => {
                Self::Passive
            }
            _ => Self::Other,
        }
    }

    pub fn needs_room(self) -> bool {
        use Role::{Allocate, AllocateInStream, AllocateRows, CreateHandle, NeedsRoom};
        matches!(self, NeedsRoom | Allocate | AllocateInStream | AllocateRows | CreateHandle)
    }
}
