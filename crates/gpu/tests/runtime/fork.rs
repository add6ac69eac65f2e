//! A forked child, which must neither hang nor call the driver. The emulated one aborts if it does.

use std::panic::{AssertUnwindSafe, catch_unwind};

use woodlot_emulator::isolated;
use woodlot_gpu::{Error, Gpu, survey};

use crate::{adder, assert_says, emulator_path, gpu, run_adder, stream};

/// Runs `child` in a fork of this process, and fails if it does.
fn in_fork(child: impl FnOnce()) {
    // SAFETY: the test is alone in its process. The child never returns, and an alarm ends a hang.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            libc::alarm(60);
            libc::_exit(catch_unwind(AssertUnwindSafe(child)).is_err().into());
        }
        let mut status = -1;
        assert_eq!((libc::waitpid(pid, &mut status, 0), status), (pid, 0));
    }
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_child_is_told_to_use_spawn_and_the_parent_goes_on() {
    isolated(&[], || {
        let (gpu, stream) = (gpu(), stream());
        let module = gpu.module(&adder(1)).unwrap();
        let mut held = Some((stream.zeros::<u32>(10).unwrap(), stream));
        in_fork(|| {
            let (_buffer, stream) = held.take().unwrap();
            assert!(!Gpu::is_open(0));
            assert_says(Gpu::open(0).unwrap_err(), &["\"spawn\""]);
            assert_says(survey(), &["\"spawn\""]);
            let errors = [
                gpu.stream().err(),
                gpu.load(&[adder(1)]).err(),
                gpu.free_bytes().err(),
                module.kernel("add").err(),
                stream.to_device(&[1]).err(),
                stream.synchronize().err(),
            ];
            assert!(errors.into_iter().all(|error| error == Some(Error::Forked)));
        });
        assert_eq!(run_adder(&adder(1)), 1);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn cuda_started_by_another_library_counts_too() {
    isolated(&[], || {
        // SAFETY: the library is the emulator's, and this is the function's signature.
        let _driver = unsafe {
            let driver = libloading::Library::new(emulator_path("WOODLOT_CUDA_DRIVER")).unwrap();
            assert_eq!(driver.get::<extern "C" fn(u32) -> i32>(b"cuInit").unwrap()(0), 0);
            driver
        };
        in_fork(|| assert_eq!(Gpu::open(0).unwrap_err(), Error::Forked));
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_child_may_start_cuda_if_its_parent_did_not() {
    isolated(&[], || {
        woodlot_gpu::add_library_folder("/nonexistent");
        assert!(!Gpu::is_open(0));
        in_fork(|| assert_eq!(run_adder(&adder(1)), 1));
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_parent_with_no_gpu_passes_its_answer_on() {
    for variable in [("WOODLOT_CUDA_DRIVER", "/nonexistent"), ("WOODLOT_EMULATOR_DEVICES", "0")] {
        isolated(&[variable], || {
            let error = Gpu::open(0).unwrap_err();
            in_fork(|| assert_eq!(Gpu::open(0).unwrap_err(), error));
        });
    }
}
