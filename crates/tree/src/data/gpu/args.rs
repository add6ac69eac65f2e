//! The structs that ranking's kernels take. Their twins in kernels/ say what each field means.

use woodlot_gpu::{Ptr, device_struct};

device_struct! {
    #[derive(Default)]
    pub(crate) struct DeviceMatrix {
        pub cells: Ptr<u8>,
        pub row_stride: i64,
        pub feature_stride: i64,
        pub dtype: u32,
    }

    #[derive(Default)]
    pub(crate) struct Column {
        pub ranks: Ptr<u8>,
        pub values: Ptr<f32>,
        pub missing: u32,
        pub stride: u16,
        pub shift: u8,
        pub has_missing: u8,
    }

    pub(crate) struct RankArgs {
        pub matrix: DeviceMatrix,
        pub keys: Ptr<u32>,
        pub rows_of_keys: Ptr<u32>,
        pub tiles: Ptr<u8>,
        pub runs: Ptr<u32>,
        pub columns: Ptr<Column>,
        pub are_large: Ptr<u32>,
        pub first_infinity: Ptr<u64>,
        pub rows: u32,
        pub features: u32,
        pub first_feature: u32,
        pub column_tiles: u32,
    }

    pub(crate) struct CopyArgs {
        pub from: Ptr<Column>,
        pub to: Ptr<Column>,
        pub rows: u32,
        pub features: u32,
        pub block_rows: u32,
    }
}
