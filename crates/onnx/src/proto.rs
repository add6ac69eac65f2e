//! The fields of ONNX's messages that an export sets, by their numbers in onnx.proto.

use prost::Message;
use prost::bytes::Bytes;

/// The types of a tensor's items.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Float = 1,
    Int64 = 7,
    Text = 8,
    Boolean = 9,
    Double = 11,
}

#[derive(Message)]
pub struct Model {
    #[prost(int64, tag = "1")]
    pub ir_version: i64,
    #[prost(string, tag = "2")]
    pub producer_name: String,
    #[prost(string, tag = "3")]
    pub producer_version: String,
    #[prost(message, optional, tag = "7")]
    pub graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub opset_import: Vec<OperatorSet>,
}

#[derive(Message)]
pub struct OperatorSet {
    #[prost(string, required, tag = "1")]
    pub domain: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
}

#[derive(Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub output: Vec<ValueInfo>,
}

#[derive(Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub output: Vec<String>,
    #[prost(string, tag = "4")]
    pub op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, optional, tag = "3")]
    pub i: Option<i64>,
    #[prost(string, optional, tag = "4")]
    pub s: Option<String>,
    #[prost(message, optional, tag = "5")]
    pub t: Option<Tensor>,
    /// ONNX has 64 bits here, which are written just as 32 are.
    #[prost(int32, repeated, tag = "8")]
    pub ints: Vec<i32>,
    #[prost(bytes = "bytes", repeated, tag = "9")]
    pub strings: Vec<Bytes>,
    #[prost(int32, tag = "20")]
    pub kind: i32,
}

impl Attribute {
    fn new(name: &str, kind: i32) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
    }

    pub fn int(name: &str, value: i64) -> Self {
        Self { i: Some(value), ..Self::new(name, 2) }
    }

    pub fn string(name: &str, value: &str) -> Self {
        Self { s: Some(value.into()), ..Self::new(name, 3) }
    }

    pub fn doubles(name: &str, values: Vec<f64>) -> Self {
        Self { t: Some(Tensor::doubles(values)), ..Self::new(name, 4) }
    }

    pub fn ints(name: &str, ints: Vec<i32>) -> Self {
        Self { ints, ..Self::new(name, 7) }
    }

    pub fn strings(name: &str, strings: Vec<Bytes>) -> Self {
        Self { strings, ..Self::new(name, 8) }
    }
}

#[derive(Message)]
pub struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub data_type: i32,
    #[prost(string, repeated, tag = "6")]
    pub string_data: Vec<String>,
    #[prost(int64, repeated, tag = "7")]
    pub int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(double, repeated, tag = "10")]
    pub double_data: Vec<f64>,
}

impl Tensor {
    fn list(kind: Type, length: usize) -> Self {
        Self { dims: vec![length as i64], data_type: kind as i32, ..Self::default() }
    }

    pub fn doubles(double_data: Vec<f64>) -> Self {
        let list = Self::list(Type::Double, double_data.len());
        Self { double_data, ..list }
    }

    pub fn wholes(int64_data: Vec<i64>) -> Self {
        let list = Self::list(Type::Int64, int64_data.len());
        Self { int64_data, ..list }
    }

    pub fn strings(string_data: Vec<String>) -> Self {
        let list = Self::list(Type::Text, string_data.len());
        Self { string_data, ..list }
    }
}

#[derive(Message)]
pub struct ValueInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub kind: ValueType,
    #[prost(string, tag = "3")]
    pub doc_string: String,
}

impl ValueInfo {
    /// A tensor with any number of rows, and perhaps a `width`.
    pub fn new(name: &str, kind: Type, width: Option<usize>, about: &str) -> Self {
        let rows = Dimension { value: None, name: Some("rows".into()) };
        let width = width.map(|width| Dimension { value: Some(width as i64), name: None });
        let shape = Shape { dim: [rows].into_iter().chain(width).collect() };
        let kind = ValueType { tensor_type: TensorType { elem_type: kind as i32, shape } };
        Self { name: name.into(), kind, doc_string: about.into() }
    }
}

#[derive(Message)]
pub struct ValueType {
    #[prost(message, required, tag = "1")]
    tensor_type: TensorType,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    elem_type: i32,
    #[prost(message, required, tag = "2")]
    shape: Shape,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dim: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, optional, tag = "1")]
    value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    name: Option<String>,
}
