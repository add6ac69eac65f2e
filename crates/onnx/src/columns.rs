//! From the inputs to the features that the trees take, as `woodlot-table` makes them.

use woodlot_table::{Encoding, Encodings, Kind, Lookup, Order, Rule, Unit};

use crate::graph::Graph;
use crate::proto::{Attribute, Tensor, Type, ValueInfo};

const HOUR: f64 = 3600e6;
const DAY: f64 = 24.0 * HOUR;
const OTHER_SPACES: [&str; 6] = ["\t", "\r", "\n", "\u{a0}", "\u{200b}", "\u{feff}"];
const NUMBER: &str = r"[+-]?([0-9]{1,30}(\.[0-9]{0,200})?|\.[0-9]{1,200})([eE][+-]?[0-9]{1,2})?";

/// Declares an input for each column, and returns a list of doubles for each feature.
pub fn features(graph: &Graph, encodings: &Encodings, names: &[String]) -> Vec<String> {
    // What a column's derived features come from: the places of its text, or its microseconds.
    let (mut features, mut sources) = (Vec::new(), Vec::new());
    for (column, (encoding, name)) in encodings.features.iter().zip(names).enumerate() {
        let (kind, about) = match encoding.kind() {
            Kind::Number => (Type::Double, "A number. NaN is missing."),
            Kind::Boolean => (Type::Text, "true, false, yes, no, 1 or 0. Other text is missing."),
            Kind::Text => (Type::Text, "Text. What was not seen in training is missing."),
            Kind::Date => (Type::Double, "Seconds from the start of 1970 in UTC. NaN is missing."),
            Kind::Time => (Type::Double, "Seconds. NaN is missing."),
        };
        graph.input(ValueInfo::new(name, kind, None, about));
        let sentinels = encodings.missing.numbers();
        let (feature, source) = match (encodings.lookup(column), encoding) {
            (Some(lookup), Encoding::Text(own)) if own.order() == Order::Numbers => {
                let word = trimmed(graph, name);
                let (known, places) = look_up(graph, lookup, [name, &word]);
                let is_new = graph.apply("IsNaN", &[&known]);
                let number = graph.apply("Where", &[&is_new, &parsed(graph, &word), &known]);
                (without(graph, number, sentinels), places)
            }
            (Some(lookup), _) => look_up(graph, lookup, [name, &trimmed(graph, name)]),
            (_, Encoding::Number { .. }) => {
                (without(graph, name.clone(), sentinels), String::new())
            }
            _ => instants(graph, encodings, encoding, name),
        };
        features.push(feature);
        sources.push(source);
    }
    for derived in &encodings.derived {
        let source = &sources[derived.column];
        let days = || quotient(graph, source, DAY);
        features.push(match &derived.rule {
            Rule::Effect { values } => {
                let values = values.iter().map(|&own| own.into()).chain([0.0]).collect();
                graph.apply("Gather", &[&graph.constant(Tensor::doubles(values)), source])
            }
            // 1970 began on a Thursday.
            Rule::Weekday => remainder(graph, &graph.by(&days(), "Add", 3.0), 7.0),
            Rule::Hour => remainder(graph, &quotient(graph, source, HOUR), 24.0),
            Rule::Month => month(graph, &days()),
        });
    }
    features
}

/// NaN in place of each of the `sentinels`.
fn without(graph: &Graph, numbers: String, sentinels: Vec<f64>) -> String {
    sentinels.into_iter().fold(numbers, |numbers, sentinel| {
        let is_missing = graph.by(&numbers, "Equal", sentinel);
        graph.apply("Where", &[&is_missing, &graph.number(f64::NAN), &numbers])
    })
}

/// Without the spaces around each word, of any kind.
fn trimmed(graph: &Graph, words: &str) -> String {
    let text = |text: &str| graph.constant(Tensor::strings(vec![text.into()]));
    let join = |first: &str, second: &str| graph.apply("StringConcat", &[first, second]);
    // A split has only as many columns as its longest row needs, which may be none.
    let blank =
        graph.apply("Expand", &[&text(""), &graph.apply("Shape", &[&graph.as_column(words)])]);
    let split = |words: &str, attributes| {
        graph.side_by_side(&[
            &graph.with("StringSplit", &[words], attributes),
            &blank,
            &blank,
            &blank,
        ])
    };
    // No operator replaces text, so each word is split at two of these and joined by plain spaces.
    let spaced = OTHER_SPACES.iter().fold(words.to_owned(), |words, &other| {
        let attributes = vec![Attribute::string("delimiter", other), Attribute::int("maxsplit", 2)];
        let pieces = join(&graph.columns(&split(&words, attributes), 0..3), &text(" "));
        let [first, second, third] = [0, 1, 2].map(|at| graph.column(&pieces, at));
        join(&join(&first, &second), &third)
    });
    // A split at no delimiter drops the spaces at both ends.
    graph.column(&split(&spaced, vec![Attribute::int("maxsplit", 0)]), 0)
}

/// The features and places of the first of two `spellings` that is known. The last place is for none.
fn look_up(graph: &Graph, lookup: Lookup, spellings: [&str; 2]) -> (String, String) {
    let Lookup { mut places, mut features, .. } = lookup;
    let none = features.len();
    features.push(f64::NAN);
    // The operator needs at least one word.
    places.entry(String::new()).or_insert(none);
    let keys = places.keys().map(|word| word.clone().into()).collect();
    let attributes = vec![
        Attribute::strings("keys_strings", keys),
        Attribute::ints("values_int64s", places.into_values().map(|own| own as i32).collect()),
        Attribute::int("default_int64", none as i64),
    ];
    let [first, second] = spellings.map(|own| graph.as_column(own));
    let both = graph.with("LabelEncoder", &[&graph.side_by_side(&[&first, &second])], attributes);
    let [first, second] = [0, 1].map(|at| graph.column(&both, at));
    let is_unknown = graph.apply("Equal", &[&first, &graph.whole(none)]);
    let places = graph.apply("Where", &[&is_unknown, &second, &first]);
    (graph.apply("Gather", &[&graph.constant(Tensor::doubles(features)), &places]), places)
}

/// The number that each word spells, or NaN.
fn parsed(graph: &Graph, words: &str) -> String {
    let is_number =
        graph.with("RegexFullMatch", &[words], vec![Attribute::string("pattern", NUMBER)]);
    let nan = graph.constant(Tensor::strings(vec!["NaN".into()]));
    graph.cast(&graph.apply("Where", &[&is_number, words, &nan]), Type::Double)
}

/// The feature of dates or times, and their microseconds. Ranked ones keep those as their feature.
fn instants(
    graph: &Graph,
    all: &Encodings,
    encoding: &Encoding,
    seconds: &str,
) -> (String, String) {
    if let Encoding::Duration { unit: Unit::Nanosecond } = encoding {
        return (graph.apply("Round", &[&graph.by(seconds, "Mul", 1e9)]), String::new());
    }
    let dates = all.missing.dates().into_iter().filter(|_| encoding.kind() == Kind::Date);
    let counts = graph.apply("Round", &[&graph.by(seconds, "Mul", 1e6)]);
    let counts = without(graph, counts, dates.map(|own| (own / 1000) as f64).collect());
    let feature = match encoding {
        Encoding::Timestamp { unit, .. } | Encoding::Duration { unit } => {
            match unit.to_nanoseconds(1) {
                1 => graph.by(&counts, "Mul", 1e3),
                nanoseconds => graph.by(&counts, "Div", (nanoseconds / 1000) as f64),
            }
        }
        _ => counts.clone(),
    };
    (feature, counts)
}

fn quotient(graph: &Graph, value: &str, divisor: f64) -> String {
    // A runtime may multiply by the inverse, so the half keeps whole numbers clear of the steps.
    graph.apply("Floor", &[&graph.by(&graph.by(value, "Add", 0.5), "Div", divisor)])
}

fn remainder(graph: &Graph, value: &str, divisor: f64) -> String {
    graph.apply("Sub", &[value, &graph.by(&quotient(graph, value, divisor), "Mul", divisor)])
}

/// From 1 to 12. The calendar repeats every 400 years, and so every 146,097 days. Counted from March,
/// a leap day comes last in its year, in its four years and in its century.
fn month(graph: &Graph, days: &str) -> String {
    let in_cycle = remainder(graph, &graph.by(days, "Add", 719_468.0), 146_097.0);
    let within = |days: &str, four_periods: f64| {
        let quarters = graph.by(&graph.by(days, "Mul", 4.0), "Add", 3.0);
        quotient(graph, &remainder(graph, &quarters, four_periods), 4.0)
    };
    let in_year = within(&within(&in_cycle, 146_097.0), 1461.0);
    // Five months take 153 days.
    let from_march = quotient(graph, &graph.by(&graph.by(&in_year, "Mul", 5.0), "Add", 2.0), 153.0);
    graph.by(&remainder(graph, &graph.by(&from_march, "Add", 2.0), 12.0), "Add", 1.0)
}
