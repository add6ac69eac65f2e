//! `woodlot explain`.

use super::*;

/// Each line's first two cells, and the sum of the others.
fn sums(csv: &str) -> Vec<(&str, &str, f64)> {
    let lines = csv.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>());
    let sum = |cells: &[&str]| cells.iter().map(|cell| cell.parse::<f64>().unwrap()).sum();
    lines.map(|cells| (cells[0], cells[1], sum(&cells[2..]))).collect()
}

#[test]
fn a_rows_values_add_up_to_its_prediction() {
    let desk = Desk::with(FLIGHTS);
    for estimator in ["random-forest --max-depth 4", "boosting"] {
        desk.fit(&format!("--target arr_delay --trees 3 --no-score --estimator {estimator}"));
        let (explained, predicted) = (
            desk.run("explain model table.csv --keep flight"),
            desk.run("predict model table.csv"),
        );
        assert!(explained.starts_with("flight,explained,expected,shap_"), "{explained:.200}");
        assert_eq!(explained.lines().count(), predicted.lines().count());
        for ((_, name, sum), predicted) in
            sums(&explained).into_iter().zip(predicted.lines().skip(1))
        {
            assert_eq!(name, "arr_delay");
            assert!((sum - predicted.parse::<f64>().unwrap()).abs() < 1e-9);
        }
    }
}

#[test]
fn two_classes_take_one_line_and_more_take_a_line_each() {
    let desk = Desk::with(&table_of(|x| ["no", "yes"][x / 30]));
    desk.fit("--target y --estimator decision-tree");
    let explained = desk.run("explain model table.csv --keep x");
    let lines = sums(&explained);
    assert_eq!((lines.len(), lines[59].1), (60, "probability_yes"));
    assert!(lines[0].2.abs() < 1e-12 && (lines[59].2 - 1.0).abs() < 1e-12);
    desk.fit("--target y --estimator boosting --rounds 2");
    assert_has(&desk.run("explain model table.csv --json"), r#"{"explained":"log_odds_yes","#);

    desk.write("table.csv", &table_of(|x| ["a", "b", "c"][x / 20]));
    desk.fit("--target y --estimator exact-boosting --rounds 2");
    let explained = desk.run("explain model table.csv --keep x");
    let lines: Vec<_> = sums(&explained).into_iter().map(|line| (line.0, line.1)).collect();
    assert_eq!(lines[2..5], [("0", "score_c"), ("1", "score_a"), ("1", "score_b")]);
    desk.refuses("explain model table.csv --output table.csv", "input table");
}

#[test]
fn a_browser_shows_the_page_with_its_plots_and_with_names_as_text() {
    let (name, category) = ("</svg><img src=x>&amp;", "<script>x</script>");
    let rows = (0..90).map(|row| {
        let (size, day) =
            (if row % 9 == 0 { String::new() } else { row.to_string() }, 1 + row % 28);
        format!(
            "{},{size},2020-02-{day:02},{}.5\n",
            [category, "b", "c"][row % 3],
            row + day + row % 3 * 99
        )
    });
    let desk = Desk::with(&format!("{name},size,day,<b>y\n{}", rows.collect::<String>()));
    desk.fit("--target <b>y --trees 5");
    desk.run("explain model table.csv --rows 50 --output page.html");
    assert!(
        desk.run("explain model table.csv --rows 50 --html").as_bytes()
            == std::fs::read(desk.path("page.html")).unwrap()
    );
    desk.refuses("explain model table.csv --html --keep size", "are for a table");
    let Some(dom) = woodlot_emulator::rendered(&desk.path("page.html")) else { return };
    for words in [
        "<h1>What moves &lt;b&gt;y</h1>",
        "50 rows, drawn from 90 rows",
        "<tr><th>&lt;/svg&gt;&lt;img src=x&gt;&amp;amp;</th>",
        "&lt;script&gt;x&lt;/script&gt;</text>",
        ">missing</text>",
        ">2020-02-",
    ] {
        assert_has(&dom, words);
    }
    assert!(["<img", "<script", "<link", "href=", "url("].iter().all(|own| !dom.contains(own)));
    assert_eq!([dom.matches("<svg").count(), dom.matches("h0").count()], [3, 150]);
}
