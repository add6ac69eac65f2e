//! Builds a graph, one operator at a time.

use std::cell::RefCell;
use std::collections::HashSet;

use crate::proto::{self, Attribute, Node, Tensor, Type, ValueInfo};

/// The domain of the operators for trees and labels.
pub const MACHINE_LEARNING: &str = "ai.onnx.ml";

/// A value is known by its name. Operators take `&self`, so that calls can nest.
pub struct Graph {
    parts: RefCell<proto::Graph>,
    names: RefCell<HashSet<String>>,
}

impl Graph {
    /// No other value will have the name of one of the `inputs`.
    pub fn new(inputs: &[String]) -> Self {
        let parts = proto::Graph { name: "woodlot".into(), ..Default::default() };
        Self { parts: parts.into(), names: RefCell::new(inputs.iter().cloned().collect()) }
    }

    pub fn finish(self) -> proto::Graph {
        self.parts.into_inner()
    }

    fn name(&self, mut wanted: String) -> String {
        while !self.names.borrow_mut().insert(wanted.clone()) {
            wanted.push('_');
        }
        wanted
    }

    fn fresh_name(&self) -> String {
        let count = self.names.borrow().len();
        self.name(format!("v{count}"))
    }

    pub fn input(&self, info: ValueInfo) {
        self.parts.borrow_mut().input.push(info);
    }

    pub fn output(&self, value: &str, name: String, kind: Type, width: Option<usize>) {
        let name = self.name(name);
        self.push("Identity", &[value], vec![name.clone()], Vec::new());
        self.parts.borrow_mut().output.push(ValueInfo::new(&name, kind, width, ""));
    }

    fn push(
        &self,
        operator: &str,
        inputs: &[&str],
        output: Vec<String>,
        attribute: Vec<Attribute>,
    ) {
        let is_ml = ["LabelEncoder", "TreeEnsembleRegressor"].contains(&operator);
        let domain = if is_ml { MACHINE_LEARNING } else { "" }.into();
        let input = inputs.iter().map(|&own| own.into()).collect();
        let node = Node { input, output, op_type: operator.into(), attribute, domain };
        self.parts.borrow_mut().node.push(node);
    }

    /// Returns the operator's first result.
    pub fn with(&self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        let results = if operator == "StringSplit" { 2 } else { 1 };
        let outputs: Vec<String> = (0..results).map(|_| self.fresh_name()).collect();
        self.push(operator, inputs, outputs.clone(), attributes);
        outputs[0].clone()
    }

    pub fn apply(&self, operator: &str, inputs: &[&str]) -> String {
        self.with(operator, inputs, Vec::new())
    }

    /// An `operator` whose second input is a `number`.
    pub fn by(&self, value: &str, operator: &str, number: f64) -> String {
        self.apply(operator, &[value, &self.number(number)])
    }

    pub fn constant(&self, tensor: Tensor) -> String {
        let name = self.fresh_name();
        self.parts.borrow_mut().initializer.push(Tensor { name: name.clone(), ..tensor });
        name
    }

    pub fn number(&self, number: f64) -> String {
        self.constant(Tensor::doubles(vec![number]))
    }

    pub fn whole(&self, whole: usize) -> String {
        self.constant(Tensor::wholes(vec![whole as i64]))
    }

    pub fn cast(&self, value: &str, kind: Type) -> String {
        self.with("Cast", &[value], vec![Attribute::int("to", kind as i64)])
    }

    /// From a list to a matrix of one column.
    pub fn as_column(&self, list: &str) -> String {
        self.apply("Unsqueeze", &[list, &self.whole(1)])
    }

    pub fn side_by_side(&self, matrices: &[&str]) -> String {
        self.with("Concat", matrices, vec![Attribute::int("axis", 1)])
    }

    pub fn columns(&self, matrix: &str, range: std::ops::Range<usize>) -> String {
        self.apply(
            "Slice",
            &[matrix, &self.whole(range.start), &self.whole(range.end), &self.whole(1)],
        )
    }

    /// One of a matrix's columns, as a list.
    pub fn column(&self, matrix: &str, at: usize) -> String {
        let index = self.constant(Tensor { dims: Vec::new(), ..Tensor::wholes(vec![at as i64]) });
        self.with("Gather", &[matrix, &index], vec![Attribute::int("axis", 1)])
    }
}
