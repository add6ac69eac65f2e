//! The messages between the tracer and the launcher, which both compile this file. The launcher
//! sends only requests for replay.
//!
//! A message is eight words, and some are followed by text.
#![allow(dead_code)]

use std::io::{self, Read};

/// Names the launcher's socket.
pub const SOCKET_VARIABLE: &str = "WOODLOT_TRACER_SOCKET";
/// Names the CUPTI to load into a program that has none.
pub const CUPTI_VARIABLE: &str = "WOODLOT_TRACER_CUPTI";

/// Set if replay is wanted. It names the folder that has replay's kernels.
pub const REPLAY_VARIABLE: &str = "WOODLOT_TRACER_REPLAY";

/// The file of replay's kernels for a compute capability.
pub fn cubin_name(major: i32, minor: i32) -> String {
    format!("replay-{major}.{minor}.cubin")
}

/// Longer text is cut.
pub const MAX_TEXT: usize = 1 << 16;

/// The last release whose records were checked against its headers.
pub const NEWEST_RELEASE: (u32, u32) = (13, 5);

/// The CUDA release of a CUPTI version, if its records are known to lie as the tracer reads them.
pub fn release(version: u32) -> Option<(u32, u32)> {
    match version {
        // Releases 12.0 and 12.1 both answer 18.
        18 | 19 => Some((12, 0)),
        20..=28 => Some((12, (version - 18).min(9))),
        130_000.. => {
            Some((version / 10_000, version / 100 % 100)).filter(|&it| it <= NEWEST_RELEASE)
        }
        _ => None,
    }
}

/// A launch's *size*: the base-2 logarithm of its blocks. Launches of one size draw about the same power.
pub fn size(grid: [u32; 3]) -> u32 {
    grid.into_iter().map(u128::from).product::<u128>().max(1).ilog2()
}

/// Something that a GPU did.
#[derive(Clone, Copy)]
pub struct Operation {
    pub work: Work,
    /// The GPU's number within the process.
    pub gpu: u32,
    pub stream: u32,
    /// The range that it was launched in, or 0.
    pub range: u32,
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Copy)]
pub enum Work {
    Kernel {
        name: u32,
        size: u32,
        in_graph: bool,
    },
    /// `kinds` are CUPTI's numbers for the direction, the source's memory and the target's.
    Copy {
        kinds: [u8; 3],
        bytes: u64,
    },
    Memset {
        bytes: u64,
    },
}

/// Asks for the replay of a kernel, at its next launch of that size on that GPU.
#[derive(Clone, Copy)]
pub struct Request {
    pub number: u32,
    pub gpu: u32,
    pub size: u32,
    /// The most bytes that copies on the host may take.
    pub host_room: u64,
}

/// What a replay's time goes to. The first three each have a burst.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Idle,
    Restoring,
    Kernel,
    /// The restoring within the kernel's burst.
    Between,
}

pub const PARTS: [Part; 4] = [Part::Idle, Part::Restoring, Part::Kernel, Part::Between];

/// Why a process is not traced, or no longer.
pub enum Problem {
    NoCupti,
    OtherProfiler,
    UnknownVersion(u32),
    Failed(String),
}

pub enum Message<'a> {
    /// The UUID of the next GPU, counted from 0.
    Gpu(u128),
    /// The next kernel name, counted from 0.
    Kernel(&'a [u8]),
    /// The next range, counted from 1, and the one that it lies in, or 0.
    Range {
        name: &'a [u8],
        parent: u32,
    },
    Operation(Operation),
    /// A range was open from `start` to `end`.
    Span {
        range: u32,
        thread: u32,
        start: u64,
        end: u64,
    },
    /// This many more records were lost.
    Dropped(u64),
    Problem(Problem),
    /// The process has sent everything.
    Done,
    Request {
        terms: Request,
        kernel: &'a [u8],
    },
    /// A `Pause` has begun. If the process dies, no more is said of it.
    Pausing {
        start: u64,
    },
    /// Replay held the process up, and its GPUs did none of its work.
    Pause {
        start: u64,
        end: u64,
    },
    /// Replay held the process up, and gave up waiting for its work to end.
    Stall {
        start: u64,
        end: u64,
    },
    Burst {
        request: u32,
        part: Part,
        start: u64,
        end: u64,
        repeats: u64,
    },
    /// One launch in a burst.
    Repeat {
        request: u32,
        part: Part,
        nanoseconds: u64,
    },
    /// The kernel was replayed, unless there is a `refusal`.
    Answer {
        request: u32,
        refusal: &'a [u8],
    },
    /// After a replay, the program's memory was not found to be as it should.
    Unrestored,
}

impl<'a> Message<'a> {
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut put = |tag: u8, fields: &[u64], text: &[u8]| {
            let text = &text[..text.len().min(MAX_TEXT)];
            let mut words = [0; 8];
            words[0] = u64::from(tag) | (text.len() as u64) << 8;
            words[1..=fields.len()].copy_from_slice(fields);
            out.extend_from_slice(words.map(u64::to_ne_bytes).as_flattened());
            out.extend_from_slice(text);
        };
        match *self {
            Self::Gpu(uuid) => put(0, &[(uuid >> 64) as u64, uuid as u64], b""),
            Self::Kernel(name) => put(1, &[], name),
            Self::Range { name, parent } => put(2, &[parent.into()], name),
            Self::Span { range, thread, start, end } => {
                put(3, &[range.into(), thread.into(), start, end], b"");
            }
            Self::Dropped(count) => put(4, &[count], b""),
            Self::Problem(ref problem) => match problem {
                Problem::NoCupti => put(5, &[0], b""),
                Problem::OtherProfiler => put(5, &[1], b""),
                Problem::UnknownVersion(version) => put(5, &[2, (*version).into()], b""),
                Problem::Failed(text) => put(5, &[3], text.as_bytes()),
            },
            Self::Done => put(6, &[], b""),
            Self::Request { terms: Request { number, gpu, size, host_room }, kernel } => {
                put(10, &[number.into(), gpu.into(), size.into(), host_room], kernel);
            }
            Self::Pause { start, end } => put(11, &[start, end], b""),
            Self::Burst { request, part, start, end, repeats } => {
                put(12, &[request.into(), part as u64, start, end, repeats], b"");
            }
            Self::Repeat { request, part, nanoseconds } => {
                put(13, &[request.into(), part as u64, nanoseconds], b"");
            }
            Self::Answer { request, refusal } => put(14, &[request.into()], refusal),
            Self::Unrestored => put(15, &[], b""),
            Self::Stall { start, end } => put(16, &[start, end], b""),
            Self::Pausing { start } => put(17, &[start], b""),
            Self::Operation(Operation { work, gpu, stream, range, start, end }) => {
                let (tag, detail, bytes) = match work {
                    Work::Kernel { name, size, in_graph } => {
                        (7, u64::from(in_graph) << 32 | u64::from(name), size.into())
                    }
                    Work::Memset { bytes } => (8, 0, bytes),
                    Work::Copy { kinds: [direction, from, to], bytes } => {
                        (9, u32::from_le_bytes([direction, from, to, 0]).into(), bytes)
                    }
                };
                put(
                    tag,
                    &[range.into(), stream.into(), start, end, gpu.into(), detail, bytes],
                    b"",
                );
            }
        }
    }

    /// Reads one message, whose text goes into `text`.
    pub fn read(from: &mut impl Read, text: &'a mut Vec<u8>) -> io::Result<Self> {
        let mut words = [[0; 8]; 8];
        from.read_exact(words.as_flattened_mut())?;
        let words = words.map(u64::from_ne_bytes);
        let [head, first, second, start, end, gpu, detail, bytes] = words;
        text.resize(MAX_TEXT.min((head >> 8) as usize), 0);
        from.read_exact(text)?;
        let operation = |work| {
            let (gpu, stream, range) = (gpu as u32, second as u32, first as u32);
            Self::Operation(Operation { work, gpu, stream, range, start, end })
        };
        let (request, part) = (first as u32, PARTS[second as usize % PARTS.len()]);
        Ok(match head as u8 {
            0 => Self::Gpu(u128::from(first) << 64 | u128::from(second)),
            1 => Self::Kernel(text),
            2 => Self::Range { name: text, parent: first as u32 },
            3 => Self::Span { range: first as u32, thread: second as u32, start, end },
            4 => Self::Dropped(first),
            5 => Self::Problem(match first {
                0 => Problem::NoCupti,
                1 => Problem::OtherProfiler,
                2 => Problem::UnknownVersion(second as u32),
                _ => Problem::Failed(String::from_utf8_lossy(text).into()),
            }),
            6 => Self::Done,
            7 => operation(Work::Kernel {
                name: detail as u32,
                size: bytes as u32,
                in_graph: detail >> 32 != 0,
            }),
            8 => operation(Work::Memset { bytes }),
            9 => operation(Work::Copy { kinds: [0, 8, 16].map(|at| (detail >> at) as u8), bytes }),
            10 => {
                let [_, _, gpu, size, host_room, ..] = words;
                let terms =
                    Request { number: request, gpu: gpu as u32, size: size as u32, host_room };
                Self::Request { terms, kernel: text }
            }
            11 => Self::Pause { start: first, end: second },
            12 => Self::Burst { request, part, start, end, repeats: words[5] },
            13 => Self::Repeat { request, part, nanoseconds: words[3] },
            14 => Self::Answer { request, refusal: text },
            15 => Self::Unrestored,
            16 => Self::Stall { start: first, end: second },
            17 => Self::Pausing { start: first },
            _ => return Err(io::ErrorKind::InvalidData.into()),
        })
    }
}
