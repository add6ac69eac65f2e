//! The disk cache, as later processes find it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use woodlot_emulator::isolated;
use woodlot_gpu::Program;

use crate::{ADD, adder, gpu, run_adder};

/// Runs a kernel in a new process with this cache, and tells whether it had to load NVRTC.
fn loads_nvrtc(cache: &Path) -> bool {
    let log = isolated(&[("WOODLOT_CACHE", cache.to_str().unwrap())], || {
        assert_eq!(run_adder(&adder(5)), 5);
        eprint!("{}", fs::read_to_string("/proc/self/maps").unwrap().contains("libnvrtc"));
    });
    log.parse().unwrap()
}

/// A folder that no process has used. It is made on first use, and removed on drop.
struct Folder(PathBuf);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap().path().to_owned())
    }

    fn files(&self) -> Vec<PathBuf> {
        self.0.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_full_cache_spares_loading_nvrtc_and_a_damaged_one_is_mended() {
    let cache = Folder::new();
    assert!(loads_nvrtc(&cache.0) && !loads_nvrtc(&cache.0));
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() - 4),
        |bytes| *bytes.last_mut().unwrap() ^= 1,
    ];
    for damage in damages {
        for file in cache.files() {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        assert!(loads_nvrtc(&cache.0) && !loads_nvrtc(&cache.0));
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_cache_that_cannot_be_written_is_no_error() {
    // Permissions do not stop root, but nobody can make a folder inside a file.
    let cache = std::env::current_exe().unwrap().join("cache");
    assert!(loads_nvrtc(&cache) && loads_nvrtc(&cache));
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn processes_fill_one_cache_at_once() {
    let cache = Folder::new();
    let test = std::thread::current();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            let thread = std::thread::Builder::new().name(test.name().unwrap().into());
            thread.spawn_scoped(scope, || loads_nvrtc(&cache.0)).unwrap();
        }
    });
    assert!(!loads_nvrtc(&cache.0));
    assert_eq!(cache.files().len(), 2, "one cubin, and what NVRTC said of itself");
}

#[test]
fn a_change_to_the_source_or_a_header_alone_is_another_program() {
    gpu();
    let with = |source: String, header| {
        run_adder(&Program::new("add.cu", source).headers(&[("amount.cuh", header)]))
    };
    assert_eq!(with(ADD.into(), "constexpr unsigned amount = 2;"), 2);
    assert_eq!(with(ADD.into(), "constexpr unsigned amount = 3;"), 3);
    assert_eq!(with(ADD.replace("times *", "times +"), "constexpr unsigned amount = 3;"), 4);
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_cache_past_its_limit_loses_the_entries_that_have_gone_unused_for_longest() {
    let cache = Folder::new();
    fs::create_dir_all(&cache.0).unwrap();
    let plant = |name: String, days_ago: u64| {
        let file = fs::File::create(cache.0.join(&name)).unwrap();
        file.set_len(100 << 20).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days_ago * 86_400)).unwrap();
        cache.0.join(name)
    };
    let entries = [1, 2, 3, 4].map(|days| plant(format!("{days:032}.cubin"), days));
    let foreign = plant("mine.cubin".into(), 9);
    assert!(loads_nvrtc(&cache.0) && !loads_nvrtc(&cache.0));
    assert_eq!(entries.map(|path| path.exists()), [true, true, false, false]);
    assert!(foreign.exists());
}
