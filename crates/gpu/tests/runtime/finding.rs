//! Finding the driver, the GPU and the compiler, and what is said when one is missing.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use woodlot_emulator::isolated;
use woodlot_gpu::{Error, Gpu, add_library_folder, compile, survey};

use crate::{adder, assert_says, emulator_path, gpu, run_adder};

/// Leaves the search only the folders that a test adds, and then the system's own.
pub const SEARCH: [(&str, &str); 6] = [
    ("WOODLOT_NVRTC", ""),
    ("VIRTUAL_ENV", ""),
    ("CONDA_PREFIX", ""),
    ("CUDA_HOME", ""),
    ("CUDA_PATH", ""),
    ("LD_LIBRARY_PATH", ""),
];

/// Puts an emulated NVRTC of this release, such as 12 or "12.8", in `root/folder`.
pub fn place_nvrtc(root: &Path, folder: &str, release: impl Display) -> PathBuf {
    let path = root.join(folder).join(format!("libnvrtc.so.{release}"));
    fs::create_dir_all(root.join(folder)).unwrap();
    fs::copy(emulator_path("WOODLOT_NVRTC"), &path).unwrap();
    path.canonicalize().unwrap()
}

/// A `site-packages` with the wheels of CUDA 12 and 13, added to the search.
fn both_wheels() -> (tempfile::TempDir, PathBuf, PathBuf) {
    let site = tempfile::tempdir().unwrap();
    let twelve = place_nvrtc(site.path(), "nvidia/cuda_nvrtc/lib", 12);
    let thirteen = place_nvrtc(site.path(), "nvidia/cu13/lib", 13);
    add_library_folder(site.path());
    (site, twelve, thirteen)
}

#[test]
fn a_gpu_is_opened_once_and_surveyed() {
    let gpu = gpu();
    assert!(Gpu::is_open(0) && !Gpu::is_open(1000) && std::ptr::eq(gpu, Gpu::open(0).unwrap()));
    let survey = survey();
    assert!(survey.is_usable() && gpu.limits().shared_bytes >= 64 << 10);
    assert_eq!(survey.devices[0].limits.as_ref(), Some(gpu.limits()));
    assert_says(survey, &["driver    CUDA 1", &gpu.limits().name, "NVRTC 1", "cache"]);
    assert!(matches!(Gpu::open(1000), Err(Error::NoDevice { ordinal: 1000, .. })));
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn each_gpu_is_opened_apart() {
    isolated(&[("WOODLOT_EMULATOR_DEVICES", "2")], || {
        assert!(survey().is_usable() && !Gpu::is_open(0) && !Gpu::is_open(1));
        assert_eq!(Gpu::open(1).unwrap().ordinal(), 1);
        assert!(!Gpu::is_open(0) && Gpu::is_open(1));
        assert_says(Gpu::open(2).unwrap_err(), &["no GPU 2", "0 to 1"]);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_threads_own_context_is_left_as_it_was() {
    isolated(&[("WOODLOT_EMULATOR_DEVICES", "2")], || {
        gpu();
        // SAFETY: the library is the emulator's, and these are its functions' signatures.
        unsafe {
            let driver = libloading::Library::new(emulator_path("WOODLOT_CUDA_DRIVER")).unwrap();
            let push = driver.get::<extern "C" fn(usize) -> i32>(b"cuCtxPushCurrent_v2").unwrap();
            let get = driver.get::<extern "C" fn(&mut usize) -> i32>(b"cuCtxGetCurrent").unwrap();
            let mut context = 99;
            assert_eq!((get(&mut context), context), (0, 0));
            assert_eq!((push(2), run_adder(&adder(1))), (0, 1));
            assert_eq!((get(&mut context), context), (0, 2));
        }
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn no_driver_is_an_error_that_the_survey_shows() {
    isolated(&[("WOODLOT_CUDA_DRIVER", "/nonexistent/libcuda.so.1")], || {
        assert!(matches!(Gpu::open(0), Err(Error::NoDriver { .. })));
        assert!(!survey().is_usable());
        assert_says(survey(), &["no NVIDIA driver", "/nonexistent/libcuda.so.1", "NVRTC 12.0"]);
        assert!(!compile(&adder(1), (9, 0)).unwrap().is_empty());
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_driver_with_no_gpu_is_an_error() {
    isolated(&[("WOODLOT_EMULATOR_DEVICES", "0")], || {
        assert_eq!(Gpu::open(0).unwrap_err(), Error::NoDevice { ordinal: 0, count: 0 });
        assert_says(survey(), &["shows no GPU"]);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn an_old_driver_or_gpu_is_unsupported() {
    let cases = [
        (("WOODLOT_EMULATOR_DRIVER", "11080"), ["CUDA 11.8", "12.0"]),
        (("WOODLOT_EMULATOR_CAPABILITY", "70"), ["capability 7.0", "7.5"]),
    ];
    for (variable, words) in cases {
        let log = isolated(&[variable], || {
            assert!(matches!(Gpu::open(0), Err(Error::Unsupported { .. })));
            eprintln!("{}", survey());
        });
        assert_says(log, &words);
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_named_nvrtc_is_the_only_one_tried() {
    isolated(&[("WOODLOT_NVRTC", "/nonexistent/libnvrtc.so.12")], || {
        let _wheels = both_wheels();
        let error = Gpu::open(0).unwrap_err();
        assert!(matches!(error, Error::NoCompiler { .. }) && !Gpu::is_open(0));
        assert_says(error, &["/nonexistent/libnvrtc.so.12", "WOODLOT_NVRTC"]);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_cuda_12_driver_passes_over_nvrtc_13() {
    isolated(&SEARCH, || {
        let (_site, twelve, thirteen) = both_wheels();
        let survey = survey();
        assert_says(&survey, &["rejected", "too new for a CUDA 12 driver"]);
        assert_eq!(survey.compiler.unwrap().path(), twelve);
        assert_eq!(survey.rejected[0].path, thirteen);
        assert_eq!(run_adder(&adder(1)), 1);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_cuda_13_driver_takes_nvrtc_13() {
    isolated(&[&SEARCH[..], &[("WOODLOT_EMULATOR_DRIVER", "13000")]].concat(), || {
        let (_site, _, thirteen) = both_wheels();
        assert_eq!(survey().compiler.unwrap().path(), thirteen);
        assert_eq!(run_adder(&adder(1)), 1);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_gpu_newer_than_the_compiler_runs_its_familys_code() {
    isolated(&[("WOODLOT_EMULATOR_CAPABILITY", "88")], || assert_eq!(run_adder(&adder(1)), 1));
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_b300_gets_sm_100_from_nvrtc_12_8_and_not_the_jetsons_sm_101() {
    isolated(&[&SEARCH[..], &[("WOODLOT_EMULATOR_CAPABILITY", "103")]].concat(), || {
        let folder = tempfile::tempdir().unwrap();
        place_nvrtc(folder.path(), ".", "12.8");
        add_library_folder(folder.path());
        assert_eq!(run_adder(&adder(1).define("T", "__CUDA_ARCH__")), 1000);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn with_no_suitable_nvrtc_the_error_names_the_extra_for_the_driver() {
    for (driver, extra) in [("12080", "woodlot[cuda12]"), ("13000", "woodlot[cuda13]")] {
        // No NVRTC knows this GPU, whatever the machine has installed.
        let machine = [("WOODLOT_EMULATOR_DRIVER", driver), ("WOODLOT_EMULATOR_CAPABILITY", "990")];
        let log = isolated(&[&SEARCH[..], &machine].concat(), || {
            let _wheels = both_wheels();
            eprintln!("{}", Gpu::open(0).unwrap_err());
        });
        let words = ["pip install", extra, "does not know compute capability 99.0"];
        assert_says(log, &words);
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn environments_toolkits_and_the_loaders_path_are_searched() {
    let places = [
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"),
        ("CONDA_PREFIX", "lib"),
        ("CUDA_HOME", "lib64"),
        ("CUDA_PATH", "lib64"),
        ("LD_LIBRARY_PATH", "."),
    ];
    for (variable, folder) in places {
        let root = tempfile::tempdir().unwrap();
        let path = place_nvrtc(root.path(), folder, 12);
        fs::write(path.with_extension("99"), "not a library").unwrap();
        let variables = [&SEARCH[..], &[(variable, root.path().to_str().unwrap())]].concat();
        let log = isolated(&variables, || {
            eprintln!("{}", survey());
            // The child exits without dropping its own copy.
            fs::remove_dir_all(root.path()).unwrap();
        });
        let chosen = format!("NVRTC 12.0 at {}", path.display());
        assert_says(log, &[&chosen, "rejected", "libnvrtc.so.99"]);
    }
}
