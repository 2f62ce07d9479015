use std::f32::consts::TAU;

use crate::checkpoint::{Positions, RopeScaling};

/// The cosine and sine of each row's angles, `pairs` to a row.
pub(crate) struct Rotary {
    pub pairs: usize,
    pub cos: Vec<f32>,
    pub sin: Vec<f32>,
}

impl Rotary {
    /// Rounds where `transformers` rounds: at far positions the difference shows in the scores.
    pub fn new(kind: Positions, positions: &[u32]) -> Option<Self> {
        let Positions::Rotary { dims, theta, scaling } = kind else { return None };
        let frequencies: Vec<f32> = (0..dims / 2)
            .map(|pair| scaled(1.0 / theta.powf((2 * pair) as f32 / dims as f32), scaling))
            .collect();
        let (sin, cos) = positions
            .iter()
            .flat_map(|&position| {
                frequencies.iter().map(move |frequency| (position as f32 * frequency).sin_cos())
            })
            .unzip();
        Some(Self { pairs: dims / 2, cos, sin })
    }

    #[inline(always)]
    pub fn rotate(&self, row: usize, head: &mut [f32]) {
        let (firsts, seconds) = head[..2 * self.pairs].split_at_mut(self.pairs);
        let angles = self.cos[row * self.pairs..].iter().zip(&self.sin[row * self.pairs..]);
        for ((first, second), (cos, sin)) in firsts.iter_mut().zip(seconds).zip(angles) {
            (*first, *second) = (*first * cos - *second * sin, *second * cos + *first * sin);
        }
    }
}

fn scaled(frequency: f32, scaling: RopeScaling) -> f32 {
    match scaling {
        RopeScaling::None => frequency,
        RopeScaling::Linear { factor } => frequency / factor,
        RopeScaling::Llama3 { factor, low, high, original_context } => {
            let turns = original_context / (TAU / frequency);
            let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
            (1.0 - kept) * frequency / factor + kept * frequency
        }
    }
}
