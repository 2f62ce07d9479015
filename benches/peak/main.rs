//! The most f32 operations that this machine does in a second, in billions: every core multiplies
//! and adds vectors that stay in its registers.

#![expect(clippy::print_stdout, reason = "a benchmark reports on standard output")]

use std::hint::black_box;
use std::time::Instant;

use pulp::{Arch, Simd, WithSimd};

/// Enough separate sums to keep two pipelines full.
const SUMS: usize = 12;
const STEPS: usize = 50_000_000;
const ROUNDS: usize = 7;

struct Spin;

impl WithSimd for Spin {
    /// The operations done.
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        let half = black_box(simd.splat_f32s(0.5));
        let mut sums = black_box([half; SUMS]);
        for _ in 0..STEPS {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f32s(*sum, half, half);
            }
        }
        black_box(sums);
        2 * S::F32_LANES * SUMS * STEPS
    }
}

fn main() {
    let round = |_| {
        let started = Instant::now();
        let operations: usize = rayon::broadcast(|_| Arch::new().dispatch(Spin)).iter().sum();
        operations as f64 / started.elapsed().as_secs_f64() / 1e9
    };
    println!("{:.1}", (0..ROUNDS).map(round).fold(0.0, f64::max));
}
