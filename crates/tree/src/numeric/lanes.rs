//! Sums of real numbers in the order in which a block of GPU threads takes them, so that both devices
//! round alike.

/// The threads of that block.
pub(crate) const LANES: usize = 256;

/// Each lane adds every 256th term in turn. Then neighbours are added, and neighbouring pairs, and so on.
#[inline(always)]
pub(crate) fn lane_sum<T>(items: &[T], term: impl Fn(&T) -> f64) -> f64 {
    let mut lanes = [0.0; LANES];
    for run in items.chunks(LANES) {
        for (lane, item) in lanes.iter_mut().zip(run) {
            *lane += term(item);
        }
    }
    let mut count = items.len().min(LANES).next_power_of_two();
    while count > 1 {
        count /= 2;
        for lane in 0..count {
            lanes[lane] = lanes[2 * lane] + lanes[2 * lane + 1];
        }
    }
    lanes[0]
}

/// Runs `work`, which must be inlined, with AVX2 if the processor has it. No bit depends on that.
#[inline(always)]
pub(crate) fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has it.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// As [`vectorized`], with AVX-512 if the processor has it. That pays for long runs of arithmetic.
#[inline(always)]
pub(crate) fn widely_vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512vl") {
        #[target_feature(enable = "avx512dq,avx512vl")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has it.
        return unsafe { with_avx512(work) };
    }
    vectorized(work)
}

/// `x as f64`, in operations that AVX2 has. Each half is put in a float's low bits, so only the last
/// addition rounds.
#[inline(always)]
pub(crate) fn to_real(x: i64) -> f64 {
    let high = f64::from_bits((x as u64 >> 32) ^ 0x4530_0000_8000_0000);
    let low = f64::from_bits((x as u64 & 0xffff_ffff) | 0x4330_0000_0000_0000);
    // That is 2^84 + 2^63 + 2^52, which the two floats hold besides the halves.
    (high - f64::from_bits(0x4530_0000_8010_0000)) + low
}

#[test]
fn whole_numbers_round_as_in_a_cast() {
    let mut random = fastrand::Rng::with_seed(0);
    let drawn = (0..100_000).map(|_| random.i64(..) >> random.u32(..64));
    for x in drawn.chain([0, -1, i64::MIN, i64::MAX, (1 << 53) + 1]) {
        assert_eq!(to_real(x).to_bits(), (x as f64).to_bits(), "{x}");
    }
}
