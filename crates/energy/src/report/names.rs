//! Makes the names of kernels, ranges and commands fit to print.

use crate::profile::{Direction, Index, Memory, Names, Operation};
use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use std::fmt;

/// A name that demangles to more bytes than this stays mangled.
const LONGEST: usize = 1 << 14;
/// PyTorch's kernels nest deeper than the demangler's own limit.
const DEEPEST: u32 = 256;

pub(super) fn operation(operation: &Operation) -> String {
    match operation {
        Operation::Kernel(symbol) => demangle(symbol).unwrap_or_else(|| symbol.clone()),
        Operation::Copy(direction, memory) => {
            let direction = match direction {
                Direction::ToDevice => " to device",
                Direction::ToHost => " to host",
                Direction::OnDevice => " on device",
                Direction::Peer => " between devices",
                Direction::Other => "",
            };
            let memory = match memory {
                Memory::Pageable => ", pageable",
                Memory::Pinned => ", pinned",
                Memory::Other => "",
            };
            format!("[copy{direction}{memory}]")
        }
        Operation::Memset => "[memset]".into(),
        Operation::OtherKernels => "[other kernels]".into(),
    }
}

/// A range's name after those of the ranges around it.
pub(super) fn range(names: &Names, range: Index) -> String {
    let name = |range: Index| names.ranges[usize::from(range)].name.as_str();
    let mut path: Vec<_> = names.lineage(range).map(name).collect();
    path.reverse();
    path.join("/")
}

fn demangle(symbol: &str) -> Option<String> {
    /// A short symbol can stand for an enormous name.
    struct Capped(String);
    impl fmt::Write for Capped {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > LONGEST { Err(fmt::Error) } else { Ok(()) }
        }
    }
    // Without the prefix, a C kernel named `f` would be read as the type `float`.
    symbol.strip_prefix("_Z")?;
    let parsed =
        Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(DEEPEST)).ok()?;
    let mut name = Capped(String::new());
    parsed.structured_demangle(&mut name, &DemangleOptions::new().recursion_limit(DEEPEST)).ok()?;
    Some(name.0)
}

/// Text with nothing that moves a terminal's cursor or turns the direction of writing. Line breaks
/// are spelled out.
pub(crate) fn plain(text: &str) -> String {
    let steers = |letter: char| {
        letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let text = text.replace('\n', "\\n").replace('\r', "\\r");
    text.replace('\t', " ").replace(steers, "\u{fffd}")
}

/// Plain text of at most `width` characters.
pub(super) fn clip(text: &str, width: usize) -> String {
    let text = plain(text);
    if text.chars().count() <= width {
        return text;
    }
    text.chars().take(width - 3).chain("...".chars()).collect()
}

/// A command in at most `width` characters. A long one loses its program's folder, and then its
/// middle, since its end is often all that tells two runs apart.
pub(super) fn command(words: &[String], width: usize) -> String {
    let mut line: Vec<char> = plain(&words.join(" ")).chars().collect();
    if line.len() > width {
        let folder = words[0].rfind('/').map_or(0, |slash| words[0][..=slash].chars().count());
        line.drain(..folder);
    }
    if line.len() > width {
        let start = width / 2;
        line.splice(start..line.len() - (width - start - 3), "...".chars());
    }
    line.into_iter().collect()
}

/// A name without the namespaces of its words. What a function's own scope holds, such as a lambda, stays.
pub(super) fn without_scopes(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let (scopes, last) = name.rsplit_once("::").unwrap_or(("", &name));
    scopes.split("::").map(|part| part.trim_end_matches(is_word)).chain([last]).collect()
}

pub(super) fn without_parameters(name: &str) -> &str {
    let mut depth = 0;
    let start = name.rfind(|letter| {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        depth == 0
    });
    start.filter(|&start| start > 0 && name.ends_with(')')).map_or(name, |start| &name[..start])
}
