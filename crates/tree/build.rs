//! Lists the headers in kernels/, which every kernel may include by its path from there.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn headers(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => found.extend(headers(&path)?),
            path => found.extend(path.extension().is_some_and(|end| end == "cuh").then_some(path)),
        }
    }
    found.sort();
    Ok(found)
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=kernels");
    let root = env::current_dir()?.join("kernels");
    let pair = |path: &PathBuf| {
        let name = path.strip_prefix(&root).unwrap_or(path).to_string_lossy().replace('\\', "/");
        format!("({name:?}, include_str!({path:?})),")
    };
    let list: String = headers(&root)?.iter().map(pair).collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("headers.rs"), format!("&[{list}]"))
}
