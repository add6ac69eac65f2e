//! A report, read as a script would read it.

use serde_json::Value;
use woodlot_energy::profile::Profile;

pub fn bytes(profile: &Profile) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    profile.save(&folder.path().join("run.json")).unwrap();
    std::fs::read(folder.path().join("run.json")).unwrap()
}

pub fn report(profile: &Profile) -> Value {
    serde_json::from_slice::<Value>(&bytes(profile)).unwrap()["report"].take()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
pub fn named<'a>(rows: &'a Value, name: &str) -> &'a Value {
    let Some(row) = list(rows).iter().find(|row| row["name"] == name) else {
        panic!("no row {name} in {rows:#}");
    };
    row
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}

pub fn joules(row: &Value) -> f64 {
    number(&row["joules"]["value"])
}

pub fn covers(row: &Value, joules: f64) -> bool {
    (number(&row["joules"]["low"])..=number(&row["joules"]["high"])).contains(&joules)
}

/// The distance to the further end of a row's interval, as a part of its joules.
pub fn margin(row: &Value) -> f64 {
    ["low", "high"]
        .map(|end| (number(&row["joules"][end]) / joules(row) - 1.0).abs())
        .into_iter()
        .fold(0.0, f64::max)
}

#[track_caller]
pub fn assert_near(found: f64, right: f64, part: f64) {
    assert!((found - right).abs() <= part * right.abs(), "{found} is not within {part} of {right}");
}

pub fn kinds(remarks: &Value) -> Vec<&str> {
    list(remarks).iter().map(|remark| remark["kind"].as_str().unwrap()).collect()
}
