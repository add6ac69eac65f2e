//! Eight numbers at a time: with AVX2 on x86-64, and as plain arrays elsewhere.
//!
//! No lanes may be used unless [`are_available`]. To be fast, they must also be inlined into a
//! call of [`with_lanes`].

#[cfg(target_arch = "x86_64")]
mod avx2;
mod common;
#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable;

#[cfg(target_arch = "x86_64")]
pub(super) use avx2::{Doubles, Floats, Ints, LANES, are_available, with_lanes};
pub(super) use common::{first, set_bits};
#[cfg(not(target_arch = "x86_64"))]
pub(super) use portable::{Doubles, Floats, Ints, LANES, are_available, with_lanes};

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use bytemuck::cast;

    /// What every operation of one kind of lanes makes of `$a` and `$b`.
    macro_rules! results {
        ($kind:ident, $a:expr, $b:expr) => {{
            use super::$kind::{Doubles, Floats, Ints, with_lanes};
            with_lanes(|| {
                let (a, b) = (Ints::new($a), Ints::new($b));
                let (x, y, few) = (a.real(), b.real() + Floats::all(0.5), b & Ints::all(31));
                let [p, q] =
                    [$a, $b].map(|n| cast::<_, Doubles>([0, 1, 2, 3].map(|at| f64::from(n[at]))));
                let mut all = vec![
                    a + b,
                    a - b,
                    a * b,
                    a | b,
                    a ^ b,
                    a << few,
                    a >> few,
                    a.pick(few),
                    a.add_wide(b),
                ];
                all.extend([a.min(b), a.max(b), a.above(b), a.equals(a.max(b)), a.running_sums()]);
                all.extend([a.zip(b), Ints::unzip([a, b]), cast([p.min(q), p.max(q)])].concat());
                all.extend([x + y, x - y, x * y, x / y, x.min(y), x.max(y)].map(Floats::bits));
                let nan = Floats::all(f32::NAN);
                all.extend([x.above(y), nan.above(y), nan.min(y).bits(), nan.max(y).bits()]);
                (bytemuck::cast_slice::<_, i32>(&all).to_vec(), a.signs())
            })
        }};
    }

    #[test]
    fn both_kinds_of_lanes_agree() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in (0..100).filter(|_| super::are_available() && super::portable::are_available()) {
            let [a, b]: [[i32; 8]; 2] = [(); 2].map(|()| [(); 8].map(|()| random.i32(..)));
            assert_eq!(results!(avx2, a, b), results!(portable, a, b));
        }
    }
}
