//! What the report says of a training loop: its kernels' labels and categories, and its steps.

use crate::saved::{assert_near, covers, joules, list, named, number, report};
use crate::simulation::Program;
use woodlot_energy::report::Report;

/// Each kernel's name, label, category and watts.
const KERNELS: [(&str, &str, &str, f64); 9] = [
    (
        "void at::native::elementwise_kernel<128, 4, at::native::gpu_kernel_impl_nocast<at::native::\
         direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda(c10::BFloat16)#1}>(at::\
         TensorIteratorBase&)::{lambda(int)#1}>(int)",
        "direct_copy bf16",
        "copies",
        350.0,
    ),
    (
        "void at::native::vectorized_elementwise_kernel<8, at::native::GeluBackwardCUDAKernelImpl(at::\
         TensorIteratorBase&, at::native::GeluType)::{lambda(c10::BFloat16)#1}, std::array<char*, 3> >(int)",
        "gelu_backward bf16 (8)",
        "elementwise",
        450.0,
    ),
    (
        "void at::native::vectorized_elementwise_kernel<4, at::native::GeluBackwardCUDAKernelImpl(at::\
         TensorIteratorBase&, at::native::GeluType)::{lambda(c10::BFloat16)#1}, std::array<char*, 3> >(int)",
        "gelu_backward bf16 (4)",
        "elementwise",
        400.0,
    ),
    (
        "void at::native::(anonymous namespace)::multi_tensor_apply_kernel<at::native::TensorListMetadata<2>, \
         at::native::TernaryOpScalarFunctor<float, 2, 2, 0>, at::native::LerpFunctor<float>, float>(int)",
        "lerp f32",
        "optimiser",
        380.0,
    ),
    (
        "void cutlass::Kernel2<cutlass_80_tensorop_bf16_s16816gemm_bf16_256x128_tn_align8>(int)",
        "cutlass_80_tensorop_bf16_s16816gemm_bf16_256x128_tn_align8",
        "matrix products",
        650.0,
    ),
    ("nvjet_tst_128x256_64x4_TNT", "nvjet_tst_128x256_64x4_TNT", "matrix products", 680.0),
    (
        "void flash::flash_fwd_kernel<64, true>(int)",
        "flash_fwd_kernel<64, true>",
        "attention",
        600.0,
    ),
    ("void layer_norm_kernel<float>(float*)", "layer_norm_kernel<float>", "reductions", 330.0),
    ("convert_rows", "convert_rows", "other", 200.0),
];

/// Six layers of the kernels for each of 200 steps, after some work that is done once.
fn training(each: f64) -> Program {
    let mut program = Program::new(1);
    program.kernel("load", 300.0, 0.2).wait(0.3);
    for _ in 0..200 {
        for (name, _, _, watts) in KERNELS.repeat(6) {
            program.kernel(name, watts, each);
        }
        program.kernel("loss", 300.0, 1e-4).wait(0.002);
    }
    program
}

#[test]
fn kernels_have_short_distinct_labels_and_are_summed_by_category() {
    let profile = training(2e-4).finish();
    let (text, report) = (Report::new(profile.clone()).text(), report(&profile));
    let members = &report["rows"][0]["members"];
    for (name, label, category, _) in KERNELS {
        assert_eq!(
            [&named(members, name)["label"], &named(members, name)["category"]],
            [label, category]
        );
        assert!(text.contains(&format!("  {label}\n")), "{text}");
        if category != "other" {
            let own = || KERNELS.iter().filter(|kernel| kernel.2 == category);
            let (row, truth) =
                (named(&report["categories"], category), own().map(|own| own.3 * 0.24).sum());
            assert_near(number(&row["seconds"]), 0.24 * own().count() as f64, 1e-3);
            assert!(
                (number(&row["bounds"][0])..number(&row["bounds"][1])).contains(&truth),
                "{row}"
            );
            assert!(row["joules"].is_null() && text.contains(&format!("  {category}\n")));
        }
    }
}

#[test]
fn a_category_whose_kernels_stand_alone_has_their_joules() {
    let mut program = Program::new(2);
    program.kernel("sgemm_a", 600.0, 1.0).kernel("spin", 150.0, 1.0).kernel("hgemm_b", 500.0, 1.0);
    let report = report(&program.finish());
    assert!(covers(named(&report["categories"], "matrix products"), 1100.0), "{report:#}");
    assert!(report["gpus"][0]["step"].is_null());
}

#[test]
fn names_that_differ_only_in_their_namespace_get_different_labels() {
    let mut program = Program::new(3);
    let report =
        report(&program.kernel("a::run()", 600.0, 1.0).kernel("b::run()", 200.0, 1.0).finish());
    let labels = Vec::from_iter(list(&report["rows"]).iter().map(|row| &row["label"]));
    assert_eq!(labels, ["run", "run #2", "[idle]", "[unexplained]"]);
}

#[test]
fn long_names_that_differ_only_at_their_ends_get_different_labels() {
    let (mut program, long) = (Program::new(3), "p".repeat(58));
    for (scope, end) in [("a", "x"), ("b", "x"), ("a", "y"), ("b", "y")] {
        program.kernel(&format!("{scope}::{long}{end}"), 300.0, 0.5);
    }
    let report = report(&program.finish());
    let labels = list(&report["rows"]).iter().map(|row| row["label"].as_str());
    assert_eq!(std::collections::BTreeSet::from_iter(labels).len(), 6);
}

#[test]
fn a_step_is_the_outer_loops_and_has_its_joules_with_its_idle_time() {
    let [before, after] = [2e-4, 1e-4].map(|each| training(each).finish());
    let step = &report(&before)["gpus"][0]["step"];
    assert_eq!([&step["count"], &step["operations"]], [199, 55]);
    assert_near(number(&step["seconds"]), 54.0 * 2e-4 + 1e-4 + 0.002, 1e-3);
    let truth = KERNELS.iter().map(|own| own.3 * 6.0 * 2e-4).sum::<f64>() + 0.03 + 0.002 * 121.0;
    assert_near(joules(step), truth, 0.02);
    let [before, after] = [before, after].map(Report::new);
    assert!(before.text().contains(" in 12.9 ms, with 55 operations; the mean of 199 steps\n"));
    let text = Report::compare(&before, &after);
    let changes = [47, 48].map(|part| format!(" J (-{part}%), 12.9 ms to 7.50 ms\n"));
    assert!(changes.iter().any(|change| text.contains(change)), "{text}");
}

#[test]
fn random_bursts_have_no_step() {
    let report = report(&Program::new(4).bursts(0.003, 0.03, 4.0).finish());
    assert!(report["gpus"][0]["step"].is_null());
}
