//! Linking kernels that launch kernels, with the wheels of other releases than the driver's.

use std::fs;
use std::path::{Path, PathBuf};

use woodlot_emulator::isolated;
use woodlot_gpu::{Gpu, add_library_folder};

use crate::finding::{SEARCH, place_nvrtc};
use crate::{adder, assert_says, emulator_path, gpu, run_adder};

/// Runs `test` under a CUDA 12.0 driver, with the `nvidia` folder of wheels that hold NVRTC 12.8.
fn with_newer_nvrtc(test: impl FnOnce(&Path)) {
    isolated(&[&SEARCH[..], &[("WOODLOT_EMULATOR_DEVICES", "2")]].concat(), || {
        let site = tempfile::tempdir().unwrap();
        // SAFETY: this process runs one test, on one thread.
        unsafe { std::env::set_var("WOODLOT_CACHE", site.path().join("cache")) };
        place_nvrtc(site.path(), "nvidia/cuda_nvrtc/lib", "12.8");
        add_library_folder(site.path());
        test(&site.path().join("nvidia"));
    });
}

fn touch(wheels: &Path, file: &str) -> PathBuf {
    let path = wheels.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "").unwrap();
    path
}

fn place_nvjitlink(wheels: &Path, folder: &str, release: &str) {
    let (name, path) =
        ("libnvJitLink.so.12", touch(wheels, &format!("{folder}/libnvJitLink.so.{release}")));
    fs::copy(emulator_path("WOODLOT_NVRTC").with_file_name(name), &path).unwrap();
    std::os::unix::fs::symlink(&path, path.with_file_name(name)).unwrap();
}

/// Whether the search finds libraries here that no test placed.
fn has_toolkit() -> bool {
    Path::new("/usr/local/cuda").exists()
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn code_newer_than_the_driver_is_linked_by_an_nvjitlink_as_new() {
    with_newer_nvrtc(|wheels| {
        let program = adder(3).dynamic_parallelism();
        touch(wheels, "cuda_runtime/lib/libcudadevrt.a");
        place_nvjitlink(wheels, "cuda_nvrtc/lib", "12.6");
        let words = ["NVRTC (12.8)", "(CUDA 12.0)", "--upgrade \"nvidia-nvjitlink-cu12==12.*\""];
        assert_says(gpu().module(&program).unwrap_err(), &words);
        place_nvjitlink(wheels, "nvjitlink/lib", "12.9");
        assert_eq!(run_adder(&program), 3);

        // Its output is in the cache, for this program only.
        fs::remove_dir_all(wheels.join("nvjitlink")).unwrap();
        Gpu::open(1).unwrap().module(&program).unwrap();
        assert_says(gpu().module(&adder(4).dynamic_parallelism()).unwrap_err(), &words);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn cuda_12_wheels_with_no_device_runtime_are_told_which_has_one() {
    with_newer_nvrtc(|wheels| {
        // That of CUDA 13 is of no use.
        touch(wheels, "cu13/lib/libcudadevrt.a");
        touch(wheels, "cu13/lib/libcudart.so.13");
        let error = gpu().module(&adder(3).dynamic_parallelism()).unwrap_err();
        assert!(!error.to_string().contains("cu13"), "{error}");
        if !has_toolkit() {
            assert_says(error, &["libcudadevrt.a", "nvidia-cuda-runtime-cu12>=12.9"]);
        }
    });
}
