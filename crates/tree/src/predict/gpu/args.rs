//! The kernels, and the structs that they take. Their twins in kernels/predict/ say what each field means.

use woodlot_gpu::{Program, Ptr, device_struct};

use crate::data::gpu::args::DeviceMatrix;
use crate::model::Node;
use crate::runtime::kernels::program;

device_struct! {
    pub(super) struct TreeView {
        pub nodes: Ptr<Node>,
        pub details: Ptr<f64>,
    }

    pub(super) struct RowsView {
        pub matrix: DeviceMatrix,
        pub first_infinity: Ptr<u64>,
        pub wide_features: Ptr<u32>,
        pub wholes: Ptr<u64>,
        pub first_row: u64,
        pub wide_count: u32,
        pub rows: u32,
        pub features: u32,
        pub staged: u32,
    }

    pub(super) struct PredictArgs {
        pub x: RowsView,
        pub trees: Ptr<TreeView>,
        pub results: Ptr<u8>,
        pub baseline: Ptr<f64>,
        pub drawn: Ptr<u32>,
        pub tree_count: u32,
        pub width: u32,
        pub classifies: u32,
        pub first_tree: u32,
        pub all_trees: u32,
        pub scores: u32,
        pub link: u32,
        pub row_threads: u32,
    }

    pub(super) struct DrawArgs {
        pub own: PredictArgs,
        pub keys: Ptr<u64>,
        pub totals: Ptr<u64>,
        pub all_rows: u32,
        pub draws: u32,
    }

    pub(super) struct SwapArgs {
        pub own: PredictArgs,
        pub other: RowsView,
        pub groups: Ptr<u32>,
        pub group_count: u32,
    }
}

pub(super) fn predict_program() -> Program {
    let program = program!("predict/predict.cu").check::<PredictArgs>().check::<TreeView>();
    program.check::<RowsView>().check::<DrawArgs>()
}

pub(super) fn swap_program() -> Program {
    program!("predict/swap.cu").check::<SwapArgs>()
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs a real NVRTC"]
    fn the_kernels_compile() {
        woodlot_emulator::compile_with_real_nvrtc(&[
            super::predict_program(),
            super::swap_program(),
        ]);
    }
}
