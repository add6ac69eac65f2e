//! Finding CUPTI, doing without it, and giving it up to the program's own profiler.

use std::fs;
use std::path::PathBuf;

use crate::{Desk, Run, assert_has, on_stand_in, succeeds};

const STEPS: &str = "a=3 sync sleep=300";

impl Desk {
    /// Puts a copy of the stand-in CUPTI in `folder`.
    fn install_cupti(&self, folder: &str) -> PathBuf {
        fs::create_dir_all(self.path(folder)).unwrap();
        let path = self.path(folder).join("libcupti.so.12");
        fs::copy(std::env::var_os("WOODLOT_CUPTI").unwrap(), &path).unwrap();
        path
    }

    /// Builds a CUPTI 13.2 in `cuda-13`. It ends any process but a traced one that asks its version.
    fn build_cupti_13(&self) -> PathBuf {
        const SOURCE: &str = r#"
            #include <stdlib.h>
            int cuptiSubscribe_v2(void) { return 1; }
            int cuptiGetVersion(unsigned* version) {
              if (!getenv("WOODLOT_TRACER_SOCKET")) abort();
              *version = 130200;
              return 0;
            }"#;
        fs::write(self.path("cupti.c"), SOURCE).unwrap();
        let options = "-shared -fPIC -Wl,--no-as-needed,-rpath,$ORIGIN/rest cupti.c -o";
        let (path, rest) =
            (self.path("cuda-13/lib/libcupti.so.13"), self.install_cupti("cuda-13/lib/rest"));
        succeeds(self.tool("gcc").args(options.split(' ')).arg(&path).arg(rest));
        path
    }

    /// Builds `profiler.so`, with a CUPTI of its own.
    fn build_profiler(&self) {
        fs::write(self.path("profiler.c"), include_str!("profiler.c")).unwrap();
        let options =
            "-shared -fPIC -Wl,-z,now,-z,relro,-rpath,$ORIGIN/own -o profiler.so profiler.c";
        succeeds(self.tool("gcc").args(options.split(' ')).arg(self.install_cupti("own")));
    }
}

#[track_caller]
fn assert_totals_only(run: &Run, reason: &str) {
    run.assert_calls(&[]);
    assert_has(&run.gaps(), reason);
    assert!((run.watts() - 100.0).abs() < 10.0, "{} W", run.watts());
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn without_a_suitable_cupti_there_are_totals_and_a_remedy() {
    on_stand_in(|desk| {
        for (name, value, reason) in [
            ("WOODLOT_CUPTI", "kernels.cubin", "is not a CUPTI library"),
            ("WOODLOT_EMULATOR_CUPTI", "140000", "version 140000"),
            ("NSYS_PROFILING_SESSION_ID", "1", "Another profiler"),
        ] {
            assert_totals_only(&desk.record(desk.program(STEPS).env(name, value)), reason);
        }
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn a_cupti_from_a_later_minor_release_than_the_driver_is_used() {
    on_stand_in(|desk| {
        // The driver is 12.0, and this is 12.8.
        desk.record(desk.program(STEPS).env("WOODLOT_EMULATOR_CUPTI", "26"))
            .assert_calls(&[("a", 3)]);
        let mut command = desk.program(STEPS);
        command.env("WOODLOT_CUPTI", desk.build_cupti_13()).env("WOODLOT_EMULATOR_DRIVER", "13000");
        desk.record(&mut command).assert_calls(&[("a", 3)]);
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn cupti_13_is_not_called_where_there_is_no_driver() {
    on_stand_in(|desk| {
        let mut command = desk.shell("echo ran");
        command.env("WOODLOT_CUPTI", desk.build_cupti_13()).env("WOODLOT_CUDA_DRIVER", "/absent");
        assert_eq!(desk.record(&mut command).stdout, "ran\n");
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn cupti_is_found_in_toolkits_and_in_the_programs_own_environment() {
    on_stand_in(|desk| {
        let search = |arguments: &str| {
            let mut command = desk.energy(&format!("--json run.json -- {arguments}"));
            for name in ["WOODLOT_CUPTI", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"] {
                command.env_remove(name);
            }
            command
        };
        let plain = format!("./program --steps {STEPS}");
        assert_totals_only(
            &desk.record(search(&plain).env_remove("LD_LIBRARY_PATH")),
            "pip install",
        );
        desk.build_cupti_13();
        assert_totals_only(
            &desk.record(search(&plain).env("CUDA_HOME", desk.path("cuda-13"))),
            "too new for a CUDA 12 driver. To see them, run `pip install nvidia-cuda-cupti-cu12`",
        );
        desk.install_cupti("toolkit/extras/CUPTI/lib64");
        desk.record(search(&plain).env("CUDA_HOME", desk.path("toolkit")))
            .assert_calls(&[("a", 3)]);

        let wheel = desk.install_cupti("venv/lib/python3.12/site-packages/nvidia/cuda_cupti/lib");
        fs::create_dir(desk.path("venv/bin")).unwrap();
        std::os::unix::fs::symlink("/bin/sh", desk.path("venv/bin/python")).unwrap();
        let script = format!("#!/usr/bin/env python\n{plain}\necho $WOODLOT_TRACER_CUPTI\n");
        succeeds(desk.tool("/bin/sh").args([
            "-c",
            "printf %s \"$0\" >train; chmod +x train",
            &script,
        ]));
        for arguments in ["python train", "./train"] {
            let mut command = search(arguments);
            command.env("PATH", desk.path("venv/bin")).env("CUDA_HOME", desk.path("toolkit"));
            let run = desk.record(&mut command);
            run.assert_calls(&[("a", 3)]);
            assert_eq!(run.stdout.trim(), wheel.canonicalize().unwrap().to_str().unwrap());
        }
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_programs_own_cupti_is_used_if_its_version_is_known() {
    on_stand_in(|desk| {
        desk.build_profiler();
        let steps = format!("load {STEPS}");
        desk.record(desk.program(&steps).env("WOODLOT_CUPTI", "absent")).assert_calls(&[("a", 3)]);
        let run = desk.record(desk.program(&steps).env("WOODLOT_EMULATOR_CUPTI", "130600"));
        assert_totals_only(&run, "Update woodlot");
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn the_programs_profiler_sees_all_its_work_whenever_it_was_loaded() {
    on_stand_in(|desk| {
        desk.build_profiler();
        for start in ["load", ""] {
            let run =
                desk.trace(&format!("{start} a=3 sync profile ( b=5 sync sleep=300 b=2 sync )"));
            assert_eq!(run.stdout, "7\n");
            run.assert_calls(&[("a", 3)]);
            assert_has(&run.gaps(), "Another profiler");
        }
        // The driver is loaded, but not started, when this one subscribes.
        let mut command = desk.shell("LD_PRELOAD=$WOODLOT_CUDA_DRIVER ./program --steps $0");
        let run = desk.record(command.arg("profile ( b=5 sync sleep=300 )"));
        assert_eq!(run.stdout, "5\n");
        assert_totals_only(&run, "Another profiler");
    });
}

#[test]
#[cfg_attr(real_gpu, ignore)]
fn another_injected_tool_is_left_alone() {
    on_stand_in(|desk| {
        let mut command =
            desk.shell(&format!("echo $CUDA_INJECTION64_PATH; ./program --steps {STEPS}"));
        let run = desk.record(command.env("CUDA_INJECTION64_PATH", "/absent.so"));
        assert_eq!(run.stdout, "/absent.so\n");
        assert_totals_only(&run, "CUDA_INJECTION64_PATH");
    });
}

#[test]
fn the_tracer_works_with_a_damaged_or_unusable_cache() {
    let desk = Desk::new();
    let trace = |cache: &str| {
        let mut command = desk.shell("echo $CUDA_INJECTION64_PATH; ./program --steps a sync");
        let run = desk.record(command.env("WOODLOT_CACHE", cache));
        run.assert_calls(&[("a", 1)]);
        PathBuf::from(run.stdout.trim())
    };
    let library = trace("cache");
    fs::write(&library, "damaged").unwrap();
    assert_eq!(trace("cache"), library);
    assert!(!trace("kernels.cubin/cache").exists());
}
