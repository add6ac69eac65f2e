//! Lists the program's loaded libraries, and redirects their calls of a function to one of ours.
//!
//! `LD_PRELOAD` would do that too, but it reaches every child, CUDA or not, and some fail under it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::system::{self, Library};

/// `dl_phdr_info`.
#[repr(C)]
struct Info {
    base: usize,
    path: *const c_char,
    segments: *const Segment,
    count: u16,
}

/// `Elf64_Phdr`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    unused: [usize; 2],
    bytes: usize,
    alignment: usize,
}

/// `Elf64_Sym`.
#[repr(C)]
struct Symbol {
    name: u32,
    kind: u16,
    /// 0 for an import.
    section: u16,
    value: usize,
    bytes: usize,
}

/// `Elf64_Rela`, on a little-endian machine.
#[repr(C)]
struct Relocation {
    place: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

const LOAD: u32 = 1;
const DYNAMIC: u32 = 2;
/// The part of a writable segment that the loader has made read-only.
const SEALED: u32 = 0x6474_e552;

type Visit = extern "C" fn(&Info, usize, &mut Vec<Object>) -> c_int;

#[allow(improper_ctypes)]
unsafe extern "C" {
    safe fn dl_iterate_phdr(visit: Visit, objects: &mut Vec<Object>) -> c_int;
    fn dladdr1(at: usize, info: &mut [usize; 4], out: &mut *const c_void, what: c_int) -> c_int;
}

/// The program itself, or one of its libraries.
struct Object {
    path: CString,
    base: usize,
    segments: Vec<Segment>,
}

fn objects() -> Vec<Object> {
    extern "C" fn visit(info: &Info, _: usize, objects: &mut Vec<Object>) -> c_int {
        // SAFETY: the loader keeps both alive during the call.
        let (path, segments) = unsafe {
            (CStr::from_ptr(info.path), slice::from_raw_parts(info.segments, info.count.into()))
        };
        objects.push(Object { path: path.into(), base: info.base, segments: segments.into() });
        0
    }
    let mut objects = Vec::new();
    dl_iterate_phdr(visit, &mut objects);
    objects
}

pub fn paths() -> impl Iterator<Item = CString> {
    objects().into_iter().map(|object| object.path)
}

/// Makes every later lookup of the exported function at `real` find `ours`.
pub fn redirect_export(real: usize, ours: usize) {
    const SYMBOL: c_int = 1;
    let mut symbol = std::ptr::null();
    // SAFETY: the call writes only to its two outputs.
    if unsafe { dladdr1(real, &mut [0; 4], &mut symbol, SYMBOL) } != 0 && !symbol.is_null() {
        let place = symbol as usize + std::mem::offset_of!(Symbol, value);
        for object in objects() {
            object.overwrite(place, ours.wrapping_sub(object.base));
        }
    }
}

/// Gives each name a new address, in all that is loaded and imports it.
pub fn redirect_imports(redirects: &[(&CStr, usize)]) {
    for object in objects() {
        if let Some(_held) = Library::find(&object.path) {
            // SAFETY: the object is held, so its tables are mapped, and the loader has used them.
            unsafe { object.redirect_imports(redirects) };
        }
    }
}

impl Object {
    unsafe fn redirect_imports(&self, redirects: &[(&CStr, usize)]) -> Option<()> {
        const NAMES: usize = 5;
        const SYMBOLS: usize = 6;
        // The tags of where each table of relocations is, and of its size.
        const TABLES: [(usize, usize); 2] = [(7, 8), (23, 2)];

        let dynamic = self.segments.iter().find(|segment| segment.kind == DYNAMIC)?;
        // SAFETY: the dynamic segment is a list of tags and values.
        let entries: &[[usize; 2]] = unsafe {
            slice::from_raw_parts((self.base + dynamic.address) as _, dynamic.bytes / 16)
        };
        let entries = entries.iter().take_while(|entry| entry[0] != 0);
        let value = |tag| entries.clone().find(|entry| entry[0] == tag).map(|entry| entry[1]);
        // The loader has added the base, unless the segment is read-only.
        let address = |tag| value(tag).map(|at| if at < self.base { at + self.base } else { at });
        let (names, symbols) =
            (address(NAMES)? as *const c_char, address(SYMBOLS)? as *const Symbol);

        let tables = TABLES.iter().filter_map(|&(table, size)| address(table).zip(value(size)));
        // SAFETY: the tables are as the dynamic segment describes them.
        unsafe {
            let relocations = tables.flat_map(|(table, bytes)| {
                slice::from_raw_parts(table as *const Relocation, bytes / size_of::<Relocation>())
            });
            for relocation in relocations.filter(|it| it.symbol != 0 && it.addend == 0) {
                let symbol = &*symbols.add(relocation.symbol as usize);
                if symbol.section == 0 {
                    let name = CStr::from_ptr(names.add(symbol.name as usize));
                    if let Some(&(_, ours)) = redirects.iter().find(|(wanted, _)| *wanted == name) {
                        self.overwrite(self.base + relocation.place, ours);
                    }
                }
            }
        }
        Some(())
    }

    /// Writes a word, if `place` is within this object, and leaves its page protected as it was.
    fn overwrite(&self, place: usize, value: usize) {
        const READ: c_int = 1;
        const WRITE: c_int = 2;
        const RUN: c_int = 4;
        let size = system::getpagesize() as usize;
        let page = |address: usize| address / size * size;
        let segments = |kind| {
            let of_kind = self.segments.iter().filter(move |segment| segment.kind == kind);
            of_kind.map(|it| (self.base + it.address, self.base + it.address + it.bytes, it.flags))
        };
        let containing = segments(LOAD).find(|&(start, end, _)| (start..end).contains(&place));
        let Some((.., flags)) = containing.filter(|_| place.is_multiple_of(8)) else { return };
        let is_sealed =
            segments(SEALED).any(|(start, end, _)| (page(start)..page(end)).contains(&place));
        let writable = flags & 2 != 0 && !is_sealed;
        let protection =
            READ | if writable { WRITE } else { 0 } | if flags & 1 != 0 { RUN } else { 0 };
        // SAFETY: the page is mapped and loses no right, and either value of the word is sound.
        unsafe {
            if system::mprotect(page(place), size, protection | WRITE) == 0 {
                AtomicUsize::from_ptr(place as *mut usize).store(value, Ordering::SeqCst);
                system::mprotect(page(place), size, protection);
            }
        }
    }
}
