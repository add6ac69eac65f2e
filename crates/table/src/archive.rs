//! Zip archives, which hold one table or are a workbook.

use std::fs::File;
use std::io::{self, BufReader};

use zip::ZipArchive;
use zip::result::ZipError;

use crate::unpacked::{Limit, damaged, spooled};
use crate::workbook::{self, other_workbook};

pub enum Contents {
    Table(File),
    /// A workbook's sheet as CSV, and a note for the user.
    Sheet(File, Option<String>),
}

pub fn open(file: File, sheet: Option<&str>) -> io::Result<Contents> {
    let packed = file.metadata()?.len();
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(explain)?;
    let mut names = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(explain)?;
        names.push(String::from_utf8_lossy(entry.name_raw()).into_owned());
    }
    let (has, limit) = (|name: &str| names.iter().any(|own| own == name), Limit::of(packed));
    if has("mimetype") || has("xl/workbook.bin") {
        return Err(other_workbook());
    } else if has("[Content_Types].xml") {
        // Its library would unpack without end, so each part is measured first.
        for index in 0..archive.len() {
            let part = archive.by_index(index).map_err(explain)?;
            io::copy(&mut limit.count_unpacked("xlsx", part), &mut io::sink())?;
        }
        let (csv, note) = workbook::open(archive.into_inner(), sheet, &Limit::of(packed))?;
        return Ok(Contents::Sheet(csv, note));
    }
    // Folders, and what macOS adds to an archive.
    let is_clutter = |name: &str| {
        name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store")
    };
    match (0..names.len()).filter(|&index| !is_clutter(&names[index])).collect::<Vec<_>>()[..] {
        [] => Err(io::Error::other("this zip file holds no file")),
        [index] => {
            let table = limit.count_unpacked("zip", archive.by_index(index).map_err(explain)?);
            Ok(Contents::Table(spooled(table)?))
        }
        _ => Err(io::Error::other(
            "this zip file holds several files; unpack it, and name the table",
        )),
    }
}

fn explain(cause: ZipError) -> io::Error {
    match cause {
        ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
            io::Error::other("this zip file is encrypted, or packed in a rare way; unpack it first")
        }
        cause => damaged("zip", cause),
    }
}
