//! On the emulated device, or with `WOODLOT_TEST_GPU=1` on a real one.

use super::*;

const FIT: &str = "fit table.csv --target y --output model --trees 3";

pub fn on_gpu(desk: &Desk, arguments: &str) -> Command {
    let mut command = desk.command(arguments);
    command.envs(woodlot_emulator::environment());
    command
}

#[test]
fn the_gpu_gives_the_model_and_the_predictions_of_the_cpu() {
    let flights: Vec<_> = FLIGHTS.lines().step_by(25).collect();
    for table in [flights.join("\n").replace("arr_delay", "y"), table_of(|x| x * x % 5)] {
        let desk = Desk::with(&table);
        let run = |arguments: &str, device| {
            succeeds(on_gpu(&desk, arguments).args(["--device", device])).0
        };
        let [cpu, gpu] = ["cpu", "cuda"].map(|device| run(FIT, device));
        assert_eq!([field(&cpu, "Device"), field(&gpu, "Device")], ["cpu", "cuda:0"]);
        assert_eq!(field(&gpu, "Fingerprint"), field(&cpu, "Fingerprint"));
        assert_eq!(run("predict model table.csv", "cuda"), run("predict model table.csv", "cpu"));
    }
}

#[test]
fn launches_from_the_device_give_the_same_model() {
    let desk = Desk::with(&table_of(|x| x % 2));
    let report = succeeds(&mut on_gpu(&desk, &format!("{FIT} --device cuda --launch device"))).0;
    assert_eq!(field(&report, "Fingerprint"), field(&desk.run(FIT), "Fingerprint"));
}

#[test]
fn a_fit_on_the_gpu_prints_its_joules_if_it_was_long_enough() {
    let desk = Desk::with(&table_of(|x| x % 2));
    let fit = |arguments: &str| {
        // With no kernel cache, compiling makes the fit long.
        let mut command = on_gpu(&desk, &format!("{FIT} {arguments}"));
        succeeds(command.env("WOODLOT_CACHE", desk.path("cache"))).0
    };
    assert_has(field(&fit("--device cuda"), "Energy"), " J on the GPU");
    let on_cpu: serde_json::Value = serde_json::from_str(&fit("--device cpu --json")).unwrap();
    assert_eq!(on_cpu.get("gpu_joules"), Some(&serde_json::Value::Null));
}

#[cfg(target_os = "linux")]
#[test]
fn a_fit_on_the_cpu_loads_none_of_nvidias_libraries() {
    let desk = Desk::with(&table_of(|x| x % 2));
    let loaded = |device| {
        let mut command = on_gpu(&desk, &format!("{FIT} --device {device}"));
        let stderr = succeeds(command.env("LD_DEBUG", "files")).1;
        ["libcuda", "libnvidia-ml"].map(|library| stderr.contains(library))
    };
    assert_eq!(["auto", "cpu", "cuda"].map(loaded), [[false; 2], [false; 2], [true; 2]]);
}

#[test]
fn cuda_names_what_is_missing_and_never_falls_back() {
    let desk = Desk::with(&table_of(|x| x));
    desk.run(FIT);
    for job in [FIT, "predict model table.csv"] {
        let on = |device| on_gpu(&desk, &format!("{job} --device {device}"));
        fails(on("cuda").env("WOODLOT_CUDA_DRIVER", desk.path("absent")), "no NVIDIA driver");
        fails(on("cuda").env("WOODLOT_NVRTC", desk.path("absent")), "no usable NVRTC");
        fails(&mut on("cuda:99"), "there is no GPU 99");
    }
}

#[test]
fn auto_takes_the_cpu_quietly_with_no_driver_and_with_a_note_with_no_compiler() {
    // By its size this job would pay for the GPU, but a constant target makes it quick.
    let desk = Desk::with(&format!("a,b,c,d,y\n{}", "1,2,3,4,0.5\n".repeat(10_000)));
    let without = |variable| {
        let mut command = on_gpu(&desk, "fit table.csv --target y --output model --trees 1000");
        command.env(variable, desk.path("absent")).env("OMP_NUM_THREADS", "1");
        let (report, stderr) = succeeds(&mut command);
        assert_eq!(field(&report, "Device"), "cpu");
        stderr
    };
    assert_eq!(without("WOODLOT_CUDA_DRIVER"), "");
    assert_has(&without("WOODLOT_NVRTC"), "note: using the CPU: no usable NVRTC");
}

#[test]
fn doctor_says_whether_a_gpu_can_be_used_and_why_not() {
    let desk = Desk::with("");
    let report = succeeds(&mut on_gpu(&desk, "doctor")).0;
    for words in ["compute capability", "NVRTC", "A GPU is ready"] {
        assert_has(&report, words);
    }
    for (variable, words) in
        [("WOODLOT_CUDA_DRIVER", "no NVIDIA driver"), ("WOODLOT_NVRTC", "no usable NVRTC")]
    {
        let report = succeeds(on_gpu(&desk, "doctor").env(variable, desk.path("absent"))).0;
        assert_has(&report, words);
        assert_has(&report, "No GPU can be used");
    }
}
