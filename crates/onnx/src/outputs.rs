//! From what the trees give to predictions, probabilities and labels.

use woodlot_tree::{Link, Model};

use crate::graph::Graph;
use crate::proto::{Attribute, Tensor, Type};

/// The classes of one output, in the type that its labels get.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Labels {
    Booleans(Vec<bool>),
    Wholes(Vec<i64>),
    Reals(Vec<f64>),
    Text(Vec<String>),
}

impl Labels {
    /// Whole numbers if all the `names` spell them plainly, and otherwise the names themselves.
    pub fn of_names(names: Vec<String>) -> Self {
        let whole = |name: &String| name.parse().ok().filter(|own: &i64| own.to_string() == *name);
        names.iter().map(whole).collect::<Option<_>>().map_or(Self::Text(names), Self::Wholes)
    }

    fn into_tensor(self) -> (Tensor, Type) {
        match self {
            Self::Booleans(own) => {
                (Tensor::wholes(own.into_iter().map(i64::from).collect()), Type::Boolean)
            }
            Self::Wholes(own) => (Tensor::wholes(own), Type::Int64),
            Self::Reals(own) => (Tensor::doubles(own), Type::Double),
            Self::Text(own) => (Tensor::strings(own), Type::Text),
        }
    }
}

/// `sums` is what the trees give, in float32.
pub fn declare(graph: &Graph, model: &Model, sums: &str, labels: Vec<Labels>) {
    let sums = graph.cast(sums, Type::Double);
    let of_two = |factor: f64| {
        graph.side_by_side(&[&graph.by(&sums, "Mul", 0.0), &graph.by(&sums, "Mul", factor)])
    };
    // These rise with the prediction, and tie less often than it does.
    let scores = match model.link() {
        Link::Logistic => of_two(1.0),
        Link::DoubleLogistic => of_two(2.0),
        _ => sums.clone(),
    };
    let values = match model.link() {
        Link::Identity => scores.clone(),
        Link::Exp => graph.apply("Exp", &[&scores]),
        _ => graph.apply("Softmax", &[&scores]),
    };
    let (values, outputs) = (graph.cast(&values, Type::Float), model.outputs());
    if labels.is_empty() {
        let values = if outputs == 1 { graph.column(&values, 0) } else { values };
        return graph.output(
            &values,
            "prediction".into(),
            Type::Float,
            (outputs > 1).then_some(outputs),
        );
    }
    let mut start = 0;
    for ((labels, &classes), number) in labels.into_iter().zip(model.classes()).zip(1..) {
        let name = |name: &str| if outputs == 1 { name.into() } else { format!("{name}_{number}") };
        let (own, (labels, kind)) = (start..start + classes as usize, labels.into_tensor());
        // As in scikit-learn, an exact booster alone gives a tie of two classes to the second.
        let is_exact = model.boost_params().is_some_and(|own| own.histogram.is_none());
        let attributes = vec![
            Attribute::int("axis", 1),
            Attribute::int("keepdims", 0),
            Attribute::int("select_last_index", (is_exact && classes == 2).into()),
        ];
        let best = graph.with("ArgMax", &[&graph.columns(&scores, own.clone())], attributes);
        let label = graph.cast(&graph.apply("Gather", &[&graph.constant(labels), &best]), kind);
        graph.output(&label, name("label"), kind, None);
        graph.output(
            &graph.columns(&values, own.clone()),
            name("probabilities"),
            Type::Float,
            Some(own.len()),
        );
        start = own.end;
    }
}
