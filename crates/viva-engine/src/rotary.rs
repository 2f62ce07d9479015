use std::f32::consts::TAU;

use crate::checkpoint::{Positions, RopeScaling};

/// The cosine and sine of each row's angles, `pairs` to a row.
pub(crate) struct Rotary {
    pub pairs: usize,
    pub cos: Vec<f32>,
    pub sin: Vec<f32>,
    pub neighbours: bool,
}

impl Rotary {
    /// Rounds where `transformers` rounds: at far positions the difference shows in the scores.
    pub fn new(kind: &Positions, positions: &[u32]) -> Option<Self> {
        let Positions::Rotary { dims, theta, ref scaling, neighbours } = *kind else { return None };
        let frequencies: Vec<f32> = (0..dims / 2)
            .map(|pair| scaled(1.0 / theta.powf((2 * pair) as f32 / dims as f32), pair, scaling))
            .collect();
        let (sin, cos) = positions
            .iter()
            .flat_map(|&position| {
                frequencies.iter().map(move |frequency| (position as f32 * frequency).sin_cos())
            })
            .unzip();
        Some(Self { pairs: dims / 2, cos, sin, neighbours })
    }

    #[inline(always)]
    pub fn rotate(&self, row: usize, head: &mut [f32]) {
        let angles = self.cos[row * self.pairs..].iter().zip(&self.sin[row * self.pairs..]);
        let turn = |first: &mut f32, second: &mut f32, (cos, sin): (&f32, &f32)| {
            (*first, *second) = (*first * cos - *second * sin, *second * cos + *first * sin);
        };
        let turning = &mut head[..2 * self.pairs];
        if self.neighbours {
            for ([first, second], angle) in turning.as_chunks_mut().0.iter_mut().zip(angles) {
                turn(first, second, angle);
            }
        } else {
            let (firsts, seconds) = turning.split_at_mut(self.pairs);
            for ((first, second), angle) in firsts.iter_mut().zip(seconds).zip(angles) {
                turn(first, second, angle);
            }
        }
    }
}

fn scaled(frequency: f32, pair: usize, scaling: &RopeScaling) -> f32 {
    match *scaling {
        RopeScaling::None => frequency,
        RopeScaling::Divisors(ref divisors) => frequency / divisors[pair],
        RopeScaling::Linear { factor } => frequency / factor,
        RopeScaling::Llama3 { factor, low, high, original_context } => {
            let turns = original_context / (TAU / frequency);
            let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
            (1.0 - kept) * frequency / factor + kept * frequency
        }
    }
}
