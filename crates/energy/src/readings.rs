//! What the sensors said over a stretch of time.

use serde::{Deserialize, Serialize};

/// Nanoseconds since 1970 on `CLOCK_REALTIME`, the clock of both CUPTI and NVML.
pub type Time = u64;

/// A half-open stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// Its first moment.
    pub start: Time,
    /// The first moment after it.
    pub end: Time,
}

/// The readings of one machine. They reach a little past `span` on both sides where they can.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Readings {
    /// The machine's name.
    pub host: String,
    /// The stretch that was asked about.
    pub span: Span,
    /// The GPUs that `CUDA_VISIBLE_DEVICES` lets a program see.
    pub gpus: Vec<GpuReadings>,
    /// The CPU packages; none if RAPL is absent or unreadable.
    pub packages: Vec<PackageReadings>,
}

/// The readings of one GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuReadings {
    /// As NVML spells it: `GPU-` and 36 characters.
    pub uuid: String,
    /// The product's name.
    pub name: String,
    /// Watts, in order of time. Each is a mean over a short window that ends near its time.
    pub power: Vec<(Time, f32)>,
    /// Millijoules since some earlier moment, at the times when the card's counter was seen to
    /// step. Empty on a card that has none.
    pub counter: Vec<(Time, u64)>,
    /// The power limit in force, in watts.
    pub limit: Option<f32>,
    /// When power or heat held the clock down.
    pub throttled: Vec<Span>,
    /// The most processes outside the measured one and its descendants that held the card at once.
    pub other_users: u32,
    /// Whether the card is split by MIG, so that its sensors see every slice.
    pub sliced: bool,
}

/// The readings of one CPU package.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackageReadings {
    /// As RAPL names it, such as `package-0`.
    pub name: String,
    /// Microjoules since some earlier moment. It never falls: wraps have been undone.
    pub counter: Vec<(Time, u64)>,
}
