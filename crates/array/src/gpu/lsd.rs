//! The least-significant-digit (LSD) radix sort of one row, and when to prefer it to `sort.rs`.

use woodlot_gpu::{Program, Ptr, device_struct};

use super::launch::{Cuda, blocks, new_program, spans, threads, with_spans};
use super::radix::{INPUT, OUTPUT, RadixTypes, SPARE};
use crate::Result;
use crate::order::Order;
use crate::radix_sort::MAX_DIGITS;

/// The keys that are looked at to judge how evenly all of them are spread.
const SAMPLE: usize = 512;

/// A tile's state holds a place in 31 bits, above a tile's count.
const MAX_LEN: usize = (1 << 31) - (1 << 16);

device_struct! {
    struct LsdArgs {
        order: Order,
        keys_in: Ptr<u8>,
        keys_out: Ptr<u8>,
        values_in: Ptr<u8>,
        values_out: Ptr<u8>,
        totals: Ptr<u64>,
        next_tiles: Ptr<u32>,
        tile_states: Ptr<u32>,
        len: u32,
        pass: u32,
    }
}

pub(super) fn program(types: RadixTypes) -> Program {
    let program = new_program("lsd.cu", include_str!("../../kernels/lsd.cu"));
    with_spans(types.configure(program)).define("SAMPLE", SAMPLE).check::<LsdArgs>()
}

/// One row of at least `SAMPLE` keys, with its input and output by side.
pub(super) struct LsdSort {
    pub order: Order,
    pub keys: [Ptr<u8>; 3],
    pub values: [Ptr<u8>; 3],
    pub len: usize,
    pub types: RadixTypes,
}

impl LsdSort {
    /// Whether this sort should be faster than the one from the highest byte.
    pub fn is_faster(&self, cuda: Cuda) -> Result<bool> {
        // Waiting for a sample would cost a short row more than the better choice saves. The extra
        // bits are about where the two sorts take the same time on an H100.
        let (short, affordable_bits) = match self.types.key.size() {
            4 => (1 << 23, 2.5),
            8 => (1 << 20, 11.0),
            _ => return Ok(false),
        };
        let is_skewed =
            || self.sample(cuda).map(|codes| extra_bits(codes, self.len) > affordable_bits);
        Ok(self.len <= short || (self.len <= MAX_LEN && is_skewed()?))
    }

    fn args(&self, from: usize, to: usize) -> LsdArgs {
        LsdArgs {
            order: self.order,
            keys_in: self.keys[from],
            keys_out: self.keys[to],
            values_in: self.values[from],
            values_out: self.values[to],
            totals: Ptr::NULL,
            next_tiles: Ptr::NULL,
            tile_states: Ptr::NULL,
            len: self.len as u32,
            pass: 0,
        }
    }

    fn sample(&self, cuda: Cuda) -> Result<Vec<u64>> {
        let kernels = cuda.load(&program(self.types))?;
        let codes = kernels.stream.alloc(SAMPLE)?;
        let args = LsdArgs { totals: codes.ptr(), ..self.args(INPUT, OUTPUT) };
        // SAFETY: a thread reads within its share of the keys, and writes its own code.
        unsafe {
            kernels.launch("sample_codes", threads(SAMPLE), &args)?;
            Ok(kernels.stream.download_vec(codes.ptr(), SAMPLE)?)
        }
    }

    pub fn sort(mut self, cuda: Cuda) -> Result<()> {
        let kernels = cuda.load(&program(self.types))?;
        let (stream, passes) = (kernels.stream, self.types.key.size());
        let [keys, values] = self.types.spare(stream, self.len)?;
        (self.keys[SPARE], self.values[SPARE]) = (keys.ptr(), values.ptr());
        let tiles = self.len.div_ceil(self.types.tile());
        // One allocation, because a short sort's time goes to such calls.
        let zeros = stream.zeros::<u64>(passes * (MAX_DIGITS + 1) + tiles * MAX_DIGITS / 2)?;
        let next_tiles = zeros.ptr().add(passes * MAX_DIGITS).cast();
        let args = |from, to, pass: usize| LsdArgs {
            totals: zeros.ptr(),
            next_tiles,
            tile_states: next_tiles.add(2 * passes),
            pass: pass as u32,
            ..self.args(from, to)
        };
        let counting = blocks(spans(self.len * passes).min(cuda.blocks_to_fill()));
        let moving = self.types.grid(tiles);
        // SAFETY: the totals count every key, so each pass is a permutation of the row.
        unsafe {
            kernels.launch("count_bytes", counting, &args(INPUT, SPARE, 0))?;
            for pass in (0..passes).step_by(2) {
                let from = if pass == 0 { INPUT } else { OUTPUT };
                kernels.launch("move_by_byte", moving, &args(from, SPARE, pass))?;
                kernels.launch("move_by_byte", moving, &args(SPARE, OUTPUT, pass + 1))?;
            }
        }
        Ok(())
    }
}

/// Estimates from a sample how many more leading bits it takes to tell `len` such keys apart than
/// if they were evenly spread. The sort from the highest byte pays for each.
fn extra_bits(mut codes: Vec<u64>, len: usize) -> f64 {
    /// Neighbours in the sample are compared with codes that lie this many places apart.
    const APART: usize = 16;
    codes.sort_unstable();
    let shared_by_all = (codes[0] ^ codes[SAMPLE - 1]).leading_zeros();
    // The mean leading bits that tell a code from a greater one, at least `apart` places on.
    let depth = |apart: usize| {
        let (mut other, mut bits, mut pairs) = (0, 0, 0);
        for (at, code) in codes.iter().enumerate() {
            other = other.max(at + apart);
            other += codes.iter().skip(other).take_while(|&next| next == code).count();
            let Some(next) = codes.get(other) else { break };
            bits += (code ^ next).leading_zeros() - shared_by_all;
            pairs += 1;
        }
        f64::from(bits) / f64::from(pairs.max(1))
    };
    let (near, far) = (depth(1), depth(APART));
    // The very next code is nearer than average spacing suggests, by about one halving.
    let bits_a_halving = (near - far) / f64::from(APART.ilog2() + 1);
    near + bits_a_halving * (len as f64 / SAMPLE as f64).log2() - (len as f64).log2()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extra_bits_of(shape: impl Fn([u64; 3]) -> u64) -> f64 {
        let random =
            |at: usize| bytemuck::cast::<_, [u64; 4]>(*blake3::hash(&at.to_le_bytes()).as_bytes());
        extra_bits((0..SAMPLE).map(random).map(|[a, b, c, _]| shape([a, b, c])).collect(), 1 << 28)
    }

    #[test]
    fn only_skewed_keys_need_extra_bits() {
        assert!(extra_bits_of(|[a, ..]| a) < 0.0);
        assert!(extra_bits_of(|[a, ..]| a % 1_000_000) < 0.0);
        assert!(extra_bits_of(|[a, ..]| a % 16 * 0x0101_0101_0101_0101) < 0.0);
        assert!(extra_bits_of(|_| 7) < 0.0);
        assert!(extra_bits_of(|[a, b, c]| a & b & c) > 15.0);
        assert!(extra_bits_of(|[a, b, _]| a >> (b % 64)) > 15.0);
    }
}
