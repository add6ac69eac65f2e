//! A model in a few lines, and as JSON. Where a fit is reported, `table` adds what its rows held.

use serde_json::{Value, json};
use woodlot_table::{DateOrder, Encoding, Kind, Order, Summary, listed, quoted};
use woodlot_tree::{BoostParams, Model, Params, Splitter};

use crate::report::{count, shown};
use crate::saved::Saved;

/// With more features than this, those of one kind share a line, which names a few.
const FEATURE_LINES: usize = 40;
const NAMED_FEATURES: usize = 6;

/// The most categories that are listed whole.
const LISTED_VALUES: usize = 4;

/// As `--estimator` calls it.
fn estimator(model: &Model) -> &'static str {
    if let Some(params) = model.boost_params() {
        return if params.histogram.is_some() { "boosting" } else { "exact-boosting" };
    }
    match (model.params().forest.is_some() || model.trees() > 1, model.params().splitter) {
        (true, Splitter::Best) => "random-forest",
        (true, _) => "extra-trees",
        (false, Splitter::Best) => "decision-tree",
        (false, _) => "extra-tree",
    }
}

pub fn size(model: &Model) -> String {
    let (trees, nodes) = (count(model.trees(), "tree"), count(model.nodes(), "node"));
    let rounds = match model.boost_params().map(|params| params.rounds) {
        Some(most) if model.rounds() < most => {
            format!("stopped after {} of {}, ", model.rounds(), count(most, "round"))
        }
        Some(_) => format!("{}, ", count(model.rounds(), "round")),
        None => String::new(),
    };
    format!("{}, {rounds}{trees}, {nodes}", estimator(model).replace('-', " "))
}

pub fn targets(saved: &Saved) -> Vec<String> {
    let classes = saved.class_names();
    let target = |output| {
        let holds = classes.get(output).map_or("numbers".into(), |names: &Vec<String>| {
            format!("{}: {}", count(names.len(), "class"), listed(names))
        });
        format!("{}, {holds}", shown(&saved.output_name(output)))
    };
    (0..saved.model.outputs()).take(FEATURE_LINES).map(target).collect()
}

/// How each column is read.
pub fn features(saved: &Saved, table: &[Summary]) -> Vec<String> {
    let encodings = &saved.encodings.features;
    let name = |column| shown(&saved.column_name(column));
    if encodings.len() > FEATURE_LINES {
        let of_kind = |kind| {
            let own: Vec<_> =
                (0..encodings.len()).filter(|&at| encodings[at].kind() == kind).collect();
            let mut names: Vec<_> = own.iter().take(NAMED_FEATURES).map(|&at| name(at)).collect();
            names.extend((own.len() > NAMED_FEATURES).then(|| "... (--json lists all)".into()));
            let columns = count(own.len(), &format!("{kind} column"));
            (!own.is_empty()).then(|| format!("{columns}: {}", names.join(", ")))
        };
        let kinds = [Kind::Number, Kind::Boolean, Kind::Text, Kind::Date, Kind::Time];
        return kinds.into_iter().filter_map(of_kind).collect();
    }
    let width = (0..encodings.len()).map(|at| name(at).chars().count()).max().unwrap_or(0);
    let feature = |(at, encoding): (usize, &Encoding)| {
        let missing = table.get(at).filter(|feature| feature.missing > 0);
        let missing =
            missing.map(|feature| format!("missing in {}", count(feature.missing, "row")));
        let details: Vec<_> =
            values(encoding).into_iter().chain(treatment(saved, at)).chain(missing).collect();
        format!("{:width$}  {:7}  {}", name(at), encoding.kind(), details.join("; "))
            .trim_end()
            .into()
    };
    encodings.iter().enumerate().map(feature).collect()
}

/// The features that are derived from a column.
fn derived(saved: &Saved, column: usize) -> Vec<&'static str> {
    let own = saved.encodings.derived.iter().filter(|own| own.column == column);
    own.map(|own| own.rule.name()).collect()
}

/// What the trees do with a column, besides comparing it with thresholds.
fn treatment(saved: &Saved, column: usize) -> Option<String> {
    if saved.model.params().categorical.contains(&(column as u32)) {
        return Some("split by subsets".into());
    }
    let derived = derived(saved, column);
    (!derived.is_empty()).then(|| format!("also its {}", derived.join(", ")))
}

fn values(encoding: &Encoding) -> Option<String> {
    let written = |order: &Option<DateOrder>| {
        order.map(|own| format!("written {}", own.name().replace('-', " ")))
    };
    let range = |values: usize, [first, last]: [String; 2]| {
        format!("{} from {first} to {last}", count(values, "value"))
    };
    let parts = match encoding {
        Encoding::Number { unit, .. } => {
            [unit.as_ref().map(|unit| format!("in {}", shown(unit))), None]
        }
        Encoding::Text(categories) if categories.order() == Order::Target => {
            [Some(count(categories.values().len(), "value")), Some("ordered by the target".into())]
        }
        Encoding::Text(categories) => match categories.values() {
            all @ [first, .., last] if all.len() > LISTED_VALUES => {
                [Some(range(all.len(), [first, last].map(|end| quoted(end)))), None]
            }
            all => [(!all.is_empty()).then(|| listed(all)), None],
        },
        Encoding::Timestamp { order, first_year, .. } => [
            written(order),
            first_year.map(|year| format!("two digits are {year} to {}", year + 99)),
        ],
        Encoding::DateRank { values, .. } | Encoding::TimeRank { values } => {
            let ends = [encoding.spell(0)?, encoding.spell(values.len() as i128 - 1)?];
            let order =
                if let Encoding::DateRank { order, .. } = encoding { written(order) } else { None };
            [Some(range(values.len(), ends)), order]
        }
        Encoding::Boolean | Encoding::Duration { .. } => return None,
    };
    parts.into_iter().flatten().reduce(|first, second| format!("{first}, {second}"))
}

/// The user's own words for a missing value.
pub fn missing(saved: &Saved) -> Vec<String> {
    let missing = &saved.encodings.missing;
    let lists = [("also", &missing.na), ("not", &missing.not_na)].into_iter();
    let lists = lists.filter(|(_, words)| !words.is_empty());
    lists.map(|(lead, words)| format!("{lead} {}", listed(words))).collect()
}

/// The criterion or the loss, the seed, and what is not as it would be by default.
pub fn parameters(model: &Model) -> String {
    let criterion = model.params().criterion;
    let usual = match (estimator(model), model.boost_params()) {
        ("boosting", Some(own)) => json!(BoostParams::histogram(own.loss, own.rounds)),
        (_, Some(own)) => json!(BoostParams::exact(own.loss, own.rounds)),
        ("random-forest", _) => json!(Params::random_forest(criterion, model.trees())),
        ("decision-tree", _) => json!(Params::tree(criterion)),
        _ => json!(Params::extra_trees(criterion, model.trees())),
    };
    let (own, usual) = (own_parameters(model), flat(usual));
    let is_notable = |(name, value): &(&String, &Value)| {
        ["criterion", "loss", "seed"].contains(&name.as_str()) || usual.get(*name) != Some(value)
    };
    let spell = |(name, value): (&String, &Value)| {
        // A rule with a number, such as a count of features, is an object of one entry.
        let value = value.as_object().and_then(|rule| rule.values().next()).unwrap_or(value);
        format!("{name}={}", shown(&value.to_string().replace('"', "")))
    };
    own.iter().filter(is_notable).map(spell).collect::<Vec<_>>().join(", ")
}

fn own_parameters(model: &Model) -> serde_json::Map<String, Value> {
    flat(model.boost_params().map_or_else(|| json!(model.params()), |params| json!(params)))
}

/// The parameters, with those of each of their parts among the rest.
fn flat(params: Value) -> serde_json::Map<String, Value> {
    let Value::Object(mut all) = params else { return Default::default() };
    for part in ["tree", "histogram", "early_stopping", "forest"] {
        if let Some(Value::Object(own)) = all.remove(part) {
            all.extend(own);
        }
    }
    if let Some(loss) = all.get("loss").cloned() {
        all.remove("criterion");
        for (name, share) in loss.as_object().into_iter().flatten() {
            all.extend([("loss".into(), json!(name)), ("quantile".into(), share.clone())]);
        }
    }
    all
}

/// The most important columns, and then by what measure.
pub fn importances(saved: &Saved, most: usize) -> Vec<String> {
    let (figures, measure) = match (saved.permutation_importances(), saved.model.classes()) {
        (Some(falls), []) => {
            (falls, "(the fall in a tree's out-of-bag R2 when the column is shuffled)")
        }
        (Some(falls), _) => {
            (falls, "(the fall in a tree's out-of-bag accuracy when the column is shuffled)")
        }
        _ => (
            saved.importances(),
            "(shares of the fall in impurity, which favour columns of many values)",
        ),
    };
    let mut figures: Vec<_> = figures.into_iter().zip(0..).filter(|own| own.0 != 0.0).collect();
    figures.sort_by(|a, b| b.0.total_cmp(&a.0));
    // A fall below zero is only noise.
    let line = |&(figure, at): &(f64, usize)| {
        format!("{:.3}  {}", figure.max(0.0), shown(&saved.column_name(at)))
    };
    let lines = figures.iter().take(most).map(line);
    lines.chain(figures.first().map(|_| measure.into())).collect()
}

pub fn json(saved: &Saved, table: &[Summary]) -> Value {
    let (model, classes) = (&saved.model, saved.class_names());
    let falls = saved.permutation_importances();
    let feature = |(at, (encoding, importance)): (usize, (&Encoding, f64))| {
        let mut feature = json!({
            "name": model.metadata.feature_names.get(at),
            "type": encoding.kind().to_string(),
            "values": encoding.codes(),
            "derived": derived(saved, at),
            "importance": importance,
            "permutation_importance": falls.as_ref().map(|all| all[at]),
        });
        table.get(at).into_iter().for_each(|own| feature["missing_rows"] = json!(own.missing));
        feature
    };
    let target =
        |at| json!({ "name": model.metadata.output_names.get(at), "classes": classes.get(at) });
    let features = saved.encodings.features.iter().zip(saved.importances());
    let mut all = json!({
        "estimator": estimator(model),
        "task": if classes.is_empty() { "regression" } else { "classification" },
        "trees": model.trees(),
        "nodes": model.nodes(),
        "fingerprint": model.fingerprint(),
        "parameters": own_parameters(model),
        "targets": Value::from_iter((0..model.outputs()).map(target)),
        "features": Value::from_iter(features.enumerate().map(feature)),
    });
    if model.rounds() > 0 {
        (all["rounds"], all["baseline"]) = (json!(model.rounds()), json!(model.baseline()));
    }
    all
}
