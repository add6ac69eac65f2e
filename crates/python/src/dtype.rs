//! The types of cell that the core reads, as NumPy and DLPack name them.

use dlpark::ffi::{DLDataType, DLDataTypeCode as Code};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use woodlot_array::Dtype as Item;
use woodlot_tree::Dtype;

#[derive(Clone, Copy)]
pub struct CellType {
    pub name: &'static str,
    pub core: Dtype,
    code: Code,
}

const TYPES: [CellType; 13] = [
    CellType { name: "float32", core: Dtype::F32, code: Code::FLOAT },
    CellType { name: "float64", core: Dtype::F64, code: Code::FLOAT },
    CellType { name: "float16", core: Dtype::F16, code: Code::FLOAT },
    CellType { name: "bfloat16", core: Dtype::BF16, code: Code::BFLOAT },
    CellType { name: "bool", core: Dtype::U8, code: Code::BOOL },
    CellType { name: "uint8", core: Dtype::U8, code: Code::UINT },
    CellType { name: "uint16", core: Dtype::U16, code: Code::UINT },
    CellType { name: "uint32", core: Dtype::U32, code: Code::UINT },
    CellType { name: "uint64", core: Dtype::U64, code: Code::UINT },
    CellType { name: "int8", core: Dtype::I8, code: Code::INT },
    CellType { name: "int16", core: Dtype::I16, code: Code::INT },
    CellType { name: "int32", core: Dtype::I32, code: Code::INT },
    CellType { name: "int64", core: Dtype::I64, code: Code::INT },
];

/// The types that the array operations take.
const ITEMS: [(&str, Item); 10] = [
    ("float32", Item::F32),
    ("float64", Item::F64),
    ("uint8", Item::U8),
    ("uint16", Item::U16),
    ("uint32", Item::U32),
    ("uint64", Item::U64),
    ("int8", Item::I8),
    ("int16", Item::I16),
    ("int32", Item::I32),
    ("int64", Item::I64),
];

impl CellType {
    pub const FLOAT64: Self = TYPES[1];

    pub fn of_numpy(array: &Bound<PyUntypedArray>) -> PyResult<Self> {
        let dtype = array.dtype();
        let code = match dtype.kind() {
            _ if dtype.is_native_byteorder() == Some(false) => None,
            b'f' => Some(Code::FLOAT),
            b'b' => Some(Code::BOOL),
            b'u' => Some(Code::UINT),
            b'i' => Some(Code::INT),
            _ => None,
        };
        let same = |cell: &Self| Some(cell.code) == code && cell.core.size() == dtype.itemsize();
        TYPES.into_iter().find(same).ok_or_else(|| refusal(&format!("dtype {dtype}")))
    }

    pub fn of_dlpack(dtype: DLDataType) -> PyResult<Self> {
        TYPES.into_iter().find(|cell| cell.dlpack().matches(dtype)).ok_or_else(|| {
            refusal(&format!("DLPack type code {} and {} bits", dtype.code.0, dtype.bits))
        })
    }

    pub fn of_item(item: Item) -> PyResult<Self> {
        let same = |cell: &Self| ITEMS.contains(&(cell.name, item));
        TYPES.into_iter().find(same).ok_or_else(|| refusal(&format!("dtype {item}")))
    }

    pub fn item(self) -> PyResult<Item> {
        let found = ITEMS.into_iter().find(|&(name, _)| name == self.name);
        found.map(|(_, item)| item).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "an array of {} is not supported; convert it to integers, float32 or float64",
                self.name
            ))
        })
    }

    /// As [`item`](Self::item), or else the unsigned integer that has room for a cell's bits.
    pub fn item_or_bits(self) -> Item {
        self.item().unwrap_or(if self.core.size() == 1 { Item::U8 } else { Item::U16 })
    }

    pub fn dlpack(self) -> DLDataType {
        DLDataType::scalar(self.code, 8 * self.core.size() as u8)
    }
}

fn refusal(what: &str) -> PyErr {
    PyTypeError::new_err(format!("cannot read an array of {what}; convert it to float32"))
}
