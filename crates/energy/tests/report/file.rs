//! The saved file.

use crate::saved::{assert_near, bytes, joules, named, report};
use crate::simulation::{Program, Random};
use serde_json::{Value, json};
use woodlot_energy::profile::{Error, Profile};
use woodlot_energy::report::Report;

/// Written by the first release of the format. It must load for ever, so never write it again.
const VERSION_1: &str = include_str!("version-1.json");

fn load(text: impl AsRef<[u8]>) -> Result<Profile, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Profile::load(file.path())
}

/// A file that holds `run`, with the checksum that docs/profile-file.md describes.
fn sealed(run: &Value) -> String {
    let head = format!(r#"{{"format":"woodlot-energy","version":1,"run":{run},"#);
    let sum = blake3::hash(head.split_ascii_whitespace().collect::<String>().as_bytes());
    format!(r#"{head}"checksum":"{sum}"}}"#)
}

fn run() -> Value {
    serde_json::from_str::<Value>(VERSION_1).unwrap()["run"].take()
}

#[test]
fn a_saved_run_loads_as_it_was() {
    let profile =
        Program::new(1).range("all", |program| _ = program.bursts(0.003, 0.1, 1.0)).finish();
    let loaded = load(bytes(&profile)).unwrap();
    assert_eq!(loaded, profile);
    assert_eq!(bytes(&loaded), bytes(&profile));
}

#[test]
fn a_version_1_file_still_loads_and_reports_keep_its_keys() {
    fn assert_keys(old: &Value, new: &Value) {
        for (key, old) in old.as_object().into_iter().flatten() {
            assert_keys(old, new.get(key).unwrap_or_else(|| panic!("{key} is gone")));
        }
        old.get(0).into_iter().for_each(|old| assert_keys(old, &new[0]));
    }
    let report = report(&load(VERSION_1).unwrap());
    assert_keys(&serde_json::from_str::<Value>(VERSION_1).unwrap()["report"], &report);
    assert_near(joules(named(&report["rows"], "step(float*, int)")), 0.2 * 500.0, 0.03);
    assert_near(joules(named(&report["ranges"], "solve/step")), 0.2 * 500.0, 0.03);
    assert_near(joules(&report["packages"][0]), 40.0, 0.001);
}

#[test]
fn a_run_with_faulty_readings_still_loads() {
    let profile = Program::new(1).kernel("k", 500.0, 1.0).finish_with(|readings| {
        readings.gpus[0].power[3].1 = f32::NAN;
        readings.gpus[0].counter[1].1 = 0;
    });
    assert_eq!(report(&load(bytes(&profile)).unwrap())["source"], "integrated");
}

#[test]
fn indenting_a_file_does_no_harm() {
    let indented =
        format!("\u{feff}{}", VERSION_1.replace("\":", "\": ").replace("],", "],\r\n  "));
    assert_eq!(load(indented).unwrap(), load(VERSION_1).unwrap());
}

#[test]
fn a_bad_file_gets_an_error_that_names_the_cause() {
    let says = |text: &str, cause: &str| {
        let error = load(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    };
    for length in (0..VERSION_1.trim_end().len()).step_by(97) {
        says(&VERSION_1[..length], "cut short");
    }
    says(
        &VERSION_1.replace("\"version\":1", "\"version\":3"),
        "version 3, and this woodlot reads up to 2",
    );
    says(&VERSION_1.replace("700.0", "701.0"), "changed since it was saved");
    for foreign in ["{}", "a,b\n1,2\n", "{\"format\":3}", "\u{1b}"] {
        says(foreign, "is not a saved run");
    }
    assert!(load("[".repeat(1_000_000)).is_err());
    for (place, value, cause) in [
        ("/bin_log2", json!(64), "no such width"),
        ("/ranks", json!([]), "no rank"),
        ("/names/operations", json!([]), "a name is missing"),
        ("/names/ranges/0/parent", json!(0), "before its parent"),
        ("/machines/0/gpus/0/spans", json!([]), "spans are missing"),
        ("/machines/0/gpus/0/readings/power/0/1", json!(1e30), "power is impossible"),
        ("/machines/0/gpus/0/activity/busy/cells", json!([1]), "a bin has no time"),
        ("/machines/0/gpus/0/activity/busy/cells", json!([u64::MAX, 1]), "time is impossible"),
    ] {
        let mut run = run();
        *run.pointer_mut(place).unwrap() = value;
        says(&sealed(&run), cause);
    }
}

#[test]
fn no_number_in_a_file_causes_a_panic() {
    /// Picks a place at random, level by level, so that long lists do not hide the rest.
    fn pick<'a>(value: &'a mut Value, random: &mut Random) -> &'a mut Value {
        let count = value.as_array().map(Vec::len).or(value.as_object().map(|object| object.len()));
        let Some(count @ 1..) = count else { return value };
        let place = random.between(0.0, count as f64) as usize;
        let key = value.as_object().and_then(|object| object.keys().nth(place)).cloned();
        pick(if let Some(key) = key { &mut value[key] } else { &mut value[place] }, random)
    }
    let (folder, mut random, mut loaded) = (tempfile::tempdir().unwrap(), Random(1), 0);
    let exports = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("0.json"), VERSION_1).unwrap();
    let mut clean = run();
    clean["ranks"][0]["rank"] = json!(1);
    for round in 0..600 {
        let mut run = clean.clone();
        let part = if round % 4 == 0 { &mut run } else { &mut run["machines"][0]["gpus"][0] };
        let odd = [0, 1, 61, 65_535, u32::MAX.into(), 1 << 62, u64::MAX];
        *pick(part, &mut random) = json!(odd[round % odd.len()]);
        std::fs::write(folder.path().join("1.json"), sealed(&run)).unwrap();
        let path = if round % 3 == 0 { folder.path().into() } else { folder.path().join("1.json") };
        if let Ok(report) = Profile::load(&path).map(Report::new) {
            assert!(!(report.text() + &Report::compare(&report, &report)).contains("NaN"), "{run}");
            report.save_html(&exports.path().join("page")).unwrap();
            report.save_trace(&exports.path().join("trace")).unwrap();
            loaded += 1;
        }
    }
    assert!(loaded > 100, "only {loaded} files got as far as a report");
}

#[test]
fn a_failed_save_names_the_path_and_leaves_nothing_behind() {
    let (folder, profile) = (tempfile::tempdir().unwrap(), load(VERSION_1).unwrap());
    for path in [folder.path().join("missing/run.json"), folder.path().into()] {
        let error = profile.save(&path).unwrap_err().to_string();
        assert!(error.starts_with(&format!("cannot write {}", path.display())), "{error}");
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}
