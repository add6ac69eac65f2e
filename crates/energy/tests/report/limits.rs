//! Long runs, and records that are many, late or odd.

use crate::saved::{assert_near, list, named, number, report};
use crate::simulation::{Program, Random, UUID, at, span};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use woodlot_energy::profile::{Exit, Operation, Profile, Recorder, Work};
use woodlot_energy::readings::Span;
use woodlot_energy::report::Report;

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let (held, most) = HELD.get();
    HELD.set((held + bytes, most.max(held + bytes)));
}

// SAFETY: every call is handed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the block came from the system's allocator.
        unsafe { System.dealloc(block, layout) }
    }
}

fn work(recorder: &mut Recorder, name: &str, span: Span) -> Work {
    let (gpu, operation) =
        (recorder.gpu(UUID), recorder.operation(&Operation::Kernel(name.into())));
    Work { gpu, operation, range: None, span, bytes: 0, process: 1, stream: 1 }
}

/// Records, reports, saves and loads an hour of 300 kernels in 30 ranges, half busy at 300 W.
fn an_hour(launches: u64) {
    let mut recorder = Recorder::new();
    let kernel = |index: usize| {
        let range = Some(recorder.range(None, &"layer".repeat(1 + index / 10)));
        Work { range, ..work(&mut recorder, &format!("kernel{index}"), span(0.0, 0.0)) }
    };
    let kernels: Vec<_> = (0..300).map(kernel).collect();
    let (origin, each) = (at(0.0), 3_600_000_000_000 / launches);
    for (launch, kernel) in (0..launches).zip(kernels.iter().cycle()) {
        let start = origin + launch * each;
        recorder.add(Work { span: Span { start, end: start + each / 2 }, ..*kernel });
        if launch % 10 == 0 {
            recorder.add_range(kernel.range.unwrap(), Span { start, end: start + 10 * each }, 1, 1);
        }
    }
    let mut readings = Program::new(1).readings(0.0, 0.1);
    let sample = |tick| {
        (at(f64::from(tick) * 0.02), if (1..=180_000).contains(&tick) { 300.0 } else { 120.0 })
    };
    readings.span = span(0.0, 3600.2);
    readings.gpus[0].power = (-10..180_015).map(sample).collect();
    readings.gpus[0].counter = vec![(at(0.0), 0), (at(3600.2), 1_080_024_000)];

    let folder = tempfile::tempdir().unwrap();
    let file = |name| folder.path().join(name);
    let report = Report::new(recorder.finish(readings, Vec::new(), None, Exit::Code(0)));
    report.save_json(&file("run.json")).unwrap();
    report.save_html(&file("run.html")).unwrap();
    report.save_trace(&file("trace")).unwrap();
    assert!(Profile::load(&file("run.json")).unwrap() == *report.profile());

    let size = |name| std::fs::metadata(file(name)).unwrap().len();
    let (text, most) = (report.text(), HELD.get().1);
    println!("{text}{most} bytes held; files of {:?}", ["run.json", "run.html", "trace"].map(size));
    assert!(most < 200_000_000 && size("run.json") < 40_000_000 && size("run.html") < 500_000);
    let group = text.lines().find(|line| line.contains("[group of 300]")).unwrap();
    assert!(
        group.contains(" 480  1,800 s ")
            && group.replace(',', "").contains(&format!(" {launches} "))
    );
    assert!(report.trace_cap().unwrap().contains("shows 200,000 of"));
    assert!(std::fs::read_to_string(file("trace")).unwrap().contains("The trace is capped"));
}

/// Enough launches to fill every buffer and pass the budget of cells.
#[test]
fn an_hour_takes_bounded_memory() {
    an_hour(2_400_000);
}

#[test]
#[ignore = "takes minutes"]
fn an_hour_at_100_000_launches_a_second_takes_bounded_memory() {
    an_hour(360_000_000);
}

#[test]
fn busy_time_is_the_union_in_whatever_order_records_come() {
    let (mut program, mut random) = (Program::new(1), Random(2));
    let mut busy = vec![false; 1_010_000];
    for _ in 0..5000 {
        let (start, length) =
            (random.between(0.0, 1e6) as usize, random.between(0.0, 300.0) as usize);
        busy[start..start + length].fill(true);
        let work = work(
            &mut program.recorder,
            "k",
            span(start as f64 / 1e6, (start + length) as f64 / 1e6),
        );
        program.recorder.add(work);
    }
    let report = report(&program.wait(1.0).finish());
    assert_near(
        number(&report["gpus"][0]["busy_seconds"]),
        busy.iter().filter(|busy| **busy).count() as f64 / 1e6,
        1e-6,
    );
}

#[test]
fn records_later_than_the_queue_is_long_still_count() {
    let mut program = Program::new(1);
    let work = work(&mut program.recorder, "k", span(0.0, 0.0));
    for start in (0..600_000).map(|tick| 1.0 + f64::from(tick) * 2e-6).chain([0.5, 0.5]) {
        program
            .recorder
            .add(Work { span: span(start, start + if start < 1.0 { 0.1 } else { 1e-6 }), ..work });
    }
    let report = report(&program.wait(2.0).finish());
    assert_eq!(named(&report["rows"], "k")["calls"], 600_002);
    assert_near(number(&report["gpus"][0]["busy_seconds"]), 0.7, 1e-4);
}

#[test]
fn records_with_impossible_times_count_as_dropped() {
    let mut program = Program::new(1);
    for (start, end) in [(at(0.1), 0), (0, at(0.1)), (1, at(0.1)), (at(0.1), u64::MAX)] {
        let work = work(&mut program.recorder, "odd", Span { start, end });
        program.recorder.add(work);
    }
    let text = Report::new(program.kernel("fine", 300.0, 0.3).finish()).text();
    assert!(text.contains("Dropped records: 4.") && !text.contains("odd"), "{text}");
}

#[test]
fn names_past_the_limits_share_rows_and_lose_no_call() {
    fn nest(program: &mut Program, depth: usize) {
        match depth {
            0 => _ = program.kernel("deep", 300.0, 0.1),
            _ => _ = program.range("level", |program| nest(program, depth - 1)),
        }
    }
    let mut program = Program::new(1);
    nest(&mut program, 100);
    for ending in ["a", "b"] {
        program.kernel(&("é".repeat(5000) + ending), 300.0, 1e-4);
    }
    for index in 0..5000u32 {
        let name: String = index.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
        program.range(&name, |program| _ = program.kernel(&name, 300.0, 1e-4));
    }
    let profile = program.finish();
    let folder = tempfile::tempdir().unwrap();
    profile.save(&folder.path().join("run.json")).unwrap();
    let report = report(&Profile::load(folder.path()).unwrap());

    let rows = list(&report["rows"]);
    assert_eq!(rows.iter().map(|row| number(&row["calls"])).sum::<f64>(), 5003.0);
    let kernels: Vec<_> = rows
        .iter()
        .flat_map(|row| list(&row["members"]).iter().chain([row]))
        .filter(|row| row["kind"] == "kernel")
        .collect();
    assert_eq!(kernels.len(), 4001);
    assert_eq!(
        kernels.iter().filter(|row| row["name"].as_str().unwrap().starts_with('é')).count(),
        2
    );
    assert_eq!(named(&report["ranges"], "(other ranges)")["calls"], 5000 - (1000 - 16));
    let deepest = named(&report["ranges"], &["level"; 16].join("/"));
    assert!(deepest["calls"] == 1 && number(&deepest["seconds"]) >= 0.0999);
}
