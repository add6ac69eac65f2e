use woodlot_tree::{Criterion, Dataset, Matrix, Options, Params};

use super::*;

/// A desk whose model says "low" below x = 30, and "high" from there on.
fn fitted() -> Desk {
    let desk = Desk::with(&table_of(|x| ["low", "high"][x / 30]));
    desk.fit("--target y");
    desk
}

#[test]
fn columns_are_found_by_name_among_others() {
    let desk = fitted();
    desk.write("new.csv", "Noise;remark;X\r\n1;\"no; number\";55,5\r\n;;2\r\n");
    assert_eq!(desk.run("predict model new.csv"), "y\nhigh\nlow\n");
    desk.write("new.csv", "x,noise\n");
    assert_eq!(desk.run("predict model new.csv"), "y\n");
}

#[test]
fn a_bad_table_or_model_writes_nothing() {
    let desk = fitted();
    desk.write("new.csv", "x,y\n1,2\n");
    desk.refuses("predict model new.csv", "the header lacks \"noise\"");
    desk.write("new.csv", "x,noise\n1,2\n3,loud\n");
    desk.refuses("predict model new.csv", "line 3, column \"noise\": \"loud\"");
    desk.refuses("predict table.csv model", "not a usable woodlot model: table.csv");
    desk.refuses("predict absent table.csv", "absent: ");
}

#[test]
fn a_model_with_no_names_takes_columns_in_order_and_may_have_several_outputs() {
    let x = Matrix::from_rows(&[0.0f32, 5.0, 1.0, 5.0], 2).unwrap();
    let values = [0.1 + 0.2, -1e-9, 4.0, 1e20];
    for (data, criterion, expected) in [
        (Dataset::classification(x, &[0, 1]), Criterion::Gini, "prediction\n1\n0\n"),
        (
            Dataset::classification(x, &[0, 2, 1, 0]),
            Criterion::Entropy,
            "prediction_1,prediction_2\n1,0\n0,2\n",
        ),
        (
            Dataset::regression(x, &values),
            Criterion::SquaredError,
            "prediction_1,prediction_2\n4.0,1e20\n0.30000000000000004,-1e-9\n",
        ),
    ] {
        let desk = Desk::with("a,b\n1,0\n0,1\n");
        let fit = woodlot_tree::fit(&data.unwrap(), &Params::tree(criterion), &Options::default());
        fit.unwrap().model.save(desk.path("model")).unwrap();
        assert_eq!(desk.run("predict model table.csv"), expected);

        desk.write("table.csv", "id,a,b\n7,1,0\n");
        desk.refuses("predict model table.csv", "has 3 named columns, but the model has no");
    }
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let names = ["=1+1", "@A1", "-2", "+", "\"a, b\""];
    let desk = Desk::with(&table_of(|x| names[x / 12]).replace(",y", ",-y"));
    desk.fit("--target=-y --task classification");
    desk.write("new.csv", "x,noise\n6,0\n18,0\n30,0\n42,0\n54,0\n");
    assert_eq!(desk.run("predict model new.csv"), "'-y\n'=1+1\n'@A1\n-2\n+\n\"a, b\"\n");
}

#[test]
fn a_table_of_several_batches_gets_one_header_and_every_row() {
    // So many classes leave room for only 16 rows in a batch.
    let x = Matrix::from_rows(&[0.0f32, 1.0], 1).unwrap();
    let data = Dataset::classification(x, &[0, 999_999]).unwrap();
    let fit = woodlot_tree::fit(&data, &Params::tree(Criterion::Gini), &Options::default());
    let desk = Desk::with(&format!("x\n{}", "0\n1\n".repeat(16)));
    fit.unwrap().model.save(desk.path("model")).unwrap();
    let expected = format!("prediction\n{}", "0\n999999\n".repeat(16));
    assert_eq!(desk.run("predict model table.csv"), expected);
}

#[test]
fn a_closed_pipe_is_no_error_and_costs_no_model() {
    let desk = Desk::with(FLIGHTS);
    let fit = "fit table.csv --target arr_delay --output model --trees 3";
    for arguments in [fit, "predict model table.csv", "doctor"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(succeeds(desk.command(arguments).stdout(writer)).1, "");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    fails(fitted().command("predict model table.csv").stdout(full), "cannot write to stdout");
}

#[test]
fn kept_columns_and_probabilities_join_the_prediction() {
    let desk = Desk::with("town,y\nBath,low\nYork,high\nYork,high\nYork,high\nYork,low\n");
    desk.fit("--target y --estimator decision-tree");
    desk.write("new.csv", "y,id,town\nlow,007,Bath\n,\"=a;b\",Ely\n");
    let predict = "predict model new.csv --keep id,y --probabilities";
    let (stdout, stderr) = succeeds(&mut desk.command(predict));
    assert_eq!(
        stdout,
        "id,y,predicted_y,probability_high,probability_low\n\
         007,low,low,0.0,1.0\n\"'=a;b\",,high,0.75,0.25\n"
    );
    assert_eq!(
        stderr,
        "warning: values that were not seen in training count as missing: \"town\" in 1 row, such \
         as \"Ely\"\n"
    );
    let rows: Vec<_> = desk.run(&format!("{predict} --json")).lines().map(parsed).collect();
    assert_eq!([&rows[0]["predicted_y"], &rows[1]["id"]], ["low", "=a;b"]);
    assert_eq!(rows[1]["probability_high"], 0.75);
}

#[test]
fn an_output_file_is_replaced_only_when_every_row_is_done() {
    let desk = fitted();
    let long_rows = format!("1,1,{}\n", "-".repeat(1000)).repeat(2000);
    desk.write("new.csv", &format!("x,noise,remark\n{long_rows}"));
    assert_eq!(desk.run("predict model new.csv --output out"), "");
    desk.write("new.csv", &format!("x,noise,remark\n{long_rows}loud,1,\n"));
    desk.refuses("predict model new.csv --output out", "line 2002");
    desk.refuses("predict model new.csv --output model", "that is the model");
    let kept = std::fs::read_to_string(desk.path("out")).unwrap();
    assert_eq!(kept, format!("y\n{}", "low\n".repeat(2000)));
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 4);
}

#[test]
fn an_output_is_not_named_for_a_format_that_it_lacks() {
    let desk = fitted();
    for name in ["p.parquet", "p.csv.gz", "p.XLSX", "p.tsv", "p.json"] {
        desk.refuses(&format!("predict model table.csv --output {name}"), "are plain CSV");
        assert!(!desk.path(name).exists());
    }
    desk.run("predict model table.csv --output p.jsonl --json");
}

#[test]
fn damaged_encodings_are_refused() {
    let desk = fitted();
    let mut model = desk.model();
    model.metadata.columns = Some(serde_json::json!({ "features": [] }));
    model.save(desk.path("model")).unwrap();
    desk.refuses(
        "predict model table.csv",
        "not a usable woodlot model: model: its column encodings",
    );
}

#[test]
fn a_row_of_empty_cells_gets_its_own_line() {
    let desk = fitted();
    desk.write("new.csv", "id,x,noise\na,1,1\n,,\nc,59,1\n");
    let lines = desk.run("predict model new.csv --keep id");
    let ids: Vec<_> = lines.lines().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(ids, ["id", "a", "", "c"]);
}

#[test]
fn a_kept_number_stays_as_it_was_and_a_formula_stays_text() {
    let desk = fitted();
    desk.write("new.csv", "k;x;noise\n-1,5;1;1\n+4;1;1\n-12%;1;1\n-1+A1;1;1\n");
    assert_eq!(
        desk.run("predict model new.csv --keep k"),
        "k,y\n\"-1,5\",low\n+4,low\n-12%,low\n'-1+A1,low\n"
    );
}
