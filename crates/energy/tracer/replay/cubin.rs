//! Reads from a cubin what the driver does not tell: its variables, and what its kernels call.
//!
//! A cubin is a 64-bit ELF file. Each kernel has a section `.nv.info.NAME` of attributes.

use std::ffi::CStr;

pub struct Cubin<'a> {
    /// Those in global and constant memory.
    pub variables: Vec<&'a CStr>,
    /// Each one's name, and the functions that it calls outside the cubin, such as `vprintf`.
    pub kernels: Vec<(&'a [u8], Vec<&'a [u8]>)>,
}

const SYMBOL_BYTES: usize = 24;

struct Section<'a> {
    name: &'a [u8],
    kind: usize,
    link: usize,
    /// Empty if the file does not hold it.
    bytes: &'a [u8],
}

pub fn read(file: &[u8]) -> Option<Cubin<'_>> {
    const SYMBOL_TABLE: usize = 2;
    const SECTION: u8 = 3;
    let sections = sections(file)?;
    let table = sections.iter().find(|section| section.kind == SYMBOL_TABLE)?;
    let names = sections.get(table.link)?.bytes;
    let name = |symbol: &[u8]| text(names, number(symbol, 0, 4)?);

    let mut variables = Vec::new();
    for symbol in table.bytes.chunks_exact(SYMBOL_BYTES) {
        let home = sections.get(number(symbol, 6, 2)?).map_or(&[][..], |section| section.name);
        let is_data = home.starts_with(b".nv.global") || home == b".nv.constant3";
        if is_data && symbol[4] & 15 != SECTION && number(symbol, 16, 8)? > 0 {
            variables.extend(Some(name(symbol)?).filter(|name| !is_literal(name.to_bytes())));
        }
    }
    let mut kernels = Vec::new();
    for section in &sections {
        if let Some(kernel) = section.name.strip_prefix(b".nv.info.") {
            let called = |place: usize| name(table.bytes.get(place * SYMBOL_BYTES..)?);
            let calls = externals(section.bytes)?.into_iter().map(called);
            kernels
                .push((kernel, calls.map(|name| name.map(CStr::to_bytes)).collect::<Option<_>>()?));
        }
    }
    Some(Cubin { variables, kernels })
}

/// The compiler's names for strings, which no kernel writes.
fn is_literal(name: &[u8]) -> bool {
    name.starts_with(b"$str") || name.starts_with(b"__unnamed_")
}

fn sections(file: &[u8]) -> Option<Vec<Section<'_>>> {
    const HEADER_BYTES: usize = 64;
    const IN_FIRST_HEADER: usize = 0xffff;
    let headers = file.get(number(file.strip_prefix(b"\x7fELF\x02").and(Some(file))?, 40, 8)?..)?;
    let count = Some(number(file, 60, 2)?).filter(|&count| count > 0).or(number(headers, 32, 8))?;
    let names = Some(number(file, 62, 2)?).filter(|&place| place != IN_FIRST_HEADER);
    let headers = Vec::from_iter(headers.chunks_exact(HEADER_BYTES).take(count));
    let contents =
        |header: &[u8]| file.get(number(header, 24, 8)?..)?.get(..number(header, 32, 8)?);
    let names = contents(headers.get(names.or(number(headers.first()?, 40, 4))?)?)?;
    let section = |header: &&[u8]| {
        Some(Section {
            name: text(names, number(header, 0, 4)?)?.to_bytes(),
            kind: number(header, 4, 4)?,
            link: number(header, 40, 4)?,
            bytes: contents(header).unwrap_or_default(),
        })
    };
    headers.iter().map(section).collect()
}

/// The symbols that a kernel's attributes list as external. An attribute is its format, its kind and
/// two bytes, which in one format are the length of a value that follows.
fn externals(mut attributes: &[u8]) -> Option<Vec<usize>> {
    const SIZED: u8 = 4;
    const EXTERNALS: u8 = 15;
    let mut symbols = Vec::new();
    while let [format, kind, _, _, rest @ ..] = attributes {
        let length = if *format == SIZED { number(attributes, 2, 2)? } else { 0 };
        let (value, rest) = rest.split_at_checked(length)?;
        if *kind == EXTERNALS {
            symbols.extend(value.chunks_exact(4).filter_map(|symbol| number(symbol, 0, 4)));
        }
        attributes = rest;
    }
    Some(symbols)
}

/// The little-endian number of `width` bytes at `offset`.
fn number(bytes: &[u8], offset: usize, width: usize) -> Option<usize> {
    let digits = bytes.get(offset..offset + width)?;
    Some(digits.iter().rev().fold(0, |number, &digit| number << 8 | usize::from(digit)))
}

fn text(table: &[u8], offset: usize) -> Option<&CStr> {
    CStr::from_bytes_until_nul(table.get(offset..)?).ok()
}
