//! Lanes in AVX2 registers. `portable` says what each operation does.

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Shl, Shr, Sub};

use bytemuck::{Pod, Zeroable, cast};

pub const LANES: usize = 8;

pub fn are_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

macro_rules! avx2 {
    ($work:expr) => {
        // SAFETY: lanes are used only where they are available.
        unsafe { $work }
    };
}

#[inline(always)]
pub fn with_lanes<R>(work: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
    #[inline(never)]
    fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    avx2!(run(work))
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Ints(__m256i);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Floats(__m256);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Doubles(__m256d);

macro_rules! lane_by_lane {
    ($type:ident: $($trait:ident $name:ident $with:ident),*; $($method:ident $by:ident),+) => {
        $(impl $trait for $type {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                Self(avx2!($with(self.0, other.0)))
            }
        })*

        impl $type {
            $(#[inline(always)]
            pub fn $method(self, other: Self) -> Self {
                Self(avx2!($by(self.0, other.0)))
            })+
        }
    };
}

lane_by_lane!(Ints: Add add _mm256_add_epi32, Sub sub _mm256_sub_epi32, Mul mul _mm256_mullo_epi32,
    BitAnd bitand _mm256_and_si256, BitOr bitor _mm256_or_si256, BitXor bitxor _mm256_xor_si256,
    Shl shl _mm256_sllv_epi32, Shr shr _mm256_srav_epi32;
    min _mm256_min_epi32, max _mm256_max_epi32,
    add_wide _mm256_add_epi64, above _mm256_cmpgt_epi32, equals _mm256_cmpeq_epi32);
lane_by_lane!(Floats: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps,
    Div div _mm256_div_ps; min _mm256_min_ps, max _mm256_max_ps);
lane_by_lane!(Doubles: ; min _mm256_min_pd, max _mm256_max_pd);

impl Ints {
    #[inline(always)]
    pub fn all(value: i32) -> Self {
        Self(avx2!(_mm256_set1_epi32(value)))
    }

    #[inline(always)]
    pub fn new([a, b, c, d, e, f, g, h]: [i32; LANES]) -> Self {
        Self(avx2!(_mm256_setr_epi32(a, b, c, d, e, f, g, h)))
    }

    #[inline(always)]
    pub fn signs(self) -> u32 {
        avx2!(_mm256_movemask_ps(cast(self))) as u32
    }

    #[inline(always)]
    pub fn pick(self, lanes: Self) -> Self {
        Self(avx2!(_mm256_permutevar8x32_epi32(self.0, lanes.0)))
    }

    #[inline(always)]
    pub fn running_sums(self) -> Self {
        let pairs = self + Self(avx2!(_mm256_slli_si256::<4>(self.0)));
        let halves = pairs + Self(avx2!(_mm256_slli_si256::<8>(pairs.0)));
        let totals = avx2!(_mm256_shuffle_epi32::<0xff>(halves.0));
        halves + Self(avx2!(_mm256_permute2x128_si256::<0x08>(totals, totals)))
    }

    #[inline(always)]
    pub fn zip(self, odd: Self) -> [Self; 2] {
        let (even, odd) = (self.swap_middle().0, odd.swap_middle().0);
        avx2!([Self(_mm256_unpacklo_epi32(even, odd)), Self(_mm256_unpackhi_epi32(even, odd))])
    }

    #[inline(always)]
    pub fn unzip([first, second]: [Self; 2]) -> [Self; 2] {
        let even: Self = cast(avx2!(_mm256_shuffle_ps::<0x88>(cast(first), cast(second))));
        let odd: Self = cast(avx2!(_mm256_shuffle_ps::<0xdd>(cast(first), cast(second))));
        [even.swap_middle(), odd.swap_middle()]
    }

    /// Swaps lanes 2 and 3 with lanes 4 and 5.
    #[inline(always)]
    fn swap_middle(self) -> Self {
        Self(avx2!(_mm256_permute4x64_epi64::<0xd8>(self.0)))
    }

    #[inline(always)]
    pub fn real(self) -> Floats {
        Floats(avx2!(_mm256_cvtepi32_ps(self.0)))
    }
}

impl Floats {
    #[inline(always)]
    pub fn all(value: f32) -> Self {
        Self(avx2!(_mm256_set1_ps(value)))
    }

    #[inline(always)]
    pub fn above(self, other: Self) -> Ints {
        cast(avx2!(_mm256_cmp_ps::<_CMP_GT_OQ>(self.0, other.0)))
    }

    #[inline(always)]
    pub fn bits(self) -> Ints {
        cast(self.0)
    }
}
