use woodlot_tree::{Criterion, Dataset, Matrix, Options, Params};

use super::*;

fn score(report: &str) -> f64 {
    field(report, "Score").split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn the_flights_example_learns_delays() {
    let desk = Desk::with(FLIGHTS);
    let report = desk.fit("--target arr_delay --trees 30");
    assert_eq!(field(&report, "Table"), "4,862 rows, 8 features");
    assert_eq!(field(&report, "Skipped"), "138 rows with no target");
    assert_has(field(&report, "Task"), "regression, as the target has over 20 distinct values");
    assert_has(field(&report, "Importance"), "dep_delay");
    // Rows that the trees had seen would score over 0.95.
    assert!((0.75..0.9).contains(&score(&report)), "{report}");

    let model = desk.model();
    assert_eq!(field(&report, "Fingerprint"), model.fingerprint());
    assert_eq!(model.metadata.feature_names[..2], ["month", "day"]);
    assert_eq!(model.metadata.output_names, ["arr_delay"]);
    assert_eq!(desk.run("predict model table.csv").lines().count(), 5001);
}

#[test]
fn the_model_is_the_one_that_the_library_grows_from_that_seed() {
    let desk = Desk::with("a,y,b\n1,0.5,\n9,,9\n2,0.1,7\n3,2.5,6\n4,-1,NA\n");
    desk.fit("--target Y --trees 7 --seed 42");

    let cells = [1.0, f32::NAN, 2.0, 7.0, 3.0, 6.0, 4.0, f32::NAN];
    let x = Matrix::from_rows(&cells, 2).unwrap();
    let data = Dataset::regression(x, &[0.5, 0.1, 2.5, -1.0]).unwrap();
    let mut params = Params::random_forest(Criterion::SquaredError, 7);
    params.seed = 42;
    let expected = woodlot_tree::fit(&data, &params, &Options::default()).unwrap().model;
    assert_eq!(desk.model().fingerprint(), expected.fingerprint());
}

#[test]
fn the_task_follows_the_target_unless_it_is_named() {
    for (table, flags, task) in [
        (table_of(|x| ["low", "high"][x / 30]), "", "classification, as the target is text"),
        (table_of(|x| x / 20), "", "classification, as the target is a few whole numbers"),
        (table_of(|x| x / 20), "--task regression", "regression, as asked"),
        (table_of(|x| (x / 20) as f64 / 2.0), "", "regression, as the target has fractions"),
        (table_of(|x| ["1", "2+"][x / 30]), "--task classification", "classification, as asked"),
    ] {
        let report = Desk::with(&table).fit(&format!("--target y {flags}"));
        assert_has(field(&report, "Task"), task);
        assert!(score(&report) > 0.85, "{report}");
    }
    let report = Desk::with("x,y\n1,100\n2,250\n3,300\n").fit("--target y");
    assert_has(field(&report, "Task"), "regression, as the target's values seldom repeat");
}

#[test]
fn a_score_that_does_not_exist_is_not_made_up() {
    let score = |table: &str| field(&Desk::with(table).fit("--target y"), "Score").to_owned();
    assert_has(&score("x,y\n1,2\n"), "none: every tree saw every row");
    assert_has(&score(&table_of(|_| 0.1)), "none: the out-of-bag rows all have the same target");
}

#[test]
fn a_table_that_cannot_be_learnt_from_leaves_the_earlier_model() {
    for (table, words) in [
        ("x,y\n", "has no rows under its header"),
        ("y\n1\n", "no column besides the target"),
        ("x,y\n1,\n2,NA\n", "no row has a value in the column \"y\""),
        ("x,x,y\n1,2,3\n", "columns 1 and 2 are both \"x\""),
        ("x,z\n1,2\n", "the header lacks \"y\""),
        ("x,y\n1,2\n3,late\n", "line 3, column \"y\": \"late\" is not a number"),
        ("x;y\n1.250;2\n", "--decimal"),
    ] {
        let desk = Desk::with(table);
        desk.write("model", "earlier");
        desk.refuses("fit table.csv --target y --output model", words);
        assert_eq!(std::fs::read(desk.path("model")).unwrap(), b"earlier");
    }
    Desk::with("").refuses("fit absent.csv --target y --output model", "absent.csv: ");
}

#[test]
fn a_bad_output_is_refused_before_the_table_is_read() {
    let desk = Desk::with("not a table");
    desk.write("locked", "");
    let mut permissions = desk.path("locked").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(desk.path("locked"), permissions).unwrap();
    for (output, words) in [
        ("./table.csv", "that is the input table"),
        ("absent/model", "there is no folder"),
        ("absent/", "that names a folder"),
        (".", "not a plain file"),
        ("locked", "read-only"),
    ] {
        desk.refuses(&format!("fit table.csv --target y --output {output}"), words);
    }
}

#[test]
fn notes_go_to_stderr_and_progress_only_to_a_terminal() {
    let desk = Desk::with("Sales\n;x;y\n0;1.250;2\n1;3;4\n");
    let fit = "fit table.csv --target y --output model --decimal comma";
    let (_, stderr) = succeeds(&mut desk.command(fit));
    assert_eq!(
        stderr,
        "note: table.csv: the header is on line 2; what is above it is skipped\n\
         note: table.csv: column 1 has no name and is left out\n"
    );
}

#[test]
fn the_report_tells_how_each_column_was_read_and_stays_short_for_many() {
    let desk = Desk::with(&table_of(|x| x / 30).replace(",0,", ",,"));
    let (report, stderr) = succeeds(&mut desk.command("fit table.csv --target y --output model"));
    assert_has(
        &report,
        "Features     x      number\n             noise  number   missing in 20 rows",
    );
    assert_has(&stderr, "warning: \"x\" looks like an id");

    let names: String = (0..3000).map(|at| format!("c{at},")).collect();
    let report =
        Desk::with(&format!("{names}y\n{}a,1\n", "1,".repeat(2999))).fit("--target y --trees 1");
    assert_has(field(&report, "Features"), "2,999 number columns: c0, c1");
    assert_has(&report, "1 text column: c2999\n");
}

#[test]
fn a_packed_table_or_parquet_through_a_pipe_gives_the_model_of_its_csv() {
    macro_rules! data {
        ($name:literal) => {
            &include_bytes!(concat!("../../../table/tests/table/data/", $name))[..]
        };
    }
    let desk = Desk::with(str::from_utf8(data!("people.csv")).unwrap());
    let expected = desk.fit("--target price --trees 3");
    for bytes in [
        data!("people.csv"),
        data!("two-members.csv.gz"),
        #[cfg(feature = "parquet")]
        data!("polars.parquet"),
    ] {
        let (reader, mut writer) = std::io::pipe().unwrap();
        std::io::Write::write_all(&mut writer, bytes).unwrap();
        drop(writer);
        let mut fit = desk.command("fit - --target price --output model --trees 3");
        let report = succeeds(fit.stdin(reader)).0;
        assert_eq!(field(&report, "Fingerprint"), field(&expected, "Fingerprint"));
    }
}

#[test]
fn a_row_of_totals_is_refused_and_categories_that_look_alike_are_pointed_out() {
    let desk = Desk::with("a,b,y\nYork,Zo\u{eb},1\nYORK.,Zoe\u{308},2\nTotal,,3\n,,\n");
    let fit = "fit table.csv --target y --output model";
    desk.refuses(fit, "pass --skip-line 4; if it is a row like the others, pass --all-rows");
    assert_has(&desk.run(&format!("{fit} --all-rows")), "3 rows");
    let (report, stderr) = succeeds(&mut desk.command(&format!("{fit} --skip-line 4")));
    assert_has(&report, "2 rows");
    assert_has(&stderr, "\"YORK.\" and \"York\" are two categories of \"a\"");
    assert!(!stderr.contains("of \"b\""), "{stderr}");
}

#[test]
fn a_doubtful_target_or_column_gets_a_warning() {
    for (table, target, words) in [
        (table_of(|_| "late"), "y", "\"y\" is \"late\" in every row"),
        (table_of(|x| ["late", "Late"][x % 2]), "y", "\"Late\" and \"late\" are two classes of"),
        (table_of(|x| format!("name {x}")), "y", "\"y\" has 60 classes in 60 rows"),
        (table_of(|x| format!("{} h 20", x % 12)), "x", "\"y\" is read as text, so values such as"),
    ] {
        let arguments = format!("fit table.csv --output model --trees 1 --target {target}");
        assert_has(&succeeds(&mut Desk::with(&table).command(&arguments)).1, words);
    }
}

#[test]
fn flags_take_a_name_that_two_columns_share_and_a_word_that_starts_with_a_dash() {
    let desk = Desk::with("id,x,id,y\n1,-inf,1,a\n2,3,2,b\n");
    desk.fit("--target y --trees 1 --drop id --na -inf");
    assert_eq!(desk.model().metadata.feature_names, ["x"]);
    desk.refuses("fit table.csv --target y --output -", "a model is saved to a file");
}

#[test]
fn classes_keep_their_spelling_and_merge_only_when_asked() {
    let desk = Desk::with("x,y\n1,250.1\n2,250.10\n3,401.9\n4,038.9\n");
    let fit = "fit table.csv --target y --output model --estimator decision-tree";
    desk.refuses(&format!("{fit} --task classification"), "may be one class or two");
    desk.run(&format!("{fit} --task classification --number y"));
    assert_eq!(desk.run("predict model table.csv"), "y\n250.1\n250.1\n401.9\n038.9\n");
    assert_has(&desk.run("score model table.csv"), "accuracy 1.0");
    assert_eq!(succeeds(&mut desk.command(fit)).1, "");

    assert_eq!(succeeds(&mut desk.command(&format!("{fit} --text y"))).1, "");
    assert_eq!(desk.run("predict model table.csv"), "y\n250.1\n250.10\n401.9\n038.9\n");
    assert_has(&desk.run("score model table.csv"), "accuracy 1.0");
    desk.refuses(&format!("{fit} --text y --task regression"), "a regression needs numbers");
    desk.refuses(&format!("{fit} --date y"), "--target and --date both name");

    desk.write("table.csv", "x,y\n1,Yes\n2,yes\n3,no\n");
    desk.run(&format!("{fit} --text y"));
    assert_eq!(desk.model().metadata.class_names, [["Yes", "no", "yes"]]);
}

#[test]
fn postcodes_are_classes_however_many_there_are() {
    let desk = Desk::with(&table_of(|x| format!("{:05}", 2134 + 1500 * x)));
    assert_has(field(&desk.fit("--target y --estimator decision-tree"), "Task"), "classification");
    assert!(desk.run("predict model table.csv").starts_with("y\n02134\n03634\n"));
    assert_has(field(&desk.fit("--target y --task regression --trees 1"), "Task"), "regression");
}

#[test]
fn na_among_classes_is_a_class_or_missing_as_the_user_says() {
    let desk = Desk::with(&table_of(|x| ["EU", "NA", "AS"][x / 20]));
    desk.refuses("fit table.csv --target y --output model", "line 22, column \"y\": \"NA\" may be");
    assert_has(field(&desk.fit("--target y --not-na NA"), "Table"), "60 rows");
    assert_eq!(desk.model().metadata.class_names, [["AS", "EU", "NA"]]);
    assert_has(&desk.run("score model table.csv"), "on 60 rows");
    assert_has(field(&desk.fit("--target y --na NA"), "Table"), "40 rows");
}

#[test]
fn the_score_leaves_out_rows_that_every_tree_drew_and_names_a_class_that_loses_all() {
    let desk = Desk::with(&table_of(|x| 1000.0 + x as f64 / 2.0));
    let report = desk.fit("--target y --trees 3 --max-features all");
    assert!(score(&report) > 0.9 && !report.contains("on 60 out"), "{report}");

    let desk = Desk::with(&table_of(|x| if x == 7 { "rare" } else { "usual" }));
    let fit = "fit table.csv --target y --output model --class-weight balanced";
    assert_has(&succeeds(&mut desk.command(fit)).1, "every row whose \"y\" is \"rare\"");
}
