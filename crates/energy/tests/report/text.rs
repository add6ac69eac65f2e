//! The report and the comparison, as a terminal shows them.

use crate::attribution::many_kernels;
use crate::simulation::{Program, at};
use woodlot_energy::profile::{Direction, Exit, Gap, Memory, Operation};
use woodlot_energy::readings::PackageReadings;
use woodlot_energy::report::Report;

#[track_caller]
fn line<'a>(text: &'a str, with: &str) -> &'a str {
    let Some(line) = text.lines().find(|line| line.contains(with)) else {
        panic!("no {with} in\n{text}")
    };
    line
}

#[test]
fn a_report_has_totals_then_rows_with_readable_names() {
    let add = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_";
    let mut program = Program::new(1);
    program.kernel(add, 500.0, 1.0).kernel("_Z4stepPfi", 300.0, 0.5).kernel("f", 200.0, 0.5);
    program.run(Operation::Copy(Direction::ToHost, Memory::Pinned), 150.0, 0.5).run(
        Operation::Memset,
        150.0,
        0.5,
    );
    let counter = vec![(at(0.0), 0), (at(10.0), 800_000_000)];
    let package = PackageReadings { name: "package-0".into(), counter };
    let text = Report::new(program.finish_with(|readings| readings.packages.push(package))).text();
    assert_eq!(text.lines().next(), Some("Energy of `./solver` (3.40 s)"));
    let totals = line(&text, "GPU: ").split(' ').filter_map(|word| word.parse::<f64>().ok());
    assert_eq!(
        totals.map(|figure| (figure / 20.0).round() * 20.0).collect::<Vec<_>>(),
        [940.0, 280.0, 500.0]
    );
    line(&text, "CPU: 272 J, mean 80.0 W (1 package)");
    assert!(line(&text, "  add f32").contains(" 1.00 s "));
    for name in [
        "  step",
        "  f",
        "  [copy to host, pinned] 1.00 MB",
        "  [memset] 1.00 MB",
        "  [idle]",
        "  [unexplained]",
    ] {
        assert!(text.lines().any(|line| line.ends_with(name)), "no {name} in\n{text}");
    }
}

#[test]
fn a_short_run_is_too_short_to_measure_and_still_has_its_calls() {
    let mut program = Program::after(-0.19, 2);
    let report = Report::new(
        program.range("all", |program| _ = program.kernel("quick", 500.0, 0.02)).finish(),
    );
    let text = report.text();
    assert!(report.joules().is_none() && report.ranges()[0].joules.is_none());
    line(&text, "GPU: too short to measure");
    line(&text, "CPU: not measured");
    assert_eq!(
        line(&text, "quick").split_whitespace().collect::<Vec<_>>(),
        ["20.0", "ms", "1", "quick"]
    );
    assert!(!text.contains(" J"), "{text}");
}

#[test]
fn with_no_trace_and_no_counter_there_is_a_labelled_total_and_a_reason() {
    let mut program = Program::new(3);
    program.recorder.gap(Gap::NoCupti);
    let text = Report::new(
        program.untraced(400.0, 1.0).finish_with(|readings| readings.gpus[0].counter.clear()),
    )
    .text();
    line(&text, " J (integrated power), mean ");
    line(&text, "CUPTI was not found");
    assert!(!text.contains("idle"), "{text}");
}

#[test]
fn hundreds_of_kernels_fit_on_a_screen() {
    let mut program = Program::new(4);
    let kernels = many_kernels(&mut program, &"long_name_".repeat(50), 300);
    let text = Report::new(program.steady(&kernels, 1e-6, 1.0).finish()).text();
    line(&text, "[group of 300] always run together");
    line(&text, "[289 more]");
    assert!(text.lines().count() < 30 && text.lines().all(|line| line.len() <= 124), "{text}");
}

#[test]
fn names_cannot_steer_the_terminal() {
    let name = "a\x1b[2J\r\n\u{9b}\u{202e}b";
    let mut program = Program::new(5);
    program.recorder.gap(Gap::Other(name.into()));
    program.range(name, |program| _ = program.kernel(name, 600.0, 1.0));
    let report = Report::new(program.finish_with(|readings| readings.gpus[0].name = name.into()));
    for text in [report.text(), Report::compare(&report, &report)] {
        assert!(text.contains("a\u{fffd}[2J\\r\\n\u{fffd}\u{fffd}b"), "{text}");
        assert!(!text.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{text:?}");
    }
}

#[test]
fn a_symbol_that_would_demangle_without_end_stays_mangled() {
    let pairs: String = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        .chars()
        .map(|id| format!("S_IS{id}_S{id}_E"))
        .collect();
    let mut program = Program::new(6);
    program.kernel(&format!("_Z1f1pIiiE{pairs}"), 300.0, 0.3).kernel(
        &format!("_Z1g{}i", "P".repeat(4000)),
        300.0,
        0.3,
    );
    let text = Report::new(program.finish()).text();
    line(&text, "_Z1f1pIiiES_IS0_S0_E");
    line(&text, "_Z1gPPPP");
}

#[test]
fn a_comparison_matches_rows_by_name_and_owns_up_to_noise() {
    let run = |seed, solve: f64, last| {
        let mut program = Program::new(seed);
        program.range("solve", |program| _ = program.kernel("_Z5solvev", 500.0, solve));
        Report::new(program.kernel("same", 300.0, 1.0).kernel(last, 200.0, 0.5).finish())
    };
    let text = Report::compare(&run(1, 2.0, "earlier"), &run(2, 1.0, "later"));
    line(&text, "Time: 3.90 s to 2.90 s (-26%)");
    assert!(line(&text, "GPU:").ends_with("(-35%)"), "{text}");
    assert_eq!(
        text.lines().filter(|line| line.ends_with("solve") && line.contains(" -50% ")).count(),
        2,
        "{text}"
    );
    for (name, change) in [("same", "within the intervals"), ("earlier", "gone"), ("later", "new")]
    {
        assert!(line(&text, name).contains(change), "{text}");
    }
    line(&Report::compare(&run(1, 1.0, "a"), &run(2, 1.0, "a")), " J (within the intervals)");
}

#[test]
fn what_one_run_did_not_trace_is_not_called_gone_or_new() {
    let traced = Report::new(Program::new(1).kernel("solve", 500.0, 0.5).finish());
    let mut program = Program::new(2);
    program.recorder.gap(Gap::NoCupti);
    let untraced = Report::new(program.untraced(500.0, 0.5).finish());
    for (text, side) in [
        (Report::compare(&traced, &untraced), "after"),
        (Report::compare(&untraced, &traced), "before"),
    ] {
        line(&text, &format!("No work was traced {side}"));
        assert!(!text.contains("  solve"), "{text}");
    }
}

#[test]
fn a_long_command_keeps_its_programs_name_and_its_end() {
    let mut program = Program::new(1);
    let readings = program.readings(0.0, 0.3);
    let words = ["/opt/\u{e9}nv/bin/python", &"x".repeat(80), "--batch=64"].map(String::from);
    let profile = program.recorder.finish(readings, words.into(), None, Exit::Code(0));
    let [head, tail] = [25, 18].map(|count| "x".repeat(count));
    line(&Report::new(profile).text(), &format!("`python {head}...{tail} --batch=64`"));
}

#[test]
fn a_line_break_in_a_command_is_spelled_out() {
    let mut program = Program::new(1);
    let (readings, words) =
        (program.readings(0.0, 0.3), ["python", "-c", "a\nb"].map(String::from));
    let profile = program.recorder.finish(readings, words.into(), None, Exit::Code(0));
    line(&Report::new(profile).text(), r"`python -c a\nb`");
}
