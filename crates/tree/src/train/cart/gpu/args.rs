//! The structs that the kernels take. Their twins in kernels/ say what each field means.

use woodlot_array::SortBuffers;
use woodlot_gpu::{Ptr, device_struct};

use crate::data::entry::Entry;
use crate::data::gpu::args::Column;
use crate::model::Node;

/// The queue of nodes that are too large for a block, and the number of queues.
pub(super) const LARGE: usize = 12;
pub(super) const SIZES: usize = 13;

/// Memory that only kernels read and write.
pub(super) type Opaque = Ptr<u8>;

device_struct! {
    pub(super) struct TreeState {
        pub root_key: u64,
        pub bootstrap_key: u64,
        pub min_leaf_weight: f64,
        pub min_gain: f64,
        pub start: u32,
        pub rows: u32,
        pub has_pending_leaves: u32,
        pub last_grade: u32,
    }

    pub(super) struct SampleArgs {
        pub trees: Ptr<TreeState>,
        pub totals: Ptr<u64>,
        pub counts: Ptr<u32>,
        pub fractions: Ptr<f64>,
        pub stride: u64,
        pub labels: Ptr<u32>,
        pub marks: Ptr<u32>,
        pub entries: Ptr<Entry>,
        pub rows: u32,
        pub draws: u32,
        pub slots: u32,
    }

    pub(super) struct Batch {
        pub columns: Ptr<Column>,
        pub labels: Ptr<u32>,
        pub values: Ptr<f64>,
        pub first_channels: Ptr<u32>,
        pub fractions: Ptr<f64>,
        pub fractions_stride: u64,
        pub monotonic: Ptr<i8>,
        pub x_log2_x: Ptr<f64>,
        pub categorical: Ptr<u32>,
        pub node_ranks: Ptr<u32>,
        pub trees: Ptr<TreeState>,
        pub node_counts: Ptr<u32>,
        pub nodes: Ptr<Node>,
        pub gains: Ptr<f64>,
        pub grade_counts: Ptr<u32>,
        pub open: Opaque,
        pub ranges: Opaque,
        pub bounds: Opaque,
        pub entries: Ptr<Entry>,
        pub next_entries: Ptr<Entry>,
        pub leaf_entries: Ptr<Entry>,
        pub queues: Ptr<u32>,
        pub next_queues: Ptr<u32>,
        pub next_counts: Ptr<u32>,
        pub queue_starts: [u32; SIZES],
        pub features: u32,
        pub outputs: u32,
        pub max_features: u32,
        pub min_varying: u32,
        pub min_split_rows: u32,
        pub min_leaf_rows: u32,
        pub largest_size_on_chip: u32,
        pub writes_pure_leaves: u32,
        pub children_are_leaves: u32,
        pub rows: u32,
        pub categorical_features: u32,
        pub most_splits: u32,
    }

    pub(super) struct OrderArgs {
        pub batch: Batch,
        pub categories: Opaque,
        pub classes: Opaque,
        pub order: Ptr<u32>,
        pub counts: [u32; SIZES],
    }

    #[derive(Default)]
    pub(super) struct Group {
        pub first_block: u32,
        pub team_size: u32,
        pub nodes: u32,
        pub parts: u32,
        pub first_cut: u32,
    }

    pub(super) struct ChipArgs {
        pub batch: Batch,
        pub cuts: Opaque,
        pub rank_buffers: u32,
        pub groups: [Group; LARGE],
    }

    #[derive(Default)]
    pub(super) struct Totals {
        pub tasks: u32,
        pub cuts: u32,
        pub node_spans: u32,
        pub task_spans: u32,
        pub tiles: u32,
        pub sort_bits: u32,
    }

    pub(super) struct LargeArgs {
        pub batch: Batch,
        pub nodes: Opaque,
        pub tasks: Opaque,
        pub cuts: Opaque,
        pub totals: Ptr<Totals>,
        pub shares: Opaque,
        pub span_nodes: Ptr<u32>,
        pub span_tasks: Ptr<u32>,
        pub tile_tasks: Ptr<u32>,
        pub chunk_start: u32,
        pub chunk_length: u32,
        pub bins: Opaque,
        pub tiles: Opaque,
        pub keys: [Ptr<u32>; 2],
        pub slots: [Ptr<u32>; 2],
        pub earlier: Opaque,
        pub all: Opaque,
        pub outside: Opaque,
        pub channels: u32,
        pub node_count: u32,
        pub most_bins: u32,
        pub screened: Opaque,
        pub screens: u32,
        pub most_screened_rows: u32,
    }

    pub(super) struct DeviceLaunch {
        pub large: LargeArgs,
        pub chip_columns: Ptr<Column>,
        pub chip_cuts: Opaque,
        pub sort: SortBuffers,
        pub stop: Ptr<u32>,
        pub failure: Ptr<u32>,
        pub busy_threads: u32,
        pub most_parts: u32,
        pub chunk_spans: u32,
        pub chunk_tiles: u32,
        pub tree_slots: u32,
        pub max_depth: u32,
        pub graded: u32,
        pub rank_buffers: [u32; 2],
        pub thread_bytes: [u32; 2],
        pub step: u32,
        pub depth: u32,
    }
}
