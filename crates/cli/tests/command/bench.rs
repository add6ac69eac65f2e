//! `woodlot bench`, at small sizes.

use serde_json::{Value, json};

use super::devices::on_gpu;
use super::*;

const QUICK: &str = "--from 8 --to 11 --milliseconds 0";

fn figures(desk: &Desk, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(desk.path(name)).unwrap()).unwrap()
}

/// One field of each row of a job and a contender.
fn column(figures: &Value, job: &Value, contender: &Value, field: &str) -> Vec<f64> {
    let rows = figures["rows"].as_array().unwrap().iter();
    let rows = rows.filter(|row| (&row["job"], &row["contender"]) == (job, contender));
    rows.map(|row| row[field].as_f64().unwrap()).collect()
}

#[test]
fn with_no_gpu_every_operation_is_checked_and_timed_on_the_cpu() {
    let desk = Desk::with("");
    for dtype in ["uint32", "uint64", "float32", "float64"] {
        let mut command = desk.command(&format!("bench arrays {QUICK} --dtype {dtype}"));
        let (table, notes) = succeeds(command.env("WOODLOT_CUDA_DRIVER", desk.path("absent")));
        assert_has(&notes, "timing only the CPU: no NVIDIA driver");
        assert_eq!(field(&table, "Input"), format!("uniform {dtype} keys"));

        let figures = figures(&desk, "bench-arrays.json");
        assert_eq!(figures["rows"].as_array().unwrap().len(), 13 * 3);
        assert_eq!(column(&figures, &json!("topk"), &json!("CPU"), "size"), [256., 1024., 2048.]);
        assert_eq!((&figures["gpu"], &figures["crossovers"]), (&Value::Null, &json!([])));
        assert_has(&std::fs::read_to_string(desk.path("bench-arrays.svg")).unwrap(), "histogram");
    }
}

#[test]
fn the_crossovers_follow_from_the_rows() {
    let desk = Desk::with("");
    let arguments = format!("bench sort {QUICK} --only radix,bitonic --device cuda --output a.b");
    assert_has(&succeeds(&mut on_gpu(&desk, &arguments)).0, "Beats CPU from");
    let figures = figures(&desk, "a.b.json");
    let crossovers = figures["crossovers"].as_array().unwrap();
    assert_eq!(crossovers.len(), 4);
    for crossover in crossovers {
        let of = |contender, field| column(&figures, &crossover["job"], contender, field);
        let (cpu, gpu) = (&json!("CPU"), &crossover["contender"]);
        let (sizes, cpu, gpu) = (of(gpu, "size"), of(cpu, "seconds"), of(gpu, "seconds"));
        let from = (0..3).find(|&from| (from..3).all(|at| gpu[at] < cpu[at]));
        assert_eq!(crossover["size"].as_f64(), from.map(|at| sizes[at]));
    }
}

#[test]
fn the_four_builders_are_timed_and_a_slow_one_is_stopped() {
    let desk = Desk::with("");
    let arguments = "bench tree --from 1 --to 2 --trees 2 --milliseconds 0";
    let table = succeeds(&mut on_gpu(&desk, &format!("{arguments} --device cuda"))).0;
    assert_has(&table, "Beats Host launches from");
    let found = figures(&desk, "bench-tree.json");
    let of = |contender, field| column(&found, &json!("forest"), &json!(contender), field);
    for builder in ["One CPU thread", "All CPU threads", "Host launches", "Device launches"] {
        assert_eq!(of(builder, "size"), [10., 30., 100.]);
    }
    assert_eq!(of("Host, from cold", "size").len(), 3);
    assert_eq!(found["crossovers"].as_array().unwrap().len(), 2 * (4 + 3 + 2));
    assert_has(&std::fs::read_to_string(desk.path("bench-tree.svg")).unwrap(), "Device launches");

    succeeds(&mut desk.command(&format!("{arguments} --device cpu --only tree --max-seconds 0")));
    let found = figures(&desk, "bench-tree.json");
    assert_eq!(found["rows"].as_array().unwrap().len(), 2);
    assert_eq!(found["stops"][0]["size"], 30);
}

#[test]
fn bad_arguments_are_refused_before_any_work() {
    let desk = Desk::with("");
    desk.refuses("bench sort --only merge", "choose from radix, quick, bitonic");
    desk.refuses("bench sort --from 9 --to 8", "larger than --to");
    desk.refuses("bench sort --device cpu --output absent/a", "cannot save to absent/a.json");
    fails(&mut on_gpu(&desk, "bench sort --device cuda:99"), "there is no GPU 99");
}
