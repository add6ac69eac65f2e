//! The structs that the kernels take. Their twins in kernels/boost/ say what each field means.

use woodlot_gpu::{Ptr, device_struct};

use crate::data::gpu::args::{Column, DeviceMatrix};
use crate::train::boost::histogram::split::{Feature, GrowingNode, Rules, Split, Units};
use crate::train::boost::loss::Slope;

device_struct! {
    #[derive(Default)]
    pub(super) struct BinArgs {
        pub columns: Ptr<Column>,
        pub numbers: Ptr<u32>,
        pub weights: Ptr<u64>,
        pub totals: Ptr<u64>,
        pub starts: Ptr<u64>,
        pub marks: Ptr<f32>,
        pub counts: Ptr<u32>,
        pub tops: Ptr<f32>,
        pub features: Ptr<Feature>,
        pub by_column: Ptr<u8>,
        pub by_group: Ptr<u8>,
        pub rows: u32,
        pub blocks: u32,
        pub max_bins: u32,
        pub are_training: u32,
        pub feature_count: u32,
        pub group: u32,
    }

    pub(super) struct GatherArgs {
        pub matrix: DeviceMatrix,
        pub numbers: Ptr<u32>,
        pub values: Ptr<f64>,
        pub rows: u32,
        pub padding: u32,
    }

    #[derive(bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct Status {
        pub losses: [f64; 2],
        pub unfinished: u32,
        pub steps: u32,
        pub nodes: u32,
        pub has_diverged: u32,
    }

    #[derive(bytemuck::Pod, bytemuck::Zeroable)]
    pub(super) struct TreeState {
        pub units: Units,
        pub nodes: u32,
        pub slots: u32,
        pub open: u32,
        pub cursor: u32,
        pub tasks: u32,
        pub tiles: u32,
        pub line: u32,
        pub steps: u32,
    }

    pub(super) struct Task {
        pub parent: u32,
        pub first_node: u32,
        pub counted: u32,
        pub first_tile: u32,
        pub line: [u32; 2],
        pub moved: [u32; 2],
    }

    pub(super) struct Waiting {
        pub gain: f64,
        pub node: u32,
        pub children: u32,
    }

    pub(super) struct GrowArgs {
        pub rules: Rules,
        pub features: Ptr<Feature>,
        pub by_column: Ptr<u8>,
        pub by_group: Ptr<u8>,
        pub slopes: Ptr<Slope>,
        pub partial_sums: Ptr<f64>,
        pub group_starts: Ptr<u32>,
        pub groups: Ptr<u32>,
        pub status: Ptr<Status>,
        pub trees: Ptr<TreeState>,
        pub nodes: Ptr<GrowingNode>,
        pub tasks: Ptr<Task>,
        pub chosen: Ptr<u32>,
        pub waiting: Ptr<Waiting>,
        pub lists: Ptr<u32>,
        pub counts: Ptr<i64>,
        pub slots: Ptr<i64>,
        pub splits: Ptr<Split>,
        pub round_key: u64,
        pub rows: u32,
        pub feature_count: u32,
        pub width: u32,
        pub most_tasks: u32,
        pub most_slots: u32,
        pub most_waiting: u32,
    }

    pub(super) struct RowArgs {
        pub by_column: Ptr<u8>,
        pub targets: Ptr<f64>,
        pub weights: Ptr<f64>,
        pub scores: Ptr<f64>,
        pub slopes: Ptr<Slope>,
        pub partial_sums: Ptr<f64>,
        pub leaves: Ptr<u32>,
        pub status: Ptr<Status>,
        pub nodes: Ptr<GrowingNode>,
        pub share: f64,
        pub kind: u32,
        pub measures_loss: u32,
        pub rows: u32,
        pub width: u32,
    }
}
