//! The Chrome trace and the web page.

use crate::saved::{assert_near, list, named, number, report};
use crate::simulation::{Program, span};
use serde_json::Value;
use woodlot_emulator::rendered;
use woodlot_energy::profile::{Exit, Gap};
use woodlot_energy::report::Report;

const MARKUP: &str = "</script></title></td><img src=x onerror=\"document.body.remove()\">&lt;'";

/// A run in which all the text that a user controls is markup.
fn marked_up() -> Report {
    let (mut program, long) = (Program::new(1), MARKUP.repeat(3));
    program.recorder.gap(Gap::Other(MARKUP.into()));
    program
        .range(MARKUP, |program| _ = program.kernel(MARKUP, 600.0, 1.0).kernel(&long, 300.0, 0.5));
    let mut readings = program.wait(0.2).readings(0.0, 2.0);
    (readings.host, readings.gpus[0].name) = (MARKUP.into(), MARKUP.into());
    Report::new(program.recorder.finish(readings, vec![MARKUP.into()], None, Exit::Code(0)))
}

fn events(report: &Report, phase: &str) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    report.save_trace(file.path()).unwrap();
    let trace: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    list(&trace["traceEvents"]).iter().filter(|event| event["ph"] == phase).cloned().collect()
}

#[test]
fn the_trace_has_operations_ranges_and_a_power_track_on_one_clock() {
    let marked = marked_up();
    let slices = events(&marked, "X");
    let times = |slice: &Value| (number(&slice["ts"]), number(&slice["dur"]));
    assert_eq!(
        slices.iter().map(times).collect::<Vec<_>>(),
        [(3e5, 1e6), (13e5, 5e5), (3e5, 15e5)]
    );
    assert!(slices[0]["name"] == MARKUP && slices[2]["name"] == MARKUP);
    assert_eq!(slices[1]["args"]["whole name"], MARKUP.repeat(3));
    named(&report(marked.profile())["rows"], MARKUP);

    let power = events(&marked, "C");
    assert_eq!(power.iter().filter(|point| point["ts"] == 0.0).count(), 1);
    let watts = |time| {
        number(&power.iter().rfind(|point| number(&point["ts"]) <= time).unwrap()["args"]["W"])
    };
    for (time, right) in [(2.5e5, 121.0), (3.5e5, 600.0), (12.5e5, 600.0), (13.5e5, 300.0)] {
        assert_near(watts(time), right, 0.06);
    }
    assert!(marked.trace_cap().is_none() && events(&marked, "i").is_empty());
}

#[test]
fn slices_that_overlap_without_nesting_get_lanes_of_their_own() {
    let mut program = Program::new(2);
    let range = program.recorder.range(None, "loose");
    for (start, end) in [(0.0, 0.2), (0.05, 0.1), (0.1, 0.3), (0.2, 0.4)] {
        program.recorder.add_range(range, span(start, end), 1, 1);
    }
    let slices = events(&Report::new(program.finish()), "X");
    let on_first_lane: Vec<_> =
        slices.iter().map(|slice| slice["tid"] == slices[0]["tid"]).collect();
    assert_eq!(on_first_lane, [true, true, false, true]);
}

#[test]
fn a_browser_shows_the_page_with_its_timeline_and_with_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("run.html");
    marked_up().save_html(&page).unwrap();
    let Some(dom) = rendered(&page) else { return };

    let text = "&lt;/script&gt;&lt;/title&gt;&lt;/td&gt;&lt;img src=x onerror=\"document.body.remove()\"&gt;&amp;lt;'";
    for (before, after) in [
        ("<title>Energy of ", "</title>"),
        ("<code>", "</code>"),
        ("<li>", "</li>"),
        ("%\">", "</td>"),
        ("%\">", "<i>"),
    ] {
        assert!(dom.contains(&format!("{before}{text}{after}")), "{before} in {dom}");
    }
    assert!(dom.contains(&format!("</summary>{}</details>", text.repeat(3))));
    let rest = dom.replace("&lt;img src=x", "");
    assert!(
        ["<img", "<script", "<link", "src=", "href=", "url("]
            .iter()
            .all(|outside| !rest.contains(outside))
    );
    assert_eq!(dom.matches("<tr class=\"row\">").count(), 5);
    let points =
        dom.split("<polyline class=\"power\" points=\"").nth(1).unwrap().split('"').next().unwrap();
    assert!((100..=101).contains(&points.split(' ').count()), "{points}");
}
